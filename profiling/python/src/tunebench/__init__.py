"""Apply settings measured with tunebench to a PyTorch model.

    tunebench.attach("config.yaml")  # at the top of a script; or, for one model:

    model = tunebench.apply(model, "config.yaml")
    optimizer = tunebench.make_optimizer(model, "config.yaml", lr=3e-4)
    step = tunebench.wrap_step(lambda batch: model(**batch).loss, optimizer, "config.yaml")

tunebench measures through these same functions.
"""

import torch  # first, since under `tunebench launch` this import loads the modules below

if torch.__version__ < "2.11.0.dev0":  # a TorchVersion, which compares as a version
    raise ImportError(f"tunebench needs torch 2.11 or later, and this is {torch.__version__}. Upgrade torch.")

from tunebench._apply import apply
from tunebench._distributed.sharding import batch_part, shard
from tunebench._errors import CaptureError, SettingsError, UnsupportedSettingError
from tunebench._export import Exported, export_model
from tunebench._script.session import attach
from tunebench._training import make_optimizer, wrap_step

__all__ = [
    "CaptureError",
    "Exported",
    "SettingsError",
    "UnsupportedSettingError",
    "apply",
    "attach",
    "batch_part",
    "export_model",
    "make_optimizer",
    "shard",
    "wrap_step",
]
__version__ = "0.1.0"
