"""A no-data value reaches only the outputs whose windows hold it, and long or huge sums stay right."""

import numpy as np
import pytest

import fastops
from fastops import nn
from fastops.nn import _winograd
from fastops.runner.references.networks import convolution
from tests.nn.tensors import laid_out, normal

ONE = ((1, 1), (1, 1))
LOWEST = np.finfo(np.float32).min
PLACES = {
    "value": np.s_[0, 3, 21, 30],
    "pixel": np.s_[0, :, 21, 30],
    "corner": np.s_[0, :, -1, -1],
    "border": np.s_[0, :, :, :2],
    "half": np.s_[0, :, 19:],
    "scattered": np.s_[0, 5, ::7, ::6],
}
layouts = pytest.mark.parametrize("layout", ["NCHW", "NHWC"])


def uniform(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def assert_accurate_in_each_window(found, x, weight, layout, padding=ONE, added=0):
    right = convolution(x, weight, padding=padding) + added
    terms = convolution(np.abs(x), np.abs(weight), padding=padding) + np.abs(added)
    assert (np.abs(found - laid_out(right, layout)) <= 1e-5 * laid_out(terms, layout)).all()


@layouts
@pytest.mark.parametrize("fill", [-1e20, -9999, -3.4e38])
@pytest.mark.parametrize("place", PLACES)
def test_a_fill_value_stays_in_its_windows(tier, layout, fill, place):
    x, weight = uniform(1, 19, 42, 45), normal(20, 19, 3, 3) / 256
    x[PLACES[place]] = fill
    found = nn.conv2d(laid_out(x, layout), weight, padding=1, layout=layout, algorithm="winograd")
    assert_accurate_in_each_window(found, x, weight, layout)


@layouts
def test_by_default_only_the_tiles_around_a_fill_value_change(layout):
    x, layer = uniform(1, 16, 64, 64), nn.Conv2d(weight := normal(16, 16, 3, 3), padding=1)
    clean = layer(laid_out(x, layout), layout=layout)
    x[0, :, 21, 30] = -1e20
    found = layer(laid_out(x, layout), layout=layout)
    assert_accurate_in_each_window(found, x, weight, layout)
    far = np.ones(x.shape, np.float32)
    far[:, :, 20:24, 28:32] = 0
    far = laid_out(far, layout) > 0
    np.testing.assert_array_equal(found[far], clean[far])


@pytest.mark.parametrize("padding", [((0, 0), (0, 0)), ((2, 0), (1, 3))])
def test_tiles_done_again_get_their_bias_and_residual_on_any_threads(tier, padding):
    x, weight, bias = uniform(2, 80, 23, 26), normal(70, 80, 3, 3), normal(70)
    x[0, 1, 0, 0] = x[1, 79, -1, -1] = x[1, 7, 9, 13] = 1e12
    residual = normal(*convolution(x, weight, padding=padding).shape)
    layer, results = nn.Conv2d(weight, bias, padding=padding, algorithm="winograd"), []
    for threads in (1, 2, 5):
        with fastops.use_threads(threads):
            results.append(layer(x, residual=residual))
        np.testing.assert_array_equal(results[-1], results[0])
    assert_accurate_in_each_window(results[0], x, weight, "NCHW", padding, residual + bias[:, None, None])


def test_a_fill_value_among_zeros_or_beside_a_channel_in_other_units(tier):
    weight, zeros, mixed = normal(16, 16, 3, 3), np.zeros((1, 16, 8, 8), np.float32), uniform(1, 16, 8, 8)
    mixed[:, 0] += 1e5
    weight[:, 0] /= 1e5
    for x in (zeros, mixed):
        x[0, 1, 2, 2] = -9999
        found = nn.conv2d(x, weight, padding=1, algorithm="winograd")
        assert_accurate_in_each_window(found, x, weight, "NCHW")


def test_a_fill_value_that_came_through_an_earlier_layer():
    x, weight = uniform(1, 16, 64, 64), normal(16, 16, 3, 3) / 12
    x[0, 0, 30, 30] = -1e20
    for _ in range(4):
        found = nn.conv2d(x, weight, padding=1, algorithm="winograd")
        assert_accurate_in_each_window(found, x, weight, "NCHW")
        x = nn.relu(found)


@pytest.mark.parametrize("side", [5, 7, 14, 30])
def test_sparse_activations_with_moderate_outliers_keep_the_method(tier, monkeypatch, side):
    monkeypatch.delattr(_winograd, "_redo")
    x, weight = np.maximum(normal(2, 64, side, side) - 1.5, 0), normal(32, 64, 3, 3)
    x[:, 3, ::5, ::4] = 8
    found = nn.conv2d(x, weight, padding=1, algorithm="winograd")
    np.testing.assert_allclose(found, convolution(x, weight, padding=ONE), atol=1e-3)


@layouts
@pytest.mark.parametrize("channels", [1, 19])
def test_a_mean_of_huge_values_does_not_overflow(tier, layout, channels):
    x = np.full((2, channels, 9, 12), LOWEST)
    x[1, :, :, 6:] = 1
    found = nn.global_avg_pool(laid_out(x, layout), layout=layout)
    np.testing.assert_allclose(found.reshape(2, -1), [[LOWEST] * channels, [LOWEST / 2] * channels])
    found = nn.avg_pool2d(laid_out(x, layout), 3, layout=layout)
    np.testing.assert_allclose(found, laid_out(x[:, :, ::3, ::3], layout), rtol=1e-6)


def test_a_mean_keeps_an_infinity_and_a_nan(tier):
    x = np.float32([np.inf, 1, np.nan, 1, np.inf, -np.inf, 1, 3]).reshape(1, 4, 1, 2)
    for found in (nn.global_avg_pool(x), nn.avg_pool2d(x, (1, 2))):
        np.testing.assert_array_equal(found.ravel(), [np.inf, np.nan, np.nan, 2])


def test_a_long_window_of_like_terms(tier):
    x = np.full((1, 2, 1, 200_000), 0.1, np.float32)
    for image, size in ((x, (1, 100_000)), (x.swapaxes(2, 3), (100_000, 1))):
        np.testing.assert_allclose(nn.avg_pool2d(image, size), 0.1, rtol=1e-6)


def test_a_long_product_of_like_terms(tier):
    depth = 3_000_000
    a, b = np.full((5, depth), 0.1, np.float32), np.ones((depth, 2), np.float32)
    for found in (nn.matmul(a, b), nn.matmul(a, b[:, 0]), nn.linear(a[0], b.T)):
        np.testing.assert_allclose(found, depth / 10, rtol=1e-5)


@layouts
def test_a_long_convolution_adds_its_bias_and_residual_once_before_the_activation(tier, layout):
    x, weight, residual = normal(2, 9000, 3, 4), normal(5, 9000, 2, 2), 100 * normal(2, 5, 2, 3)
    right = np.maximum(convolution(x, weight) + residual + 50, 0)
    layer = nn.Conv2d(weight, [50] * 5, activation="relu")
    found = layer(laid_out(x, layout), residual=laid_out(residual, layout), layout=layout)
    np.testing.assert_allclose(found, laid_out(right, layout), atol=1e-5 * right.max())


def test_attention_over_very_many_keys(tier):
    keys = 2_000_000
    key = np.linspace(-3, 1, keys, dtype=np.float32)[:, None]
    query, value = np.float32([[0], [1], [-2], [40]]), np.hstack([np.full_like(key, 0.1), key])
    weights = np.exp(query.astype(float) @ key.T)
    right = weights @ value / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(
        nn.attention(query, key, value), right, rtol=0, atol=1e-5 * np.abs(right).max()
    )
