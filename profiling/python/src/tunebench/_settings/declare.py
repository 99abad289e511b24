"""Declares a setting as a field of a dataclass. Its annotation gives its type and its choices."""

from __future__ import annotations

import dataclasses
import types
import typing
from typing import Any, Literal

Kind = Literal["Flag", "Count", "Number", "Choice", "ChoiceList", "Backend", "Mode", "Device", "Mapping", "Any"]
Scope = Literal["process", "module"]

_KINDS: dict[object, Kind] = {bool: "Flag", int: "Count", float: "Number", dict: "Mapping", Literal: "Choice"}


@dataclasses.dataclass(frozen=True)
class Declaration:
    key: str  # as in a file: "compile.mode"
    label: str
    help: str
    scope: Scope  # whether two modules of one model could have different values
    default: Any = None
    torch_default: Any = None  # what torch does for None; the programs show it, and store only other values
    unset: str = ""  # the word for None: "Auto"
    off: bool = False  # whether "none" is offered among the choices
    minimum: int = 1
    in_form: bool = True
    supported: bool = True  # whether anything but the default can be applied
    kind: Kind | None = None  # only where the annotation does not tell
    choices: tuple[str, ...] = ()
    attribute: str = ""


def setting(key: str, label: str, help: str, scope: Scope = "process", **more: Any) -> Any:
    """A dataclass field that carries a Declaration. `more` has the Declaration's other fields."""
    declared = Declaration(key, label, help, scope, **more)
    if declared.default == {}:
        return dataclasses.field(default_factory=dict, metadata={Declaration: declared})
    return dataclasses.field(default=declared.default, metadata={Declaration: declared})


def _kind_and_choices(annotation: Any) -> tuple[Kind, tuple[str, ...]]:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        annotation = typing.get_args(annotation)[0]
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is tuple and typing.get_origin(arguments[0]) is Literal:
        return "ChoiceList", typing.get_args(arguments[0])
    return _KINDS.get(origin, "Any"), arguments if origin is Literal else ()


def declarations(table: type) -> list[Declaration]:
    """The declarations of a dataclass's fields, in order, with kinds and choices filled in from the annotations."""
    annotations, found = typing.get_type_hints(table), []
    for field in dataclasses.fields(table):
        declared: Declaration = field.metadata[Declaration]
        kind, choices = _kind_and_choices(annotations[field.name])
        found.append(
            dataclasses.replace(
                declared, attribute=field.name, kind=declared.kind or kind, choices=declared.choices or choices
            )
        )
    return found
