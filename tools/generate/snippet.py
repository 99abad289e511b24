"""Cuts the tunebench package into the pieces from which core/targets/python assembles a module.

A piece is an import, or a definition at a module's top level. Each transform needs the pieces that its source names.
"""

from __future__ import annotations

import ast
import importlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from generate import cpp

# A snippet cannot carry the settings of these.
_LEFT_OUT = ("tunebench._transforms.cuda_graphs", "tunebench._distributed.sharding")
_FILLED_IN = ("SETTINGS", "TRANSFORMS")


@dataclass(frozen=True)
class _Piece:
    text: str
    is_import: bool = False


class _Cutter:
    def __init__(self, source: Path, declarations: list[Any]) -> None:
        self._source = source
        self._declarations = declarations
        self._needs: dict[tuple[str, str], set[int]] = {}
        self._homes: dict[str, str] = {}
        self.pieces: list[_Piece] = []  # each after those that it names

    def text_of(self, module: str) -> str:
        return (self._source / f"{module.replace('.', '/')}.py").read_text()

    def find(self, module: str, name: str) -> tuple[str, ast.stmt] | None:
        """The statement that binds the name, and the module in which it stands."""
        for node in ast.parse(self.text_of(module)).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                if name not in [(alias.asname or alias.name).partition(".")[0] for alias in node.names]:
                    continue
                ours = isinstance(node, ast.ImportFrom) and str(node.module).startswith("tunebench")
                return (
                    self.find(str(node.module), name) if ours and isinstance(node, ast.ImportFrom) else (module, node)
                )
            targets = [*getattr(node, "targets", ()), getattr(node, "target", node)]
            if name in [getattr(target, "id", getattr(target, "name", None)) for target in targets]:
                return module, node
        return None

    def needs(self, module: str, name: str) -> set[int]:
        """The indices of its own piece, and of all that this names in turn."""
        if name in _FILLED_IN or (found := self.find(module, name)) is None:
            return set()
        module, node = found
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            return {self._add(_Piece(f"{origin}import {name}", is_import=True))}
        if self._homes.setdefault(name, module) != module:
            raise ValueError(f"{module} and {self._homes[name]} both define {name}, and a snippet has one namespace.")
        if (module, name) not in self._needs:
            self._needs[module, name] = set()  # it may name itself
            text = self._bare_settings() if name == "Settings" else self._with_comment(module, node)
            named = sorted({one.id for one in ast.walk(ast.parse(text)) if isinstance(one, ast.Name)})
            needed = {index for other in named for index in self.needs(module, other)}
            self._needs[module, name] = needed | {self._add(_Piece(text))}
        return self._needs[module, name]

    def _add(self, piece: _Piece) -> int:
        if piece not in self.pieces:
            self.pieces.append(piece)
        return self.pieces.index(piece)

    def _with_comment(self, module: str, node: ast.stmt) -> str:
        lines = self.text_of(module).splitlines()
        first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ()))) - 1
        while lines[first - 1].startswith("#"):
            first -= 1
        return "\n".join(lines[first : node.end_lineno])

    def _bare_settings(self) -> str:
        """The defaults, without their declarations."""
        fields = (f"    {one.attribute} = {one.default!r}\n" for one in self._declarations)
        init = "    def __init__(self, **changed):\n        vars(self).update(changed)"
        return f"class Settings:\n{''.join(fields)}\n{init}"


def _transform_row(cutter: _Cutter, name: str, keys: dict[str, str]) -> str:
    found = cutter.find("tunebench._configure", name)
    assert found is not None
    module, node = found
    if module in _LEFT_OUT:
        return ""
    assert isinstance(node, ast.FunctionDef)
    call = node.decorator_list[0]
    assert isinstance(call, ast.Call)
    asked_by = [cpp.text(keys[ast.literal_eval(one)]) for one in call.args]
    only = [cpp.text(word) for keyword in call.keywords for word in ast.literal_eval(keyword.value)]
    cells = ["Words" + cpp.braced(asked_by), "Words" + cpp.braced(only), cpp.braced(sorted(cutter.needs(module, name)))]
    return cpp.braced([cpp.text(name), *cells]) + ",\n"


def files(source: Path) -> dict[str, str]:
    schema = importlib.import_module("tunebench._settings.schema")
    declarations = importlib.import_module("tunebench._settings.declare").declarations(schema.Settings)
    cutter, keys = _Cutter(source, declarations), {one.attribute: one.key for one in declarations}
    public = re.findall(r"^def (\w+)", cutter.text_of("tunebench._snippet"), re.MULTILINE)
    for name in ("Settings", "transform"):  # first, for the reader
        cutter.needs("tunebench._transforms.base", name)
    listed: Any = cutter.find("tunebench._configure", "TRANSFORMS")
    rows = "".join(_transform_row(cutter, one.id, keys) for one in listed[1].value.elts)
    always = sorted({index for name in public for index in cutter.needs("tunebench._snippet", name)})
    pieces = "".join(cpp.braced([cpp.text(one.text), cpp.value(one.is_import)]) + ",\n" for one in cutter.pieces)
    return {
        "snippet_pieces.inc": f"constexpr Piece kPieces[] = {{\n{pieces}}};\n"
        f"constexpr std::size_t kAlwaysNeeded[] = {cpp.braced(always)};\n"
        f"const Transform kTransforms[] = {{\n{rows}}};\n"
    }
