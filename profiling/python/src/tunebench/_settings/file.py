"""Reads a YAML or JSON file into plain Python values."""

from __future__ import annotations

import codecs
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tunebench._errors import SettingsError


def read_settings_file(path: str | os.PathLike[str]) -> Mapping[str, Any]:
    content = Path(path).read_bytes()
    try:
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if wide else "utf-8-sig")
        try:
            document = json.loads(text, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError:
            document = _parse_yaml(text)
    except ValueError as error:
        raise SettingsError(f"{path} cannot be read: {error}") from error
    if document is None:
        raise SettingsError(f"{path} is empty. Export it again; for PyTorch's defaults, write `version: 1`.")
    if not isinstance(document, Mapping):
        raise SettingsError(f"{path} must hold a mapping of settings, such as `compile: {{enabled: true}}`.")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"{key} is given twice. Remove one.")
        mapping[key] = value
    return mapping


def _parse_yaml(text: str) -> Any:
    import yaml  # here, so that runners, which are sent JSON, need only torch

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            _without_repeats([(str(key.value), None) for key, _ in node.value])
            return super().construct_mapping(node, deep)

    # YAML 1.1 takes 1e-4 for text.
    exponent = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")
    Loader.add_implicit_resolver("tag:yaml.org,2002:float", exponent, list("-+.0123456789"))
    try:
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error
