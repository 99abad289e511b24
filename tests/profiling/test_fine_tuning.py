"""What a fine-tuning job adds to a workload, held against peft, transformers and plain torch."""

import copy
import json
import os
import subprocess
import sys

import pytest
import torch
import transformers as tf
from torch import nn

import tunebench
from tunebench._settings.reader import load as read_settings
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.checks.optimizer_watch import OptimizerWatch
from tunebench_runner.checks.output_capture import OutputCapture
from tunebench_runner.compiler.compile_events import CompileEvents
from tunebench_runner.loading import quantized
from tunebench_runner.loading.chunked_loss import tiles
from tunebench_runner.loading.models import describe_model, load_model
from tunebench_runner.profiling import flops
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.system.device import Device
from tunebench_runner.workloads import timing
from tunebench_runner.workloads.training import Training

quantized.import_without_hub_kernel()
peft = pytest.importorskip("peft")

BLOCK = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
TEXT = BLOCK | {"vocab_size": 50}
LLAMA = TEXT | {"num_key_value_heads": 1}
PAIR = {"vocab_size": 50, "d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16}
PAIR |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 16}
VISION = BLOCK | {"image_size": 16, "patch_size": 8}
CONFIGS = {
    "LlamaForCausalLM": LLAMA,
    "LlamaForSequenceClassification": LLAMA,
    "Gemma2ForCausalLM": LLAMA | {"head_dim": 8, "final_logit_softcapping": 0.5},
    "GraniteForCausalLM": LLAMA | {"logits_scaling": 4.0},
    "MixtralForCausalLM": LLAMA | {"num_local_experts": 4, "output_router_logits": True},
    "BertForQuestionAnswering": TEXT,
    "BartForSequenceClassification": PAIR,
    "BartForConditionalGeneration": PAIR,
    "LlavaForConditionalGeneration": {"text_config": LLAMA, "vision_config": VISION, "image_token_id": 49},
    "ViTForImageClassification": VISION,
}


def load_from(folder, weights=True, **workload):
    return load_model({"kind": "hub", "location": str(folder)}, WorkloadSpec(**workload), weights=weights)


@pytest.fixture
def load(tmp_path):
    def load(name="LlamaForCausalLM", weights=True, **workload):
        getattr(tf, name).config_class(**copy.deepcopy(CONFIGS[name]), architectures=[name]).save_pretrained(tmp_path)
        usual = {"task": "training", "random_weights": True, "sequence_length": None if "ViT" in name else 32}
        return load_from(tmp_path, weights, **usual | workload)

    return load


def build(name="LlamaForCausalLM"):
    return getattr(tf, name)(getattr(tf, name).config_class(**CONFIGS[name]))


def training(model, **settings):
    return Training(model, Device("cpu"), read_settings(settings))


def trained(model):
    return {name for name, one in model.module.named_parameters() if one.requires_grad}


def refusal(load, *arguments, **workload):
    with pytest.raises(KnownError) as raised:
        load(*arguments, **workload)
    return raised.value.kind


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("LlamaForCausalLM", {}, {}),
        ("LlamaForCausalLM", {"rank": 4, "targets": "all-linear"}, {"r": 4, "target_modules": "all-linear"}),
        ("LlamaForCausalLM", {"targets": r".*\.1\..*up_proj"}, {"target_modules": r".*\.1\..*up_proj"}),
        ("LlamaForCausalLM", {"use_dora": True, "modules_to_save": ["lm_head"]}, None),
        ("LlamaForSequenceClassification", {}, {"task_type": "SEQ_CLS"}),
        ("LlamaForCausalLM", {"quantization": "nf4", "double_quantization": True}, {}),
        ("LlamaForCausalLM", {"quantization": "int8"}, {}),
    ],
)
def test_parameters_are_counted_as_peft_counts_them(load, name, ours, theirs):
    config = peft.LoraConfig(**ours if theirs is None else theirs)
    expected = peft.get_peft_model(build(name), config).get_nb_trainable_parameters()
    outline, real = (describe_model(load(name, weights, adapter=ours)) for weights in (False, True))
    assert (real["trainable_parameter_count"], real["parameter_count"]) == expected
    assert outline | {"config": None} == real | {"config": None}
    assert real["adapter"]["quantization"] == ours.get("quantization")


