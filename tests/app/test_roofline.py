"""`--table roofline` and `--table collectives`."""

import json

import pytest

from support.trace_events import SHARED, event, launched, needs_shared, on_gpu, summary, table

KNOWN = SHARED / "roofline" / "expected.json"
EXPECTED = json.loads(KNOWN.read_text())["traces"] if KNOWN.exists() else {}
BF16 = "c10::BFloat16"


def operator(name, *inputs, dtype=BF16, start=1, length=8, **more):
    """An input is a shape, a pair of a shape and a dtype, or the text of a scalar or a list."""
    described = [
        ([], "Scalar", one) if isinstance(one, str) else (*one, "") if isinstance(one, tuple) else (one, dtype, "")
        for one in inputs
    ]
    arguments = dict(zip(("Input Dims", "Input type", "Concrete Inputs"), zip(*described, strict=True), strict=True))
    return event("cpu_op", name, start, length, **arguments | more)


def row_of(cli, *operators, kernel="k", length=100, **device):
    (row,) = table(cli, "roofline", on_gpu([*operators, *launched(kernel, 5, 20, length)], **device))
    return row


@needs_shared
@pytest.mark.parametrize("name", EXPECTED or [None])
def test_real_recordings_give_their_known_flops_and_bytes(cli, name):
    rows = table(cli, "roofline", SHARED / name)
    for operation, known in EXPECTED[name]["operators"].items():
        own = [row for row in rows if row["operator"] == operation]

        def total(key, own=own):
            return None if any(row[key] is None for row in own) else sum(row[key] for row in own)

        assert (total("count"), total("flops"), total("bytes")) == (known["calls"], known["flops"], known["bytes"])
        assert round(total("kernel_us") * 1000) == known["kernel_ns"]
        assert round(total("gpu_us") * 1000) == known["kernel_ns"] + known["other_gpu_ns"]
    gains = [row["gain_us"] for row in rows if row["gain_us"] is not None]
    assert gains == sorted(gains, reverse=True)
    assert bool(gains) == bool(EXPECTED[name]["device"])


X, HEADS = [2, 4, 8, 8], [2, 8, 16, 4]
CONVOLUTION = ["[2, 2]", "[1, 1]", "[1, 1]"]
FLASH = "aten::_scaled_dot_product_flash_attention"


@pytest.mark.parametrize(
    ("name", "inputs", "flops", "size"),
    [
        ("aten::mm", [[2, 3], [3, 5], [2, 5]], 60, 62),
        ("aten::baddbmm", [[5], [4, 2, 3], [4, 3, 5]], 240, 258),
        ("aten::convolution", [X, [6, 2, 3, 3], "", *CONVOLUTION, "False", "[0, 0]", "2"], 6912, 1624),
        ("aten::convolution", [X, [4, 3, 3, 3], [3], *CONVOLUTION, "True", "[1, 1]", "1"], 27648, 4318),
        ("aten::convolution", [X, [6, 4, 3, 3], "", "", "", "", "", "", ""], None, None),
        (FLASH, [HEADS, [2, 2, 16, 4], [2, 2, 16, 4], "0.", "True"], 32768, 5120),
        (FLASH, [HEADS, [2, 8, 32, 4], [2, 8, 32, 4], "0.", "True"], None, 12288),
        (FLASH + "_backward", [HEADS] * 4 + [""] * 7 + ["False"], 163840, 16384),
        ("aten::add", [[8, 1], ([4], "float"), "1"], 32, 160),
        ("aten::mul", [[8], ([], "double")], 8, 32),
        ("aten::add_", [[8], ([8], "float"), "1"], 8, 64),
        ("aten::gt", [[8], "0"], 8, 24),
        ("aten::fill_", [[8], "0"], 0, 16),
        ("aten::copy_", [[8], ([8], "float"), "False"], 0, 48),
        ("aten::mean", [[8, 4], "[-1]", "True", ""], 32, 80),
        ("aten::native_layer_norm", [[8, 4], "[4]"], None, 128),
        ("aten::native_layer_norm_backward", [[8, 4], [8, 4]], None, 192),
        ("triton_poi_fused_add_0", [[8], ([8], "float"), "8"], None, 48),
        ("aten::index", [[8, 4]], None, None),
        ("aten::mm", [[2], [-1, "x"]], None, None),
    ],
)
def test_each_family_has_its_rule(cli, name, inputs, flops, size):
    row = row_of(cli, operator(name, *inputs))
    assert (row["operator"], row["flops"], row["bytes"]) == (name, flops, size)


