from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops import nn
from fastops.runner.references.networks import ACTIVATIONS
from tests.nn.tensors import assert_close, blank, normal

OURS = {name: getattr(nn, name, partial(nn.gelu, approximate="tanh")) for name in ACTIVATIONS if name}


@pytest.mark.parametrize("name", OURS)
def test_each_value_is_accurate_by_itself(tier, name):
    sizes = np.concatenate([np.linspace(0, 12, 4001), np.geomspace(1e-30, 3e38, 2000)])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    right = ACTIVATIONS[name](x.astype(float))
    # Far down a tail, the error of the argument itself is multiplied by the slope of the exponent.
    tolerance = np.where(np.abs(right) < 1e-4 * np.abs(x), 1e-4, 3e-6) * np.abs(right) + 1e-34
    if name == "gelu":  # as with any formula in 1 + erf, its tail is only accurate absolutely
        tolerance[x < -1] = 4e-7
    assert x[~(np.abs(OURS[name](x) - right) <= tolerance)].tolist() == []


@pytest.mark.parametrize("name", OURS)
def test_every_length_in_place_and_special_values(tier, name):
    for length in range(35):
        x = normal(length)
        right = ACTIVATIONS[name](x.astype(float))
        assert_close(OURS[name](x, out=blank(length)), right)
        assert_close(OURS[name](x, out=x), right)
    top = {"relu6": 6, "sigmoid": 1, "hardsigmoid": 1, "tanh": 1}.get(name, np.inf)
    np.testing.assert_array_equal(OURS[name]([np.nan, np.inf]), [np.nan, top])


def test_slope_threads_and_an_overlapping_output(tier):
    x = normal(400_001)
    right = np.where(x > 0, x, 3 * x)[:-1]
    with fastops.use_threads(3):
        np.testing.assert_array_equal(nn.leaky_relu(x[:-1], 3, out=x[1:]), right)


lengths = st.integers(1, 20) | st.sampled_from([63, 64, 65, 130])


@given(st.tuples(st.integers(1, 5), lengths, lengths), st.integers(-3, 2), st.sampled_from([1, 30]))
def test_softmax(tier, shape, axis, spread):
    x = normal(*shape)
    x *= spread
    right = x - np.logaddexp.reduce(x.astype(float), axis, keepdims=True)
    assert_close(nn.softmax(x, axis, out=blank(shape)), np.exp(right))
    assert_close(nn.log_softmax(x, axis, out=x), right, scale=max(-right.min(), 1))


@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_of_long_large_masked_and_spoiled_rows(tier, axis):
    def along(function, rows):
        return np.moveaxis(function(np.moveaxis(np.float32(rows), 1, axis), axis), axis, 1)

    np.testing.assert_allclose(along(nn.log_softmax, [[1e8, 1e8]] * 2), -np.log(2), rtol=1e-6)
    rows = [[0, -np.inf], [-np.inf, -np.inf], [np.nan, 1], [1, np.inf], [3e38, -3e38]]
    np.testing.assert_array_equal(along(nn.softmax, rows), [[1, 0], *[[np.nan] * 2] * 3, [1, 0]])
    long = np.tile([0, -0.3], (2, 100_000))
    assert_close(along(nn.softmax, long), np.exp(long) / np.exp(long[0]).sum())


def test_errors():
    with pytest.raises(TypeError, match=r"x has dtype float16.*astype"):
        nn.relu(np.zeros(3, np.float16))
    with pytest.raises(ValueError, match="axis is 2"):
        nn.softmax(normal(2, 2), 2)
    with pytest.raises(ValueError, match="approximate is 'erf'"):
        nn.gelu([1], approximate="erf")
    with pytest.raises(TypeError, match="out has dtype float64"):
        nn.tanh([1], out=np.zeros(1))


@pytest.mark.parametrize("axis", [0, 1])
def test_the_logarithm_of_a_near_certainty_keeps_its_digits(tier, axis):
    x = np.float32(40 * np.eye(70) - 40)
    np.testing.assert_allclose(nn.log_softmax(x, axis).diagonal(), -69 * np.exp(-40), rtol=1e-5)
