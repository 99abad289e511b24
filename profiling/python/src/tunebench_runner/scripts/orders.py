"""What a conductor and its agents tell each other, beside the calls."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TypedDict

from tunebench_runner.protocol.messages import Purpose

# Names the folder of one start of the command. It holds the order, the conductor's socket and the agents' files.
FOLDER_VARIABLE = "TUNEBENCH_SCRIPT_FOLDER"
ORDER_FILE = "order.json"
FOUND_FILE = "found.json"  # the step of a script that ended while it was still being looked for
# The steps before the first hold. Compiled code and CUDA graphs are in use by then.
LEAD_IN_STEPS = 4


class StepPlan(TypedDict):
    """Where a script's steps meet: after each update of an optimizer, or before each call of a model."""

    is_update: bool
    name: str
    held_at: int  # how many such points pass before the script is first held
    repeats_after: int | None  # the number of its calls of generate(), if they are so few that they are made again


class Order(TypedDict):
    purpose: Purpose
    plan: StepPlan | None  # None has the agents find it
    marker: str | None  # workload.step
    must_train: bool
    references: str  # the folder of the baseline's outputs


def folder() -> Path:
    return Path(os.environ[FOLDER_VARIABLE])


def read_order() -> Order:
    order: Order = json.loads((folder() / ORDER_FILE).read_bytes())
    return order
