"""The files of a model, in a folder or on the Hub. huggingface_hub applies the user's cache, token and offline mode."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from tunebench_runner.loading import download_progress
from tunebench_runner.loading.weights import PICKLED_WEIGHTS, SAFE_WEIGHTS, require_trust, shard_names
from tunebench_runner.protocol.failures import KnownError, require_package

_ADAPTER_CONFIG = "adapter_config.json"


class Repository:
    def __init__(self, location: str, revision: str | None = None) -> None:
        self.location = location
        self.revision = revision
        self.commit: str | None = None  # the revision's commit hash, set by config()
        self.is_folder = Path(location).is_dir()
        self._unreachable = ""  # why the Hub could not say whether it has a file
        if not self.is_folder:
            require_package("huggingface_hub")

    def holds_adapter(self) -> bool:
        """The Hub is asked only about a repository without a config.json, so that a model costs no request."""
        if self._is_cached(_ADAPTER_CONFIG):
            return self.is_folder or not self._is_cached("config.json")
        return (
            not self._is_cached("config.json") and not self._file("config.json") and bool(self._file(_ADAPTER_CONFIG))
        )

    def adapter_weights(self, *, trusted: bool) -> Path:
        file = self._file("adapter_model.safetensors", "adapter")
        if file is None and self._exists("adapter_model.bin"):
            require_trust("keeps its adapter", trusted=trusted)
            file = self._file("adapter_model.bin", "adapter")
        if file is None:
            raise KnownError("no_weights", self._unreachable or f"it has an {_ADAPTER_CONFIG} but no weights")
        return file

    def config(self, name: str = "config.json") -> dict[str, Any]:
        file = self._file(name)
        if file is None:
            raise KnownError("model_not_found", self._unreachable or f"it has no {name}")
        self.commit = None if self.is_folder else file.parent.name  # the cache has a folder for each
        kind = "bad_adapter_config" if name == _ADAPTER_CONFIG else "bad_config"
        try:
            config = json.loads(file.read_bytes())
        except ValueError as error:
            raise KnownError(kind, f"it is not JSON ({error})") from None
        if not isinstance(config, dict):
            raise KnownError(kind, "it is not a JSON object")
        return config

    def weights(self, *, trusted: bool) -> Path:
        """Fetches the weights, preferring safetensors. Returns the single file, or the index of the shards."""
        # What is cached comes first, so that a machine without a connection does not wait for the other name.
        names = sorted(SAFE_WEIGHTS, key=lambda name: not self._is_cached(name))
        file = next(filter(None, (self._file(name, "weights") for name in names)), None)
        if file is None:
            name = next(filter(self._exists, PICKLED_WEIGHTS), None)
            if name is not None:
                require_trust("keeps its weights", trusted=trusted)
                file = self._file(name, "weights")
        if file is None:
            raise KnownError("no_weights", self._unreachable or "it has a config.json but no weights")
        shards = shard_names(file) if file.suffix == ".json" else []
        for number, shard in enumerate(shards, start=1):
            if self._file(shard, f"shard {number} of {len(shards)}") is None:
                raise KnownError("bad_weights", self._unreachable or f"{shard} is missing")
        return file

    def _is_cached(self, name: str) -> bool:
        if self.is_folder:
            return (Path(self.location) / name).is_file()
        import huggingface_hub

        try:
            return isinstance(huggingface_hub.try_to_load_from_cache(self.location, name, revision=self.revision), str)
        except huggingface_hub.errors.HFValidationError:  # fetching it says why
            return False

    def _exists(self, name: str) -> bool:
        """Whether the repository has the file, without downloading it."""
        if self._is_cached(name):
            return True
        if self.is_folder or self._unreachable:
            return False
        import huggingface_hub

        try:
            huggingface_hub.get_hf_file_metadata(
                huggingface_hub.hf_hub_url(self.location, name, revision=self.revision)
            )
        except huggingface_hub.errors.EntryNotFoundError:
            return False
        except Exception as error:  # the HTTP library's own exceptions
            self._unreachable = _why_unreachable(name, error)
            return False
        return True

    def _file(self, name: str, label: str | None = None) -> Path | None:
        """Fetches a file, or returns None if it is unavailable. `label`, if given, labels the progress reports."""
        if self.is_folder:
            return Path(self.location) / name if self._is_cached(name) else None
        import huggingface_hub
        from huggingface_hub import errors

        try:
            with download_progress.reporting(label or name) as bar:
                options = {"tqdm_class": bar} if label and not name.endswith(".json") else {}
                only_cached = bool(self._unreachable)  # each failed try takes many seconds
                return Path(
                    huggingface_hub.hf_hub_download(
                        self.location, name, revision=self.revision, local_files_only=only_cached, **options
                    )
                )
        except errors.GatedRepoError as error:
            kind = "gated_no_token" if huggingface_hub.get_token() is None else "gated_no_access"
            raise KnownError(kind, f"{huggingface_hub.constants.ENDPOINT}/{self.location}") from error
        except errors.RepositoryNotFoundError as error:
            raise KnownError("model_not_found", f"the Hub shows no model {self.location}") from error
        except errors.RevisionNotFoundError as error:
            raise KnownError("model_not_found", f"{self.location} has no revision {self.revision}") from error
        except errors.LocalEntryNotFoundError as error:
            self._unreachable = self._unreachable or _why_unreachable(name, error)
        except errors.EntryNotFoundError:
            pass
        except errors.HFValidationError as error:
            raise KnownError("model_not_found", str(error)) from error
        except Exception as error:  # from the HTTP library, Xet or the disk
            raise KnownError("download_failed", f"{name}: {error}") from error
        return None


def _why_unreachable(name: str, error: Exception) -> str:
    import huggingface_hub

    if huggingface_hub.constants.HF_HUB_OFFLINE:
        return f"{name} is not in the Hub's cache, and HF_HUB_OFFLINE is set"
    cause = str(error.__cause__ or error).strip().partition("\n")[0]
    return f"{name} is not in the Hub's cache, and asking the Hub failed ({cause})"
