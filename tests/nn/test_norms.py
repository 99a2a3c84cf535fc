import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops import nn
from fastops.layout import DataLayout
from fastops.runner.references.networks import standardized
from tests.nn.tensors import assert_close, blank, laid_out, normal

lengths = st.integers(1, 20) | st.sampled_from([31, 33, 63, 64, 65, 130])
layouts = st.sampled_from(list(DataLayout))
means = st.sampled_from([0, 1, 30, 1e5])


def by_channel(values, ndim):
    return values.astype(float).reshape(-1, *[1] * (ndim - 2))


@given(lengths | st.sampled_from([2048, 2049, 5000]), means, st.booleans(), st.booleans())
def test_layer_and_rms(tier, length, mean, has_weight, has_bias):
    x, weight, bias = normal(3, length), normal(length, seed=1), normal(length, seed=2)
    x += mean
    given_weight, factor = (weight, weight) if has_weight else (None, 1)
    found = nn.layer_norm(x, given_weight, bias if has_bias else None, out=blank(x.shape))
    assert_close(found, standardized(x) * factor + has_bias * bias, scale=1)
    right = x / np.sqrt(np.square(x, dtype=float).mean(-1, keepdims=True) + 1e-6) * factor
    assert_close(nn.rms_norm(x, given_weight, out=blank(x.shape)), right)


@given(layouts, st.integers(1, 9), st.integers(1, 9), lengths, means)
def test_group_and_batch(tier, layout, groups, size, length, mean):
    x = normal(2, groups * size, length, *[2] * (layout.ndim - 3))
    x += mean
    weight, bias, centre, var = (normal(groups * size, seed=seed) for seed in range(4))
    centre, var, given = centre + np.float32(mean), np.abs(var) + 0.1, laid_out(x, layout)
    scale, shift = by_channel(weight, x.ndim), by_channel(bias, x.ndim)
    right = standardized(x.reshape(2, groups, -1)).reshape(x.shape) * scale + shift
    found = nn.group_norm(given, groups, weight, bias, layout=layout, out=blank(given.shape))
    assert_close(found, laid_out(right, layout), scale=max(np.abs(right).max(), 1))
    right = (x - by_channel(centre, x.ndim)) / np.sqrt(by_channel(var, x.ndim) + 1e-5) * scale + shift
    found = nn.batch_norm(given, centre, var, weight, bias, layout=layout, out=blank(given.shape))
    assert_close(found, laid_out(right, layout))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_groups_of_every_temper_on_threads(tier, layout):
    x = normal(1, 48, 90, 90)
    x[0, 0, 0] += 1e4  # a first chunk far from the rest
    x[0, 6:12] *= 1e30
    x[0, 12:18] *= 1e-30
    x[0, 18, 50, 50] = np.nan
    x[0, 24:30] += np.linspace(0, 1e3, 90, dtype=np.float32)[:, None]
    right, results = standardized(x.reshape(8, -1), 0), []
    for threads in (1, 3):
        with fastops.use_threads(threads):
            found = nn.group_norm(laid_out(x, layout), 8, eps=0, layout=layout)
        results.append((found if layout == "NCHW" else np.moveaxis(found, -1, 1)).reshape(8, -1))
    for group, expected in zip(results[0], right, strict=True):
        assert_close(group, expected)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("x", [[1e5, 1e5 + 1, 1e5 + 2], [-1e30, 0, 1e30], [-3e38, 0, 3e38]])
def test_layer_norm_at_the_extremes(tier, x):
    np.testing.assert_allclose(nn.layer_norm(x), [-1.2247, 0, 1.2247], atol=1e-4)


def test_a_large_mean_a_large_square_and_a_constant(tier):
    np.testing.assert_allclose(
        nn.batch_norm([[1e6], [1e6 + 1]], [1e6], [1e-3]).ravel(), [0, 31.47], atol=0.01
    )
    np.testing.assert_allclose(nn.rms_norm([1e30, -1e30]), [1, -1], rtol=1e-6)
    for value in (0.1, 12345.678, 1e20, 3e38):
        np.testing.assert_allclose(nn.layer_norm(np.full(777, value, np.float32)), 0, atol=1e-5)


def test_in_place_and_empty():
    x = normal(5, 40)
    right = standardized(x)
    assert_close(nn.layer_norm(x, out=x), right)
    assert nn.layer_norm(x[:, :0]).shape == (5, 0)
    assert nn.group_norm(x[:0], 4).shape == (0, 40)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nn.group_norm(x, 4), "num_groups is 4, which does not divide the 6 channels"),
        (lambda x: nn.group_norm(x, 0), "num_groups is 0"),
        (lambda x: nn.group_norm(x, 2, layout="NLC"), "layout is NLC, which has 3 axes"),
        (lambda x: nn.batch_norm(x, normal(6), normal(5)), "var has shape"),
        (lambda x: nn.layer_norm(x, normal(6)), r"weight has shape \(6,\), not \(5,\)"),
        (lambda x: nn.layer_norm(x, eps=-1), "eps is -1"),
        (lambda x: nn.rms_norm(1.0), "single number"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(normal(1, 6, 4, 5))
