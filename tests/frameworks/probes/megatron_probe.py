"""Builds Megatron's TransformerConfig from a file of fields, or from flags through its parser and validate_args."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import yaml
from exchange import serve
from megatron.core.transformer.transformer_config import TransformerConfig

HOPPER = SimpleNamespace(major=9, minor=0)
MODEL = {"num_layers": 4, "hidden_size": 64, "num_attention_heads": 4}
MODEL_FLAGS = "--num-layers 4 --hidden-size 64 --num-attention-heads 4 --seq-length 16 --max-position-embeddings 16"


def from_flags(words):
    from megatron.training import arguments

    with mock.patch.object(sys, "argv", ["job", *MODEL_FLAGS.split(), "--micro-batch-size", "1", *words]):
        parsed = arguments.parse_args()
    # Parallel sizes make it ask the driver for the GPU's generation. Hopper has stricter rules than later ones.
    with mock.patch("torch.cuda.get_device_properties", return_value=HOPPER):
        arguments.validate_args(parsed)
    return arguments.core_transformer_config_from_args(parsed)


def answer(job):
    if "flags" in job:
        with mock.patch.dict(os.environ, job.get("variables", {})):
            config = from_flags(job["flags"])
    else:
        config = TransformerConfig(**MODEL, **job.get("with", {}), **yaml.safe_load(Path(job["file"]).read_text()))
    if "fields" in job:
        return {field: getattr(config, field) for field in job["fields"]}
    modules = getattr(config, "cuda_graph_modules", None) or config.cuda_graph_scope or []
    scope = getattr(config, "inference_cuda_graph_scope", None)
    return {
        "cuda_graph_impl": config.cuda_graph_impl,
        "cuda_graph_modules": [module.name for module in modules],
        "inference_cuda_graph_scope": scope and scope.name,
        "cuda_graph_warmup_steps": config.cuda_graph_warmup_steps,
    }


serve(answer)
