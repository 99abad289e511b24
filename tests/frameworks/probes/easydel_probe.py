"""Gives EasyDeL a job file or from_pretrained's arguments, and reports the mesh that it makes on simulated devices."""

from pathlib import Path

import easydel
import yaml
from exchange import serve
from transformers import LlamaConfig

LlamaConfig(
    architectures=["LlamaForCausalLM"],
    vocab_size=64,
    hidden_size=32,
    intermediate_size=64,
    num_hidden_layers=1,
    num_attention_heads=4,
).save_pretrained("llama")


def answer(job):
    if job["layout"] == "job":
        large = easydel.eLargeModel(job["file"])
        large.validate()
        arguments = large.get_from_pretrained_kwargs()
        found = {"dtype": arguments["dtype"].__name__, "param_dtype": arguments["param_dtype"].__name__}
        arguments = {key: value for key, value in arguments.items() if key.startswith("sharding_")}
        arguments |= {"attn_mechanism": large.get_base_config().get("attn_mechanism")}
    else:
        found, arguments = {}, yaml.safe_load(Path(job["file"]).read_text())
        # As for the vectors. By itself, from_pretrained takes -2 for -1.
        sharding = {key: arguments[f"sharding_{key}"] for key in ("axis_dims", "axis_names")}
        easydel.eLargeModel({"model": {"name_or_path": "llama"}, "sharding": sharding}).validate()
    config = easydel.AutoEasyDeLConfig.from_pretrained("llama", **arguments)
    return found | {"mesh": dict(config.mesh.shape), "attn_mechanism": config.attn_mechanism}


serve(answer)
