"""The public functions, as a training script calls them."""

import copy
import dataclasses
import inspect
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import tunebench
from tunebench._settings.reader import load

BF16 = {"precision": {"autocast": "bfloat16"}}


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.manual_seed(0)
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()


def graphs():
    return torch._dynamo.utils.counters["stats"]["unique_graphs"]


def compiled(**more):
    return {"compile": {"enabled": True, "backend": "aot_eager", **more}}


@dataclasses.dataclass(frozen=True)
class Pair:
    full: torch.Tensor
    half: torch.Tensor


class Nested(nn.Linear):
    def forward(self, x):
        y = super().forward(x)
        return {"pair": Pair(y, y.bfloat16()), "more": [(y, y.argmax())], "word": "text"}


class Attending(nn.Module):
    def forward(self, x):
        return nn.functional.scaled_dot_product_attention(x, x, x)


def test_nested_outputs_come_back_in_their_plain_dtypes():
    x = torch.ones(2, 4)
    outputs = tunebench.apply(Nested(4, 4), BF16, example_inputs=(x,))(x)
    assert (outputs["pair"].full.dtype, outputs["pair"].half.dtype) == (torch.float32, torch.bfloat16)
    assert [tensor.dtype for tensor in outputs["more"][0]] == [torch.float32, torch.int64]
    assert torch.equal(outputs["pair"].full, outputs["pair"].half.float())  # so it was computed in bfloat16


def test_example_inputs_leave_no_mark():
    model = nn.Sequential(nn.ReLU(inplace=True), nn.BatchNorm1d(4), nn.Dropout())
    x = -torch.ones(2, 4)
    random_state = torch.get_rng_state()
    tunebench.apply(model, BF16, example_inputs=(x,))
    assert (x.sum(), model[1].num_batches_tracked) == (-8, 0)
    assert torch.equal(torch.get_rng_state(), random_state)


def test_cast_weights_take_and_give_the_original_dtype():
    model = tunebench.apply(nn.Linear(4, 4), {"precision": {"weights": "bf16"}})
    assert (model.weight.dtype, model(torch.ones(4)).dtype) == (torch.bfloat16, torch.float32)


def test_a_configured_model_keeps_its_keys_and_signature_and_can_be_copied():
    model = nn.Sequential(nn.Linear(4, 4))
    keys, signature = list(model.state_dict()), inspect.signature(model.forward)
    tunebench.apply(model, compiled())(torch.ones(4))
    assert (list(model.state_dict()), inspect.signature(model.forward), graphs()) == (keys, signature, 1)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        for parameter in twin.parameters():
            nn.init.zeros_(parameter)
        assert not twin(torch.ones(4)).any()
    with pytest.raises(tunebench.SettingsError, match="already"):
        tunebench.apply(model, BF16)


def test_layer_scope_compiles_each_block():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = nn.Identity()

        def forward(self, x):
            return self.inner(x) + torch.compiler.is_compiling()

    model = nn.Sequential(Block(), Block(), nn.Identity())
    assert tunebench.apply(model, compiled(scope="layer"))(torch.zeros(1)) == 2
    assert copy.deepcopy(model)(torch.zeros(1)) == 2
    with pytest.raises(tunebench.UnsupportedSettingError, match="identical blocks"):
        tunebench.apply(nn.Linear(4, 4), compiled(scope="layer"))


@pytest.mark.filterwarnings("ignore:attention.backends differs")
def test_compiled_code_is_not_reused_for_another_attention_kernel():
    x = torch.randn(1, 2, 8, 8)
    for backend in ("flash", "math", "flash"):
        model = tunebench.apply(Attending(), compiled() | {"attention": {"backends": [backend]}})
        model(x)
        with torch.profiler.profile() as profile:
            model(x)
        assert any("flash" in event.name for event in profile.events()) == (backend == "flash")
    assert torch.backends.cuda.math_sdp_enabled()


def test_loss_scaling_saves_small_float16_gradients_and_is_never_skipped_silently():
    def gradient(grad_scaler):
        settings = {"precision": {"autocast": "float16", "grad_scaler": grad_scaler}}
        model = tunebench.apply(nn.Linear(4, 1), settings)
        optimizer = tunebench.make_optimizer(model, settings)
        tunebench.wrap_step(lambda: model(torch.ones(4)).sum() * 1e-9, optimizer, settings)()
        return model, model.bias.grad.item()

    assert gradient(False)[1] == 0
    model, scaled = gradient(True)
    assert scaled == pytest.approx(1e-9, rel=0.01, abs=0)
    with pytest.warns(UserWarning, match="wrap_step"):
        model(torch.ones(4))


