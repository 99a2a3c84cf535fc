"""Convolution, pooling and upsampling of volumes."""

import pickle
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastops import nn
from fastops.nn import _slabs
from fastops.runner.references.networks import convolution
from tests.allocations import peak_memory
from tests.nn.tensors import assert_close, blank, laid_out, normal
from tests.nn.test_against_torch import theirs

LAYOUTS = ("NCDHW", "NDHWC")
layouts, slabs = st.sampled_from(LAYOUTS), st.sampled_from([1, 600, 2**18])
widths = st.sampled_from([(1, 1, 1), (1, 1, 9), (1, 5, 3), (1, 16, 16), (2, 3, 2), (9, 1, 1), (3, 1, 2)])


def three(low, high):
    return st.tuples(*[st.integers(low, high)] * 3)


def in_slabs_of(values):
    return patch.multiple(_slabs, _SLAB=values, _LEAST_PIXELS=1)


def convolved(x, weight):
    """With a padding of 1, as the sum over the depth of convolutions of slices."""
    x = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0), (0, 0)])
    slices = [
        sum(convolution(x[:, :, z + tap], weight[:, :, tap], padding=((1, 1),) * 2) for tap in range(3))
        for z in range(x.shape[2] - 2)
    ]
    return np.stack(slices, 2)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("algorithm", ["direct", "winograd"])
def test_a_layer_adds_and_activates(tier, layout, algorithm):
    x, weight, bias, residual = normal(2, 5, 4, 6, 7), normal(9, 5, 3, 3, 3), normal(9), normal(2, 9, 4, 6, 7)
    right = np.maximum(convolved(x, weight) + bias[:, None, None, None] + residual, 0)
    layer = pickle.loads(
        pickle.dumps(nn.Conv3d(weight, bias, padding="same", activation="relu", algorithm=algorithm))
    )
    x, residual, right = (laid_out(one, layout) for one in (x, residual, right))
    with in_slabs_of(2000):
        assert_close(layer(x, residual=residual, layout=layout, out=blank(right.shape)), right, 1e-4)
    assert_close(layer(x[0], residual=residual[0], layout=layout), right[0], 1e-4)
    assert_close(layer(x, residual=residual, layout=layout, out=residual), right, 1e-4)


@pytest.mark.parametrize("fill", [-1e20, np.nan])
def test_a_fill_value_stays_in_its_window(fill):
    x, weight = normal(1, 16, 5, 16, 16), normal(16, 16, 3, 3, 3)
    right, beyond = convolved(x, weight), np.ones((5, 16, 16), bool)
    x[0, 3, 2, 5, 6], beyond[1:4, 4:7, 5:8] = fill, False
    assert_close(nn.conv3d(x, weight, padding=1, algorithm="winograd")[..., beyond], right[..., beyond], 1e-4)


OPERATORS = [
    lambda x: nn.conv3d(x, normal(2, 3, 2, 2, 2)),
    lambda x: nn.conv_transpose3d(x, normal(3, 2, 2, 2, 2), stride=2),
    lambda x: nn.max_pool3d(x, 2),
    lambda x: nn.avg_pool3d(x, 2),
    lambda x: nn.upsample(x, scale_factor=2, mode="trilinear", layout="NCDHW"),
]


@pytest.mark.parametrize("operator", OPERATORS)
def test_any_strides_and_any_batch(operator):
    x = normal(2, 3, 4, 5, 6)
    right, stored_last = operator(x), np.moveaxis(laid_out(x, "NDHWC"), -1, 1)
    assert_close(operator(stored_last), right)
    assert_close(operator(stored_last[1]), right[1])
    assert_close(operator(np.asfortranarray(x)), right)
    assert operator(x[:0]).shape == (0, *right.shape[1:])


def test_a_convolution_needs_memory_for_one_slab_only():
    x, out = np.ones((1, 64, 64, 64, 8), np.float32), np.empty((1, 64, 64, 64, 8), np.float32)
    layer = nn.Conv3d(normal(8, 8, 3, 3, 3), padding=1)
    assert peak_memory(lambda: layer(x, layout="NDHWC", out=out)) < x.nbytes / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x: nn.conv3d(x, normal(2, 3, 2, 2)),
            r"not \(filters, channels / groups, depth, height, width",
        ),
        (lambda x: nn.conv3d(x, normal(2, 3, 5, 2, 2)), "x has a depth of 4"),
        (lambda x: nn.conv3d(x, normal(2, 4, 1, 1, 1)), "has 3 channels"),
        (lambda x: nn.conv3d(x, normal(2, 3, 1, 1, 1), layout="NHWC"), "not NCDHW or NDHWC"),
        (lambda x: nn.conv_transpose3d(x[0, 0], normal(3, 2, 1, 1, 1)), r"not \(N, C, D, H, W\)"),
        (lambda x: nn.max_pool3d(x, (2, 2)), "one value or three"),
        (
            lambda x: nn.upsample(x, 4, mode="bicubic", layout="NCDHW"),
            "not one of nearest, nearest-exact, tril",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(normal(2, 3, 4, 5, 6))


def check_as_torch(name, layout, x, *arguments, **options):
    try:
        right = theirs(name, x, *arguments, **options)
    except RuntimeError:
        return
    if right.size:
        right = laid_out(right, layout)
        found = getattr(nn, name)(
            laid_out(x, layout), *arguments, layout=layout, out=blank(right.shape), **options
        )
        assert_close(found, right, 1e-4)


@pytest.mark.peer
@pytest.mark.native
@settings(max_examples=150)
@given(three(1, 8), three(1, 3), three(1, 3), three(0, 2), three(1, 2), three(0, 2), widths, layouts, slabs)
def test_convolutions_as_torch(size, window, stride, padding, dilation, extra, width, layout, slab):
    groups, channels, filters = width
    x, bias = normal(3, groups * channels, *size), normal(groups * filters)
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    with in_slabs_of(slab):
        check_as_torch("conv3d", layout, x, normal(groups * filters, channels, *window), bias, **options)
        options["output_padding"] = tuple(np.mod(extra, stride).tolist())
        check_as_torch(
            "conv_transpose3d", layout, x, normal(groups * channels, filters, *window), bias, **options
        )


@pytest.mark.peer
@pytest.mark.native
@given(three(1, 9), three(1, 4), three(1, 3), three(0, 2), three(1, 2), st.booleans(), st.booleans(), layouts)
def test_pooling_as_torch(size, window, stride, padding, dilation, ceil_mode, counts, layout):
    x, padding = normal(2, 3, *size), tuple(min(pad, k // 2) for pad, k in zip(padding, window, strict=True))
    shared = {"stride": stride, "padding": padding, "ceil_mode": ceil_mode}
    check_as_torch("max_pool3d", layout, x, window, dilation=dilation, **shared)
    check_as_torch("avg_pool3d", layout, x, window, count_include_pad=counts, **shared)
    check_as_torch("avg_pool3d", layout, x, window, divisor_override=3, **shared)


@pytest.mark.peer
@pytest.mark.native
@given(
    three(1, 6),
    three(1, 9),
    st.sampled_from(["nearest", "nearest-exact", "trilinear"]),
    st.booleans(),
    layouts,
)
def test_upsampling_as_torch(size, result, mode, aligned, layout):
    x, options = normal(2, 3, *size), {"align_corners": aligned} if mode == "trilinear" else {}
    right = theirs("interpolate", x, result, mode=mode, **options)
    assert_close(
        nn.upsample(laid_out(x, layout), result, mode=mode, layout=layout, **options), laid_out(right, layout)
    )
