import shlex

import pytest

pytestmark = pytest.mark.parametrize("version", ["0.5.0", "0.7.0"])
RECIPE = "distributed:\n  strategy: {}\n  dp_size: none\n"


def test_our_verdicts_are_the_releases(cli, probe, vectors, version):
    cases = [case["input"] | {"distributed": {"strategy": "ddp"}} for case in vectors("automodel")]
    files = [cli.write(f"{index}.json", case).name for index, case in enumerate(cases)]
    # torch looks at `dynamic` only in the first step.
    jobs = [
        {"file": file, "step": "dynamic" in str(case) and "'dynamic': 0" in str(case)}
        for file, case in zip(files, cases, strict=True)
    ]
    differing = []
    for file, case, theirs in zip(files, cases, probe("automodel", version, jobs), strict=True):
        ours = cli.json("validate", file, "--target", "automodel", "--target-version", version)[1]
        if ours["ok"] != theirs["ok"] or (
            ours["ok"] and ours["normalized"].get("compile_kwargs") != theirs["compile_kwargs"]
        ):
            differing.append((case, ours["normalized"], theirs))
    assert differing == []


def test_exports_take_effect(cli, probe, version):
    whole = {"enabled": True, "backend": "aot_eager", "fullgraph": True, "recompile_limit": 512}
    settings = {"compile": whole, "attention": {"backends": ["flash", "math"]}, "precision": {"autocast": "bf16"}}
    target = ["--target", "automodel", "--target-version", version]
    cli.write("whole.json", settings)
    cli.write("layers.json", {"compile": {"enabled": True, "scope": "layer"}})
    cli.write("ddp.yaml", RECIPE.format("ddp"))
    cli.write("fsdp2.yaml", RECIPE.format("fsdp2"))
    cli.write("bare.yaml", RECIPE.format("ddp"))
    assert cli("export", "whole.json", *target, "--into", "ddp.yaml").returncode == 0
    assert cli("export", "whole.json", *target, "-o", "new.json").returncode == 0
    assert cli("export", "layers.json", *target, "--into", "fsdp2.yaml").returncode == 0
    overrides = shlex.split(cli("export", "whole.json", *target, "--format", "flags").stdout)
    jobs = [{"file": "ddp.yaml", "step": True}, {"file": "new.json"}, {"file": "bare.yaml", "overrides": overrides}]
    *answers, layers = probe("automodel", version, [*jobs, {"file": "fsdp2.yaml"}])
    for answer in answers:
        assert answer == {
            "ok": True,
            "compile_kwargs": {"backend": "aot_eager", "fullgraph": True, "dynamic": None, "mode": "default"},
            "limit": 512,
            "captures_scalars": True,
            "enable_compile": False,
            "autocast": "torch.bfloat16",
            "kernels": ["FLASH_ATTENTION", "MATH"],
            "graphs": [],
        }
    assert (layers["enable_compile"], layers["compile_kwargs"]) == (True, None)


def test_options_and_graphs_arrive_intact_or_are_refused(cli, probe, version):
    options = {"triton.cudagraphs": False, "max_autotune_gemm_backends": "$HOME", "cpp.march": "64"}
    cli.write("settings.json", {"compile": {"enabled": True, "options": options}})
    export = ["export", "settings.json", "--target", "automodel", "--target-version", version]
    assert cli(*export, "-o", "new.yaml").returncode == (1 if version == "0.5.0" else 0)
    if version == "0.5.0":
        return
    cli.write("bare.yaml", RECIPE.format("ddp"))
    cli.write("moe.yaml", "model:\n  backend: {attn: te, linear: torch, rms_norm: torch}\n")
    cli.write("graphs.json", {"cuda_graph": {"impl": "transformer_engine", "modules": ["attn", "moe_router"]}})
    assert cli("export", "graphs.json", "--into", "moe.yaml").returncode == 0
    overrides = shlex.split(cli(*export, "--format", "flags").stdout)
    jobs = [{"file": "new.yaml"}, {"file": "bare.yaml", "overrides": overrides}, {"file": "moe.yaml"}]
    from_file, from_flags, graphs = probe("automodel", version, jobs)
    assert from_file["compile_kwargs"]["options"] == from_flags["compile_kwargs"]["options"] == options
    assert graphs["graphs"] == ["attn", "moe_router"]


def test_a_mesh_arrives_as_parallel_sizes(cli, probe, version):
    cli.write("params.json", {"experts/w1/kernel": [4, 64, 64]})
    meshes = {"dp=2,fsdp=-1,tp=2,sp=2": [2, 2, 2, 2, 1], "fsdp=4,ep=4": [1, 16, 1, 1, 4], "dp=4,tp=4": [1, 4, 1, 4, 1]}
    for index, mesh in enumerate([*meshes, "dp=16"]):
        plan = ["shard", "--params", "params.json", "--devices", 16, "--mesh", mesh]
        assert cli(*plan, "--export", "automodel", "-o", f"{index}.yaml").returncode == 0
    *split, copied = probe("automodel", version, [{"file": f"{n}.yaml"} for n in range(4)], script="automodel_mesh")
    axes = ("dp_replicate", "dp_shard", "cp", "tp", "ep")
    assert split == [{"ok": True} | dict(zip(axes, sizes, strict=True)) for sizes in meshes.values()]
    assert copied == {"ok": True, "strategy": "DDPConfig"}
