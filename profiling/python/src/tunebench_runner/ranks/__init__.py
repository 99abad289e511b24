"""A candidate on several ranks.

    server ── conductor ──┬─ node ── torchrun ──┬─ rank server ── worker
                          └─ srun ── node …     └─ rank server ── worker

The conductor takes the place of the candidate's worker: it gives each call to every rank, and answers for them all.
A node relays between its standard streams and the ranks on one machine. torchrun puts what it starts in sessions of
their own, out of the server's reach, so each rank has a server of its own, which suspends its worker and sees it die.
Each of these ends, with all that it started, when its input closes.
"""

from tunebench_runner.protocol import Message

# Names the scratch folder of the run's server, and so also marks the run's processes.
RUN_VARIABLE = "TUNEBENCH_RUN_SCRATCH"


def are_wanted(request: Message) -> bool:
    """Whether a worker's first request is for a conductor. Other calls than these need only one process."""
    if request.get("call") not in ("size", "prepare") or "rank" in request:
        return False
    return bool(request["arguments"]["workload"].get("ranks", 1) > 1)