def test_a_product_is_held_to_the_peak_of_the_dtype_that_ran(cli):
    square = [4096, 4096]
    outer = operator("aten::mm", square, square, dtype="float")
    row = row_of(cli, outer, operator("aten::mm", square, square, start=3, length=4), length=200)
    assert (row["count"], row["dtype"], row["bound"]) == (1, "bfloat16", "compute")
    assert row["gain_us"] == pytest.approx(200 - 2 * 4096**3 / 989.4e6, abs=0.001)
    assert row["share_of_peak"] == pytest.approx(row["tflops_per_s"] / 989.4)
    assert row_of(cli, outer, kernel="sm90_gemm_tf32")["peak_tflops_per_s"] == pytest.approx(494.7)
    assert row_of(cli, outer, kernel="sgemm")["peak_tflops_per_s"] == pytest.approx(66.9)
    unlisted = row_of(cli, outer, name="NVIDIA A10G")
    assert (unlisted["share_of_peak"], unlisted["bound"], unlisted["gain_us"]) == (None, None, None)


def test_a_decoders_products_are_bandwidth_bound(cli):
    row = row_of(cli, operator("aten::mm", [1, 4096], [4096, 4096]), length=20)
    assert (row["bound"], row["share_of_peak"]) == ("bandwidth", pytest.approx(row["gb_per_s"] / 3350))
    assert summary(cli, "trace.json")["bottleneck"]["message"].startswith("Bandwidth-bound: matrix products")


def test_nvtx_labels_have_no_dtype_but_a_products_kernel_may(cli):
    label = event("cpu_op", "aten::mm", 1, 8, **{"Input Dims": [[2, 3], [3, 5]]})
    assert row_of(cli, label, kernel="ampere_bf16_gemm")["bytes"] == 62
    assert row_of(cli, label, kernel="gemm")["bytes"] is None


def test_our_collectors_gpu_has_its_peaks(cli):
    named = {"ph": "M", "name": "process_name", "pid": 0, "args": {"name": "GPU 0 (NVIDIA L4)"}}
    label = event("cpu_op", "aten::mm", 1, 8, **{"Input Dims": [[2, 3], [3, 5]]})
    (row,) = table(cli, "roofline", [named, label, *launched("ampere_bf16_gemm", 5, 20, 100)])
    assert (row["peak_tflops_per_s"], row["peak_gb_per_s"], row["bound"]) == (121, 300, "bandwidth")


def test_broadcast_operands_and_copies_over_the_bus(cli):
    assert row_of(cli, operator("aten::neg", [8, 4], **{"Input Strides": [[0, 1]]}))["bytes"] == 8 + 64
    upload = [operator("aten::copy_", [8], [8]), *launched("Memcpy HtoD", 5, 20, 100, "gpu_memcpy")]
    assert table(cli, "roofline", on_gpu(upload))[0]["gain_us"] is None


def test_a_cpu_has_rates_and_no_peaks(cli):
    calls = [operator("aten::linear", [1], length=50), operator("aten::mm", [100, 100], [100, 100], start=2, length=40)]
    (row,) = table(cli, "roofline", calls)
    assert (row["cpu_us"], row["gpu_us"], row["tflops_per_s"], row["bound"]) == (40, None, 0.05, None)


@pytest.mark.parametrize(
    ("name", "elements", "rate"), [("allreduce", 4000, 3), ("_allgather_base", 1000, 1.5), ("broadcast", 4000, 2)]
)
def test_collectives_have_their_bus_bandwidth(cli, name, elements, rate):
    described = {"Collective name": name, "In msg nelems": elements, "Out msg nelems": 4000, "Group size": 4}
    events = launched("ncclKernel", 1, 5, 8, dtype="Float", **described) + launched("ncclDevKernel_SendRecv", 2, 20, 1)
    rows = table(cli, "collectives", events)
    assert [(row["name"], row["bytes"], row["bus_gb_per_s"]) for row in rows] == [
        (name, 16_000, rate),
        ("ncclDevKernel_SendRecv", None, None),
    ]