def test_torch_config_sets_flags(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    tunebench.apply(nn.Identity(), {"torch_config": {"torch.backends.cudnn.benchmark": True}})
    assert torch.backends.cudnn.benchmark


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"complie": {}}, "not a setting"),
        ({"version": 2}, "Upgrade"),
        ({"model": "m"}, "tunebench export"),
        ({"compile": {"enabled": "maybe"}}, "true or false"),
        ({"compile": {"enabled": True, "mode": "nonesuch"}}, "rejects"),
        ({"compile": {"enabled": True, "mode": "lite", "options": {"max_autotune": True}}}, "not both"),
        ({"cuda_graph": {"impl": "local"}}, "identical blocks"),
        ({"runtime": "onnxruntime"}, "example_inputs"),
        ({"training": {"activation_checkpointing": True}}, "identical blocks"),
        ({"sharding": {"axis_dims": [2, 4]}}, "cannot apply"),
        ({"attention": {"implementation": "sdpa"}}, "transformers models"),
        ({"torch_config": {"torch._dynamo.config.nonesuch": 1}}, "has no"),
        ({"torch_config": {"torch.backends.cudnn.benchmark": "false"}}, "not the text"),
        ({"torch_config": {"torch.backends.cudnn.version": 1}}, "not a flag"),
    ],
)
def test_what_cannot_take_effect_is_refused_and_changes_nothing(settings, words):
    model = nn.Linear(4, 4)
    with pytest.raises(tunebench.SettingsError, match=words):
        tunebench.apply(model, settings | {"precision": {"weights": "bfloat16"}})
    assert model.weight.dtype == torch.float32


def test_the_package_reads_a_file_as_the_program_does(cli):
    file = cli.write(
        "settings.yaml",
        """
        Version: 1
        runtime: Python
        COMPILE: {enabled: yes, mode: Max_Autotune, fullgraph: 1, dynamic: auto, recompile-limit: '16', scope: Layer,
                  capture_scalar_outputs: 'on', backend: aot_eager, options: {}}
        attention: {backends: 'FLASH_ATTENTION, math', implementation: SDPA}
        precision: {autocast: torch.half, weights: FP32, tf32: None, grad_scaler: true, quantization: INT8WO}
        memory-format: Channels-Last
        training: {optimizer: For-Loop, activation_checkpointing: 'yes'}
        onnxruntime: {provider: Auto}
        cuda_graph: {impl: none, modules: [], inference_scope: null, warmup_steps: 3}
        sharding: {axis_dims: [1, -1, 1, 1, 1], axis_names: [dp, fsdp, ep, tp, sp], dcn_axis_dims: null, rules: null}
        torch_config: {torch.a.config.b: 1e-4, torch.a.config.c: "off"}
        """,
    )
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-16"))
    normalized = cli.json("validate", file)[1]["normalized"]
    assert load(file) == load(normalized)
    assert load(file).torch_config == {"torch.a.config.b": 1e-4, "torch.a.config.c": "off"}


def test_the_package_installs_with_pip_and_works_outside_the_checkout(tmp_path):
    source = shutil.copytree(Path(tunebench.__file__).parents[2], tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    (tmp_path / "config.yaml").write_text("precision: {weights: bf16}")
    script = "import torch, tunebench; print(tunebench.apply(torch.nn.Linear(1, 1), 'config.yaml').weight.dtype)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment) == b"torch.bfloat16\n"


def test_checkpointed_attention_uses_the_same_kernel_in_a_plain_backward():
    class Checkpointed(Attending):
        def forward(self, x):
            y = checkpoint(super().forward, x, use_reentrant=False)
            return y.sum(), y.mean()

    x = torch.randn(1, 2, 8, 8, requires_grad=True)
    model = tunebench.apply(Checkpointed(), {"attention": {"backends": ["math"]}})
    (sum(model(x)) + sum(model(x))).backward()
    assert x.grad.any()
    assert torch.backends.cuda.flash_sdp_enabled()


def test_an_output_is_never_narrowed_on_a_guess():
    model = tunebench.apply(nn.Linear(4, 4).bfloat16(), {"precision": {"weights": "float32"}})
    assert model(torch.ones(4).bfloat16()).dtype == torch.float32


def test_a_configured_model_exports_and_refuses_data_parallel():
    model, x = tunebench.apply(nn.Linear(4, 4), BF16), torch.ones(2, 4)
    assert torch.equal(torch.export.export(model, (x,)).module()(x), model(x))
    with pytest.raises(tunebench.UnsupportedSettingError, match="DistributedDataParallel"):
        model._replicate_for_data_parallel()
