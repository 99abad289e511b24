"""The ranked findings of `trace summary`."""

import pytest

from support.trace_events import SHARED, event, launched, needs_shared, on_gpu, summary

STEP = event("user_annotation", "ProfilerStep#1", 0, 1000)
CONVERT = "nchwToNhwcKernel"


def findings_in(cli, events, **device):
    found = summary(cli, cli.write("trace.json", on_gpu([STEP, *events], **device)))["findings"]
    return {finding["code"]: finding for finding in found}


def on_stream(events, stream):
    return [one | {"tid": stream} if one["cat"] == "kernel" else one for one in events]


def test_work_saves_time_only_if_the_step_waits_for_it(cli):
    def gain(*events):
        return findings_in(cli, [*launched(CONVERT, 1, 2, 300), *events])["layout_conversions"]["gain_us"]

    late = launched("gemm", 600, 601, 399)
    assert gain(*launched("gemm", 3, 302, 698)) == 300
    assert gain(*late) == 0, "the GPU would only wait longer for the host"
    assert gain(event("cuda_runtime", "cudaDeviceSynchronize", 10, 293), *late) == 300
    assert gain(*on_stream(launched("gemm", 3, 102, 898), 8)) == 100, "the rest is hidden behind the other stream"


def test_hidden_communication_saves_nothing(cli):
    found = findings_in(cli, launched("gemm", 1, 2, 998) + on_stream(launched("ncclKernel", 3, 100, 500), 8))
    assert found["communication"]["gain_us"] == 0
    assert "none of it on the critical path; the step does not wait" in found["communication"]["message"]


def test_findings_are_ranked_for_one_step_and_lead_to_their_cause(cli):
    events = [STEP | {"name": "ProfilerStep#2", "ts": 1000}]
    for start in (0, 1000):
        events += [event("user_annotation", "enumerate(DataLoader)#next", start, 600)]
        events += launched("elementwise_kernel", start + 600, start + 601, 399)
    first, second = findings_in(cli, events).values()
    assert (first["code"], first["gain_us"], first["slice"]) == ("data_loading", 600, "enumerate(DataLoader)#next")
    assert (second["code"], second["setting"], second["start_us"]) == ("unfused_kernels", "compile.enabled: true", 601)
    assert "up to 600 µs" in cli("trace", "summary", "trace.json").stdout


def test_what_is_in_use_is_not_advised(cli):
    update = launched("multi_tensor_apply_kernel<BinaryOpListAlphaFunctor>", 1, 2, 500)
    assert findings_in(cli, update)["unfused_optimizer"]["setting"] == "training.optimizer: fused"
    assert "unfused_optimizer" not in findings_in(cli, update + launched("FusedAdamMathFunctor", 3, 502, 400))
    for graph, setting in ((0, "compile.mode: reduce-overhead"), (1, None)):
        gaps = [one for at in range(1, 1000, 100) for one in launched("k", at, at + 1, 9, **{"graph id": graph})]
        assert findings_in(cli, gaps)["launch_overhead"]["setting"] == setting
    convolution = event(
        "cpu_op", "aten::conv", 1, 5, **{"Input Dims": [[2, 3, 4, 4]], "Input Strides": [[48, 1, 12, 3]]}
    )
    assert findings_in(cli, [convolution, *launched(CONVERT, 2, 3, 997)])["layout_conversions"]["setting"] is None
    wide = findings_in(cli, launched("sgemm", 1, 2, 998), name="Tesla T4")["float32_products"]
    assert (wide["setting"], "TF32" in wide["message"]) == ("precision.autocast: float16", False)


def test_a_cpu_is_not_told_of_a_gpus_settings(cli):
    events = [STEP, event("cpu_op", "aten::add", 1, 700), event("cpu_op", "aten::mm", 701, 200)]
    found = summary(cli, cli.write("trace.json", events))["findings"]
    assert [(one["code"], one["gain_us"], one["setting"]) for one in found] == [
        ("unfused_kernels", 700, "compile.enabled: true"),
        ("framework_overhead", 100, "compile.enabled: true"),
    ]


@needs_shared
def test_a_real_ddp_step_has_its_broadcast_and_its_conversions(cli):
    found = {one["code"]: one for one in summary(cli, SHARED / "traces" / "a100_nccl_train.json.gz")["findings"]}
    assert "broadcast_buffers=False" in found["ddp_buffer_broadcast"]["message"]
    assert found["layout_conversions"]["setting"] == "memory_format: channels_last"
    assert "211 kernels, 5.04 ms a step" in found["layout_conversions"]["message"]


@needs_shared
@pytest.mark.parametrize(
    "file", sorted((SHARED / "traces").glob("*.json.gz")) or [None], ids=lambda file: file and file.name
)
def test_no_real_finding_saves_more_than_a_step(cli, file):
    found = summary(cli, file)
    gains = [one["gain_us"] for one in found["findings"]]
    assert gains == sorted(gains, reverse=True)
    assert all(0 <= gain < sum(row["exclusive_us"] for row in found["classes"]) for gain in gains)
    assert all(0 <= one["start_us"] <= one["end_us"] <= found["span_us"] for one in found["findings"])
