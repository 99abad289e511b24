"""What the command line says about itself, and how it sets up an environment."""

import re
import shlex
import subprocess

import pytest


def commands(cli, *parent):
    listing = cli(*parent, "--help").stdout.partition("Subcommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\S+)", listing, re.MULTILINE):
        yield from list(commands(cli, *parent, name)) or [(*parent, name)]


def test_every_command_has_examples_that_use_its_own_options_and_is_in_the_man_page(cli):
    manual = cli("manual").stdout.replace("\\-", "-")
    found = list(commands(cli))
    assert ("trace", "diff") in found
    for command in found:
        options, _, examples = cli(*command, "--help").stdout.partition("Example")
        assert f"tunebench {' '.join(command)}" in examples
        for flag in re.findall(r" (--[a-z-]+)", re.sub(" -- .*", "", examples)):  # not those of a user's command
            assert re.search(rf"{flag}\b", options), command
            assert flag in manual


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ex", ["export"]), ("trace d", ["diff"]), ("validate --str", ["--strict"]), ("completion f", ["fish"])],
)
def test_bash_completes(cli, typed, offered):
    script = cli("completion", "bash").stdout
    function = re.search(r"-F (\w+)", script)[1]
    words = ["tunebench", *typed.split()]
    script += f"\nCOMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}\n"
    script += f'{function} tunebench {words[-1]} {words[-2]}; echo "${{COMPREPLY[@]}}"'
    assert subprocess.check_output(["bash", "-c", script], cwd=cli.folder, text=True).split() == offered


def test_setup_installs_nothing_without_a_yes(cli):
    status, answer = cli.json("setup")
    assert (status, answer["error"]["code"]) == (2, "not_confirmed")
    assert not (cli.folder / "cache").exists()


def test_a_failed_setup_says_so_and_does_not_hide_the_users_python(cli):
    status, answer = cli.json("setup", "--yes", "--python", "/bin/false")
    assert (status, answer["error"]["code"]) == (1, "setup_failed")
    assert not (cli.folder / "cache" / "tunebench" / "venv").exists()
