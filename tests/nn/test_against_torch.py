"""The arguments mean what PyTorch's do."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fastops import nn
from tests.nn.tensors import assert_close, normal

pytestmark = [pytest.mark.peer, pytest.mark.native]


def theirs(name, *arguments, **options):
    import torch

    tensors = [torch.from_numpy(one) if isinstance(one, np.ndarray) else one for one in arguments]
    return getattr(torch.nn.functional, name)(*tensors, **options).numpy()


def two(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@given(two(1, 12), two(1, 5), two(1, 4), two(0, 2), two(1, 2), st.booleans(), st.booleans())
def test_pooling(size, window, stride, padding, dilation, ceil_mode, count_include_pad):
    x, padding = normal(2, 3, *size), tuple(min(pad, k // 2) for pad, k in zip(padding, window, strict=True))
    shared = {"stride": stride, "padding": padding, "ceil_mode": ceil_mode}
    for name, own in (
        ("max_pool2d", {"dilation": dilation}),
        ("avg_pool2d", {"count_include_pad": count_include_pad}),
    ):
        try:
            right = theirs(name, x, window, **shared, **own)
        except RuntimeError:
            with pytest.raises(ValueError, match="too little"):
                getattr(nn, name)(x, window, **shared, **own)
        else:
            assert_close(getattr(nn, name)(x, window, **shared, **own), right, scale=1)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("weight", "options"),
    [
        ((64, 64, 3, 3), {"padding": 1}),
        ((8, 64, 4, 2), {"padding": "same", "dilation": (1, 3)}),
        ((128, 1, 5, 5), {"groups": 64, "stride": (2, 1), "padding": (2, 0)}),
        ((32, 16, 1, 1), {"groups": 4, "stride": 2}),
    ],
)
def test_convolution(weight, options):
    arguments = normal(2, 64, 28, 30), normal(*weight), normal(weight[0])
    assert_close(nn.conv2d(*arguments, **options), theirs("conv2d", *arguments, **options))


@pytest.mark.parametrize(
    "name", ["relu", "relu6", "leaky_relu", "sigmoid", "tanh", "silu", "hardsigmoid", "hardswish", "gelu"]
)
def test_activations(name):
    x = 4 * normal(1000)
    assert_close(getattr(nn, name)(x), theirs(name, x))


def test_norms():
    x, each = normal(2, 12, 5, 12), [np.abs(normal(12, seed=seed)) for seed in range(4)]
    assert_close(nn.batch_norm(x, *each), theirs("batch_norm", x, *each))
    assert_close(nn.group_norm(x, 3, *each[:2]), theirs("group_norm", x, 3, *each[:2]))
    assert_close(nn.layer_norm(x, *each[:2]), theirs("layer_norm", x, (12,), *each[:2]))
    assert_close(nn.rms_norm(x, each[0]), theirs("rms_norm", x, (12,), each[0], 1e-6))


@pytest.mark.parametrize("mask", [None, "added", "boolean"])
@pytest.mark.parametrize("scale", [None, 0.3])
def test_attention(mask, scale):
    arguments = [normal(2, 3, 21, 16), normal(2, 1, 150, 16), normal(2, 3, 150, 9)]
    if mask:
        added = normal(2, 1, 21, 150)
        added[0, 0, 5] = -np.inf
        arguments.append(added if mask == "added" else added > 0)
    right = theirs("scaled_dot_product_attention", *arguments, scale=scale)
    assert_close(nn.attention(*arguments, scale=scale), right)


@given(two(4, 7), two(1, 4), two(1, 3), two(0, 1), two(0, 2), two(1, 3), st.sampled_from([1, 2]))
def test_transposed_convolution(size, window, stride, padding, extra, dilation, groups):
    arguments = normal(2, 4, *size), normal(4, 3, *window), normal(3 * groups)
    extra = tuple(map(int, np.minimum(extra, np.maximum(stride, dilation) - 1)))
    options = {"stride": stride, "padding": padding, "output_padding": extra, "dilation": dilation}
    right = theirs("conv_transpose2d", *arguments, **options, groups=groups)
    assert_close(nn.conv_transpose2d(*arguments, **options, groups=groups), right)


@given(
    two(3, 30),
    st.fixed_dictionaries({"size": two(1, 70)})
    | st.fixed_dictionaries({"scale_factor": st.sampled_from([0.4, 0.5, 1.5, 1.7, 2, (3, 2.6), (1.01, 4)])}),
    st.sampled_from(["nearest", "nearest-exact", "bilinear", "bicubic"]),
    st.booleans(),
)
def test_upsampling(size, options, mode, align_corners):
    x = normal(2, 3, *size)
    assume(mode != "nearest" or options != {"scale_factor": (1.01, 4)})  # PyTorch's own kernels disagree
    options = {**options, "mode": mode, **({} if "nearest" in mode else {"align_corners": align_corners})}
    assert_close(nn.upsample(x, **options), theirs("interpolate", x, **options), scale=np.abs(x).max())
