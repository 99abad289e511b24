"""Takes a step of each study on four ranks, as a run does, and writes what each rank then holds, and what it sent."""

import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import TorchDispatchMode

import tunebench
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.loading.models import load_model


class Traffic(TorchDispatchMode):
    """Counts the bytes that a ring would send for each collective."""

    sent = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented
        result, name = function(*args, **kwargs or {}), function.name()
        if name in ("c10d::_allgather_base_", "c10d::_reduce_scatter_base_"):
            self.sent += abs(args[0].nbytes - args[1].nbytes)
        elif name == "_c10d_functional::all_gather_into_tensor":
            self.sent += result.nbytes - args[0].nbytes
        elif name == "c10d::allreduce_":
            self.all_reduce(args[0][0], dist.ProcessGroup.unbox(args[1]))
        elif name == "_c10d_functional::all_reduce":
            self.all_reduce(args[0], dist.distributed_c10d._resolve_process_group(args[2]))
        return result

    def all_reduce(self, tensor, group):
        self.sent += 2 * tensor.nbytes * (group.size() - 1) / group.size()


def local(tensor):
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def measure(study):
    workload, settings = WorkloadSpec(**study["workload"]), study["candidates"]["a"]
    model = load_model({"kind": "hub", "location": study["model"]}, workload).module.train()
    tunebench.apply(model, settings)
    algorithm = {"adamw": torch.optim.AdamW, "rmsprop": torch.optim.RMSprop}[workload.optimizer]
    optimizer = algorithm([one for one in model.parameters() if one.requires_grad])
    tokens = torch.ones(workload.batch_size // tunebench.batch_part(settings)[1], workload.sequence_length).long()
    with Traffic() as traffic:
        for _ in range(workload.accumulation):
            model(tokens, labels=tokens, use_cache=False).loss.backward()
    optimizer.step()
    weights = dict(model.named_parameters())
    states = [one for state in optimizer.state.values() for key, one in state.items() if key != "step"]
    return {
        "shapes": {name: list(local(one).shape) for name, one in weights.items()},
        "weights_bytes": sum(local(one).nbytes for one in weights.values()),
        "gradients_bytes": sum(local(one.grad).nbytes for one in weights.values() if one.grad is not None),
        "optimizer_bytes": sum(local(one).nbytes for one in states),
        "sent": traffic.sent,
    }


if __name__ == "__main__":
    found = {Path(file).stem: measure(json.loads(Path(file).read_text())) for file in sys.argv[1:]}
    Path(f"rank{dist.get_rank()}.json").write_text(json.dumps(found))
    dist.barrier()
    dist.destroy_process_group()