@pytest.mark.parametrize("settings", [{}, {"training": {"activation_checkpointing": True}}])
def test_each_factor_has_a_gradient_and_the_same_values_in_every_candidate(load, settings):
    adapter = {"targets": ["q_proj", "down_proj", "embed_tokens"], "dropout": 0.5}
    seen = []
    for chosen in ({}, settings):
        model = load(adapter=adapter)
        capture = OutputCapture(training(model, **chosen), new_inputs=False)
        seen.append(capture.observe(0, new=False, without_dropout=True)[0])
        assert not capture.uses_randomness
        assert {name for name, one in seen[-1].gradients.items() if one.norm() > 0} == trained(model)
    assert torch.equal(seen[0].outputs["logits"], seen[1].outputs["logits"])
    plain = load()
    change = (seen[0].outputs["logits"] - (base := plain.module(**plain.samples[0]).logits)).norm() / base.norm()
    assert 0.05 < change < 0.6


def test_any_module_takes_an_adapter_given_targets(tmp_path):
    file = tmp_path / "net.py"
    file.write_text(
        "import torch\ndef build():\n    return torch.nn.Sequential(torch.nn.Linear(4, 6)), (torch.ones(2, 4),)"
    )

    def load(**workload):
        return load_model({"kind": "file", "location": str(file), "function": "build"}, WorkloadSpec(**workload))

    assert describe_model(load(adapter={"rank": 2, "targets": ["0"]}))["trainable_parameter_count"] == 2 * (4 + 6)
    assert refusal(load, adapter={}) == "no_adapter_targets"
    assert refusal(load, adapter={"targets": ["q_proj"]}) == "bad_adapter"
    assert refusal(load, adapter={"targets": "("}) == "bad_adapter"


def test_a_users_peft_model_gets_the_dtypes_of_one_that_was_loaded_in_16_bits():
    config = peft.LoraConfig(task_type="CAUSAL_LM", modules_to_save=["lm_head"], use_dora=True)
    expected = peft.get_peft_model(build().bfloat16(), copy.deepcopy(config))
    settings = {"precision": {"weights": "bfloat16"}, "attention": {"implementation": "eager"}}
    settings |= {"compile": {"enabled": True, "scope": "layer", "backend": "eager"}}
    model = tunebench.apply(
        peft.get_peft_model(build(), config), settings | {"training": {"activation_checkpointing": True}}
    )
    assert [one.dtype for one in model.parameters()] == [one.dtype for one in expected.parameters()]
    tokens = torch.arange(8)[None]
    model.train()(input_ids=tokens, labels=tokens).loss.backward()
    assert all(one.grad is not None for one in model.parameters() if one.requires_grad)


@pytest.mark.parametrize("storage", [torch.uint8, torch.float32])
def test_casting_leaves_quantized_weights_as_they_are(storage):
    scheme = tf.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_storage=storage)
    plain = build()
    model = type(plain).from_pretrained(
        None, config=plain.config, state_dict=plain.state_dict(), quantization_config=scheme
    )
    layer, tokens = model.train().model.layers[0].mlp.up_proj, torch.arange(8)[None]
    codes, before = layer.weight.data.view(torch.uint8).clone(), model(tokens).logits
    after = tunebench.apply(model, {"precision": {"weights": "bfloat16"}})(tokens).logits
    assert torch.equal(layer.weight.data.view(torch.uint8), codes)
    assert layer.compute_dtype == model.lm_head.weight.dtype == torch.bfloat16
    assert (after - before).norm() < 0.03 * before.norm()


def test_casting_leaves_float8_weights_and_their_scales():
    layer = nn.Linear(2, 2)
    layer.weight = nn.Parameter(layer.weight.to(torch.float8_e4m3fn), requires_grad=False)
    layer.register_buffer("weight_scale", torch.ones(1))
    tunebench.apply(layer, {"precision": {"weights": "bfloat16"}})
    assert [one.dtype for one in layer.state_dict().values()] == [torch.float8_e4m3fn, torch.bfloat16, torch.float32]


def test_a_saved_adapter_is_loaded_over_the_base_that_it_names(tmp_path):
    build().save_pretrained(tmp_path / "base")
    config = peft.LoraConfig(r=4, task_type="SEQ_CLS", init_lora_weights=False)
    theirs = peft.get_peft_model(tf.AutoModelForSequenceClassification.from_pretrained(tmp_path / "base"), config)
    theirs.save_pretrained(folder := tmp_path / "runs" / "last")
    saved = json.loads((folder / "adapter_config.json").read_text())

    def load(changes, **workload):
        (folder / "adapter_config.json").write_text(json.dumps(saved | changes))
        return load_from(folder, task="training", batch_size=1, **workload)

    model = load({"base_model_name_or_path": "base", "megatron_config": {"a": 1}, "megatron_core": "never_imported"})
    tokens = model.samples[0]["input_ids"][:, :8] + 1 & 31
    assert torch.equal(model.module(tokens).logits, theirs(tokens).logits)
    assert describe_model(model)["trainable_parameter_count"] == theirs.get_nb_trainable_parameters()[0]
    assert model.unloaded_parameters == []
    assert load({}, adapter={"quantization": "fp4"}, layers=1).adapter["quantization"] == "fp4"
    assert refusal(load, {}, adapter={"rank": 2}) == "bad_adapter"
    assert refusal(load, {"r": 2}) == refusal(load, {"target_modules": ["k_proj"]}) == "unmatched_weights"
    assert refusal(load, {"peft_type": "IA3"}) == "not_lora"
    assert refusal(load, {"base_model_name_or_path": "/gone/base"}) == "no_base_model"
    (folder / "adapter_model.safetensors").rename(folder / "adapter_model.bin")
    assert refusal(load, {}) == "untrusted"


