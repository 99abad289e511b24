"""Switches off experiment trackers and uploads while a script is measured. It must load without torch."""

from __future__ import annotations

import functools
import sys
import tempfile
from concurrent.futures import Future
from typing import Any

ENVIRONMENT = {
    "WANDB_MODE": "disabled",
    "SWANLAB_MODE": "disabled",
    "NEPTUNE_MODE": "debug",
    "COMET_AUTO_LOG_DISABLE": "1",
    "COMET_START_ONLINE": "0",
    "CLEARML_OFFLINE_MODE": "1",
    "DVC_STUDIO_OFFLINE": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_TRACKING_URI": "",  # its default is a local store
    "MLFLOW_ALLOW_FILE_STORE": "true",  # the only local one that mlflow-skinny has
}
# An argument in the script would override the variables, so these modules are patched too.
HOOKS = {
    "wandb": f"{__name__}:disable_wandb",
    "mlflow": f"{__name__}:keep_mlflow_local",
    "huggingface_hub.hf_api": f"{__name__}:disable_hub_uploads",
}
_HUB_WRITES = (
    *("create_commit", "upload_file", "upload_folder", "upload_large_folder", "preupload_lfs_files", "delete_file"),
    *("delete_files", "delete_folder", "delete_repo", "create_branch", "delete_branch", "create_tag", "delete_tag"),
    *("update_repo_settings", "move_repo", "super_squash_history"),
)


def disable_wandb() -> None:
    wandb: Any = sys.modules["wandb"]
    if (init := getattr(wandb, "init", None)) is not None:  # a folder of its logs is importable under this name
        wandb.init = functools.wraps(init)(lambda *args, **kwargs: init(*args, **kwargs | {"mode": "disabled"}))
        wandb.login = lambda *_, **__: True


def keep_mlflow_local() -> None:
    mlflow: Any = sys.modules["mlflow"]
    if (choose := getattr(mlflow, "set_tracking_uri", None)) is not None:
        local, create = f"file://{tempfile.gettempdir()}/tunebench-mlruns", mlflow.MlflowClient.__init__
        mlflow.set_tracking_uri = mlflow.set_registry_uri = lambda *_, **__: None
        mlflow.MlflowClient.__init__ = lambda client, *_, **__: create(client, local, local)
        choose(local)


def disable_hub_uploads() -> None:
    hub: Any = sys.modules["huggingface_hub.hf_api"]

    def create_repo(_: object, repo_id: str, **__: Any) -> Any:
        return hub.RepoUrl(repo_id if "/" in repo_id else f"unpublished/{repo_id}")

    def skip(*_: object, run_as_future: bool = False, **__: Any) -> Future[None] | None:
        done = Future[None]()
        done.set_result(None)
        return done if run_as_future else None

    for name, method in {"create_repo": create_repo, **dict.fromkeys(_HUB_WRITES, skip)}.items():
        setattr(hub.HfApi, name, method)
        setattr(hub, name, getattr(hub.api, name))  # the module's functions are bound to one instance
