"""Finds the kernels that Inductor wrote for this process, with the operators and the source lines behind each.

Inductor's own provenance tracking is part of its cache key, so it would part our cache from the job's. Instead a
comment in the generated wrapper says what each kernel came from, and is cached with it.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import functools
import json
import linecache
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from tunebench_runner.protocol import frames

_MARK = "# tunebench: "
_COMMENT = re.compile(rf"^\s*{_MARK}(.*)$", re.MULTILINE)
_KERNELS = ("cpp_fused", "triton_")


@dataclass
class Kernel:
    code: str
    operators: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


@functools.cache
def keep_origins() -> None:
    """Makes Inductor comment on each kernel's origins. Its hook is private, so without it there are none."""
    with contextlib.suppress(ImportError, AttributeError):
        from torch._inductor.codegen.cpp import CppScheduling
        from torch._inductor.codegen.triton import TritonScheduling

        scheduling: Any
        for scheduling in (CppScheduling, TritonScheduling):
            scheduling.codegen_comment = _commenting(scheduling.codegen_comment)


def _commenting(original: Callable[..., None]) -> Callable[..., None]:
    def codegen_comment(self: Any, nodes: Iterable[Any], kernel_name: str | None = None, **more: Any) -> None:
        from torch._inductor.virtualized import V

        original(self, nodes, *([kernel_name] if kernel_name else []), **more)
        with contextlib.suppress(AttributeError, TypeError):
            if kernel_name and not V.graph.cpp_wrapper:
                V.graph.wrapper_code.make_comment(_MARK + json.dumps([kernel_name, *_origins(nodes)]))

    return codegen_comment


def _origins(scheduled: Iterable[Any]) -> tuple[list[str], list[tuple[str, int, str]]]:
    parts = [part for one in scheduled if hasattr(one, "get_nodes") for part in one.get_nodes()]
    metas = [origin.meta for part in parts if part.node is not None for origin in part.node.origins]
    operators = {str(getattr(meta["original_aten"], "overloadpacket", "")) for meta in metas if "original_aten" in meta}
    stacks = {meta.get("stack_trace") or "" for meta in metas}
    places = (frames.user_location(reversed(frames.printed_frames(stack))) for stack in stacks)
    return sorted(operators - {""}), sorted({(one["file"], one["line"] or 0, one["source"]) for one in places if one})


def _in_use(file: str) -> list[str]:
    """The files of that name in this process. The cache may have been filled from another copy of the code."""
    loaded = (getattr(one, "__dict__", {}).get("__file__") for one in list(sys.modules.values()))
    namesakes = [one for one in loaded if isinstance(one, str) and one.endswith("/" + Path(file).name)]
    return [file] if file in namesakes else [*namesakes, file]


def _as_it_stands(file: str, line: int, text: str) -> str:
    """The cache outlives moves and edits that leave the graph alone, so the line is looked for again."""
    for candidate in _in_use(file):
        if numbers := [number for number, one in enumerate(linecache.getlines(candidate), 1) if one.strip() == text]:
            return f"{Path(file).name}:{min(numbers, key=lambda number: abs(number - line))}  {text}"
    return f"{Path(file).name}  {text}"


def _wrappers() -> list[ModuleType]:
    cache = getattr(sys.modules.get("torch._inductor.codecache"), "PyCodeCache", None)
    return [one for one in getattr(cache, "modules", ()) if hasattr(one, "call")]


def kernels_in(source: str) -> dict[str, Kernel]:
    """A wrapper defines each as `name = async_compile.triton(…, code)`, or alike."""
    kernels = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(args=arguments)) if name.startswith(_KERNELS):
                texts = [one.value for one in arguments if isinstance(one, ast.Constant) and isinstance(one.value, str)]
                kernels[name] = Kernel(max(texts, key=len, default="").strip())
    for name, operators, places in map(json.loads, _COMMENT.findall(source)):
        if kernel := kernels.get(name):  # one kernel may serve several places
            kernel.operators = sorted({*kernel.operators, *operators})
            kernel.lines = list(dict.fromkeys([*kernel.lines, *(_as_it_stands(*place) for place in places)]))
    return kernels


class GeneratedCode:
    def __init__(self) -> None:
        self._ran: dict[tuple[ModuleType, str], str] = {}  # the name that each C++ kernel has in the trace
        self._namesakes = collections.Counter[str]()

    @contextlib.contextmanager
    def marking_kernels(self) -> Iterator[None]:
        """Gives each C++ kernel an operator's slice, as Inductor does for Triton's."""
        found = [(one, name, call) for one in _wrappers() for name, call in vars(one).items() if "cpp_fused" in name]
        for wrapper, name, call in found:
            setattr(wrapper, name, functools.partial(self._call, (wrapper, name), call))
        try:
            yield
        finally:
            for wrapper, name, call in found:
                setattr(wrapper, name, call)

    def _call(self, kernel: tuple[ModuleType, str], call: Callable[..., object], *arguments: object) -> object:
        if kernel not in self._ran:  # each graph numbers its kernels from 0
            earlier = self._namesakes[kernel[1]]
            self._namesakes[kernel[1]] += 1
            self._ran[kernel] = kernel[1] + (f"_{earlier}" if earlier else "")
        with torch._C._profiler._RecordFunctionFast(self._ran[kernel], arguments):
            return call(*arguments)

    def kernels(self, on_gpu: Iterable[str]) -> dict[str, Kernel]:
        """By their names in the trace: the C++ kernels that ran, and those named in `on_gpu`."""
        launched, found = set(on_gpu), dict[str, Kernel]()
        for wrapper in _wrappers():
            names = {name: name for name in launched & vars(wrapper).keys()}
            names |= {name: shown for (owner, name), shown in self._ran.items() if owner is wrapper}
            file = Path(wrapper.__file__ or "")
            for name, kernel in kernels_in(file.read_text()).items() if names and file.is_file() else ():
                if name not in names:
                    continue
                first = found.setdefault(names[name], kernel)
                if kernel.code not in first.code:  # a GPU's trace has only the name
                    first.code += f"\n\n# Another graph has this kernel of the same name:\n{kernel.code}"
        return found
