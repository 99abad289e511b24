"""Turns an exception into facts."""

from __future__ import annotations

import importlib.util
import re
import traceback

import torch

import tunebench
from tunebench_runner import frames
from tunebench_runner.protocol import Message

_MESSAGE_LIMIT = 2000
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|ALLOC_FAILED|std::bad_alloc")


class KnownError(Exception):
    """A failure that the host has words for. The message holds only the particulars."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def require_package(name: str) -> None:
    if importlib.util.find_spec(name) is None:
        raise KnownError("no_transformers" if name in ("transformers", "huggingface_hub") else "no_package", name)


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def _kind(error: BaseException) -> str:
    if isinstance(error, KnownError):
        return error.kind
    if isinstance(error, tunebench.UnsupportedSettingError):
        return "unsupported_setting"
    if isinstance(error, tunebench.SettingsError):
        return "invalid_setting"
    for cause in _causes(error):
        if isinstance(cause, MemoryError | torch.OutOfMemoryError):
            return "out_of_memory"
        if isinstance(cause, RuntimeError) and _NO_MEMORY.search(str(cause)):
            return "out_of_memory"
        if type(cause).__name__ == "InvalidCxxCompiler":
            return "no_compiler"
    if "No available kernel" in str(error) or "No viable backend for scaled_dot_product" in str(error):
        return "no_attention_kernel"
    return {
        "CaptureError": "capture_failed",
        "Unsupported": "graph_break",
        "FailOnRecompileLimitHit": "recompile_limit",
        "BackendCompilerFailed": "compile_failed",
        "InductorError": "compile_failed",
    }.get(type(error).__name__, "exception")


def describe_failure(error: BaseException) -> Message:
    # Dynamo raises from its own frames, and keeps the model's in real_stack.
    origin = error.__cause__ if isinstance(error, KnownError) and error.__cause__ else error
    stack = getattr(origin, "real_stack", None) or traceback.extract_tb(origin.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in reversed(stack)]
    if isinstance(error, SyntaxError) and error.filename:
        places.insert(0, (error.filename, error.lineno))
    ours = isinstance(error, KnownError | tunebench.SettingsError | tunebench.CaptureError)
    message = str(error) if ours else f"{type(error).__name__}: {error}".removesuffix(": ")
    return {"kind": _kind(error), "message": message[:_MESSAGE_LIMIT], **frames.user_location(places)}
