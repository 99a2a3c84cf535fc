"""Shapes that take a method of their own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastops
from fastops import nn


def whole(*shape, seed=0):
    """Return small whole numbers, whose sums of products are exact in any order."""
    return np.random.default_rng(seed + len(shape)).integers(-4, 5, shape).astype(np.float32)


def product(a, b):
    """Return a @ b without BLAS, which raises false floating-point flags on an emulated Arm CPU."""
    return np.einsum("...ij,...jk->...ik", a, b)


def convolved(x, weight, bias, padding, dilation=1, groups=1):
    padded = np.pad(x, [(0, 0), (0, 0), *[(padding, padding)] * 2])
    span = [dilation * (n - 1) + 1 for n in weight.shape[2:]]
    windows = np.lib.stride_tricks.sliding_window_view(padded, span, (2, 3))[..., ::dilation, ::dilation]
    windows = windows.reshape(len(x), groups, -1, *windows.shape[2:])
    sums = np.einsum("ngcyxij,gfcij->ngfyx", windows, weight.reshape(groups, -1, *weight.shape[1:]))
    return sums.reshape(len(x), -1, *sums.shape[3:]) + bias[:, None, None]


@pytest.mark.parametrize("depth", [1, 2, 3, 4, 5, 16, 17, 40])
def test_batches_of_thin_products(tier, depth):
    for columns in range(1, 8):
        for left, right in ((3, 5, 4), (3, 5)), ((3, 1, 1), (5,)), ((2, 1030), (2,)), ((2100,), ()):
            a, b = whole(*left, depth), whole(*right, depth, columns, seed=9)
            assert_array_equal(nn.matmul(a, b), product(a, b))
            flipped, by_columns = a[..., ::-1, :], b.swapaxes(-1, -2).copy().swapaxes(-1, -2)
            assert_array_equal(nn.matmul(flipped, by_columns), product(flipped, b))


def test_thin_products_are_the_same_on_any_threads(tier):
    a, b = whole(7, 9000, 3, 3) / 7, whole(9000, 3, 3) / 3
    with fastops.use_threads(1):
        alone = nn.matmul(a, b)
    with fastops.use_threads(3):
        assert_array_equal(nn.matmul(a, b), alone)
    assert_allclose(alone, product(a, b), atol=1e-5)


@pytest.mark.parametrize("few", [1, 2, 6])
def test_a_few_vectors_and_a_matrix_in_either_order(tier, few):
    for shape in (9001, 3), (1100, 64), (1100, 65), (5, 2003), (40, 32):
        matrix, rows, columns = whole(*shape), whole(few, shape[0], seed=1), whole(shape[1], few, seed=2)
        for given in matrix, np.asfortranarray(matrix):
            assert_array_equal(nn.matmul(rows, given), rows @ matrix)
            assert_array_equal(nn.matmul(given, columns), matrix @ columns)
            assert_array_equal(nn.matmul(given, columns[:, 0]), matrix @ columns[:, 0])
            out = np.empty((few, shape[0]), np.float32).T
            assert nn.matmul(given, columns, out=out) is out
            assert_array_equal(out, matrix @ columns)


@pytest.mark.parametrize(
    ("shape", "side", "groups"), [((30, 8, 2, 2), 3, 1), ((1, 8, 60, 3), 3, 2), ((99, 12, 3, 2), 1, 1)]
)
def test_narrow_planes(tier, shape, side, groups):
    x, weight, bias = whole(*shape), whole(6, shape[1] // groups, side, side, seed=1), whole(6)
    residual = whole(shape[0], 6, *shape[2:], seed=2)
    layer = nn.Conv2d(weight, bias, padding=side // 2, groups=groups, activation="relu", algorithm="direct")
    expected = np.maximum(convolved(x, weight, bias, side // 2, groups=groups) + residual, 0)
    assert_array_equal(layer(x, residual=residual), expected)


@pytest.mark.parametrize(
    ("shape", "side", "padding", "dilation"),
    [
        ((25, 50, 2, 2), 3, 1, 1),
        ((1, 600, 1, 1), 3, 1, 1),
        ((31, 9, 3, 2), 3, 2, 2),
        ((24, 70, 1, 2), 2, 3, 1),  # some windows hold nothing but padding
        ((2, 700, 1, 1), 7, 3, 1),  # the whole window would be a sum long enough for float64
    ],
)
def test_planes_that_are_mostly_border(tier, shape, side, padding, dilation):
    x, weight, bias = whole(*shape), whole(19, shape[1], side, side, seed=1), whole(19)
    x[-1, 3, 0, 0] = np.nan if len(x) > 1 else 1
    sums = convolved(x, weight, bias, padding, dilation)
    residual = whole(*sums.shape, seed=2)
    layer = nn.Conv2d(weight, bias, padding=padding, dilation=dilation, activation="relu", algorithm="direct")
    expected = np.maximum(sums + residual, 0)
    assert_array_equal(layer(x, residual=residual), expected)
    x, residual, expected = (one.transpose(0, 2, 3, 1).copy() for one in (x, residual, expected))
    assert_array_equal(layer(x, residual=residual, layout="NHWC"), expected)


def test_vectors_by_wide_matrices_are_the_same_on_any_threads(tier):
    for batch, depth, columns in ((), 301, 4500), ((3,), 14, 65), ((2, 1), 1, 130):
        a, b = whole(*batch, 1, depth) / 7, (whole(*batch[:1], depth, columns + 3) / 3)[..., ::-1, 3:]
        with fastops.use_threads(1):
            alone = nn.matmul(a, b)
        with fastops.use_threads(3):
            assert_array_equal(nn.matmul(a, b), alone)
        assert_allclose(alone, a.astype(float) @ b, atol=1e-4)


@pytest.mark.parametrize("channels", [1, 3, 7, 18])
def test_depthwise_convolution_of_a_few_channels(tier, channels):
    for width, side, dilation in (17, 3, 1), (18, 3, 1), (90, 3, 2), (53, 5, 1):
        x, weight, bias = (
            whole(2, channels, 5, width),
            whole(channels, 1, side, side, seed=1),
            whole(channels),
        )
        x[0, 0, 2, 15] = np.nan
        options = {"padding": side // 2 * dilation, "dilation": dilation, "groups": channels}
        expected = convolved(x, weight, bias, **options)
        assert_array_equal(nn.conv2d(x, weight, bias, **options), expected)
        last = nn.conv2d(x.transpose(0, 2, 3, 1).copy(), weight, None, layout="NHWC", **options)
        assert_array_equal((last + bias).transpose(0, 3, 1, 2), expected)
