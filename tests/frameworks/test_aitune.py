VERSION = "0.6.0"


def test_our_verdicts_keys_and_descriptions_are_the_releases(cli, probe, vectors):
    files = [cli.write(f"{case['id']}.json", case["input"]).name for case in vectors("aitune")]
    for file, theirs in zip(files, probe("aitune", VERSION, [{"file": file} for file in files]), strict=True):
        ours = cli.json("validate", file)[1]
        assert ours["ok"] == theirs["ok"], (file, theirs)
        if ours["ok"]:
            assert (ours["normalized"]["key"], ours["normalized"]["describe"]) == (theirs["key"], theirs["describe"])


def test_the_release_loads_our_exports_for_its_other_backends(cli, probe):
    cli.write("a.json", {"runtime": "onnxruntime", "onnxruntime": {"provider": "tensorrt"}})
    cli.write("b.json", {"compile": {"enabled": True}, "precision": {"quantization": "int8dq"}})
    for name in "ab":
        assert cli("export", f"{name}.json", "--target", "aitune", "-o", f"{name}.yaml").returncode == 0
    onnx, torchao = probe("aitune", VERSION, [{"file": "a.yaml"}, {"file": "b.yaml"}])
    assert "tensorrt" in onnx["describe"].lower()
    assert torchao["describe"].startswith("TorchAOBackend(mode=default,quantization_config=Int8DynamicActivation")


def test_the_loader_tunes_a_model_from_an_export(cli, probe):
    cli.write("autocast.json", {"precision": {"autocast": "bf16"}})
    cli.write("compiled.json", {"compile": {"enabled": True, "dynamic": False, "options": {"cpp.threads": 1}}})
    assert cli("export", "autocast.json", "--target", "aitune", "-o", "eager.json").returncode == 0
    assert cli("export", "compiled.json", "--target", "aitune", "-o", "jit.yaml").returncode == 0
    second = {"file": "jit.yaml", "tune": "b"}
    eager, refused, jit = probe(
        "aitune", VERSION, [{"file": "eager.json", "tune": "a"}, second, second | {"afresh": True}]
    )
    assert "already holds one" in refused["error"]
    assert eager["ok"], eager
    assert jit["ok"], jit
    assert (eager["inner_dtype"], eager["graphs"]) == ("torch.bfloat16", 0)
    assert 0 < eager["error"] < 0.02
    assert jit["graphs"] > 0
    assert jit["error"] < 1e-5
