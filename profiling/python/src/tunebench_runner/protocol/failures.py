"""Turns an exception into a failure message for the host."""

from __future__ import annotations

import importlib.util
import re
import traceback

import torch

import tunebench
from tunebench_runner.protocol import frames
from tunebench_runner.protocol.messages import Failure

_MESSAGE_LIMIT = 2000
_NO_MEMORY = re.compile(
    r"out of memory|can't allocate memory|not enough memory|Failed to allocate memory|ALLOC(ATION)?_FAILED|bad_alloc"
)
_NO_SPACE = re.compile(r"No space left on device|Disk quota exceeded|PytorchStreamWriter failed writing")
_BUSY = re.compile(r"busy or unavailable|cudaErrorDevicesUnavailable|CUDA_ERROR_DEVICE_UNAVAILABLE")
# Short of memory, cuDNN says that it was "unable to find an engine", and cuBLAS that it is "NOT_INITIALIZED".
_FROM_CUDA = re.compile(r"CUDA (driver )?(error|failure)|CU(DNN|BLAS|SOLVER|FFT)_|cuDNN|NCCL|unable to find an engine")


class KnownError(Exception):
    """A failure whose `kind` the host turns into an explanation. The message holds only the details."""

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


def _is_a_librarys(error: BaseException) -> bool:
    """Whether the error may come from a native library. ONNX Runtime's errors are not RuntimeErrors."""
    return isinstance(error, RuntimeError) or type(error).__module__.startswith("onnxruntime")


def _kind(error: BaseException) -> str:
    if isinstance(error, KnownError):
        return error.kind
    if isinstance(error, tunebench.UnsupportedSettingError):
        return "unsupported_setting"
    if isinstance(error, tunebench.SettingsError):
        return "invalid_setting"
    for cause in _causes(error):
        if _NO_SPACE.search(str(cause)):
            return "disk_full"
        if isinstance(cause, MemoryError | torch.OutOfMemoryError):
            return "out_of_memory"
        if _is_a_librarys(cause) and _NO_MEMORY.search(str(cause)):
            return "out_of_memory"
        if _is_a_librarys(cause) and _BUSY.search(str(cause)):
            return "device_busy"
        if type(cause).__name__ == "InvalidCxxCompiler":
            return "no_compiler"
    if "No available kernel" in str(error) or "No viable backend for scaled_dot_product" in str(error):
        return "no_attention_kernel"
    from_cuda = any(_is_a_librarys(cause) and _FROM_CUDA.search(str(cause)) for cause in _causes(error))
    return {
        "CaptureError": "capture_failed",
        "Unsupported": "graph_break",
        "FailOnRecompileLimitHit": "recompile_limit",
        "BackendCompilerFailed": "compile_failed",
        "InductorError": "compile_failed",
    }.get(type(error).__name__, "cuda_error" if from_cuda else "exception")


def may_come_from_sharing(error: BaseException) -> bool:
    return _kind(error) in ("out_of_memory", "device_busy", "cuda_error")


def _argparse_complaint(error: BaseException) -> str | None:
    """argparse's error message, if it caused this SystemExit, which itself carries only a status."""
    for frame, _ in traceback.walk_tb(error.__traceback__) if isinstance(error, SystemExit) else ():
        if frame.f_globals.get("__name__") == "argparse" and frame.f_code.co_name == "error":
            return str(frame.f_locals["message"])
    return None


def describe_failure(error: BaseException) -> Failure:
    # Dynamo raises from its own frames, and keeps the model's in real_stack.
    origin = error.__cause__ if isinstance(error, KnownError) and error.__cause__ else error
    stack = getattr(origin, "real_stack", None) or traceback.extract_tb(origin.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in reversed(stack)]
    if isinstance(error, SyntaxError) and error.filename:
        places.insert(0, (error.filename, error.lineno))
    if complaint := _argparse_complaint(error):
        return {"kind": "parses_arguments", "message": complaint[:_MESSAGE_LIMIT], **frames.user_location(places)}
    ours = isinstance(error, KnownError | tunebench.SettingsError | tunebench.CaptureError)
    message = str(error) if ours else f"{type(error).__name__}: {error}".removesuffix(": ")
    return {"kind": _kind(error), "message": message[:_MESSAGE_LIMIT], **frames.user_location(places)}
