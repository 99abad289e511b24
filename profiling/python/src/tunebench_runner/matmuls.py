"""The dtypes in which matrix products and convolutions really ran. A model's output dtype proves nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable

_OPERATOR = re.compile(
    r"aten::(mm|addmm|bmm|baddbmm|mv|addmv|convolution|_addmm_activation|_int_mm|_scaled_mm)$|mkl(dnn)?::.*(linear|conv)"
)
_DTYPES = {"float": "float32", "double": "float64", "c10::Half": "float16", "c10::BFloat16": "bfloat16"}
_DTYPES |= {"signed char": "int8", "unsigned char": "int8", "c10::Float8_e4m3fn": "float8"}

_KERNEL = re.compile(r"(?<!fb)gemm|gemv|nvjet|fprop|dgrad|wgrad|^triton_tem_")
# The first that matches. cuBLAS's nvjet kernels name their input by a letter.
_KERNEL_DTYPES = {
    "bfloat16": "bf16|bfloat16|nvjet_t",
    "float16": "f16|fp16|__half|hgemm|_h884|_h1688|_h16816|nvjet_h",
    "tf32": "tf32|tensorop_s1688",
    "float32": "sgemm|f32f32_f32f32|<float, ?float|, float, float",
}


def of_operators(operators: Iterable[tuple[str, int, int, list[str]]]) -> list[str]:
    """From names, start and end times, and input types. Under autocast only the innermost call has the real type."""
    calls = sorted((start, -end, types) for name, start, end, types in operators if _OPERATOR.match(name) and types)
    following = [start for start, _, _ in calls[1:]] + [None]
    innermost = (
        types for (_, end, types), after in zip(calls, following, strict=False) if after is None or after >= -end
    )
    return sorted({_DTYPES.get(types[0], types[0]) for types in innermost})


def of_kernels(names: Iterable[str]) -> list[str] | None:
    """None unless every such kernel's name tells."""
    found = {
        next((dtype for dtype, pattern in _KERNEL_DTYPES.items() if re.search(pattern, name)), "")
        for name in set(names)
        if _KERNEL.search(name)
    }
    return sorted(found) if found and "" not in found else None
