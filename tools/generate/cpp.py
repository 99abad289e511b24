"""Python values as C++ expressions."""

import json
from collections.abc import Iterable


def text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def braced(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def value(given: object) -> str:
    """As a tb::Value."""
    if given is None:
        return "Value()"
    if isinstance(given, tuple):
        return f"Value::list({braced(map(value, given))})"
    return "Value::map()" if given == {} else json.dumps(given)
