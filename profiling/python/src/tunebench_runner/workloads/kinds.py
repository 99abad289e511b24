"""The workloads, by the value of `workload.task`."""

from tunebench_runner.workloads.generation import Generation
from tunebench_runner.workloads.inference import Inference
from tunebench_runner.workloads.training import Training
from tunebench_runner.workloads.workload import Workload

WORKLOADS: dict[str, type[Workload]] = {"inference": Inference, "training": Training, "generation": Generation}
