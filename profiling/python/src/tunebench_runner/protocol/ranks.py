"""What the processes of a candidate on several ranks have in common."""

from tunebench_runner.protocol.messages import Message

# Names the scratch folder of the run's server, and so also marks the run's processes.
RUN_VARIABLE = "TUNEBENCH_RUN_SCRATCH"


def runs_command(request: Message) -> bool:
    return bool(request.get("arguments", {}).get("model", {}).get("kind") == "command")


def need_conductor(request: Message) -> bool:
    """Whether a worker's first request needs several ranks, and so a conductor. Only size and prepare can."""
    if request.get("call") not in ("size", "prepare") or "rank" in request:
        return False
    return bool(request["arguments"]["workload"].get("ranks", 1) > 1)
