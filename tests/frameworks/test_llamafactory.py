import pytest

from frameworks.job_files import OFF, Framework

BASE = "model_name_or_path: tiny; dataset: rows; template: default; do_train: true; output_dir: out; report_to: none"
VALID = [
    "",
    "torch_compile: true",
    "torch_compile: false; torch_compile_backend: aot_eager",
    "torch_compile_mode: reduce-overhead",
    "bf16: true",
    "fp16: true",
    "pure_bf16: true",
    "bf16: true; pure_bf16: true",
    "finetuning_type: full",
    "finetuning_type: full; bf16: true",
    "finetuning_type: full; fp16: true",
    "finetuning_type: full; pure_bf16: true",
    "flash_attn: disabled",
    "flash_attn: sdpa",
    "gradient_checkpointing: false",
    "disable_gradient_checkpointing: true",
    "disable_gradient_checkpointing: true; gradient_checkpointing: true",
    "optim: adamw_torch; max_grad_norm: 0.5",
    "per_device_train_batch_size: 2; gradient_accumulation_steps: 4; cutoff_len: 96",
    "learning_rate: 1e-4",
    "stage: pt; cutoff_len: 16",
    "stage: pt; packing: false",
    "lora_rank: 4",
    "lora_rank: 4; lora_alpha: 4; lora_dropout: 0.1; lora_target: q_proj, v_proj; use_rslora: true",
    "lora_target: [k_proj, down_proj]; additional_target: embed_tokens; use_dora: true",
    "lora_target: all",
]
INVALID = [
    "bf16: true; fp16: true",
    "torch_compile_backend: inducter",
    "flash_attn: flash_attention_2",
    "flash_attn: true",
    "attn_implementation: sdpa",
    "activation_checkpointing: true",
    "activation_checkpointing_kwargs: {use_reentrant: false}",
    "cutof_len: 96",
    "lora_r: 8",
    "evaluation_strategy: steps",
    "finetuning_type: qlora",
    "stage: grpo",
    "lora_rank: 0",
    "optim: adamw",
    "finetuning_type: full; quantization_bit: 4",
    "finetuning_type: full; use_dora: true",
    "finetuning_type: full; loraplus_lr_ratio: 16",
    "stage: pt; neat_packing: true",
]
ON = {
    "compile": {"enabled": True, "mode": "max-autotune"},
    "precision": {"autocast": "bfloat16"},
    "attention": {"implementation": "eager"},
    "training": {"optimizer": "foreach", "activation_checkpointing": True},
}
FULL = "finetuning_type: full"
EXPORTS = [
    *((settings, case) for settings in (ON, OFF) for case in (None, "", FULL, "fp16: true; flash_attn: sdpa")),
    (ON, "disable_gradient_checkpointing: true"),
    (OFF, "torch_compile_backend: eager; bf16: true; gradient_checkpointing: true"),
    (OFF, "bf16: true; pure_bf16: true"),
    ({"precision": {"weights": None}}, f"{FULL}; bf16: true"),
    ({"precision": {"weights": "float32"}}, f"{FULL}; pure_bf16: true"),
    ({"precision": {"autocast": "float16"}}, "bf16: true"),
    (
        {"attention": {"implementation": None}, "training": {"optimizer": "fused"}},
        "flash_attn: disabled; optim: adamw_torch",
    ),
]


@pytest.fixture
def llamafactory(cli, probe):
    return Framework(cli, probe, "llamafactory", "0.9.5", BASE)


def test_our_verdicts_and_studies_are_the_releases(llamafactory):
    found = llamafactory.misread(VALID, INVALID)
    assert not found, found


def test_exports_take_effect(llamafactory):
    found = llamafactory.miswritten(EXPORTS)
    assert not found, found


def test_every_field_is_known(llamafactory):
    unknown = llamafactory.unknown_fields()
    assert not unknown, " ".join(unknown)
