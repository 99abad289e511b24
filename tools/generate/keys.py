"""A typed C++ key for each setting, each applied fact and each field of the protocol; and the tables of settings."""

from __future__ import annotations

import importlib
import types
import typing
from typing import Any

from generate import cpp

_PLAIN = {bool: "bool", int: "std::optional<std::int64_t>", float: "std::optional<double>", str: "std::string"}


def _default_value(declared: Any) -> object:
    if declared.torch_default is not None:
        return declared.torch_default
    return "none" if declared.off and not declared.unset else declared.default


def _type_of_setting(declared: Any) -> str:
    plain = {"Flag": "bool", "Count": "std::int64_t", "Number": "double"}.get(declared.kind)
    if plain:
        return f"std::optional<{plain}>" if _default_value(declared) is None else plain
    return {"ChoiceList": "Words", "Mapping": "Value", "Any": "Value"}.get(declared.kind, "std::string")


def _setting_key(declared: Any, table: str) -> str:
    *section, name = declared.key.split(".")
    key = f"inline constexpr FieldKey<{table}, {_type_of_setting(declared)}> {name}{{{{{cpp.text(declared.key)}}}}};"
    return f"namespace {section[0]} {{ {key} }}\n" if section else key + "\n"


def _row(declared: Any) -> str:
    choices = ("none",) * declared.off + declared.choices
    cells = [cpp.text(declared.key), cpp.text(declared.label), f"FieldType::{declared.kind}"]
    cells += [
        cpp.value(_default_value(declared)),
        cpp.text(declared.help),
        "Words" + cpp.braced(map(cpp.text, choices)),
    ]
    cells += [cpp.text(declared.unset), *map(cpp.value, (declared.minimum, declared.in_form, declared.supported))]
    cells += [f"FieldScope::{declared.scope.title()}", cpp.text(declared.attribute)]
    return cpp.braced(cells) + ",\n"


def _type_of_field(annotation: Any) -> str:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        annotation = typing.get_args(annotation)[0]
    if typing.get_origin(annotation) is typing.Literal:
        annotation = str
    return "Words" if annotation == list[str] else _PLAIN.get(annotation, "Value")


def _field_keys(message: type, namespace: str, known: dict[str, type]) -> str:
    fields = typing.get_type_hints(message, localns=known).items()
    keys = (f"inline constexpr Key<{_type_of_field(kind)}> {name}{{{cpp.text(name)}}};\n" for name, kind in fields)
    return f"namespace {namespace} {{\n{''.join(keys)}}}\n"


def files() -> dict[str, str]:
    declarations = importlib.import_module("tunebench._settings.declare").declarations
    schema = importlib.import_module("tunebench._settings.schema")
    study = importlib.import_module("tunebench._settings.study_schema")
    protocol = importlib.import_module("tunebench_runner.protocol.messages")
    settings = declarations(schema.Settings)
    conditions = declarations(study.WorkloadSpec) + declarations(study.MeasureSpec)
    keys = [
        *(_setting_key(one, "Settings") for one in settings),
        *(_setting_key(one, "Conditions") for one in conditions),
    ]
    known = {"Applied": schema.Applied}
    messages = [one for one in vars(protocol).values() if typing.is_typeddict(one)]
    return {
        "setting_keys.inc": f"namespace tb::keys {{\n{''.join(keys)}}}\n",
        "settings_fields.inc": "".join(map(_row, settings)),
        "study_fields.inc": "".join(map(_row, conditions)),
        "applied_keys.inc": _field_keys(schema.Applied, "tb::facts", known),
        "message_keys.inc": "".join(_field_keys(one, f"tb::wire::{one.__name__}", known) for one in messages),
    }
