import pytest

from frameworks.job_files import OFF, Framework

BASE = "model_name_or_path: tiny; dataset_name: rows; output_dir: out; report_to: none"
VALID = [
    "",
    "torch_compile: true",
    "torch_compile: false; torch_compile_backend: aot_eager",
    "torch_compile_mode: max-autotune",
    "torch_compile: true; torch_compile_backend: EAGER",
    "torch_compile: true; env: {ACCELERATE_DYNAMO_USE_FULLGRAPH: 1, ACCELERATE_DYNAMO_USE_DYNAMIC: false}",
    "env: {ACCELERATE_DYNAMO_BACKEND: eager, ACCELERATE_DYNAMO_USE_REGIONAL_COMPILATION: 'yes'}",
    "torch_compile: 'false'",
    "bf16: false",
    "bf16: 'false'",
    "bf16: null",
    "fp16: true",
    "bf16: false; env: {ACCELERATE_MIXED_PRECISION: bf16}",
    "dtype: bfloat16",
    "dtype: auto",
    "dtype: null",
    "torch_dtype: bfloat16",
    "dtype: float16; model_init_kwargs: {dtype: bfloat16, attn_implementation: eager}",
    "model_init_kwargs: {torch_dtype: bfloat16}",
    "attn_implementation: eager",
    "gradient_checkpointing: false",
    "activation_checkpointing: false",
    "activation_checkpointing: false; gradient_checkpointing: true",
    "activation_checkpointing: true; gradient_checkpointing: false",
    "optim: adamw_torch; max_grad_norm: 0",
    "per_device_train_batch_size: 2; gradient_accumulation_steps: 4; max_length: 96; pad_to_multiple_of: 16",
    "max_length: null",
    "max_seq_length: 96",
    "use_peft: true",
    "use_peft: 'false'",
    "lora_r: 4",
    "use_peft: true; lora_r: 4; lora_alpha: 4; lora_dropout: 0; lora_target_modules: all-linear; use_rslora: true",
    "use_peft: true; lora_target_modules: [k_proj, down_proj]; lora_modules_to_save: [embed_tokens]; use_dora: true",
    "use_peft: true; lora_target_modules: o_proj",
    "use_peft: true; lora_target_modules: '.*(q|k)_proj'",
    "torch_compiled: true",
]
INVALID = [
    "bf16: true; fp16: true",
    "torch_compile_backend: inducter",
    "dtype: bf16",
    "env: [A]",
    "load_in_4bit: true; load_in_8bit: true; use_peft: true",
    "use_peft: true; lora_r: 0",
    "per_device_train_batch_size: two",
    "optim: adamw",
    "attn_implementation: flash",
    "torch_compile: true; env: {ACCELERATE_DYNAMO_USE_FULLGRAPH: maybe}",
]
COMPILED = {"enabled": True, "backend": "aot_eager", "fullgraph": True, "dynamic": False, "scope": "layer"}
ON = {
    "compile": COMPILED,
    "precision": {"autocast": "float16", "weights": "bfloat16"},
    "attention": {"implementation": "eager"},
    "training": {"optimizer": "foreach", "activation_checkpointing": True},
}
PLAIN = {"compile": {"enabled": True}}
VARIABLES = "env: {ACCELERATE_DYNAMO_BACKEND: eager, ACCELERATE_DYNAMO_USE_FULLGRAPH: true}"
EXPORTS = [
    *((settings, case) for settings in (ON, OFF) for case in (None, "", "bf16: true; gradient_checkpointing: false")),
    (OFF, "torch_compile_mode: max-autotune; fp16: true; activation_checkpointing: true; gradient_checkpointing: true"),
    (OFF, VARIABLES),
    (PLAIN, VARIABLES),
    (PLAIN, "env: {ACCELERATE_DYNAMO_MODE: max-autotune}"),
    (PLAIN, "env: {ACCELERATE_DYNAMO_USE_DYNAMIC: true}"),
    (PLAIN, "torch_compile_backend: eager; torch_compile_mode: reduce-overhead"),
    (ON, "model_init_kwargs: {dtype: float32, attn_implementation: sdpa}"),
    ({"precision": {"weights": "bfloat16"}}, "torch_dtype: float16"),
    ({"precision": {"weights": None}}, ""),
    ({"precision": {"autocast": "bfloat16"}, "training": {"optimizer": "fused"}}, "fp16: true; optim: adamw_torch"),
]


@pytest.fixture
def trl(cli, probe):
    return Framework(cli, probe, "trl", "1.20.0", BASE)


def test_our_verdicts_and_studies_are_the_releases(trl):
    found = trl.misread(VALID, INVALID)
    assert not found, found


def test_exports_take_effect(trl):
    found = trl.miswritten(EXPORTS)
    assert not found, found


def test_every_field_is_known(trl):
    unknown = trl.unknown_fields()
    assert not unknown, " ".join(unknown)
