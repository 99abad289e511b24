"""The yardstick: a Llama's training loop as anyone would write it. It prints its figures as JSON."""

from __future__ import annotations

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
import transformers

Step = Callable[[], torch.Tensor]

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
LEARNING_STEPS = 10
RUN_S = 1.0 if ON_GPU else 0.05
RUNS = 3
PROFILED_STEPS = 3  # as tunebench traces


def make_step(arguments: argparse.Namespace) -> Step:
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(arguments.model, use_cache=False)
    model = transformers.AutoModelForCausalLM.from_config(config).to(DEVICE).train()
    tokens = torch.randint(config.vocab_size, (arguments.batch_size, arguments.sequence_length), device=DEVICE)
    if arguments.settings:
        import tunebench

        tunebench.apply(model, arguments.settings)
        configured = tunebench.make_optimizer(model, arguments.settings, lr=1e-4)
        wrapped = tunebench.wrap_step(lambda ids: model(input_ids=ids, labels=ids).loss, configured, arguments.settings)
        return lambda: wrapped(tokens)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=arguments.dtype == "bfloat16"):
            loss: torch.Tensor = model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def run_ms(step: Step, count: int) -> float:
    """The mean step of a run, in which the host waits only at the end."""
    start = time.perf_counter()
    for _ in range(count):
        step()
    if ON_GPU:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1000 / count


def single_ms(step: Step, count: int) -> float:
    return statistics.median(run_ms(step, 1) for _ in range(count))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("batch_size", type=int)
    parser.add_argument("sequence_length", type=int)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--settings", help="an export to apply")
    parser.add_argument("--profile", help="where to write torch.profiler's trace")
    parser.add_argument("--nvtx", action="store_true", help="only take a few steps, with ranges")
    arguments = parser.parse_args()
    step = make_step(arguments)
    if arguments.nvtx:
        for index in range(PROFILED_STEPS):
            with torch.cuda.nvtx.range(f"ProfilerStep#{index}"):
                run_ms(step, 1)
        return
    losses = [float(step()) for _ in range(LEARNING_STEPS)]
    if ON_GPU:
        torch.cuda.reset_peak_memory_stats()
    untraced_ms = single_ms(step, LEARNING_STEPS)
    figures = {
        "losses": [losses[0], losses[-1]],
        "ms": statistics.median(run_ms(step, 1 + int(1000 * RUN_S / untraced_ms)) for _ in range(RUNS)),
        "peak_bytes": torch.cuda.max_memory_allocated() if ON_GPU else None,
    }
    if arguments.profile:
        with torch.profiler.profile(record_shapes=True) as profiler:
            figures["profiler_overhead"] = single_ms(step, PROFILED_STEPS) / untraced_ms - 1
        profiler.export_chrome_trace(arguments.profile)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
