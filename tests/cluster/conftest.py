"""Run by `./dev test --cluster`."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from cluster.servers import CannotStartError, Slurm, Sshd, wait_for
from cluster.work import Work, processes_with


@pytest.fixture(scope="session")
def servers_folder():
    with tempfile.TemporaryDirectory(prefix="cluster-") as folder:  # short, for munge's socket
        yield Path(folder)


@pytest.fixture(scope="session")
def far_home(servers_folder):
    home = servers_folder / 'the "far" user\'s $HOME; `x`'
    home.mkdir()
    return home


def started(server, *arguments):
    with contextlib.ExitStack() as stack:
        try:
            running = server(stack, *arguments)
        except CannotStartError as error:
            pytest.skip(str(error))
        yield running


@pytest.fixture(scope="session")
def sshd(servers_folder, far_home):
    variables = {"HOME": str(far_home), "SLURM_CONF": str(servers_folder / "slurm.conf"), "CUDA_VISIBLE_DEVICES": ""}
    yield from started(Sshd, servers_folder, variables | {"OMP_NUM_THREADS": "1"})


@pytest.fixture(scope="session")
def slurm_daemons(servers_folder):
    yield from started(Slurm, servers_folder)


@pytest.fixture
def slurm(slurm_daemons):
    yield slurm_daemons
    slurm_daemons.clear()


@pytest.fixture
def work(cli, sshd, far_home, servers_folder, tmp_path):
    cli.environment |= {"PATH": f"{sshd.bin}:{os.environ['PATH']}", "SLURM_CONF": str(servers_folder / "slurm.conf")}
    made = Work(cli, tmp_path / "gate")
    yield made
    made.gate.unlink(missing_ok=True)
    wait_for(lambda: not processes_with(cli.folder, far_home), 30)
