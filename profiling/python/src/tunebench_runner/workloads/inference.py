"""A step that is one forward pass."""

from __future__ import annotations

from typing import Any

import torch
from torch.profiler import record_function

from tunebench._transforms.precision import needed_gradients
from tunebench._tree import as_call
from tunebench_runner.workloads.workload import Workload


class Inference(Workload):
    _needs_gradients = False  # set for a model that calls autograd in its forward pass

    def step(self, sample: Any) -> Any:
        args, kwargs = as_call(sample)
        try:
            with torch.set_grad_enabled(self._needs_gradients):  # not inference_mode: callers get ordinary tensors
                return self.module(*args, **kwargs)
        except RuntimeError as error:
            if self._needs_gradients or not needed_gradients(error):
                raise
        self._needs_gradients = True
        return self.step(sample)

    def traced_step(self, sample: Any) -> None:
        with record_function("forward"):
            self.step(sample)
