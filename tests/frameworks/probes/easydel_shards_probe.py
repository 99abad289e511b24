"""Loads tiny checkpoints through what we export, and reports the arrays that JAX then holds on simulated devices."""

import re
import runpy
from collections import Counter
from pathlib import Path

import easydel
import jax
import numpy as np
import optax
import transformers
from eformer.pytree import flatten_dict
from exchange import serve
from flax import nnx


def by_path(flat):
    return {"/".join(map(str, key)): getattr(leaf, "value", leaf) for key, leaf in flat.items()}


def leaves(state):
    return by_path(flatten_dict(state))


def bytes_on_devices(arrays):
    held = Counter()
    for array in arrays:
        for shard in array.addressable_shards:
            held[shard.device.id] += shard.data.nbytes
    return list(held.values())


def describe(model):
    arrays = leaves(model.graphstate)
    moments = [leaf for leaf in jax.tree.leaves(optax.adamw(1e-3).init(arrays)) if leaf.ndim > 0]
    return {
        "shapes": {path: [array.shape, array.addressable_shards[0].data.shape] for path, array in arrays.items()},
        "weights_bytes": bytes_on_devices(arrays.values()),
        "optimizer_bytes": bytes_on_devices(moments),
    }


def shard_and_gather(script, shapes):
    """The shape of each array's shard, once it has come back unchanged."""
    shard, gather = (by_path(tree) for tree in script["shard_and_gather_functions"]())
    found = {}
    for path, (shape, _) in shapes.items():
        whole = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        placed = shard[path](jax.numpy.asarray(whole))
        assert np.array_equal(gather[path](placed), whole), path
        found[path] = placed.addressable_shards[0].data.shape
    return found


def layouts(folder):
    """Without weights: each leaf's shape, and the axes that its layer asks for."""
    config = easydel.AutoEasyDeLConfig.from_pretrained(folder, model_task=easydel.TaskType.CAUSAL_LM)
    _, module = easydel.get_modules_by_type(config.model_type, easydel.TaskType.CAUSAL_LM)
    model = module.lazy_init(config=config, rngs=nnx.Rngs(0))
    rules, found = model._get_partition_rules(None), {}
    for path, leaf in leaves(model.graphtree_params_shape).items():
        spec = [*next(spec for pattern, spec in rules if re.search(pattern, path)), *[None] * leaf.ndim][: leaf.ndim]
        found[path] = [leaf.shape, [[entry] if isinstance(entry, str) else entry or [] for entry in spec]]
    return found


def answer(job):
    if "file" not in job:
        return {"layouts": layouts(job["model"])}
    if not (Path(job["model"]) / "model.safetensors").exists():
        config = transformers.AutoConfig.from_pretrained(job["model"])
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(job["model"])
    if not job["file"].endswith(".py"):
        return describe(easydel.eLargeModel(job["file"]).build_model())
    script = runpy.run_path(job["file"])
    found = describe(script["load_model"]())
    return found | {"through_functions": shard_and_gather(script, found["shapes"])}


serve(answer)
