"""One process of the self-test. It makes the calls that the host would, and prints their replies as JSON."""

from __future__ import annotations

import base64
import json
import sys
import traceback
from pathlib import Path

import torch

from tunebench_runner.calls import Calls
from tunebench_runner.protocol.channel import Channel
from tunebench_runner.protocol.failures import describe_failure
from tunebench_runner.protocol.messages import Document, ModelSpec

INJECTED_KERNELS = 100
_MODEL: ModelSpec = {"kind": "file", "location": str(Path(__file__).with_name("model.py")), "function": "build"}


def _measure(calls: Calls, order: Document) -> Document:
    calls.prepare(_MODEL, order["workload"], order["settings"], "checking", new_inputs=True)
    compared = calls.record_reference() if order["is_reference"] else calls.compare(without_dropout=False)
    calls.warm_up()
    steps_ms = calls.time(passes=20)["series_ms"]["step"]
    return {**compared, "steps_ms": steps_ms, "health": calls.health() if order["is_reference"] else {}}


def _answer(order: Document) -> Document:
    if order["purpose"] == "injected":  # an ordinary program, which never calls the collector
        values = torch.empty(1024, device=order["workload"]["device"])
        torch.cuda.nvtx.range_push("known work")
        for _ in range(INJECTED_KERNELS):
            values.add_(1)
        torch.cuda.nvtx.range_pop()
        if values.is_cuda:
            torch.cuda.synchronize()
        return {}
    chunks: list[str] = []
    calls = Calls(lambda message: chunks.append(message.get("base64", "")), Path(order["scratch"]))
    if order["purpose"] == "checking":
        return _measure(calls, order)
    calls.prepare(_MODEL, order["workload"], order["settings"], order["purpose"], new_inputs=False)
    calls.warm_up()
    facts = calls.trace(steps=10)
    Path(order["trace"]).write_bytes(b"".join(map(base64.b64decode, chunks)))
    return dict(facts)


if __name__ == "__main__":
    parent = Channel.take_standard_streams()
    try:
        parent.send({"result": _answer(json.loads(sys.argv[1]))})
    except Exception as error:
        traceback.print_exc()
        parent.send({"event": "failure", **describe_failure(error)})
