"""Backends and training settings as candidates, from the study to the export, on the real ONNX Runtime and torchao."""

import copy
import runpy

import pytest
import torch

import tunebench

MODEL = """
    import torch
    from torch import nn

    @torch._dynamo.register_backend
    def homemade(graph, inputs):
        return graph

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Conv2d(3, 4, 3)
            self.blocks = nn.Sequential(*(nn.Sequential(nn.Linear(256, 256), nn.Tanh()) for _ in range(2)))

        def forward(self, image):
            return {"logits": self.blocks(self.stem(image).flatten(1))}

    def build():
        return Net(), [(torch.randn(rows, 3, 10, 10),) for rows in (2, 3)]
"""
TRAINING = {"memory_format": "channels_last", "training": {"optimizer": "fused", "activation_checkpointing": True}}
QUANTIZED = {"precision": {"quantization": "int8dq"}}


def codes(candidate):
    return [finding["code"] for finding in candidate["findings"]]


def test_inference_backends_are_checked_proved_and_traced(cli):
    candidates = {
        "eager": {},
        "onnx": {"runtime": "onnxruntime"},
        "int8": QUANTIZED,
        "own": {"compile": {"enabled": True, "backend": "homemade"}},
        "cuda": {"runtime": "onnxruntime", "onnxruntime": {"provider": "cuda"}},
        "tensorrt": {"compile": {"enabled": True, "backend": "tensorrt"}},
    }
    status, result, found = cli.compare(cli.write("net.py", MODEL), candidates)
    assert (status, [one["status"] for one in found.values()]) == (0, ["ok"] * 4 + ["unavailable"] * 2)
    assert "pip install onnxruntime-gpu" in found["cuda"]["findings"][0]["fix"]
    assert "pip install torch-tensorrt" in found["tensorrt"]["findings"][0]["fix"]
    assert found["own"]["graphs"] > 0

    onnx = found["onnx"]
    assert (codes(onnx), onnx["peak_memory_bytes"], onnx["ran"]["matmul_dtypes"]) == ([], None, ["float32"])
    assert onnx["output_error"] < 1e-5
    assert onnx["applied"]["onnx_providers"]["cpu"] > 0
    summary = cli("trace", "summary", f"{result['folder']}/{onnx['trace']}")
    assert "onnx::Conv" in summary.stdout

    int8 = found["int8"]
    assert (codes(int8), int8["applied"]["quantized_layers"]) == (["lossy"], 2)
    assert "int8" in int8["ran"]["matmul_dtypes"]
    assert found["own"]["output_tolerance"] < int8["output_error"] < int8["output_tolerance"]
    assert int8["peak_memory_bytes"] < found["eager"]["peak_memory_bytes"]
    assert "2 of 2 linear layers" in cli("report", "result", "--format", "markdown").stdout


def test_quantization_that_ruins_the_outputs_is_wrong(cli):
    outlier = MODEL.replace(
        "return Net(),", "net = Net(); net.blocks[0][0].weight.data[:, 0] = 1e3\n        return net,"
    )
    outlier = outlier.replace(".flatten(1))", ".flatten(1) * torch.arange(256).clamp(max=1))")
    _, result, found = cli.compare(cli.write("net.py", outlier), {"eager": {}, "int8": QUANTIZED})
    assert (result["winner"], found["int8"]["status"]) == ("eager", "wrong")
    assert found["int8"]["diverges_at"] == "blocks.0.0"


def test_training_settings_are_checked_and_proved(cli):
    candidates = {"eager": {}, "all": TRAINING, "compiled": {"training": {"optimizer": "compiled"}}}
    cli.environment["TORCHDYNAMO_DISABLE"] = "1"
    status, _, found = cli.compare(cli.write("net.py", MODEL), candidates, "training")
    assert (status, found["all"]["status"], codes(found["all"])) == (0, "ok", [])
    applied = found["all"]["applied"]
    assert (applied["optimizer"], applied["channels_last_convolutions"]) == ("fused", 1)
    assert applied["recomputed_modules"] > 0
    assert max(applied["update_error"], found["all"]["gradient_error"]) < 1e-4
    assert (found["compiled"]["status"], codes(found["compiled"])) == ("ok", ["setting_not_applied"])


@pytest.mark.parametrize("settings", [TRAINING, QUANTIZED], ids=["training", "quantized"])
def test_a_snippet_does_what_the_package_does(cli, settings):
    assert cli("export", cli.write("settings.json", settings), "--target", "python", "-o", "snippet.py").returncode == 0
    snippet = runpy.run_path(cli.folder / "snippet.py")
    source = MODEL.replace("@torch._dynamo.register_backend", "")
    plain, samples = runpy.run_path(cli.write("net.py", source))["build"]()

    def behaviour(model, make_optimizer, make_step):
        calls = []
        model.blocks[0][0].register_forward_pre_hook(lambda *_: calls.append(1))
        if "training" in settings:
            optimizer = make_optimizer(model)
            make_step(lambda: model(*samples[0])["logits"].sum(), optimizer)()
            assert optimizer.defaults["fused"]
        return model(*samples[0])["logits"].tolist(), len(calls), model.stem.weight.stride()

    with torch._inductor.config.patch(coordinate_descent_tuning=False):  # torchao sets it for the process
        ours = behaviour(
            snippet["configure"](copy.deepcopy(plain)), snippet.get("make_optimizer"), snippet["make_step"]
        )
        assert ours == behaviour(
            tunebench.apply(plain, settings),
            lambda model: tunebench.make_optimizer(model, settings),
            lambda loss, optimizer: tunebench.wrap_step(loss, optimizer, settings),
        )
