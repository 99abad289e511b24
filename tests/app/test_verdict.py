"""Proof that settings took effect, gradients, and what is done with a result afterwards: tune, check, runs, report."""

import html.parser
from pathlib import Path

import pytest

from tunebench_runner.calls import Calls

BF16 = {"precision": {"autocast": "bfloat16"}}

# It sleeps unless it is autocast, so that the winner is known on any machine.
SLEEPER = """
    import time, torch
    class Net(torch.nn.Sequential):
        def forward(self, x):
            time.sleep(0 if torch.is_autocast_enabled("cpu") and {helps} else 0.02)
            return super().forward(x)
    def build(batch_size=2, sequence_length=3):
        torch.set_num_threads(1)
        return Net(torch.nn.Linear(8, 8)), (torch.ones(batch_size, sequence_length, 8),)
    """


def findings(candidate):
    return {finding["code"]: finding for finding in candidate["findings"]}


def test_a_wrong_gradient_behind_right_outputs_is_caught_and_placed(cli):
    model = cli.write(
        "net.py",
        """
        import collections, torch
        class Flip(torch.nn.Module):
            def forward(self, x):
                return 2 * x.detach() - x if torch.is_autocast_enabled("cpu") else x
        def build():
            layers = {name: torch.nn.Linear(8, 8) for name in ("first", "second", "flip", "last")} | {"flip": Flip()}
            return torch.nn.Sequential(collections.OrderedDict(layers)), (torch.randn(4, 8),)
        """,
    )
    _, result, rows = cli.compare(
        model, {"eager": {}, "bf16": BF16, "half": {"precision": {"weights": "bfloat16"}}}, "training"
    )
    assert (rows["bf16"]["status"], rows["bf16"]["diverges_at"], *findings(rows["bf16"])) == (
        "wrong",
        "second",
        "gradient_mismatch",
    )
    assert rows["bf16"]["output_error"] < rows["bf16"]["output_tolerance"]
    assert 0 < rows["half"]["gradient_error"] < rows["half"]["gradient_tolerance"]
    assert result["winner"] != "bf16"


def test_noise_neither_excuses_ruined_outputs_nor_fails_compiled_ones(cli):
    model = cli.write(
        "net.py",
        """
        import torch
        class Net(torch.nn.Linear):
            def forward(self, reading):
                mean = super().forward(reading).float() - 1000
                return mean + torch.randn_like(mean)
        def build():
            net = Net(64, 64, bias=False)
            torch.nn.init.eye_(net.weight)
            return net, (1000 + torch.randn(32, 64),)
        """,
    )
    rows = cli.compare(model, {"eager": {}, "bf16": BF16, "compiled": {"compile": {"enabled": True}}})[2]
    assert (rows["bf16"]["status"], rows["compiled"]["status"]) == ("wrong", "ok")
    assert (rows["compiled"]["output_error"] < 1e-4, rows["compiled"]["findings"]) == (True, [])


def test_the_first_module_that_diverges_is_named(cli):
    model = cli.write(
        "net.py",
        """
        import torch
        class Shift(torch.nn.Module):
            def forward(self, x):
                return x + torch.is_autocast_enabled("cpu")
        def build():
            inner = torch.nn.Sequential(torch.nn.Linear(8, 8), Shift())
            return torch.nn.Sequential(torch.nn.Linear(8, 8), inner, torch.nn.Linear(8, 8)), (torch.randn(4, 8),)
        """,
    )
    _, _, rows = cli.compare(
        model, {"eager": {}, "bf16": BF16, "compiled": BF16 | {"compile": {"enabled": True, "backend": "aot_eager"}}}
    )
    assert [rows[name]["diverges_at"] for name in ("bf16", "compiled")] == ["1.1", "1.1"]


def test_autocast_that_the_model_undoes_and_a_failing_guard_are_found(cli):
    model = cli.write(
        "net.py",
        """\
        import torch
        class Net(torch.nn.Linear):
            def forward(self, x, word):
                with torch.autocast("cpu", enabled=False):
                    x = super().forward(x)
                return x * 2 if word == "a" else x
        def build():
            return Net(8, 8), [(torch.randn(4, 8), word) for word in "abcd"]
        """,
    )
    limited = {"compile": {"enabled": True, "backend": "aot_eager", "recompile_limit": 2, "dynamic": False}}
    _, _, rows = cli.compare(model, {"eager": {}, "bf16": BF16, "limited": limited})
    assert rows["bf16"]["ran"]["matmul_dtypes"] == ["float32"]
    assert "every matrix product ran in float32" in findings(rows["bf16"])["setting_not_applied"]["message"]
    guard = findings(rows["limited"])["recompile_limit"]
    assert (guard["line"], guard["fix_settings"]) == (6, None)  # dynamic shapes would not help
    assert 'word == "a"' in guard["excerpt"]["lines"][6 - guard["excerpt"]["first_line"]]


def test_each_graph_break_gets_the_advice_that_fits_it(cli):
    model = cli.write(
        "net.py",
        """\
        import torch
        class Net(torch.nn.Linear):
            def forward(self, x):
                x = super().forward(x) * x.argmax().item()
                print("half way")
                return x.relu() if x.sum() > 0 else x.tanh()
        def build():
            return Net(8, 8), (torch.randn(4, 8),)
        """,
    )
    compiled = {"enabled": True, "backend": "aot_eager"}
    mended = compiled | {"capture_scalar_outputs": True}
    _, _, rows = cli.compare(model, {"compiled": {"compile": compiled}, "mended": {"compile": mended}})
    breaks = {name: {one["line"]: one for one in row["findings"]} for name, row in rows.items()}
    scalar, printing, branch = (breaks["compiled"][line] for line in (4, 5, 6))
    assert "capture_scalar_outputs" in str(scalar["fix_settings"])
    assert ("is_compiling" in printing["fix"], printing["fix_settings"]) == (True, None)
    assert ("torch.where" in branch["fix"], branch["fix_settings"]) == (True, None)
    assert 4 not in breaks["mended"]


