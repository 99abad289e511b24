"""The stages, the most telling first. A new capability adds one here."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gpu_proof import judges
from gpu_proof.machine import Json
from gpu_proof.stage import Stage

_BF16 = {"precision": {"autocast": "bfloat16"}}
_WHOLE = {"cuda_graph": {"impl": "full_iteration"}}
_BY_LAYER = {"compile": {"enabled": True, "scope": "layer"}}
_MIB = 1 << 20


def _compare(stage: Stage, label: str, study: Json, needing_gpu: Json | None = None, *options: str) -> dict[str, Json]:
    """Gives the candidates by name, each of which must be sound."""
    for name, settings in (needing_gpu or {}).items():
        if stage.on_gpu:
            study["candidates"][name] = settings
        else:
            stage.skip(f"{label}: {name}")
    result = stage.compare(label, study, *options)
    for candidate in result["candidates"]:
        with stage.step(f"{label}: {candidate['name']}"):
            stage.judge(f"{label}: {candidate['name']}", judges.sound(candidate))
    stage.judge(f"{label}: verdict", judges.has_winner(result))
    return {candidate["name"]: candidate for candidate in result["candidates"]}


def yardsticks(stage: Stage) -> None:
    """step time, peak memory, kernel counts and tracing overhead, against plain PyTorch"""
    llama = stage.machine.llama()
    with stage.step("steps"):
        study = stage.training(llama, {"float32": {}, "bfloat16": _BF16})
        ours = _compare(stage, "steps", study, {"graph": _BF16 | _WHOLE})
        stage.judge("bfloat16 is seen to run", judges.ran_in(ours["bfloat16"], "bfloat16"))
        for name in ("float32", "bfloat16"):
            with stage.step(f"{name}: plain loop"):
                plain, mine = stage.plain_loop(f"plain-{name}", llama, "--dtype", name), ours[name]
                stage.judge_on_gpu(f"{name}: time within 3%", judges.within(mine["median_ms"], plain["ms"], 0.03, "ms"))
                if not stage.on_gpu:
                    stage.skip(f"{name}: peak within 5%")
                    continue
                peaks = mine["peak_memory_bytes"] / _MIB, plain["peak_bytes"] / _MIB
                stage.judge(f"{name}: peak within 5%", judges.within(*peaks, 0.05, "MiB"))
        if stage.on_gpu:
            captured, eager = (ours[name]["peak_memory_bytes"] / _MIB for name in ("graph", "bfloat16"))
            detail = f"{captured:.0f} MiB, against {eager:.0f} uncaptured"
            stage.judge("a graph's peak has its activations", (captured >= 0.9 * eager, detail))

    llama = stage.machine.launch_bound_llama()
    traced = _compare(stage, "tracing", stage.training(llama, {"eager": {}}))["eager"]
    plain = stage.plain_loop("plain-profiled", llama, "--profile", "profiler.json")
    summaries = [
        stage.tunebench(f"summary-{index}", "trace", "summary", file, "--json", "--top", "1000")
        for index, file in enumerate((f"tracing/{traced['trace']}", "profiler.json"))
    ]
    products = (next(one["count"] for one in side["top_operators"] if one["name"] == "aten::mm") for side in summaries)
    stage.judge("matrix products equal torch.profiler's", judges.same_count(*products))
    kernels = (side["gpu_kernel_count"] for side in summaries)
    stage.judge_on_gpu("kernels equal torch.profiler's", judges.same_count(*kernels))
    overhead = judges.half_the_overhead(traced["trace_overhead"], plain["profiler_overhead"])
    stage.judge_on_gpu("half of torch.profiler's overhead", overhead)


def _explained(stage: Stage, candidate: Json, trace: str) -> None:
    def rows(table: str) -> list[Json]:
        reply = stage.tunebench(f"{candidate['name']}-{table}", "trace", "summary", trace, "--table", table, "--json")
        return list(reply["rows"])

    name, held = candidate["name"], sum(row["bytes"] for row in rows("memory"))
    stage.judge(f"{name}: memory within 2%", judges.within(held, candidate["peak_memory_bytes"], 0.02, "bytes"))
    bound = {row["operator"] for row in rows("roofline") if row["bound"]}
    stage.judge(f"{name}: roofline", (len(bound) > 2, f"{len(bound)} operators have a bound"))
    if name == "compiled":
        kernels = [row for row in rows("generated_code") if row["code"]]
        placed = sum(bool(row["source"]) for row in kernels)
        # Another program may have filled the cache, and then no lines are known.
        passes = bool(kernels) and (placed > 0 or candidate["compile_cache"] == "warm")
        stage.judge(f"{name}: generated code", (passes, f"{len(kernels)} kernels have code, and {placed} source lines"))


def llama_training(stage: Stage) -> None:
    """a Llama in training: precisions, attention kernels, compiling, CUDA graphs, and an export in a plain loop"""
    llama = stage.machine.llama()
    kernels = {name: _BF16 | {"attention": {"backends": [name]}} for name in ("math", "flash", "efficient", "cudnn")}
    scaled = {"precision": {"autocast": "float16", "grad_scaler": True}, "training": {"optimizer": "fused"}}
    candidates: Json = {"eager": {}, "math": kernels["math"], "flash": kernels["flash"], "fp16-fused": scaled}
    candidates["compiled"] = _BF16 | {"compile": {"enabled": True}}
    needing_gpu = {
        "efficient": kernels["efficient"],
        "cudnn": kernels["cudnn"],
        "reduce-overhead": _BF16 | {"compile": {"enabled": True, "mode": "reduce-overhead"}},
        "layer-graphs": _BF16 | {"cuda_graph": {"impl": "local"}},
        "attn-mlp-graphs": _BF16 | {"cuda_graph": {"impl": "local", "modules": ["attn", "mlp"]}},
        "compiled-graph": candidates["compiled"] | _WHOLE,
    }
    ours = _compare(stage, "llama", stage.training(llama, candidates), needing_gpu)
    with stage.step("report"):
        page = stage.tunebench("report", "report", "llama", "-o", "llama.html", "--json")
        stage.judge("report", ((stage.folder / "llama.html").is_file(), page["written"]))

    for name in ("eager", "compiled"):
        with stage.step(f"llama: {name} explained"):
            _explained(stage, ours[name], f"llama/{ours[name]['trace']}")

    chosen = "compiled-graph" if ours.get("compiled-graph", {}).get("status") == "ok" else "compiled"
    stage.tunebench("export", "export", "llama", "--candidate", chosen, "-o", "export.json", "--json")
    applied = stage.plain_loop("applied", llama, "--settings", "export.json")
    plain = stage.plain_loop("plain", llama, "--dtype", "bfloat16")
    stage.judge(f"export of {chosen}: trains alike", judges.learns(applied["losses"], plain["losses"]))
    as_measured = judges.within(ours[chosen]["median_ms"], applied["ms"], 0.03, "ms")
    stage.judge_on_gpu(f"export of {chosen}: time within 3%", as_measured)


def large(stage: Stage) -> None:
    """a model that holds over half of the card, with eager, compiled and captured candidates"""
    fused = _BF16 | {"training": {"optimizer": "fused"}}
    study = stage.training(stage.machine.large_llama(), {"bf16": _BF16, "fused": fused, "compiled": fused | _BY_LAYER})
    ours = _compare(stage, "large", study, {"graph": fused | _WHOLE})
    stage.judge("interleaved", judges.interleaved(ours.values()))
    if not stage.on_gpu:
        stage.skip("over half of the card")
        return
    share = min(one["held_memory_bytes"] or 0 for one in ours.values()) / stage.machine.gpu_bytes
    stage.judge("over half of the card", (share > 0.5, f"the smallest holds {share:.0%}"))


def script(stage: Stage) -> None:
    """an unmodified training script: its step against the script alone, and its winner under `launch`"""
    command = [sys.executable, str(Path(__file__).with_name("train.py"))]
    log = stage.folder / "train.log"
    log.write_text("kept")
    candidates: Json = {"script": {}}
    study = {"command": command, "measure": {"budget_s": 4 if stage.on_gpu else 0.1}, "candidates": candidates}
    graphs = _BF16 | {"compile": {"enabled": True, "mode": "reduce-overhead"}, "training": {"optimizer": "fused"}}
    ours = _compare(stage, "script", study, {"graphs": graphs}, "--allow-writes")  # the stage's folder is its own
    stage.judge("its files are untouched", (log.read_text() == "kept", f"train.log holds: {log.read_text()}"))
    chosen = list(ours)[-1]
    alone = stage.command("alone", *command, "50")["ms"]
    launched = stage.tunebench("launch", "launch", "script", "--candidate", chosen, "--", *command, "50")["ms"]
    stage.judge_on_gpu("step within 5%", judges.within(ours["script"]["mean_ms"], alone, 0.05, "ms"))
    stage.judge_on_gpu("speed-up within 10%", judges.within(ours[chosen]["speedup"], alone / launched, 0.1, "×"))


def generation(stage: Stage) -> None:
    """generate() on a Llama: caches, compiling and CUDA graphs, and an export in a plain loop"""
    llama, tokens = stage.machine.launch_bound_llama(), 32 if stage.on_gpu else 4
    static = {"generation": {"cache": "static"}}
    study = stage.training(llama, {"eager": {}, "static": static}, task="generation", new_tokens=tokens)
    needing_gpu = {
        "graph": static | _WHOLE,
        "reduce-overhead": static | {"compile": {"enabled": True, "mode": "reduce-overhead"}},
        "prefill": {
            "generation": {"cache": "static", "compile_prefill": True},
            "compile": {"enabled": True, "mode": "reduce-overhead"},
        },
    }
    ours = _compare(stage, "generation", study, needing_gpu)
    chosen = "graph" if stage.on_gpu else "static"
    stage.tunebench("export", "export", "generation", "--candidate", chosen, "-o", "export.json", "--json")
    for name, options in ((chosen, ["--settings", "export.json"]), *([("eager", [])] if stage.on_gpu else [])):
        plain = stage.plain_loop(f"plain-{name}", llama, str(tokens), *options, script="plain_generate.py")
        for figure in ("first_token_ms", "token_ms"):
            stage.judge_on_gpu(
                f"{name}: {figure} within 5%", judges.within(ours[name][figure], plain[figure], 0.05, "ms")
            )


def modules(stage: Stage) -> None:
    """settings for single modules, and the repair of a candidate that bfloat16 ruins"""
    shutil.copy(Path(__file__).with_name("rotary_model.py"), stage.folder)
    off = {"precision": {"autocast": None}}
    candidates = {"eager": {}, "bfloat16": _BF16}
    study = {"model": "rotary_model.py", "measure": {"budget_s": 4 if stage.on_gpu else 0.1}, "candidates": candidates}
    file = stage.write("repair.study.json", study)
    repaired = stage.tunebench("repair", "tune", file, "--repair", "bfloat16", "--out", "repair", "--json")[
        "candidates"
    ][-1]
    stage.judge("repaired", judges.sound(repaired))
    entries = repaired["settings"].get("modules")
    stage.judge("only the rotary modules are left out", (entries == {"layers.*.rotary": off}, str(entries)))
    if not stage.on_gpu:
        stage.skip("entries that compile or capture")
        return
    own = {"compiled": {"compile": {"enabled": True}}, "captured": {"cuda_graph": {"impl": "local"}}}
    mixed = {name: _BF16 | {"modules": {"layers.*.mlp": entry, "rotary": off}} for name, entry in own.items()}
    _compare(stage, "entries", study | {"candidates": {"eager": {}} | mixed})


def record(stage: Stage) -> None:
    """`record` on an unmodified training loop"""
    loop = stage.plain_loop_command(stage.machine.llama(), "--nvtx")
    recorded = stage.tunebench("record", "record", "--json", "-o", "recorded.json.gz", "--", *loop)
    whole = recorded["exit_code"] == 0 and recorded["ranges"] > 0 and not (stage.on_gpu and recorded["notices"])
    stage.judge("ranges", (whole, f"{recorded['ranges']}, exit code {recorded['exit_code']}, {recorded['notices']}"))
    summary = stage.tunebench("summary", "trace", "summary", "recorded.json.gz", "--json")
    stage.judge_on_gpu("kernels", judges.same_count(summary["gpu_kernel_count"], recorded["kernels"] or 0))


def tune(stage: Stage) -> None:
    """`tune` on a small ResNet in inference"""
    width = 64 if stage.on_gpu else 4
    config = {"model_type": "resnet", "architectures": ["ResNetForImageClassification"], "layer_type": "basic"}
    config_file = config | {"embedding_size": width, "hidden_sizes": [width, 2 * width], "depths": [2, 2]}
    stage.write("resnet/config.json", config_file)
    workload = {"random_weights": True, "batch_size": 32 if stage.on_gpu else 1}
    measure = {"budget_s": 4 if stage.on_gpu else 0.1}
    study = stage.write("tune.study.json", {"model": "./resnet", "workload": workload, "measure": measure})
    budget = "80s" if stage.on_gpu else "30s"
    result = stage.tunebench("tune", "tune", study, "--budget", budget, "--out", "tune", "--json")
    stage.judge("verdict", judges.has_winner(result))
    broken = [one["name"] for one in result["candidates"] if one["status"] in ("wrong", "error", "crash")]
    tried = len(result["candidates"])
    stage.judge("candidates", (tried > 1 and not broken, f"{tried} tried; failed: {', '.join(broken) or 'none'}"))


def native(stage: Stage) -> None:
    """the libtorch runner, built for this torch, with TorchScript and AOTInductor"""
    stage.build_native()
    shutil.copy(stage.library / "tunebench_runner" / "self_test" / "model.py", stage.folder)
    candidates = {"eager": {}, "torchscript": {"runtime": "torchscript"}, "aoti": {"runtime": "aoti"}}
    study = {"model": "model.py", "measure": {"budget_s": 4 if stage.on_gpu else 0.1}, "candidates": candidates}
    _compare(stage, "native", study, {"torchscript-graph": {"runtime": "torchscript"} | _WHOLE})


def ranks(stage: Stage) -> None:
    """DDP and FSDP2 on two ranks: NCCL on GPUs, and Gloo on a CPU"""
    if len(stage.machine.gpus) == 1:
        stage.skip("DDP and FSDP2", "needs two GPUs")
        return
    meshes = {"ddp": [-1, 1, 1, 1, 1], "fsdp": [1, -1, 1, 1, 1]}
    candidates = {name: _BF16 | {"sharding": {"axis_dims": sizes}} for name, sizes in meshes.items()}
    _compare(stage, "ranks", stage.training(stage.machine.llama(), candidates, ranks=2))


def self_test(stage: Stage) -> None:
    """`doctor --self-test`: the collector's clock and links, and every kind of graph in inference"""
    stage.build_native()
    for check in stage.tunebench("doctor", "doctor", "--self-test", "--out", "self-test", "--json")["checks"]:
        if check["status"] == "missing":
            stage.skip(check["name"], check["detail"])
        else:
            stage.judge(check["name"], (check["status"] == "ok", check["detail"]))


@dataclass(frozen=True)
class Plan:
    run: Callable[[Stage], None]
    reserve_s: float  # that earlier stages must leave it


STAGES = {
    "yardsticks": Plan(yardsticks, 0),
    "llama": Plan(llama_training, 200),
    "large": Plan(large, 150),
    "script": Plan(script, 120),
    "generation": Plan(generation, 80),
    "modules": Plan(modules, 30),
    "record": Plan(record, 20),
    "tune": Plan(tune, 100),
    "native": Plan(native, 120),
    "ranks": Plan(ranks, 40),
    "self-test": Plan(self_test, 60),
}
