"""What a release stored must open, whole, in every later one. Never rewrite the files in data/version_1."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import tunebench


@pytest.fixture
def stored(cli):
    shutil.copytree(Path(__file__).parent.parent / "data" / "version_1", cli.folder, dirs_exist_ok=True)
    return json.loads((cli.folder / "result" / "result.json").read_text())


@pytest.mark.parametrize("name", ["study.yaml", "settings.yaml"])
def test_studies_and_settings_are_valid(cli, stored, name):
    status, answer = cli.json("validate", name)
    assert (status, [one for one in answer["diagnostics"] if one["severity"] == "error"]) == (0, [])


def test_a_results_traces_explain_it_in_the_html_report(cli, stored):
    winner = next(one for one in stored["candidates"] if one["name"] == stored["winner"])
    page = cli("report", "result").stdout
    assert all(part in page for part in ("Why it is faster", 'aria-label="Roofline"', "aten::addmm", "temporaries"))
    (cli.folder / "result" / winner["trace"]).write_text("lost")
    without = cli("report", "result").stdout
    assert f"{winner['name']} is " in without
    assert "Roofline" not in without


def test_a_result_gives_its_verdict_and_its_export(cli, stored):
    report = cli("report", "result", "--format", "markdown").stdout
    assert f"{stored['winner']} is " in report
    assert all(candidate["name"] in report for candidate in stored["candidates"])
    for candidate in stored["candidates"][:2]:
        exported = cli.json("export", "result", "--candidate", candidate["name"])[1]
        assert exported["settings"] == {"version": 1} | candidate["settings"]


def test_an_export_still_applies(cli, stored):
    layer, dtypes = torch.nn.Linear(2, 2), []
    layer.register_forward_hook(lambda _module, _inputs, output: dtypes.append(output.dtype))
    tunebench.apply(torch.nn.Sequential(layer), cli.folder / "settings.yaml")(torch.ones(1, 2))
    assert dtypes == [torch.bfloat16]


@pytest.mark.parametrize("trace", ["result/traces/A-eager.json.gz", "recorded.json.gz"])
def test_a_trace_has_every_slice_that_it_had(cli, stored, trace):
    counts = json.loads((cli.folder / "slice_counts.json").read_text())[trace]
    summary = cli.json("trace", "summary", trace)[1]
    assert (summary["complete_events_by_category"], summary["notices"]) == (counts, [])