def test_flops_are_counted_for_both_passes(tmp_path):
    (tmp_path / "net.py").write_text("import torch\nbuild = lambda: (torch.nn.Linear(8, 16), (torch.ones(4, 8),))")
    model = {"kind": "file", "location": str(tmp_path / "net.py"), "function": "build"}
    for task, products in (("inference", 1), ("training", 2)):
        workload = {"task": task, "device": "cpu", "threads": None}
        assert Calls(lambda _: None, tmp_path).count_flops(model, workload, {}, "timing", False) == {
            "flops": products * 2 * 4 * 8 * 16
        }


@pytest.mark.parametrize(
    ("forward", "flops"),
    [
        # Half of each of the two products, and two and a half times that again in the backward pass.
        ("F.scaled_dot_product_attention(*[x * self.weight.sum()] * 3, is_causal=True)", 3.5 * 2 * 4 * 8 * 8 * 8),
        ("super().forward(x * self.weight.sum())", 3 * 2 * (4 * 6 * 6) * 9),
    ],
)
def test_causal_attention_and_grouped_convolutions_are_not_overcounted(tmp_path, forward, flops):
    (tmp_path / "net.py").write_text(f"""
import torch, torch.nn.functional as F
class Net(torch.nn.Conv2d):
    def forward(self, x):
        return {forward}
build = lambda: (Net(4, 4, 3, groups=4), (torch.ones(1, 4, 8, 8),))
""")
    model = {"kind": "file", "location": str(tmp_path / "net.py"), "function": "build"}
    workload = {"task": "training", "device": "cpu", "threads": None}
    assert Calls(lambda _: None, tmp_path).count_flops(model, workload, {}, "timing", False) == {"flops": flops}


def test_loss_scaling_with_a_fused_optimizer_is_right(cli):
    model = cli.write("net.py", "import torch\nbuild = lambda: (torch.nn.Linear(8, 16), (torch.randn(4, 8),))")
    scaled = {"precision": {"autocast": "float16", "grad_scaler": True}, "training": {"optimizer": "fused"}}
    row = cli.compare(model, {"eager": {}, "scaled": scaled}, "training")[2]["scaled"]
    assert (row["status"], row["applied"]["optimizer"]) == ("ok", "fused")
    assert 0 < row["gradient_error"] < 0.01


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


def test_a_result_is_reported_listed_checked_and_goes_stale(cli):
    model, name = cli.write("net.py", SLEEPER.format(helps=True)), "<script>|@all`"
    _, result, rows = cli.compare(model, {"eager": {}, name: BF16})
    assert (result["winner"], rows[name]["ran"]["matmul_dtypes"]) == (name, ["bfloat16"])
    assert rows[name]["confirmation"]["speedup"] > 1
    assert result["noise_floor"]["speedup"] > 0
    assert rows["eager"]["p95_ms"] >= 20
    assert rows["eager"]["tokens_per_s"] == pytest.approx(6000 / rows["eager"]["mean_ms"])

    assert cli("report", "result", "-o", "page.html").returncode == 0
    page = Page((cli.folder / "page.html").read_text())
    assert f"{name} is " in page.text
    assert "svg" in page.tags
    assert not page.tags & {"script", "src", "href"}
    markdown = cli("report", "result", "--format", "md").stdout
    assert "| \\<script\\>\\|@&#8203;all\\` | winner |" in markdown
    assert cli("report", "result", "-o", "net.py").returncode == 2

    status, again = cli.json("check", "result", "--out", "passed")
    assert (status, again["check"]) == (0, {"candidate": name, "code": None, "message": None})
    assert [run["stale"] for run in cli.json("runs", "study.json")[1]["runs"]] == [[], []]

    cli.write(
        "net.py", SLEEPER.format(helps=False).replace("0.02", '0.04 if torch.is_autocast_enabled("cpu") else 0.02')
    )
    status, again = cli.json("check", "result", "--out", "failed")
    assert (status, again["ok"], again["check"]["code"]) == (1, False, "lost_lead")
    runs = cli.json("runs", "study.json")[1]["runs"]
    assert [(run["folder"].rpartition("/")[2], len(run["stale"])) for run in runs] == [
        ("failed", 0),
        ("passed", 1),
        ("result", 1),
    ]


def test_tune_finds_the_winner_and_its_result_exports(cli):
    cli.environment["CXX"] = "no-such-compiler"  # so that Inductor's candidates fail at once
    model = cli.write("net.py", SLEEPER.format(helps=True))
    study = cli.write(
        "study.json", {"model": str(model), "workload": {"task": "training"}, "measure": {"budget_s": 0.1}}
    )
    status, result = cli.json("tune", study, "--budget", "1h")
    assert (status, result["search"]["finished"]) == (0, True)
    assert result["winner"].endswith("bf16")
    assert not [one for one in result["candidates"] if "attention" in one["settings"]]  # the model has none
    for one in result["candidates"]:
        if one["status"] == "ok":  # a finalist or not
            assert cli("trace", "summary", Path(result["folder"], one["trace"])).returncode == 0
    assert "bfloat16" in cli("export", result["folder"]).stdout
    assert cli("tune", study, "--budget", "soon").returncode == 2
