"""The transforms, in the order in which they are applied. The `python` export selects from this list."""

from __future__ import annotations

from tunebench._backends.flash_attn import require_flash_attn
from tunebench._backends.other_compilers import register_compiler
from tunebench._backends.tensorrt import register_tensorrt
from tunebench._backends.torchao import quantize
from tunebench._distributed.sharding import shard_module
from tunebench._transforms.attention import choose_attention_implementation, choose_attention_kernels
from tunebench._transforms.base import Target, run_transforms
from tunebench._transforms.compiling import compile_module
from tunebench._transforms.cuda_graphs import capture_decoding, capture_parts, capture_whole
from tunebench._transforms.entries import bound_compiling, bound_precision
from tunebench._transforms.flags import set_flags, set_tf32
from tunebench._transforms.generation import configure_generation
from tunebench._transforms.memory import checkpoint_layers, use_channels_last
from tunebench._transforms.optimizer import choose_optimizer
from tunebench._transforms.precision import cast_weights, compute_in_precision, expect_loss_scaling

TRANSFORMS = (
    register_tensorrt,
    register_compiler,
    require_flash_attn,
    choose_attention_implementation,
    cast_weights,
    use_channels_last,
    quantize,
    checkpoint_layers,
    set_flags,  # after torchao, which sets some of its own
    set_tf32,
    # Each of these wraps the forward method that those before it left.
    capture_parts,
    compile_module,
    compute_in_precision,
    bound_precision,
    choose_attention_kernels,
    expect_loss_scaling,
    capture_whole,
    configure_generation,
    capture_decoding,
    bound_compiling,
    shard_module,
    choose_optimizer,
)


def configure(model: Target) -> None:
    run_transforms(TRANSFORMS, model)
