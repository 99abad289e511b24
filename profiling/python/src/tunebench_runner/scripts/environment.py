"""Where, and with which variables, a measured command starts."""

from __future__ import annotations

import filecmp
import json
import os
import shutil
import sys
from pathlib import Path

from tunebench._script.session import SETTINGS_VARIABLE
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.protocol.messages import Document
from tunebench_runner.protocol.ranks import RUN_VARIABLE
from tunebench_runner.remote_end import LINKS_FILE
from tunebench_runner.scripts import orders, trackers

UNHOOKED_FILE = "unhooked"  # the first process that imports torch with our hooks removes it
_STARTUP = Path(__file__).absolute().parents[1] / "startup"


def working_folder(folder: Path) -> Path:
    """For a folder that was sent to this machine, the original if that is here too, as it has the data as well."""
    tree = next((one for one in (folder, *folder.parents) if os.path.isfile(one / LINKS_FILE)), None)  # noqa: PTH113
    if tree is None:
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    sent = [one for one in tree.rglob("*") if one.is_file() and one.name != LINKS_FILE]
    originals = [(one, "/" / one.relative_to(tree)) for one in sent]
    original = "/" / folder.relative_to(tree)
    is_shared = all(os.path.isfile(there) and filecmp.cmp(here, there) for here, there in originals)  # noqa: PTH113
    return original if is_shared and os.path.isdir(original) else folder  # noqa: PTH112


def _visible_gpus(device: str) -> dict[str, str]:
    index = int(device.partition(":")[2] or 0)
    if device != "cpu" and index == 0:
        return {}
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    chosen = "" if device == "cpu" else listed.split(",")[index] if listed else str(index)
    return {"CUDA_VISIBLE_DEVICES": chosen}


def variables(folder: Path, scratch: Path, workload: WorkloadSpec, settings: Document) -> dict[str, str]:
    own = Path(sys.executable)
    is_on_path = shutil.which(own.name) == str(own)
    return {
        "PYTHONHASHSEED": "0",
        **os.environ,
        **trackers.ENVIRONMENT,
        **_visible_gpus(workload.device),
        **({"OMP_NUM_THREADS": str(workload.threads)} if workload.threads else {}),
        # So that `python` and `torchrun` are those of the interpreter that was chosen for this machine.
        **({} if is_on_path else {"PATH": f"{own.parent}:{os.environ.get('PATH', os.defpath)}"}),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",
        "TORCH_NCCL_ENABLE_MONITORING": "0",  # it would take a held rank for a hung one, and kill it
        "TUNEBENCH_ON_IMPORT": json.dumps({"torch": "tunebench_runner.scripts.agent:start", **trackers.HOOKS}),
        "TUNEBENCH_UNHOOKED": str(folder / UNHOOKED_FILE),
        SETTINGS_VARIABLE: json.dumps(settings),
        orders.FOLDER_VARIABLE: str(folder),
        RUN_VARIABLE: str(scratch),
    }
