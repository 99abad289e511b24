"""Apply settings measured with tunebench to a PyTorch model.

    model = tunebench.apply(model, "config.yaml")
    optimizer = tunebench.make_optimizer(model, "config.yaml", lr=3e-4)
    step = tunebench.wrap_step(lambda batch: model(**batch).loss, optimizer, "config.yaml")

tunebench measures through these same functions.
"""

from tunebench._apply import apply
from tunebench._errors import CaptureError, SettingsError, UnsupportedSettingError
from tunebench._export import Exported, export_model
from tunebench._sharding import batch_part, shard
from tunebench._training import make_optimizer, wrap_step

__all__ = [
    "CaptureError",
    "Exported",
    "SettingsError",
    "UnsupportedSettingError",
    "apply",
    "batch_part",
    "export_model",
    "make_optimizer",
    "shard",
    "wrap_step",
]
__version__ = "0.1.0"
