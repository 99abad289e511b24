"""The dtypes in which matrix products and convolutions really ran. A model's output dtype proves nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable

_OPERATOR = re.compile(
    r"aten::(mm|addmm|bmm|baddbmm|mv|addmv|convolution|_addmm_activation|_int_mm|_scaled_mm)$|mkl(dnn)?::.*(linear|conv)"
)
_DTYPES = {"float": "float32", "double": "float64", "c10::Half": "float16", "c10::BFloat16": "bfloat16"}
_DTYPES |= {"signed char": "int8", "unsigned char": "int8", "c10::Float8_e4m3fn": "float8"}


def of_operators(operators: Iterable[tuple[str, int, int, list[str]]]) -> list[str]:
    """The matmul dtypes in (name, start, end, input types) rows. Under autocast only the innermost call counts."""
    calls = sorted((start, -end, types) for name, start, end, types in operators if _OPERATOR.match(name) and types)
    following = [start for start, _, _ in calls[1:]] + [None]
    innermost = (
        types for (_, end, types), after in zip(calls, following, strict=False) if after is None or after >= -end
    )
    return sorted({_DTYPES.get(types[0], types[0]) for types in innermost})