def test_patterns_freeze_whole_names_at_any_depth(load):
    every = trained(load())
    left = trained(load(frozen=["layers.[0]", "embed_*", "!self_attn.q_proj", "norm.weight"]))
    assert every - left == {"model.embed_tokens.weight", "model.norm.weight"} | {
        name for name in every if ".0." in name and "q_proj" not in name
    }
    assert all(".1." in name for name in trained(load(frozen=["layers.0"], adapter={})))
    assert refusal(load, frozen=["proj"]) == refusal(load, frozen=["*", "!head"]) == "nothing_to_freeze"
    assert refusal(load, frozen=["*"]) == "all_frozen"


def test_parts_are_frozen_where_the_model_has_them(load):
    parts, name = ["vision", "audio", "projector"], "LlavaForConditionalGeneration"
    assert trained(load(frozen_parts=[*parts, "language"])) == trained(load())
    assert trained(load()) - trained(load(frozen_parts=["embeddings"])) == {"model.embed_tokens.weight"}
    assert {one.split(".")[1] for one in trained(load(name, frozen_parts=["vision", "language"]))} == {
        "multi_modal_projector"
    }
    for targets in (["q_proj"], "all-linear"):
        assert any("vision" in one for one in trained(load(name, adapter={"targets": targets})))
        adapted = trained(load(name, adapter={"targets": targets}, frozen_parts=parts))
        assert {one.split(".")[1] for one in adapted} == {"language_model"}


@pytest.mark.parametrize("name", [name for name in CONFIGS if "ViT" not in name][:2] + list(CONFIGS)[5:-1])
def test_padded_batches_vary_and_train(load, name):
    model = load(name, padding="longest", batch_size=2, min_sequence_length=3, sequence_length=64)
    widths = [sample["input_ids"].shape[1] for sample in model.samples]
    assert widths[0] == max(widths) == 64
    assert len(set(widths)) > 8
    for sample in model.samples[:3]:
        mask = sample["attention_mask"]
        assert mask[0].all()
        assert (mask.diff() <= 0).all()
        if "labels" in sample and sample["labels"].dim() == 2:
            assert (sample["labels"][mask == 0] == -100).all()
        assert model.module(**sample).loss.isfinite()


def test_rows_have_the_lengths_that_were_asked_for(load):
    rows = {"min_sequence_length": 100, "sequence_length": 500}
    model = load(padding="longest", pad_to_multiple_of=128, **rows)
    assert {sample["input_ids"].shape[1] for sample in model.samples} == {384, 512}
    assert describe_model(load(padding="longest", **rows))["tokens_in_batch"] == pytest.approx(4 * 300, rel=0.1)
    (sample,) = load(padding="max_length", **rows).samples
    assert (sample["input_ids"].shape, sample["attention_mask"].sum()) == ((4, 500), 4 * 300)
    assert refusal(load, "ViTForImageClassification", padding="longest") == "bad_workload"


def test_the_check_passes_over_what_a_kernel_leaves_at_padded_positions(load):
    def logits(spoiled):
        model = load(padding="max_length")
        places = (model.samples[0]["attention_mask"] == spoiled)[..., None]
        model.module.lm_head.register_forward_hook(lambda _, __, output: output + places)
        capture = OutputCapture(training(model), new_inputs=False)
        return capture.observe(0, new=False, without_dropout=False)[0].outputs["logits"]

    assert torch.equal(logits(0), logits(-1))
    assert not torch.equal(logits(1), logits(-1))


