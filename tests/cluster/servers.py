"""A real sshd and a real Slurm, on loopback, with keys and configuration that live and die with one test run."""

import contextlib
import getpass
import os
import shlex
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

LOOPBACK = "127.0.0.1"


class CannotStartError(Exception):
    pass


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return found


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def program(name):
    if found := shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin"):
        return found
    raise CannotStartError(f"{name} is not installed; `./dev test --cluster` installs it")


def start_daemon(stack, log, command, is_ready, environment=None):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment)
    stack.callback(process.wait)
    stack.callback(process.terminate)
    deadline = time.monotonic() + 60
    while not is_ready():
        if process.poll() is not None or time.monotonic() > deadline:
            raise CannotStartError(f"{log.stem} does not start here: {log.read_text()[-600:]}")
        time.sleep(0.1)


class Relay:
    """Carries connections to a port, until it is told to cut them or to fall silent."""

    def __init__(self, stack, target):
        self._target = target
        self._ends = []
        self.silent = False
        self._listener = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        self.port = self._listener.getsockname()[1]
        stack.callback(self.cut)
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._ends:
            with contextlib.suppress(OSError), self._ends.pop() as end:
                end.shutdown(socket.SHUT_RDWR)
        self.silent = False

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                pair = self._listener.accept()[0], socket.create_connection((LOOPBACK, self._target))
                self._ends += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                if not self.silent:
                    sink.sendall(chunk)
            if not self.silent:
                sink.shutdown(socket.SHUT_WR)


