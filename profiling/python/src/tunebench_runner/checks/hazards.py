"""Finds what would break or freeze a CUDA graph, by watching eager steps. It needs no GPU."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from tunebench_runner.protocol import frames
from tunebench_runner.protocol.messages import Hazard
from tunebench_runner.system.patching import replaced
from tunebench_runner.workloads.workload import Workload

_MAX_HAZARDS = 50
_INDEXING = ("index", "index_put", "index_put_")


class Found(dict[tuple[object, object], Hazard]):
    def __init__(self, workload: Workload) -> None:
        self.matters_now = workload.is_in_captured_part


def _note(found: Found, kind: str, operation: str) -> None:
    stack = traceback.walk_stack(sys._getframe())
    place = frames.user_location((frame.f_code.co_filename, line) for frame, line in stack)
    if place and found.matters_now():
        found.setdefault((place["file"], place["line"]), {"kind": kind, "message": operation, **place})


class _Operators(TorchDispatchMode):
    def __init__(self, found: Found) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._found = found

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, tags = func.__name__.partition(".")[0], getattr(func, "tags", ())
        if name in _INDEXING:  # integer indexing has the dynamic-shape tag too, so look for a mask
            masked = any(index is not None and index.dtype in (torch.bool, torch.uint8) for index in args[1])
            if masked and (name == "index" or args[2].numel() > 1):  # one value is written with masked_fill
                _note(self._found, "dynamic_shape", "indexing by a mask")
        elif torch.Tag.data_dependent_output in tags:
            _note(self._found, "host_sync", "reading a value" if name == "_local_scalar_dense" else name)
        elif torch.Tag.dynamic_output_shape in tags and (kwargs or {}).get("output_size") is None:
            _note(self._found, "dynamic_shape", name.strip("_2"))
        return func(*args, **(kwargs or {}))


class _Transfers(TorchFunctionMode):
    """Detects transfers between host and device by function name, since on a CPU they dispatch no operator."""

    def __init__(self, found: Found) -> None:
        super().__init__()
        self._found = found

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        to_host = name == "to" and any(isinstance(one, str) and one == "cpu" for one in (*args, *kwargs.values()))
        if to_host or name in ("tolist", "numpy", "cpu"):
            _note(self._found, "host_sync", f"{name}()")
        elif name in ("tensor", "as_tensor") and "device" in kwargs and args and not torch.is_tensor(args[0]):
            _note(self._found, "host_copy", f"torch.{name}()")
        return func(*args, **kwargs)


def find(workload: Workload) -> list[Hazard]:
    workload.step_without_update(workload.fresh_sample(0))  # what a model sets up in its first call is never captured
    found = Found(workload)
    # Libraries such as transformers leave their own checks out of a capture.
    with replaced(torch.cuda, "is_current_stream_capturing", lambda: True):
        for index in range(len(workload.samples)):
            sample = workload.fresh_sample(index)
            with _Transfers(found), _Operators(found):
                workload.step_without_update(sample)
    return list(found.values())[:_MAX_HAZARDS]
