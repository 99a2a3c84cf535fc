"""Reductions over any axes, and ranks, in each dtype and layout."""

from itertools import combinations

import numpy as np
import pytest

from tests.onnx.models import noise
from tests.onnx.test_operators import i, run

pytestmark = pytest.mark.peer
PLAIN = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceL1": lambda x, axes, **kept: np.abs(x).sum(axes, **kept),
    "ReduceL2": lambda x, axes, **kept: np.sqrt((x * x).sum(axes, **kept)),
    "ReduceSumSquare": lambda x, axes, **kept: (x * x).sum(axes, **kept),
    "ReduceLogSum": lambda x, axes, **kept: np.log(x.sum(axes, **kept)),
    "ReduceLogSumExp": np.logaddexp.reduce,
}


@pytest.mark.parametrize("op", PLAIN)
@pytest.mark.parametrize(("dtype", "chance"), [("f4", 0), ("f4", 1), ("f8", 1)])
def test_any_axes(set_layouts, op, dtype, chance):
    set_layouts(chance)
    x = 100 + noise(2, 3, 1, 35, 4).astype(dtype)
    for axes in [(2,), (1,), (3, 0), (1, 4), (0, 1, 2, 3, 4), (2, 3, 4), (0, 2, 4)]:
        right = x.astype(float)
        for axis in axes if op == "ReduceLogSumExp" else [axes]:
            right = PLAIN[op](right, axis, keepdims=True)
        np.testing.assert_allclose(run(op, x, i(axes)), right.astype(dtype), rtol=1e-6, strict=True)


def test_narrow_integer_columns():
    x = (1000 * noise(2, 1501, 3)).astype(np.int32)
    for op in ("ReduceSum", "ReduceMin"):
        for axes in (*combinations(range(3), 1), *combinations(range(3), 2)):
            assert np.array_equal(run(op, x, i(axes), keepdims=0), PLAIN[op](x, axes))


def test_the_logarithm_of_a_sum_of_infinite_exponentials():
    x = np.float32([[-np.inf, -np.inf], [np.inf, 0], [1e30, 1e30], [np.nan, 0]])
    np.testing.assert_array_equal(run("ReduceLogSumExp", x, i([1]), keepdims=0), x.max(1))


@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_global_norm(set_layouts, order):
    set_layouts(1)
    x = noise(2, 3, 4, 5)
    right = (np.abs(x) ** order).sum((2, 3), keepdims=True) ** (1 / order)
    np.testing.assert_allclose(run("GlobalLpPool", x, p=order), right, rtol=1e-5)


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("count", [1, 7, 50])
@pytest.mark.parametrize("offset", [0, 2**24, 2**62], ids=["exact", "some ties", "all ties"])
def test_top_k_tells_apart_what_float32_cannot(largest, count, offset):
    x = np.random.default_rng(0).integers(0, 40, (2, 50, 3)) + offset
    right = np.argsort(-x if largest else x, 1, "stable")[:, :count]
    values, places = run("TopK", x, i([count]), axis=1, largest=largest, outputs=2)
    assert np.array_equal(places, right)
    assert np.array_equal(values, np.take_along_axis(x, right, 1))


def test_gather_nd_counts_from_the_end():
    x, indices = noise(2, 3, 4, 5), i([[[-1, 2], [0, -4]], [[2, 3], [-3, -1]]])
    assert np.array_equal(
        run("GatherND", x, indices, batch_dims=1), x[[[0], [1]], indices[..., 0], indices[..., 1]]
    )


@pytest.mark.parametrize("count", [2, 3])
def test_top_k_of_one_row_of_float64(count):
    x = np.array([1, 1 + 1e-12, np.nan, -1])
    values, places = run("TopK", x, i([count]), outputs=2)
    assert places.tolist() == [2, 1, 0][:count]
    np.testing.assert_array_equal(values, x[places])
