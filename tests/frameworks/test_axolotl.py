import pytest

from frameworks.job_files import OFF, Framework

BASE = "base_model: tiny; datasets: [{path: rows, type: completion}]; learning_rate: 0.001; output_dir: out"
SIZED = "micro_batch_size: 2; gradient_accumulation_steps: 1"
LORA = "adapter: lora; lora_r: 4; lora_alpha: 8"
VALID = [
    "",
    "torch_compile: true",
    "torch_compile: auto",
    "torch_compile: 'false'",
    "torch_compile: true; torch_compile_backend: aot_eager",
    "torch_compile: true; torch_compile_mode: max-autotune; torch_compile_regional: true",
    "torch_compile: true; torch_compile_options: {shape_padding: false}",
    "torch_compile_mode: max-autotune",
    "torch_compile_backend: eager",
    "torch_compile_regional: true",
    "bf16: false",
    "bf16: null",
    "bf16: auto; fp16: true",
    "bf16: true; fp16: true",
    "fp16: true",
    "bf16: false; bfloat16: true",
    "bf16: false; float16: true",
    "float16: true",
    "attn_implementation: eager",
    "attn_implementation: flash_attention_2",
    "flash_attention: true",
    "sdp_attention: true; flash_attention: false",
    "flash_attention: true; sdp_attention: true",
    "gradient_checkpointing: true",
    "optimizer: adamw_torch; max_grad_norm: 0.5",
    "max_grad_norm: 0",
    "micro_batch_size: 3; gradient_accumulation_steps: 4; sequence_len: 96",
    "gradient_accumulation_steps: null; batch_size: 8",
    "pad_to_sequence_len: false",
    "pad_to_multiple_of: 16",
    f"{LORA}; lora_target_linear: true",
    f"{LORA}; lora_target_modules: [k_proj, down_proj]; lora_dropout: 0.1; peft_use_rslora: true",
    f"{LORA}; lora_target_modules: '.*(q|k)_proj'; lora_modules_to_save: [embed_tokens]; peft_use_dora: true",
    f"{LORA}; lora_target_linear: true; lora_target_modules: [q_proj]",
    f"{LORA}; lora_target_linear: true; load_in_8bit: true",
    "adapter: qlora; lora_r: 4; lora_alpha: 8; lora_target_linear: true; load_in_4bit: true",
    "torch_compiled: true",
]
INVALID = [
    "torch_compile: true; torch_compile_mode: max-autotune-no-cudagraphs",
    "torch_compile: true; torch_compile_backend: inducter",
    "torch_compile: true; torch_compile_options: {max_autotune: true}",
    "torch_compile_options: {shape_padding: true}",
    "torch_compile: true; torch_compile_regional: true; gradient_checkpointing: true",
    "torch_compile: sometimes",
    "bf16: bfloat16",
    "attn_implementation: flash",
    "attn_implementation: sdpa; flash_attention: true",
    "activation_offloading: true",
    "batch_size: 8",
    "micro_batch_size: two",
    "optimizer: adamw",
    "load_in_4bit: true",
    "adapter: qlora; lora_r: 4; lora_alpha: 8; lora_target_linear: true",
    "adapter: lora; lora_target_linear: true",
    "adapter: dora",
    "base_model: null",
]
ON = {
    "compile": {"enabled": True, "mode": "reduce-overhead"},
    "precision": {"autocast": "float16", "weights": "float16"},
    "attention": {"implementation": "eager"},
    "training": {"optimizer": "foreach", "activation_checkpointing": True},
}
LAYERS = {"compile": {"enabled": True, "scope": "layer"}, "training": {"activation_checkpointing": False}}
REGIONAL = "torch_compile: true; torch_compile_regional: true"
EXPORTS = [
    *((settings, case) for settings in (ON, OFF) for case in (None, "", "bf16: true; flash_attention: true", REGIONAL)),
    (
        OFF,
        "torch_compile: auto; torch_compile_options: {shape_padding: true}; gradient_checkpointing: true; fp16: true",
    ),
    (LAYERS, "gradient_checkpointing: true"),
    ({"compile": {"enabled": True}}, "torch_compile_mode: max-autotune; torch_compile_backend: eager"),
    ({"precision": {"autocast": None, "weights": "float32"}}, ""),
    ({"precision": {"autocast": None, "weights": "float16"}}, ""),
    (
        {"precision": {"autocast": "bfloat16"}, "training": {"optimizer": "fused"}},
        "bf16: false; optimizer: adamw_torch",
    ),
]


@pytest.fixture
def axolotl(cli, probe):
    return Framework(cli, probe, "axolotl", "0.21.0", f"{BASE}; {SIZED}")


def test_our_verdicts_and_studies_are_the_releases(axolotl):
    found = axolotl.misread(VALID, INVALID)
    assert not found, found


def test_exports_take_effect(axolotl):
    found = axolotl.miswritten(EXPORTS)
    assert not found, found


def test_options_and_tf32_take_effect(axolotl):
    for name, on in (("on.yaml", True), ("off.yaml", False)):
        axolotl.export(
            {"compile": {"enabled": True, "options": {"epilogue_fusion": on}}, "precision": {"tf32": on}}, "", name
        )
    answers = axolotl.ask([{"file": name, "options": ["epilogue_fusion"]} for name in ("on.yaml", "off.yaml")])
    assert [(one["tf32"], one["inductor"]["epilogue_fusion"]) for one in answers] == [(True, True), (False, False)]


def test_every_field_is_known(axolotl):
    unknown = axolotl.unknown_fields()
    assert not unknown, " ".join(unknown)