@pytest.mark.parametrize("accumulation", [1, 3, 4, 32])
def test_a_pass_takes_each_batch_equally_often_with_one_update_a_step(load, accumulation):
    model = load(padding="longest", accumulation=accumulation, batch_size=1, layers=1)
    workload, widths, updates = training(model), [], []
    model.module.lm_head.register_forward_hook(lambda _, __, output: widths.append(output.shape[1]))
    workload.optimizer.register_step_post_hook(lambda *_: updates.append(len(widths)))
    timing.time_run(workload, 1)
    assert widths == [one["input_ids"].shape[1] for one in model.samples] * (len(widths) // len(model.samples))
    assert updates == [accumulation * (step + 1) for step in range(describe_model(model)["steps_in_pass"])]


def test_accumulated_gradients_are_the_mean_and_are_clipped(load):
    single, several, clipped = (training(load(**one)) for one in ({}, {"accumulation": 3}, {"max_grad_norm": 0.01}))
    assert flops.per_step(several) == 3 * flops.per_step(single)
    for workload in (single, several, clipped):
        workload.step(workload.fresh_step(0))
    torch.testing.assert_close(dict(several.gradients()), dict(single.gradients()))
    nn.utils.clip_grad_norm_(single.module.parameters(), 0.01)
    torch.testing.assert_close(dict(clipped.gradients()), dict(single.gradients()))


@pytest.mark.filterwarnings("ignore:Paged optimizers")
@pytest.mark.parametrize(
    ("algorithm", "kind"),
    [
        *[(name, "fused") for name in ("adam", "sgd", "adagrad")],
        ("rmsprop", "foreach"),
        *[(name, None) for name in ("adamw", "adafactor", "adamw_8bit", "paged_adamw_8bit", "paged_adamw_32bit")],
    ],
)
def test_each_optimizer_steps_and_keeps_what_is_forecast(load, algorithm, kind):
    model = load(optimizer=algorithm, frozen=["*", "!mlp"])
    workload = training(model, training={"optimizer": kind})
    workload.step(workload.fresh_step(0))
    assert type(workload.optimizer).__name__.lower() == algorithm.replace("_", "")
    kept = sum(one.nbytes for one in workload.training_state())
    assert abs(kept - workload.optimizer_bytes()) < 0.15 * workload.trainable_bytes()
    if kind:
        facts = OptimizerWatch(workload.optimizer, CompileEvents()).facts()
        assert facts["optimizer"] == kind
        assert facts["update_error"] < 1e-4


@pytest.mark.parametrize("name", [name for name in CONFIGS if "CausalLM" in name or "Llava" in name])
def test_the_chunked_loss_and_its_gradients_are_the_models_own(load, monkeypatch, name):
    monkeypatch.setattr(tiles, "TOKENS", 48)
    monkeypatch.setattr(tiles, "WORDS", 16)
    found = []
    for chunked in (False, True):
        model = load(name, padding="max_length", chunked_loss=chunked)
        outputs = model.module(**model.samples[0])
        assert ("logits" in outputs) != chunked
        outputs["loss"].backward()
        found.append([outputs["loss"], {key: one.grad for key, one in model.module.named_parameters()}])
    torch.testing.assert_close(*found)


def test_the_chunked_loss_refuses_other_heads(load):
    assert refusal(load, "BertForQuestionAnswering", chunked_loss=True) == "bad_workload"
    assert refusal(load, chunked_loss=True, adapter={"targets": ["lm_head"]}) == "bad_workload"


KERNELS_INTERPRETED = """
import torch
from tunebench_runner.loading.chunked_loss import kernels, tiles
for shaping in tiles.Shaping(1.0, 0.0), tiles.Shaping(0.5, 3.0):
    for width in 7, 2500:
        tile, targets = torch.randn(3, 4096)[:, :width] * 4, torch.tensor([5, -100, width])
        found = tiles.summarize(tile, targets, shaping)
        torch.testing.assert_close(kernels.summarize(tile, targets, shaping), found, atol=1e-4, rtol=1e-4)
        ours, theirs, incoming = torch.zeros(3, 4096)[:, :width].copy_(tile), tile.clone(), torch.randn(3)
        kernels.differentiate(ours, targets, found[0], incoming, shaping)
        tiles.differentiate(theirs, targets, found[0], incoming, shaping)
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
"""


def test_the_gpu_kernels_agree_with_torch_under_tritons_interpreter():
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", KERNELS_INTERPRETED], env=environment, check=True)


def test_the_gpu_kernels_compile_for_an_h100(tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    from tunebench_runner.loading.chunked_loss import kernels

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    types = {
        "tile": "*bf16",
        "targets": "*i64",
        "scale": "fp32",
        "cap": "fp32",
        "capped": "constexpr",
        "block": "constexpr",
    }
    types |= dict.fromkeys(("stride", "width", "rows"), "i32")
    for kernel in (kernels.summarize_row, kernels.differentiate_block):
        signature = {name: types.get(name, "*fp32") for name in kernel.arg_names}
        source = triton.compiler.ASTSource(kernel, signature, {"capped": True, "block": 1024})
        assert triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 90, 32)).asm["cubin"]
