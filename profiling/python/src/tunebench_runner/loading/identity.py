"""Tells whether two runs loaded the same code, weights and inputs."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import site
import sys
import sysconfig
from pathlib import Path

from tunebench._tree import named_tensors
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.protocol.messages import Identity

_VALUES_OF_EACH = 256  # sampled from each tensor; enough, as training changes them all


def of_model(model: LoadedModel) -> Identity:
    """Fingerprints the weights, buffers and inputs. Call it before any setting or step changes them."""
    digest = hashlib.sha256()
    inputs = named_tensors(model.samples, in_objects=True).items()
    for name, tensor in itertools.chain(model.module.named_parameters(), model.module.named_buffers(), inputs):
        digest.update(f"{name} {tensor.shape} {tensor.dtype}".encode())
        with contextlib.suppress(RuntimeError, NotImplementedError, TypeError):  # sparse, packed or meta
            flat = tensor.detach().flatten()
            digest.update(repr(flat[:: len(flat) // _VALUES_OF_EACH + 1].tolist()).encode())
    return {"fingerprint": digest.hexdigest(), "sources": {"revision": model.revision} if model.revision else {}}


def _users_files() -> list[Path]:
    """The source files of the imported modules, except installed packages and tunebench itself."""
    installed: list[str] = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    roots = [*map(Path, installed), Path(__file__).parents[2]]
    names = (vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__"))
    files = {Path(name) for name in names if isinstance(name, str) and name.endswith(".py") and name.startswith("/")}
    # Torch writes modules of its own into temporary folders.
    generated = ("torchinductor_", "_remote_module")
    own = (one for one in files if not any(map(one.is_relative_to, roots)) and "site-packages" not in one.parts)
    return sorted(one for one in own if one.is_file() and not any(word in str(one) for word in generated))


def of_code(model: Identity) -> Identity:
    """Adds the user's source files to the fingerprint from of_model(). Paths are left out, as machines differ."""
    sources = {str(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in _users_files()}
    sources |= model["sources"]
    whole = " ".join([model["fingerprint"], *sorted(sources.values())])
    return {"fingerprint": hashlib.sha256(whole.encode()).hexdigest(), "sources": sources}
