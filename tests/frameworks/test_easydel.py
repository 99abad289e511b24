VERSION = "0.3.0"
DEVICES = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=8"}


def test_our_meshes_are_the_releases(cli, probe, vectors):
    cases = [case["input"] for case in vectors("easydel") if case["input"].pop("device_count") == 8]
    files = [cli.write(f"{index}.json", case).name for index, case in enumerate(cases)]
    answers = probe("easydel", VERSION, [{"layout": "arguments", "file": file} for file in files], **DEVICES)
    assert {answer["ok"] for answer in answers} == {True, False}
    for file, case, theirs in zip(files, cases, answers, strict=True):
        ours = cli.json("validate", file, "--devices", 8)[1]
        assert ours["ok"] == theirs["ok"], (case, theirs)
        if ours["ok"]:
            dims, names = ours["normalized"].values()
            assert dict(zip(names, dims, strict=True)) == theirs["mesh"]


def test_exports_give_the_mesh_and_the_dtypes(cli, probe):
    settings = {"sharding": {"axis_dims": [1, -1, 1, 4, 1]}, "attention": {"implementation": "sdpa"}}
    cli.write("settings.json", settings)
    cli.write("half.json", settings | {"precision": {"weights": "fp32", "autocast": "fp16"}})
    assert cli("export", "settings.json", "--target", "easydel", "-o", "arguments.yaml").returncode == 0
    for name in ("job.yaml", "job.json"):
        assert (
            cli(
                "export", "half.json", "--target", "easydel", "--layout", "job", "--model", "llama", "-o", name
            ).returncode
            == 0
        )
    jobs = [{"layout": name.partition(".")[0], "file": name} for name in ("arguments.yaml", "job.yaml", "job.json")]
    arguments, *large = probe("easydel", VERSION, jobs, **DEVICES)
    assert arguments == {"ok": True, "mesh": {"dp": 1, "fsdp": 2, "ep": 1, "tp": 4, "sp": 1}, "attn_mechanism": "sdpa"}
    assert large == [arguments | {"dtype": "float16", "param_dtype": "float32"}] * 2
