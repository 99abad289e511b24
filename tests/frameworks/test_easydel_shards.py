"""Real JAX, on 8 host devices, against what `tunebench shard` predicts."""

from frameworks.test_easydel import DEVICES, VERSION

SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
# 4 does not divide this vocabulary, so that some dimensions are left whole.
SIZES |= {"num_key_value_heads": 2, "vocab_size": 66, "pad_token_id": 0, "max_position_embeddings": 64}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
RULES = [
    [r"layers/0/.*_proj$", ["tp", "fsdp"]],
    [r"experts/w\d", [["ep", "fsdp"], None, "tp"]],
    ["norm", [["fsdp", "tp"], "sp"]],
    [".*", [None, ["fsdp", "tp"]]],
]
QWEN_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 24}
FAMILIES = {name: {} for name in "gemma gemma2 gemma3_text mistral phi phi3 qwen2 qwen3 smollm3".split()}  # noqa: SIM905
# EasyDeL swaps the sizes of its query and key norms, so they agree only with as many key heads.
FAMILIES |= {"olmo2": {"num_key_value_heads": 4}}
FAMILIES |= {"gpt_neox": {"num_key_value_heads": 4}, "gpt_oss": EXPERTS | {"head_dim": 8}}
FAMILIES |= {"qwen2_moe": QWEN_EXPERTS | {"shared_expert_intermediate_size": 40}, "qwen3_moe": QWEN_EXPERTS}


def write_model(cli, kind, **config):
    import transformers

    config = transformers.AutoConfig.for_model(kind, **config)
    config.architectures = [transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)].__name__]
    config.save_pretrained(cli.folder / kind)
    if kind == "qwen3_moe":  # transformers 5 writes another key than the Hub's configs have, and EasyDeL reads
        file = cli.folder / kind / "config.json"
        file.write_text(file.read_text().replace("num_local_experts", "num_experts"))


def test_jax_holds_the_shapes_and_bytes_that_we_predict(cli, probe):
    write_model(cli, "llama", **SIZES)
    write_model(cli, "mixtral", **SIZES, **EXPERTS)
    write_model(cli, "gpt2", vocab_size=66, n_embd=32, n_layer=2, n_head=4, n_positions=16)
    cli.write("rules.json", {"sharding": {"rules": RULES}})
    cases = [
        ("llama", "fsdp=-1,tp=4", "easydel", []),
        ("llama", "dp=2,fsdp=2,sp=2", "python", ["--dtype", "bf16"]),
        ("llama", "fsdp=2,tp=2,sp=2", "python", ["--settings", "rules.json"]),
        ("mixtral", "fsdp=2,ep=2,tp=2", "easydel", ["--dtype", "bf16"]),
        ("mixtral", "ep=8", "easydel", []),
        ("mixtral", "fsdp=2,ep=2,tp=2", "python", ["--settings", "rules.json"]),
        ("gpt2", "fsdp=4,tp=2", "easydel", []),
    ]
    plans, jobs = [], []
    for index, (model, mesh, target, options) in enumerate(cases):
        file = f"{index}.py" if target == "python" else f"{index}.yaml"
        status, plan = cli.json(
            "shard", model, "--devices", 8, "--mesh", mesh, "--export", target, "-o", file, *options
        )
        assert status == 0, plan
        plans.append(plan)
        jobs.append({"model": model, "file": file})
    answers = probe("easydel", VERSION, jobs, script="easydel_shards", **DEVICES)
    for case, plan, theirs in zip(cases, plans, answers, strict=True):
        assert theirs["ok"], (case, theirs)
        assert theirs["shapes"] == {one["path"]: [one["shape"], one["shard_shape"]] for one in plan["parameters"]}, case
        for kind in ("weights_bytes", "optimizer_bytes"):
            assert (len(theirs[kind]), max(theirs[kind])) == (8, plan["memory"][kind]), (case, kind)
            if case[2] == "easydel":  # given rules, its loader leaves arrays with an empty spec on the first device
                assert min(theirs[kind]) == plan["memory"][kind], (case, kind)
        if case[2] == "python":
            assert theirs["through_functions"] == {one["path"]: one["shard_shape"] for one in plan["parameters"]}, case
    assert "dimension_left_whole" in [found["code"] for found in plans[0]["diagnostics"]]


def test_other_families_have_the_layouts_that_we_assume(cli, probe):
    for kind, own in FAMILIES.items():
        write_model(cli, kind, **SIZES | own)
    answers = probe("easydel", VERSION, [{"model": kind} for kind in FAMILIES], script="easydel_shards", **DEVICES)
    for kind, theirs in zip(FAMILIES, answers, strict=True):
        plan = cli.json("shard", kind, "--devices", 1, "--framework", "easydel")[1]
        assert plan["diagnostics"] == [], kind
        ours = {one["path"]: [one["shape"], one["spec"]] for one in plan["parameters"]}
        assert theirs == {"ok": True, "layouts": ours}, kind