class Sshd:
    """`bin` holds an ssh that reads only our configuration, in which each way of reaching the server is a host."""

    def __init__(self, stack, folder, environment):
        sshd, ssh, port = program("sshd"), program("ssh"), free_port()
        for key in ("host", "user", "stranger"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        variables = " ".join('"{}={}"'.format(name, value.replace('"', '\\"')) for name, value in environment.items())
        (folder / "sshd_config").write_text(f"""
            ListenAddress {LOOPBACK}:{port}
            HostKey {folder}/host
            AuthorizedKeysFile {folder}/user.pub
            AuthenticationMethods publickey
            PermitUserRC no
            PidFile none
            StrictModes no
            UsePAM no
            SetEnv {variables}
            """)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # its empty jail, which otherwise the service makes
        log = folder / "sshd.log"
        command = [sshd, "-D", "-e", "-f", folder / "sshd_config"]
        start_daemon(stack, log, command, lambda: "Server listening" in log.read_text())

        self.relay = Relay(stack, port)
        deaf = stack.enter_context(socket.socket())
        deaf.bind((LOOPBACK, 0))
        (folder / "known_hosts").write_text("ours " + (folder / "host.pub").read_text())
        shutil.copy(folder / "user", folder / "locked")
        subprocess.run(["ssh-keygen", "-q", "-p", "-N", "open sesame", "-f", folder / "locked"], check=True, stdout=-1)
        (folder / "ssh_config").write_text(f"""
            Host jumped
              ProxyJump box
            Host flaky
              Port {self.relay.port}
            Host shared
              ControlMaster auto
              ControlPersist 20
              ControlPath {folder}/master
            Host deaf
              Port {deaf.getsockname()[1]}
            Host unknown
              HostKeyAlias another
            Host forbidden
              IdentityFile {folder}/stranger
            Host asking
              IdentityFile {folder}/locked
              BatchMode no
            Host * !forbidden !asking
              IdentityFile {folder}/user
            Host *
              HostName {LOOPBACK}
              Port {port}
              User {getpass.getuser()}
              HostKeyAlias ours
              UserKnownHostsFile {folder}/known_hosts
              GlobalKnownHostsFile /dev/null
              StrictHostKeyChecking yes
              IdentitiesOnly yes
              IdentityAgent none
              BatchMode yes
            """)
        self.bin = folder / "bin"
        self.bin.mkdir()
        (self.bin / "ssh").write_text(f'#!/bin/sh\nexec {shlex.join([ssh, "-F", str(folder / "ssh_config")])} "$@"\n')
        (self.bin / "ssh").chmod(0o700)


def _on_loopback():
    """What to put before Slurm's daemons, which listen on the address of the host's own name."""
    if socket.gethostbyname(socket.gethostname()).startswith("127."):
        return [], socket.gethostname().partition(".")[0], socket.gethostbyname(socket.gethostname())
    renamed = ["unshare", "--uts", "sh", "-c", f'hostname {LOOPBACK} && exec "$@"', "sh"]
    if subprocess.run([*renamed, "true"], capture_output=True, check=False).returncode != 0:
        raise CannotStartError("Slurm cannot be kept to loopback: this host's name has another address")
    return renamed, LOOPBACK.partition(".")[0], LOOPBACK


class Slurm:
    """One node, which claims 8 CPUs and a GPU. A job in `urgent` pre-empts one in `requeuing` or `cancelling`."""

    def __init__(self, stack, folder):
        munged, controller, node = map(program, ("munged", "slurmctld", "slurmd"))
        prefix, host, address = _on_loopback()
        user, munge = getpass.getuser(), folder / "munge.socket"
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        command = [munged, "--foreground", "--force", f"--socket={munge}", *files]
        start_daemon(stack, folder / "munged.log", command, munge.exists)

        (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\n")
        (folder / "slurm.conf").write_text(f"""
            ClusterName=tests
            SlurmctldHost={host}({address})
            SlurmctldPort={free_port()}
            SlurmdPort={free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            SlurmUser={user}
            SlurmdUser={user}
            AuthInfo=socket={munge},cred_expire=5
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/slurmd.pid
            MailProg=/bin/true
            MpiDefault=none
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            JobAcctGatherType=jobacct_gather/none
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides
            SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
            PreemptType=preempt/partition_prio
            PreemptMode=REQUEUE
            GresTypes=gpu
            ReturnToService=2
            NodeName=node1 NodeHostname={host} NodeAddr={address} CPUs=8 Gres=gpu:1
            PartitionName=requeuing Nodes=node1 Default=YES PriorityTier=1 PreemptMode=REQUEUE
            PartitionName=cancelling Nodes=node1 PriorityTier=1 PreemptMode=CANCEL
            PartitionName=urgent Nodes=node1 PriorityTier=2 PreemptMode=OFF
            """)
        self.variables = {"SLURM_CONF": str(folder / "slurm.conf")}
        environment = self._environment = {"PATH": os.environ["PATH"], **self.variables}
        for name in ("state", "spool"):
            (folder / name).mkdir()
        log = folder / "slurmctld.log"
        start_daemon(
            stack, log, [*prefix, controller, "-D"], lambda: "Running as primary" in log.read_text(), environment
        )
        command = [*prefix, node, "-D", "-N", "node1"]
        start_daemon(
            stack, folder / "slurmd.log", command, lambda: self("sinfo", "-hNo%t")[:1] == ["idle"], environment
        )
        stack.callback(self.clear)
        job = self.occupy("--wrap=true")
        wait_for(lambda: not self.queue())
        if (state := self("squeue", "-h", "-tall", "-j", job, "-o%T")) != ["COMPLETED"]:
            raise CannotStartError(f"Slurm runs no job here: {state} {(folder / 'slurmd.log').read_text()[-600:]}")

    def __call__(self, *command):
        return subprocess.run(
            command, env=self._environment, capture_output=True, text=True, check=False
        ).stdout.split()

    def occupy(self, *options):
        """Submits a job that needs the whole node, and gives its number."""
        return self("sbatch", "--parsable", "--exclusive", "--chdir=/", "--output=/dev/null", *options)[0]

    def queue(self):
        """Each job's state, by its number."""
        return dict(line.split("=") for line in self("squeue", "-h", "-o%i=%T"))

    def clear(self):
        self("scancel", f"--user={getpass.getuser()}")
        wait_for(lambda: not self.queue())
