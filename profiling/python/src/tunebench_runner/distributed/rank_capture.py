"""Gathers the outputs and gradients of a global batch on rank 0."""

from __future__ import annotations

import math
from typing import Any

from tunebench_runner.checks import sketch
from tunebench_runner.checks.new_inputs import varied
from tunebench_runner.checks.output_capture import OutputCapture
from tunebench_runner.checks.output_comparison import StepOutputs, Tensors
from tunebench_runner.distributed import batches
from tunebench_runner.distributed.rank_placement import RankPlacement
from tunebench_runner.system import collectives
from tunebench_runner.system.device import as_real
from tunebench_runner.workloads.workload import Workload


class RankCapture(OutputCapture):
    """Captures outputs with the batch split into `parts`, which may differ from the mesh's number.

    With batch norm, or a loss that is not a plain mean, the results depend on that number. So a mesh can act out
    another's: the parts are dealt to the ranks in as many rounds as it takes for each part to come up equally often,
    and the rounds' gradients are averaged.
    """

    def __init__(self, workload: Workload, *, new_inputs: bool) -> None:
        super().__init__(workload, new_inputs=new_inputs)
        assert isinstance(workload.placement, RankPlacement)
        self._rank = workload.placement
        self.parts = self._rank.parts

    def _observe(self, index: int, *, new: bool) -> tuple[StepOutputs, Any]:
        rank = self._rank
        whole = varied(rank.whole_samples[index]) if new else rank.whole_samples[index]
        rounds = math.lcm(self.parts, rank.parts) // rank.parts
        outputs: dict[int, Tensors] = {}
        gradients: dict[str, list[sketch.Sketch]] = {}
        for turn in range(rounds):
            part = (turn * rank.parts + rank.part) % self.parts
            seen, used = self._step(index, rank.part_of(whole, part, self.parts), new=new)
            on_host = {path: as_real(tensor).to("cpu", copy=True) for path, tensor in seen.outputs.items()}
            outputs = dict(reversed(collectives.gather_to_first((part, on_host)))) | outputs
            for name, gradient in seen.gradients.items():
                gradients.setdefault(name, []).append(gradient)
        self.uses_randomness = collectives.any_rank(self.uses_randomness)
        means = {name: sketch.mean(each, rounds) for name, each in gradients.items()}
        observation = StepOutputs(index, new, batches.stacked([outputs[part] for part in sorted(outputs)]), means)
        return observation, used if self.parts == rank.parts else rank.samples[index]
