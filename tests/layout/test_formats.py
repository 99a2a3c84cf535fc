import itertools
import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops._kernels.tensor.drivers import swaps_last_runs, try_permute
from fastops.layout import DataLayout, convert_layout, infer_layout
from tests.memory_layouts import fenced

lengths = st.integers(0, 18) | st.sampled_from([31, 32, 33, 63, 64, 65, 130, 300])
PAIRS = [(a, b) for a, b in product(DataLayout, repeat=2) if a.ndim == b.ndim]


def check(x, source, target, **options):
    found = convert_layout(x, source, target, **options)
    right = np.einsum(f"{source}->{target}", x)
    assert (found.shape, found.dtype) == (right.shape, x.dtype)
    assert found.tobytes() == right.tobytes()
    assert found.flags.c_contiguous
    assert not np.shares_memory(found, x)


def noise(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return fenced(np.frombuffer(np.random.default_rng(0).bytes(size), dtype).reshape(shape))


@given(
    st.sampled_from(PAIRS), lengths, lengths, st.sampled_from(["u1", "f2", "f4", ">i4", "f8", "c8", "c16"])
)
def test_conversion(tier, pair, first, last, dtype):
    x = noise((2, first, *[2] * (pair[0].ndim - 3), last), dtype)
    check(x, *pair, out=fenced(np.zeros_like(x.transpose(pair[0].to_permutation(pair[1])))))


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
@pytest.mark.parametrize(
    "shape", [(1, 3, 50_001), (2, 4, 20_001), (2, 259, 1027), (1, 2048, 70), (1, 2048, 2048)]
)
def test_across_blocks_and_threads(tier, dtype, shape):
    with fastops.use_threads(3):
        check(noise(shape, dtype), "NCL", "NLC")
        check(noise((shape[0], shape[2], shape[1]), dtype), "NLC", "NCL")


def test_views_and_unaligned_memory(tier):
    x = noise((2, 20, 9, 70), "f4")
    check(x[:, ::-1, :, ::2], "NCHW", "NHWC")
    check(x.transpose(0, 2, 3, 1), "NHWC", "NCHW")
    check(np.frombuffer(b"\0" + x.tobytes(), "f4", offset=1).reshape(x.shape), "NCHW", "NHWC")


def test_in_place():
    x = noise((1, 40, 40), "u2")
    right = x.transpose(0, 2, 1).copy()
    np.testing.assert_array_equal(convert_layout(x, "ncl", "nlc", out=x), right)


def test_a_layout_knows_its_axes():
    described = [(layout.ndim, layout.channel_axis, layout.is_channels_first) for layout in DataLayout]
    assert described == [
        (3, 1, True),
        (3, 2, False),
        (4, 1, True),
        (4, 3, False),
        (5, 1, True),
        (5, 4, False),
    ]
    assert DataLayout("ndhwc").to_permutation("NCDHW") == (0, 4, 1, 2, 3)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((8, 3, 480, 640), "NCHW"),
        ((1, 56, 56, 64), "NHWC"),
        ((4, 16000, 2), "NLC"),
        ((1, 32, 9, 9, 9), "NCDHW"),
    ],
)
def test_inference(shape, layout):
    assert infer_layout(shape) == layout


@pytest.mark.parametrize(
    "shape", [(1, 64, 64, 64), (1, 512, 3, 3), (1, 3, 9, 3), (1, 80, 3000), (1, 32, 48, 64)]
)
def test_an_ambiguous_shape(shape):
    with pytest.raises(ValueError, match="ambiguous"):
        infer_layout(shape)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: convert_layout(np.ones((1, 2, 3)), "NCL", "NCHW"),
            ValueError,
            "no conversion between ranks",
        ),
        (lambda: DataLayout.NCHW.to_permutation("NDHWC"), ValueError, "no conversion between ranks"),
        (lambda: convert_layout(np.ones((1, 2, 3)), "NCHW", "NHWC"), ValueError, "x has shape"),
        (lambda: convert_layout(np.ones((1, 2, 3)), "CHW", "NLC"), ValueError, "source is 'CHW'"),
        (lambda: convert_layout(np.ones((1, 2, 3), object), "NCL", "NLC"), TypeError, "objects"),
        (lambda: infer_layout((3, 3)), ValueError, "3, 4 or 5 axes"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(("dtype", "offset"), [("c8", 4), ("V8", 1), ("S4", 2), ("u1,u1", 1)])
def test_the_kernels_get_only_elements_that_are_aligned_as_words(dtype, offset):
    def shifted(shape):
        memory = np.arange(1000, dtype=np.uint64).view(np.uint8)[offset:]
        return memory[: 600 * np.dtype(dtype).itemsize].view(dtype).reshape(shape)

    x = shifted((1, 20, 30))
    right = x.transpose(0, 2, 1).tobytes()
    assert convert_layout(x, "NCL", "NLC").tobytes() == right
    assert convert_layout(x.copy(), "NCL", "NLC", out=shifted((1, 30, 20))).tobytes() == right
    aligned = np.empty((1, 30, 20), dtype)
    assert try_permute(x.copy(), (0, 2, 1), aligned)
    assert not try_permute(x, (0, 2, 1), aligned)
    assert not try_permute(x.copy(), (0, 2, 1), shifted((1, 30, 20)))


@pytest.mark.parametrize("ndim", range(6))
def test_only_an_exchange_of_the_last_two_runs_of_axes_is_a_transpose(ndim):
    axes = tuple(range(ndim))
    exchanges = {axes[:a] + axes[b:] + axes[a:b] for a, b in itertools.combinations(axes, 2)}
    x = np.arange(math.factorial(ndim + 1)).reshape(range(2, ndim + 2))
    for order in itertools.permutations(axes):
        out = np.full(x.transpose(order).shape, -1)
        assert try_permute(x, order, out) == swaps_last_runs(order) == (order in exchanges)
        np.testing.assert_array_equal(out, x.transpose(order) if order in exchanges else -1)
