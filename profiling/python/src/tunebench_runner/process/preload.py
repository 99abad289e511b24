"""Imports what every worker needs, once, without making the server unsafe to fork."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import warnings

from tunebench_runner.compiler import compile_cache
from tunebench_runner.system import processes
from tunebench_runner.system.patching import replaced

_NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"

_MODULES = {
    "torch": ["torch", "tunebench_runner.calls"],
    # Optimizers and the profiler import these too.
    "dynamo": ["torch._dynamo", "torch._inductor.config"],
    "inductor": [
        "torch._inductor.compile_fx",
        "torch._inductor.codegen.cpp",
        "torch._functorch.aot_autograd",
        "torch.export._trace",
        "torch.distributed.tensor",
    ],
    "transformers": ["transformers.modeling_utils", "transformers.models.auto.modeling_auto"],
}


def preload(parts: list[str]) -> None:
    """Imports torch, or raises, and then `parts`. Their errors are ignored: a worker that needs one reports them."""
    users_choice = os.environ.get(_NVML_CHECK)
    os.environ[_NVML_CHECK] = "1"  # imports ask whether there is a GPU, which would otherwise initialise CUDA
    gc.disable()  # imports leave little garbage, and looking for it takes a fifth of their time
    try:
        for name in _MODULES["torch"]:
            importlib.import_module(name)
        for part in parts:
            with contextlib.suppress(Exception):
                if not (part == "transformers" and _would_initialise_cuda(part)):
                    _preload_part(part)
    finally:
        # Otherwise garbage collection in a worker would touch, and so copy, every page of the imported modules.
        gc.freeze()
        gc.enable()
        if users_choice is None:
            del os.environ[_NVML_CHECK]
        else:
            os.environ[_NVML_CHECK] = users_choice


def _would_initialise_cuda(part: str) -> bool:
    """Tests in a throwaway child whether importing `part` initialises CUDA, as transformers does through torchao."""
    import torch

    if not torch.cuda.is_available():
        return False

    def try_it() -> None:
        _preload_part(part)
        os._exit(int(torch.cuda.is_initialized()))

    return os.waitpid(processes.fork(try_it, close=()), 0)[1] != 0


def _preload_part(part: str) -> None:
    for name in _MODULES.get(part, []):
        importlib.import_module(name)
    if part == "dynamo":
        compile_cache.write_atomically()
    # Each of these is worked out once in a process that compiles, and takes up to seconds.
    if part == "inductor":
        importlib.import_module("torch._inductor.codecache").torch_key()
        importlib.import_module("torch.compiler").list_backends()
        importlib.import_module("torch._inductor.codecache").triton_key()
    if part == "cpu_probe":
        # This import asks for a GPU only to log a notice. Where NVML is missing, asking would rule out forking.
        with replaced(importlib.import_module("torch.cuda"), "is_available", lambda: True):
            importlib.import_module("torch.utils.cpp_extension")
        importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa()


def can_fork() -> bool:
    """Whether a child could use OpenMP and CUDA. Found by forking, which also makes OpenBLAS stop its idle pool."""
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own notice about threads
        child = os.fork()
    if child == 0:
        os._exit(1 if torch.cuda._is_in_bad_fork() else 0)
    return os.waitpid(child, 0)[1] == 0 and processes.thread_count() == 1
