"""Builds a recipe's device mesh as the first of 16 ranks, the others being torch's stand-ins."""

import torch.distributed
from exchange import serve
from nemo_automodel.components.config._arg_parser import parse_args_and_load_config
from torch.testing._internal.distributed.fake_pg import FakeStore

try:
    from nemo_automodel.recipes._dist_utils import create_distributed_setup_from_config as set_up
except ImportError:
    from nemo_automodel.recipes._dist_setup import setup_distributed as set_up

RANKS = 16
torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=RANKS)


def answer(job):
    setup = set_up(parse_args_and_load_config(argv=["--config", job["file"]]), world_size=RANKS)
    meshes = getattr(setup, "mesh_context", setup)
    if meshes.device_mesh is None:
        return {"strategy": type(setup.strategy_config).__name__}
    sizes = {axis: meshes.device_mesh[axis].size() for axis in ("dp_replicate", "dp_shard", "cp", "tp")}
    return sizes | {"ep": meshes.moe_mesh["ep"].size() if meshes.moe_mesh else 1}


serve(answer)
