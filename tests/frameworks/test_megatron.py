import shlex

import pytest

pytestmark = pytest.mark.parametrize("version", ["0.17.1", "0.19.2", "0.21.0"])
RANKS = {"WORLD_SIZE": "16", "CUDA_DEVICE_MAX_CONNECTIONS": "1"}
CAPTURES = [
    {"impl": "none"},
    {"impl": "local", "inference_scope": "block"},
    {"impl": "transformer_engine", "modules": ["attn", "mlp"], "warmup_steps": 5},
    {"impl": "full_iteration"},
]


def in_old_spelling(fields):
    """So that release 0.17 gets as far as the rules."""
    old = dict(fields)
    if "cuda_graph_modules" in old and "cuda_graph_scope" not in old:
        old["cuda_graph_scope"] = old.pop("cuda_graph_modules")
    return old


def job_of(case, file):
    """MODEL_ARGS become words as in Megatron's functional tests."""
    if "MODEL_ARGS" not in case:
        return {"file": file}
    words = []
    for flag, value in case["MODEL_ARGS"].items():
        text = str(value)
        words += [flag] if value is True else [flag, *(text[1:-1].split() if text[0] == "[" and text[2:] else [text])]
    return {"flags": words, "variables": {name: str(value) for name, value in case.get("ENV_VARS", {}).items()}}


def test_our_verdicts_are_the_releases(cli, probe, vectors, version):
    cases = [case["input"] for case in vectors("megatron")]
    if version == "0.17.1":
        cases += [in_old_spelling(case) for case in cases if in_old_spelling(case) != case]
    files = [cli.write(f"{index}.json", case).name for index, case in enumerate(cases)]
    differing = []
    for file, case, theirs in zip(
        files, cases, probe("megatron", version, list(map(job_of, cases, files))), strict=True
    ):
        if "Found no NVIDIA driver" in theirs.get("error", ""):
            continue
        ours = cli.json("validate", file, "--target", "megatron", "--target-version", version)[1]
        # Our normal form is in today's spelling.
        same_form = version == "0.17.1" or all(
            theirs.get(key, value) == value for key, value in (ours["normalized"] or {}).items()
        )
        if ours["ok"] != theirs["ok"] or not same_form:
            differing.append((case, [found["code"] for found in ours["diagnostics"]], theirs))
    assert differing == []


def test_exports_and_migrations_are_accepted(cli, probe, version):
    target = ["--target", "megatron", "--target-version", version]
    jobs = []
    for index, capture in enumerate(CAPTURES):
        cli.write("settings.json", {"cuda_graph": capture})
        assert cli("export", "settings.json", *target, "-o", f"{index}.yaml").returncode == 0
        flags = shlex.split(cli("export", "settings.json", *target, "--format", "flags").stdout)
        jobs += [{"file": f"{index}.yaml"}, {"flags": flags}]
    cli.write("old.yaml", "external_cuda_graph: true\ncuda_graph_scope: attn\n")
    assert cli("validate", "old.yaml", *target, "--fix", "--strict").returncode == 0
    answers = probe("megatron", version, [*jobs, {"file": "old.yaml"}])
    found = [[answer.get("error"), *list(answer.values())[1:]] for answer in answers]
    old = version == "0.17.1"
    expected = [
        ["none", [], None if old else "none", 3],
        ["local", ["full_iteration_inference"], None, 3] if old else ["local", [], "block", 3],
        ["transformer_engine", ["attn", "mlp"], None if old else "none", 5],
        ["local", ["full_iteration"], None, 3] if old else ["full_iteration", [], "none", 3],
    ]
    assert found[:-1] == [[None, *one] for one in expected for _ in ("file", "flags")]
    assert found[-1][:3] == [None, "transformer_engine", ["attn"]]


def test_a_mesh_arrives_as_parallel_sizes(cli, probe, version):
    cli.write("params.json", {"experts/w1/kernel": [4, 64, 64]})
    plan = ["shard", "--params", "params.json", "--devices", 16, "--mesh", "fsdp=-1,ep=2,tp=2,sp=2"]
    assert cli(*plan, "--export", "megatron", "-o", "sizes.yaml").returncode == 0
    assert cli(*plan, "--export", "megatron", "-o", "sizes.sh").returncode == 0
    sizes = dict.fromkeys([f"{kind}_parallel_size" for kind in ("tensor_model", "context", "expert_model")], 2)
    sizes["sequence_parallel"] = True
    flags = shlex.split((cli.folder / "sizes.sh").read_text().replace("\\\n", ""), comments=True)
    model = {"num_moe_experts": 4, "add_bias_linear": False}
    jobs = [
        {"file": "sizes.yaml", "with": model},
        {"flags": [*flags, "--num-experts", "4", "--disable-bias-linear"], "variables": RANKS},
    ]
    assert probe("megatron", version, [job | {"fields": list(sizes)} for job in jobs]) == [{"ok": True} | sizes] * 2
