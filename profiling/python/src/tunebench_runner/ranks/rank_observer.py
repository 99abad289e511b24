"""Takes the outputs and gradients of a global batch, on the first rank."""

from __future__ import annotations

import math
from typing import Any

from tunebench_runner import sketch
from tunebench_runner.agreement import Observation, Tensors
from tunebench_runner.new_inputs import varied
from tunebench_runner.observer import Observer
from tunebench_runner.ranks import batches, team
from tunebench_runner.ranks.rank_trial import RankTrial


class RankObserver(Observer):
    """The batch is cut into `parts`, which need not be as many as the mesh has.

    With batch norm, or a loss that is not a plain mean, the results depend on that number. So a mesh can act out
    another's: the parts are dealt to the ranks in as many rounds as it takes for each part to come up equally often,
    and the rounds' gradients are averaged.
    """

    _trial: RankTrial

    def __init__(self, trial: RankTrial, *, new_inputs: bool) -> None:
        super().__init__(trial, new_inputs=new_inputs)
        self.parts = trial.parts

    def _observe(self, index: int, *, new: bool) -> tuple[Observation, Any]:
        trial = self._trial
        whole = varied(trial.whole_samples[index]) if new else trial.whole_samples[index]
        rounds = math.lcm(self.parts, trial.parts) // trial.parts
        outputs: dict[int, Tensors] = {}
        gradients: dict[str, list[sketch.Sketch]] = {}
        for turn in range(rounds):
            part = (turn * trial.parts + trial.part) % self.parts
            seen, used = self._step(index, trial.part_of(whole, part, self.parts), new=new)
            on_host = {path: sketch.as_real(tensor).to("cpu", copy=True) for path, tensor in seen.outputs.items()}
            outputs = dict(reversed(team.to_first((part, on_host)))) | outputs
            for name, gradient in seen.gradients.items():
                gradients.setdefault(name, []).append(gradient)
        self.uses_randomness = team.anywhere(self.uses_randomness)
        means = {name: sketch.mean(each, rounds) for name, each in gradients.items()}
        observation = Observation(index, new, batches.stacked([outputs[part] for part in sorted(outputs)]), means)
        return observation, used if self.parts == trial.parts else trial.samples[index]
