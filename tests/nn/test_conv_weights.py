import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastops
from fastops._kernels.nn.drivers import PreparedConv
from fastops.nn._activations import activation_spec
from fastops.nn._conv_weights import ConvWeights
from fastops.nn._geometry import slide, windows
from fastops.nn._pooling import bind_pool
from fastops.runner.references.networks import convolution, strided_windows
from tests.nn.tensors import assert_close, blank, laid_out, normal

LAYERS = [
    ((70, 64, 3, 3), 1, "winograd"),
    ((70, 64, 1, 1), 1, "pointwise"),
    ((10, 32, 3, 2), 2, "direct"),
    ((64, 1, 3, 3), 64, "depthwise"),
    ((128, 1, 3, 3), 64, "depthwise"),
]


def bound(filters, x, channels_last):
    """The call, its output and its axes."""
    axes, shape = slide(windows(filters.shape[2:], 1, 1, 0), x.shape, channels_last, filters.shape[0])
    out = blank(shape)
    return filters.bind(x, None, out, axes, channels_last, activation_spec(None)), out, axes


@pytest.mark.parametrize(("shape", "groups", "method"), LAYERS)
def test_bound_calls_follow_their_arrays_in_both_layouts(tier, shape, groups, method):
    weight, first = normal(*shape), normal(1, 64, 18, 18)
    filters = ConvWeights(weight.copy(), None, groups)
    for layout in ("NHWC", "NCHW"):
        x = laid_out(first, layout)
        call, out, axes = bound(filters, x, layout == "NHWC")
        assert filters.method(1, axes, True) == method
        for values in (first, np.where(first > 3.5, np.float32("nan"), first), -first):
            x[...] = laid_out(values, layout)
            call()
            assert_close(out, laid_out(convolution(values, weight, groups=groups), layout), 1e-4)


@pytest.mark.parametrize(("shape", "groups"), [layer[:2] for layer in LAYERS])
def test_packed_weights_replace_the_original(tier, shape, groups):
    weight = normal(*shape).copy()
    filters, original = ConvWeights(weight, None, groups), weakref.ref(weight)
    del weight
    bound(filters, normal(1, 18, 18, 64), True)
    assert original() is None
    np.testing.assert_array_equal(filters.weight(), normal(*shape))


def test_threads_may_bind_at_once():
    weight, x = normal(64, 64, 3, 3), normal(1, 64, 10, 10)
    filters, layouts = ConvWeights(weight, None, 1), ["NHWC", "NCHW"] * 4
    with ThreadPoolExecutor(4) as pool:
        calls = list(pool.map(lambda layout: bound(filters, laid_out(x, layout), layout == "NHWC"), layouts))
    for (call, out, _), layout in zip(calls, layouts, strict=True):
        call()
        assert_close(out, laid_out(convolution(x, weight), layout), 1e-4)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("shape", "groups"), [layer[:2] for layer in LAYERS])
def test_a_bound_call_gives_the_same_bits_on_other_thread_counts(shape, groups, layout):
    filters, x = ConvWeights(normal(*shape), None, groups), laid_out(normal(2, 64, 40, 40), layout)
    with fastops.use_threads(2):
        call, out, _ = bound(filters, x, layout == "NHWC")
        call()
    first = out.copy()
    for threads in (1, 5, 2):
        out[...] = np.nan
        with fastops.use_threads(threads):
            call()
        np.testing.assert_array_equal(out, first)


def test_one_plan_runs_on_several_arrays_at_once():
    weight, images = normal(10, 6, 3, 3), [normal(1, 6, 30, 30, seed=seed) for seed in range(8)]
    axes, shape = slide(windows((3, 3), 1, 1, 0), images[0].shape, False, 10)
    layer, outs = (
        PreparedConv((1, 6, 10, 1, axes, False), activation_spec(None)),
        [blank(shape) for _ in images],
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x, out: layer(x, weight, None, None, out), images, outs))
    for x, out in zip(images, outs, strict=True):
        assert_close(out, convolution(x, weight))


def test_a_bound_pool_follows_its_array():
    x = normal(2, 3, 6, 8)
    axes, shape = slide(windows((2, 2), 2, 1, 0), x.shape, False, 3)
    out = blank(shape)
    call = bind_pool("max", x, out, axes, False)
    x *= -1
    call()
    assert_close(out, strided_windows(x, (2, 2), (2, 2), [(0, 0)] * 2, (1, 1), 0).max((4, 5)), 0)
