import pytest

from frameworks.job_files import Framework

FSDP = "distributed_type: FSDP; num_processes: 2; fsdp_config: {fsdp_version: 2, fsdp_activation_checkpointing: %s}"
VALID = [
    "",
    "compute_environment: LOCAL_MACHINE; use_cpu: true; num_processes: 1",
    "mixed_precision: 'no'",
    "mixed_precision: null",
    "mixed_precision: bf16",
    "mixed_precision: FP16",
    "fp16: true",
    "fp16: true; mixed_precision: bf16",
    "dynamo_backend: INDUCTOR",
    "dynamo_backend: 'NO'; dynamo_config: {dynamo_backend: EAGER}",
    "dynamo_config: {}",
    "dynamo_config: null",
    "dynamo_config: {dynamo_backend: 'NO', dynamo_mode: max-autotune}",
    "dynamo_config: {dynamo_backend: aot_eager}",
    "dynamo_config: {backend: eager, use_fullgraph: true}",
    "dynamo_config: {dynamo_backend: INDUCTOR, dynamo_mode: max-autotune-no-cudagraphs}",
    "dynamo_config: {dynamo_backend: INDUCTOR, dynamo_use_dynamic: false, dynamo_use_regional_compilation: true}",
    "dynamo_config: {dynamo_backend: INDUCTOR, dynamo_use_dynamic: 'yes', dynamo_use_fullgraph: 'false'}",
    "dynamo_config: {dynamo_backend: INDUCTOR, dynamo_fullgraph: true}",
    "dynamo_config: {dynamo_mode: max-autotune}",
    "distributed_type: MULTI_GPU; num_processes: 2; gpu_ids: all",
    FSDP % "true",
    FSDP % "false",
]
INVALID = [
    "distributed_type: NO",
    "distributed_type: multi_gpu; num_processes: 2",
    "distributed_type: null",
    "compute_environment: LAPTOP",
    "mixed_precision: no",
    "mixed_precision: bfloat16",
    "dynamo_config: {dynamo_backend: NO}",
    "dynamo_config: {dynamo_backend: INDUCTER}",
    "dynamo_config: {dynamo_backend: INDUCTOR, dynamo_use_fullgraph: null}",
    "dynamo_config: {dynamo_backend: INDUCTOR, dynamo_use_dynamic: maybe}",
    "dynamo_mode: default",
    "gradient_accumulation_steps: 4",
    "mixed_precison: bf16",
    "gpu_ids: 0",
]
ON = {
    "compile": {"enabled": True, "mode": "max-autotune", "fullgraph": True, "dynamic": False, "scope": "layer"},
    "precision": {"autocast": "bfloat16"},
}
OFF = {"compile": {"enabled": False}, "precision": {"autocast": None}}
PLAIN = {"compile": {"enabled": True}, "precision": {"autocast": "float16"}}
CASES = [
    None,
    "",
    "fp16: true; dynamo_backend: EAGER",
    "dynamo_config: {backend: eager, use_fullgraph: true}",
    "mixed_precision: bf16; dynamo_config: {dynamo_backend: INDUCTOR, dynamo_use_dynamic: true}",
    "dynamo_config: {dynamo_backend: 'NO', dynamo_mode: reduce-overhead, dynamo_use_regional_compilation: true}",
]
EXPORTS = [
    *((settings, case) for settings in (ON, OFF, PLAIN) for case in CASES),
    ({"training": {"activation_checkpointing": True}}, FSDP % "false"),
    ({"training": {"activation_checkpointing": False}}, FSDP % "true"),
]


@pytest.fixture
def accelerate(cli, probe):
    return Framework(cli, probe, "accelerate", "1.16.0", "distributed_type: 'NO'", ("--model", "tiny"))


def test_our_verdicts_and_studies_are_the_releases(accelerate):
    found = accelerate.misread(VALID, INVALID)
    assert not found, found


def test_exports_take_effect(accelerate):
    found = accelerate.miswritten(EXPORTS)
    assert not found, found


def test_every_field_is_known(accelerate):
    unknown = accelerate.unknown_fields()
    assert not unknown, " ".join(unknown)
