"""Nothing of the user's is replaced or disclosed unasked."""

import shutil
import time
from pathlib import Path

import pytest

STORED = Path(__file__).resolve().parents[1] / "data" / "version_1"
TRACE = {"traceEvents": [{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 0, "dur": 5}]}


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("README.md", "report result -o README.md"),
        ("train.py", "record -o train.py -- true"),
        ("notes.txt", "trace summary trace.json -o notes.txt"),
        ("notes.csv", "trace diff trace.json trace.json -o notes.csv"),
        ("config.yaml", "export settings.json -o config.yaml"),
    ],
)
def test_only_our_own_untouched_output_is_replaced_unasked(cli, name, command):
    shutil.copytree(next(STORED.rglob("result.json")).parent, cli.folder / "result")
    cli.write("trace.json", TRACE)
    cli.write("settings.json", {"compile": {"enabled": True}})
    words, mine = command.split(), "precision: {autocast: bfloat16}  # mine\n"
    agreeing = [*words[: words.index("-o")], "--yes", *words[words.index("-o") :]]
    for _ in range(2):  # the second time, ours has been edited
        file = cli.write(name, mine)
        refused = cli(*words)
        assert (refused.returncode, "--yes" in refused.stderr, file.read_text()) == (2, True, mine)
        assert cli(*agreeing).returncode == 0
        assert file.read_bytes() != mine.encode()
        cli.write("settings.json", {"compile": {"enabled": True, "fullgraph": True}})
        assert cli(*words).returncode == 0


def test_a_second_run_into_one_folder_is_refused(cli):
    model = cli.write(
        "net.py",
        """
        import pathlib, time, torch
        def build():
            pathlib.Path("started").touch()
            while not pathlib.Path("go").exists():
                time.sleep(0.05)
            return torch.nn.Linear(8, 8), (torch.ones(8),)
        """,
    )
    with cli.start("run", cli.study(model, {"eager": {}}), "--out", "result") as first:
        try:
            while not (cli.folder / "started").exists():
                assert first.poll() is None
                time.sleep(0.05)
            status, second = cli.json("run", "study.json", "--out", "result")
        finally:
            cli.write("go", "")
        first.communicate()
    assert (status, second["error"]["code"], first.returncode) == (2, "folder_in_use", 0)
    assert not (cli.folder / "result" / "earlier").exists()


def test_a_secret_beside_a_failing_line_reaches_neither_the_result_nor_the_report(cli):
    secret = "correct horse battery"
    model = cli.write("net.py", f'def build():\n    api_key = "{secret}"\n    raise ValueError("no")\n')
    _, result, _ = cli.compare(model, {"eager": {}})
    for text in (str(result), (cli.folder / "result" / "result.json").read_text(), cli("report", "result").stdout):
        assert secret not in text
    assert "api_key" in str(result)
