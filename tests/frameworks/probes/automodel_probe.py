"""Takes a recipe and its overrides through Automodel's own loader, and reports what torch.compile received."""

from unittest import mock

import torch
from exchange import serve
from nemo_automodel._transformers.model_init import resolve_sdpa_method
from nemo_automodel.components.config._arg_parser import parse_args_and_load_config
from nemo_automodel.components.models.common.utils import BackendConfig
from nemo_automodel.components.utils.compile_utils import build_compile_config, compile_model

try:
    from nemo_automodel.recipes._dist_utils import parse_distributed_section
except ImportError:
    from nemo_automodel.recipes._dist_setup import parse_distributed_section


def answer(job):
    recipe = parse_args_and_load_config(argv=["--config", job["file"], *job.get("overrides", [])])
    distributed = recipe.get("distributed", None)
    strategy = parse_distributed_section(distributed.to_dict() if distributed else {})["strategy_config"]
    torch._dynamo.config.recompile_limit = 256  # as after the import, before any job raised it
    config, model = build_compile_config(recipe.get("compile", None)), torch.nn.Linear(4, 4)
    with mock.patch("torch.compile", wraps=torch.compile) as spy:
        compiled = compile_model(model, config)
    if config.enabled and compiled is model:
        raise RuntimeError("fell back to eager")
    if job.get("step"):
        compiled(torch.ones(2, 4)).sum().backward()
    graphs = recipe.get("model.backend", None)
    return {
        "compile_kwargs": spy.call_args.kwargs if spy.called else None,
        "limit": torch._dynamo.config.recompile_limit,
        "captures_scalars": torch._dynamo.config.capture_scalar_outputs,
        "enable_compile": getattr(strategy, "enable_compile", False),
        "autocast": getattr(strategy, "autocast_dtype", None),
        "kernels": [kernel.name for kernel in resolve_sdpa_method(recipe.get("sdpa_method", None)) or []],
        "graphs": BackendConfig(**graphs.to_dict()).cuda_graph.modules if graphs else [],
    }


serve(answer)
