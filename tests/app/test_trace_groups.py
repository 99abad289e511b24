"""A trace's time by module type, as a tree, by shape, by function and by stack."""

import pytest

from support.trace_events import SHARED, event, launched, needs_shared, table


def layer(number, start, rows, gpu_us):
    """A block whose Linear launches a product, and which then adds."""
    shapes = {"Input Dims": [[rows, 4], [4, 4], []]}
    return [
        event("python_function", f"nn.Module: Block_{number}", start, 90),
        event("python_function", "net.py(7): forward", start + 1, 80),
        event("python_function", f"nn.Module: Linear_{number}", start + 2, 40),
        event("python_function", "torch/nn/linear.py(1): forward", start + 3, 38),
        event("python_function", "net.py(2): hook", start + 30, 5),
        event("cpu_op", "aten::mm", start + 4, 10, **shapes),
        *launched("gemm", start + 5, start + 10, gpu_us),
        event("cpu_op", "aten::add", start + 50, 30),
        *launched("add", start + 51, start + 70, 3),
    ]


LAYERS = layer(0, 100, 8, 20) + layer(1, 200, 16, 50)


def figures(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_modules_group_by_type_and_as_a_tree(cli):
    assert figures(table(cli, "module_types", LAYERS), "name", "count", "gpu_self_us", "gpu_total_us") == [
        ("Linear", 2, 70, 70),
        ("Block", 2, 6, 76),
    ]
    assert figures(table(cli, "module_tree", LAYERS), "name", "gpu_total_us") == [
        ("Block_1", 53),
        ("Block_1 / Linear_1", 50),
        ("Block_0", 23),
        ("Block_0 / Linear_0", 20),
    ]
    assert table(cli, "module_types", [event("user_annotation", "nn.Module: layer_1", 1, 5)]) == [], "a path is no type"


def test_operators_rank_by_gpu_time_and_group_by_shape(cli):
    assert figures(table(cli, "operators", LAYERS), "name", "self_us") == [("aten::mm", 20), ("aten::add", 60)]
    assert figures(table(cli, "shapes", LAYERS), "name", "shapes", "gpu_self_us") == [
        ("aten::mm", "[[16, 4], [4, 4]]", 50),
        ("aten::mm", "[[8, 4], [4, 4]]", 20),
        ("aten::add", None, 6),
    ]


def test_a_function_has_the_time_of_torchs_frames_within_it(cli):
    assert figures(table(cli, "functions", LAYERS), "name", "self_us", "gpu_self_us") == [
        ("net.py(7): forward", 150, 76),
        ("net.py(2): hook", 10, 0),
    ]


def test_stacks_merge_the_layers(cli):
    rows = table(cli, "stacks", LAYERS)
    assert [(row["stack"], row["self_us"]) for row in rows if row["self_us"]] == [
        ("Block;forward · net.py:7;Linear;aten::mm;gemm", 70),
        ("Block;forward · net.py:7;aten::add;add", 6),
    ]
    on_cpu = [one for one in LAYERS if one["cat"] in ("python_function", "cpu_op")]
    assert figures(table(cli, "stacks", on_cpu, "--from", "100us"), "name", "total_us") == [
        ("Block", 40),
        ("forward · net.py:7", 40),
        ("aten::add", 30),
        ("Linear", 10),
        ("aten::mm", 10),
    ]


@needs_shared
def test_every_grouping_of_a_real_trace_has_the_same_time(cli):
    def total(name, key="gpu_self_us"):
        return pytest.approx(sum(row[key] for row in table(cli, name, SHARED / "traces" / "h100_qwen_flash.json.gz")))

    assert total("module_types") == total("modules").expected == total("module_tree")
    assert total("shapes") == total("operators").expected
    assert total("stacks", "self_us") == total("kernels", "total_us").expected
