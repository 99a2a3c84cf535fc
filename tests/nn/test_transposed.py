from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import fastops
from fastops import nn
from fastops.nn import _transposed_weights
from fastops.runner.references.networks import ACTIVATIONS, transposed_convolution
from tests.nn.tensors import assert_close, blank, laid_out, normal

layouts = st.sampled_from(["NCHW", "NHWC"])


def two(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@given(
    st.tuples(two(1, 7), two(1, 5), two(1, 4), st.tuples(two(0, 3), two(0, 3)), two(0, 3), two(1, 3)),
    st.sampled_from([(1, 1, 1), (1, 3, 17), (1, 18, 3), (2, 3, 5), (5, 1, 1), (3, 1, 2)]),
    st.sampled_from([None, "relu", "sigmoid"]),
    st.booleans(),
    layouts,
    st.sampled_from([1, 50, 10**6]),
)
def test_every_geometry(tier, geometry, widths, activation, has_bias, layout, piece):
    (size, window, stride, padding, extra, dilation), (groups, inputs, outputs) = geometry, widths
    extra = np.minimum(extra, np.maximum(stride, dilation) - 1)
    x, weight = normal(2, groups * inputs, *size), normal(groups * inputs, outputs, *window, seed=1)
    bias = normal(groups * outputs)
    sums = (
        transposed_convolution(x, weight, stride, padding, extra, dilation, groups)
        + has_bias * bias[:, None, None]
    )
    assume(sums.size)
    right = laid_out(ACTIVATIONS[activation](sums), layout)
    with patch.multiple(_transposed_weights, _PIECE=piece, _LEAST_PIXELS=0):
        found = nn.conv_transpose2d(
            laid_out(x, layout),
            weight,
            bias if has_bias else None,
            stride=stride,
            padding=padding,
            output_padding=extra,
            dilation=dilation,
            groups=groups,
            activation=activation,
            layout=layout,
            out=blank(right.shape),
        )
    assert_close(found, right, scale=np.abs(sums).max(initial=1))


@pytest.mark.parametrize(
    ("stride", "filters", "cut"),
    [((2, 2), 96, 0), ((3, 1), 192, 0), ((1, 4), 16, 0), ((2, 2), 72, 0), ((2, 2), 5, 0), ((2, 2), 96, 1)],
)
@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_windows_side_by_side(tier, stride, filters, cut, activation):
    x, weight, bias = normal(2, 5, 3, 13), normal(5, filters, *stride, seed=1), normal(filters)
    padding = (cut, 0), (0, cut)
    sums = transposed_convolution(x, weight, stride, padding, (cut, cut)) + bias[:, None, None]
    right = laid_out(ACTIVATIONS[activation](sums), "NHWC")
    layer = nn.ConvTranspose2d(
        weight, bias, stride=stride, padding=padding, output_padding=cut, activation=activation
    )
    found = layer(laid_out(x, "NHWC"), layout="NHWC", out=blank(right.shape))
    assert_close(found, right, scale=np.abs(sums).max())


@pytest.mark.parametrize("window", [2, 3, 4])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_large_images_on_any_threads(window, layout):
    x, weight, results = normal(2, 3, 70, 90), normal(3, 40, window, window), []
    layer = nn.ConvTranspose2d(weight, stride=2, padding=window // 3)
    for threads in (1, 3):
        with fastops.use_threads(threads):
            results.append(layer(laid_out(x, layout), layout=layout))
    assert_close(
        results[0], laid_out(transposed_convolution(x, weight, (2, 2), [[window // 3] * 2] * 2), layout)
    )
    np.testing.assert_array_equal(*results)


def test_a_nan_reaches_only_its_window(tier):
    x, weight = normal(1, 2, 5, 5), normal(2, 3, 3, 3)
    x[0, 1, 2, 3] = np.nan
    assert_close(nn.conv_transpose2d(x, weight, stride=2), transposed_convolution(x, weight, (2, 2)))


def test_a_layer_has_its_own_weights_and_takes_any_memory():
    x, weight, bias = normal(2, 4, 5, 6), normal(4, 4, 1, 1), normal(4)
    layer, right = (
        nn.ConvTranspose2d(weight, bias),
        transposed_convolution(x, weight, (1, 1)) + bias[:, None, None],
    )
    weight[...] = bias[...] = 0
    assert_close(layer(x[0]), right[0])
    assert_close(layer(x[:0]), right[:0])
    assert_close(layer(laid_out(x, "NHWC").transpose(0, 3, 1, 2)), right)
    assert_close(layer(x, out=x), right)


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        ((4, 2, 3), {}, "weight has shape"),
        ((3, 2, 3, 3), {}, "has 4 channels, but weight takes 3"),
        ((4, 2, 3, 3), {"groups": 3}, "groups is 3"),
        ((4, 2, 3, 3), {"groups": 2, "bias": [1, 2]}, "bias has shape"),
        ((4, 2, 3, 3), {"padding": "same"}, "takes numbers"),
        ((4, 2, 3, 3), {"padding": 2}, "too few pixels"),
        ((4, 2, 3, 3), {"stride": 2, "output_padding": (1, 2)}, "output_padding is"),
    ],
)
def test_errors(weight, options, message):
    with pytest.raises(ValueError, match=message):
        nn.conv_transpose2d(normal(1, 4, 2, 2), normal(*weight), **options)
