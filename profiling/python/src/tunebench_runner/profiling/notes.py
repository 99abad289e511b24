"""Adds to a trace what only the run knows: see "Notes in a trace" in docs/results.md."""

from __future__ import annotations

import contextlib
import inspect
import json
import shutil
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import nn
from torch.profiler import record_function

from tunebench_runner.compiler.generated_code import GeneratedCode
from tunebench_runner.profiling import held_memory, peaks
from tunebench_runner.protocol import frames
from tunebench_runner.protocol.messages import TraceFacts
from tunebench_runner.workloads.workload import Workload

_HEADER_BYTES = 1 << 20


class Notes:
    """Make it just before the recording starts."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._held = held_memory.between_steps(workload)
        self._in_all = held_memory.in_all(workload)
        self._code = GeneratedCode()
        self._paths = {module: path for path, module in workload.module.named_modules() if path}
        self._callers: dict[nn.Module, list[tuple[str, int]]] = {}

    @contextlib.contextmanager
    def marking(self, *, modules: bool) -> Iterator[None]:
        """Adds slices for generated kernels, and with `modules` for modules, which makes compiled code recompile."""
        with self._code.marking_kernels(), self._marking_modules() if modules else contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def _marking_modules(self) -> Iterator[None]:
        """The hooks are global: a module's own would disable its fast path."""
        open_ranges: list[record_function] = []

        def enter(module: nn.Module, _: object) -> None:
            if module not in self._paths:
                return
            if module not in self._callers:
                stack = traceback.walk_stack(inspect.currentframe())
                self._callers[module] = [(frame.f_code.co_filename, line) for frame, line in stack]
            open_ranges.append(record_function(f"nn.Module: {self._paths[module]}"))
            open_ranges[-1].__enter__()

        def leave(module: nn.Module, *_: object) -> None:
            if module in self._paths:
                open_ranges.pop().__exit__(None, None, None)

        hooks = nn.modules.module
        with hooks.register_module_forward_pre_hook(enter), hooks.register_module_forward_hook(leave, always_call=True):
            yield

    def add_to(self, trace: Path, facts: TraceFacts, shared: Path) -> None:
        """Inserts them as the first events. `shared` is a folder of the whole run."""
        events = ({"ph": "M", "name": "tunebench_note", "args": note} for note in self._all(facts, shared))
        noted = trace.with_suffix(".noted")
        with trace.open("rb") as source, noted.open("wb") as sink:
            head = source.read(_HEADER_BYTES)
            start = head.index(b"[", head.index(b'"traceEvents"')) + 1
            sink.write(head[:start] + "".join(f"\n{json.dumps(one)}," for one in events).encode() + head[start:])
            shutil.copyfileobj(source, sink)
        noted.replace(trace)

    def _all(self, facts: TraceFacts, shared: Path) -> Iterator[dict[str, Any]]:
        device = self._workload.device
        place = f"cuda:{device.torch_device.index or 0}" if device.is_cuda else "cpu"
        yield {"name": "memory", "device": place, "bytes": self._in_all}
        for (category, path), size in self._held.items():
            yield {"name": "held", "category": category, "module": path, "bytes": size}
        for name, rate in peaks.measured(
            device, facts.get("matmul_dtypes") or ["float16"] * device.is_cuda, shared
        ).items():
            yield {"name": "peak", "of": name, "per_s": rate}
        for module, stack in self._callers.items():
            yield {"name": "module", "path": self._paths[module], **_describe(module, stack)}
        for name, kernel in self._code.kernels(facts.get("kernel_us", ())).items():
            origins = {"operators": ", ".join(kernel.operators), "source": "\n".join(kernel.lines)}
            yield {"name": "kernel", "kernel": name, **origins, "code": kernel.code}


def _describe(module: nn.Module, stack: list[tuple[str, int]]) -> dict[str, str]:
    facts = {"type": type(module).__name__}
    if caller := frames.user_location(stack):
        facts["called_at"] = f"{Path(caller['file']).name}:{caller['line']}  {caller['source']}"
    code = getattr(inspect.unwrap(type(module).forward), "__code__", None)
    if code is not None and frames.user_location([(code.co_filename, code.co_firstlineno)]):
        facts["function"] = f"{Path(code.co_filename).name}({code.co_firstlineno}): {facts['type']}.forward"
    return facts
