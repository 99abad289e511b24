"""The check's sketches, against the exact distances that they stand for."""

import pytest
import torch

from tunebench_runner.calls import Calls
from tunebench_runner.checks.output_comparison import gradient_rows
from tunebench_runner.checks.sketch import distance, sketch, sketch_output

FAULTS = {
    "noise": lambda x: x + 1e-3 * torch.randn_like(x),
    "bfloat16": lambda x: x.bfloat16(),
    "scale": lambda x: x * 1.01,
    "offset": lambda x: x + 0.01,
    "one element": lambda x: x.flatten().index_fill(0, torch.tensor(x.numel() - 1), 50).view_as(x),
    "one row": lambda x: x.index_fill(0, torch.tensor(1), 0),
    "one column": lambda x: x.index_fill(1, torch.tensor(1), 0),
    "rows shifted": lambda x: x.roll(1, 0),
}


def between(actual, expected):
    return distance(sketch(actual), sketch(expected))


@pytest.mark.parametrize("shape", [(3, 5), (64, 64), (257, 2040), (2048, 1024)])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_distance_is_the_tensors_own(shape, fault):
    torch.manual_seed(0)
    expected = torch.randn(shape) + 1
    actual = FAULTS[fault](expected)
    exact = float((actual.double() - expected).norm() / expected.double().norm())
    assert between(actual, expected)["error"] == pytest.approx(exact, rel=0.15)


def test_equal_tensors_agree_exactly_whatever_their_strides_and_the_autocast():
    values = torch.randn(4, 8, 32, 32)
    with torch.autocast("cpu"):
        other = sketch(values.to(memory_format=torch.channels_last))
    assert distance(other, sketch(values))["error"] == 0


def test_values_that_are_not_finite_must_be_in_the_same_places():
    def holding(value, place):
        return torch.ones(10_000).index_fill(0, torch.tensor(place), value)

    assert between(holding(-torch.inf, 1), holding(-torch.inf, 1))["finite_alike"]
    assert between(holding(3e38, [1, 2040]), holding(3e38, [1, 2040]))["error"] == 0
    for other in (holding(-torch.inf, 2), holding(torch.inf, 1), holding(torch.nan, 1), holding(0, 1)):
        assert not between(other, holding(-torch.inf, 1))["finite_alike"]


def test_the_reference_on_disk_does_not_grow_with_the_weights(tmp_path):
    sizes = []
    for width in (64, 2048):
        folder = tmp_path / str(width)
        folder.mkdir()
        file = folder / f"net{width}.py"
        file.write_text(f"import torch\nbuild = lambda: (torch.nn.Linear({width}, 2048), (torch.ones(2, {width}),))")
        calls, model = Calls(lambda _: None, folder), {"kind": "file", "location": str(file), "function": "build"}
        calls.prepare(model, {"task": "training", "device": "cpu", "threads": None}, {}, "checking", new_inputs=False)
        calls.record_reference()
        sizes.append(sum(one.stat().st_size for one in (folder / "outputs").iterdir()))
    assert 0 < sizes[1] <= sizes[0] < 64_000


@pytest.mark.parametrize("mask", [-1e4, -1e9, torch.finfo(torch.float32).min, 3e4])
@pytest.mark.parametrize("share", [0.01, 0.9])
@pytest.mark.parametrize("shape", [(32, 10), (700, 1000)])
def test_a_mask_neither_hides_the_rest_nor_fails_it(mask, share, shape):
    torch.manual_seed(0)
    logits, masked = torch.randn(shape), torch.rand(shape) < share
    expected = sketch_output(logits.masked_fill(masked, mask))

    def error(values):
        return distance(sketch_output(values.masked_fill(masked, mask), expected), expected)["error"]

    assert error(logits.bfloat16().float()) < 0.01
    assert error(logits.roll(1)) > 0.5


def test_a_small_gradient_is_judged_on_its_own_scale_unless_it_is_only_rounding():
    torch.manual_seed(0)
    exact = {"head.weight": torch.randn(64, 64), "key.weight": 1e-3 * torch.randn(64, 64), "key.bias": torch.zeros(64)}
    ours = exact | {"key.weight": -exact["key.weight"], "key.bias": 1e-6 * torch.randn(64)}
    rows = gradient_rows(*({path: sketch(one) for path, one in side.items()} for side in (ours, exact)))
    errors = {row["path"]: row["error"] for row in rows}
    assert (errors["key.weight"], errors["key.bias"] < 0.01) == (pytest.approx(2), True)
