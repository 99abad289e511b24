"""Reads safetensors and state dicts, and loads them so that every key is accounted for."""

from __future__ import annotations

import itertools
import json
import pickle
import re
import zipfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from tunebench_runner.protocol.failures import KnownError, require_package

SAFE_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
PICKLED_WEIGHTS = ("pytorch_model.bin", "pytorch_model.bin.index.json")

_COMPILED = "_orig_mod."  # from torch.compile, of the model or of any part
_PARALLEL = "module."  # from DistributedDataParallel
_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "module")
_KEYS_SHOWN = 3

State = dict[str, torch.Tensor]


def require_trust(what: str, *, trusted: bool) -> None:
    if not trusted:
        raise KnownError("untrusted", f"{what} in a pickle, which can run code")


class _Inert:
    """Replaces any non-tensor object in a checkpoint, such as the run's arguments, so that unpickling runs no code."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def read_pickle(file: Path, kind: str, *, skip_objects: bool = False) -> Any:
    """Loads a torch.save file of tensors and plain containers. `kind` is the KnownError kind to raise on failure."""
    zipped, objects = zipfile.is_zipfile(file), list[str]()
    try:
        objects = sorted(torch.serialization.get_unsafe_globals_in_checkpoint(file)) if zipped else []
        with torch.serialization.safe_globals([(_Inert, name) for name in objects if skip_objects]):
            return torch.load(file, map_location="cpu", weights_only=True, mmap=zipped)
    except pickle.UnpicklingError as error:
        if objects:
            raise KnownError("pickled_objects", f"{file.name} holds {', '.join(objects[:_KEYS_SHOWN])}") from error
        raise KnownError(kind, f"{file.name} is damaged, or holds objects other than tensors") from error
    except Exception as error:  # a damaged pickle fails in many ways
        raise KnownError(kind, f"{file.name} is not from torch.save, or is cut short") from error


def read_safetensors(file: Path, kind: str) -> State:
    require_package("safetensors")
    import safetensors.torch

    try:
        return dict(safetensors.torch.load_file(file))  # mapped, so that values are read only when used
    except (safetensors.SafetensorError, OSError) as error:
        raise KnownError(kind, f"{file.name} is damaged or cut short ({error})") from error


def shard_names(index: Path) -> list[str]:
    try:
        return sorted({str(name) for name in json.loads(index.read_bytes())["weight_map"].values()})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise KnownError("bad_weights", f"{index.name} is not an index of shards") from None


def _read_file(file: Path, trusted: bool) -> State:
    if not file.is_file():
        raise KnownError("bad_weights", f"{file} does not exist")
    if file.suffix == ".safetensors":
        return read_safetensors(file, "bad_weights")
    require_trust(f"is given weights that {file.name} keeps", trusted=trusted)
    return _state_dict_in(read_pickle(file, "bad_weights", skip_objects=True), file.name)


def _holds_tensors(content: Any) -> bool:
    return isinstance(content, Mapping) and any(map(torch.is_tensor, content.values()))


def _state_dict_in(content: Any, name: str) -> State:
    """Finds the state dict in a checkpoint: under a conventional key, or the only key that holds tensors."""
    while isinstance(content, Mapping):
        usual = [key for key in _CHECKPOINT_KEYS if isinstance(content.get(key), Mapping)]
        keys = usual[:1] or [key for key, value in content.items() if _holds_tensors(value)]
        if not usual and (_holds_tensors(content) or not keys):
            break
        if len(keys) > 1:
            raise KnownError("no_state_dict", f"{name} holds several state dicts: {', '.join(map(str, keys))}")
        content = content[keys[0]]
    if not _holds_tensors(content):
        raise KnownError("no_state_dict", f"{name} holds no state dict")
    return {str(key): value for key, value in content.items()}


def read_state(path: Path, *, trusted: bool) -> State:
    """Reads a state dict from a file, a shard index, or a folder that holds either under its usual name."""
    if path.is_dir():
        found = [path / name for name in (*SAFE_WEIGHTS, *PICKLED_WEIGHTS) if (path / name).is_file()]
        if not found:
            raise KnownError("bad_weights", f"{path} holds neither {' nor '.join(SAFE_WEIGHTS)}")
        path = found[0]
    files = [path.parent / name for name in shard_names(path)] if path.suffix == ".json" else [path]
    return {key: tensor for file in files for key, tensor in _read_file(file, trusted).items()}


def has_wrapper_prefix(keys: Iterable[str]) -> bool:
    return any(_COMPILED in key or key.startswith(_PARALLEL) for key in keys)


def strip_prefixes(state: State, own_keys: Collection[str]) -> tuple[State, list[str]]:
    """Strips torch.compile's and DDP's key prefixes, and lists those found. A real child named `module` is kept."""
    stripped: State = {}
    found = set()
    for key, tensor in state.items():
        name = key if key in own_keys else re.sub(r"(^|(?<=\.))" + re.escape(_COMPILED), "", key)
        if name != key:
            found.add(_COMPILED)
        while name not in own_keys and name.startswith(_PARALLEL):
            name = name.removeprefix(_PARALLEL)
            found.add(_PARALLEL)
        if name in stripped:
            raise KnownError("unmatched_weights", f"{name} is there twice, under different prefixes")
        stripped[name] = tensor
    return stripped, sorted(found)


def _strip_holder(state: State, own_keys: Collection[str]) -> tuple[State, list[str]]:
    """Strips the prefix that all keys have if the model was saved as an attribute of another, as Lightning does."""
    parts = next(iter(state), "").split(".")[:-1]
    for prefix in itertools.accumulate(f"{part}." for part in parts) if state.keys().isdisjoint(own_keys) else ():
        if all(key.startswith(prefix) and key.removeprefix(prefix) in own_keys for key in state):
            return {key.removeprefix(prefix): value for key, value in state.items()}, [prefix]
    return state, []


def require_match(missing: Iterable[str], unexpected: Iterable[str], misshapen: Iterable[str]) -> None:
    problems = []
    for keys, words in ((missing, "missing"), (unexpected, "not in the model"), (misshapen, "of another shape")):
        if names := sorted(keys):
            shown = ", ".join(names[:_KEYS_SHOWN]) + (", …" if len(names) > _KEYS_SHOWN else "")
            problems.append(f"{len(names)} {words} ({shown})")
    if problems:
        raise KnownError("unmatched_weights", "; ".join(problems))


def load_weights(module: torch.nn.Module, path: Path, *, trusted: bool) -> list[str]:
    """Loads weights in the module's dtypes, and returns the stripped prefixes. A meta module is only checked."""
    own = module.state_dict(keep_vars=True)
    state, prefixes = strip_prefixes(read_state(path, trusted=trusted), own)
    state, holder = _strip_holder(state, own)
    tensors = {key: value for key, value in own.items() if torch.is_tensor(value)}
    given = {id(own[key]) for key in state if key in own}  # safetensors hold tied weights under one name
    require_match(
        (key for key, value in own.items() if id(value) not in given),
        state.keys() - own.keys(),
        (key for key in state.keys() & tensors.keys() if getattr(state[key], "shape", None) != tensors[key].shape),
    )
    if not any(tensor.is_meta for tensor in tensors.values()):
        module.load_state_dict(state, strict=False)
    return prefixes + holder
