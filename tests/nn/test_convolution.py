import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import fastops
from fastops import nn
from fastops.runner.references.networks import ACTIVATIONS, convolution
from tests.nn.tensors import assert_close, blank, laid_out, normal

LAYOUTS = ["NCHW", "NHWC"]
ONE = ((1, 1), (1, 1))
widths = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 48, 65])


def two(strategy):
    return st.tuples(strategy, strategy)


def check(x, weight, layout, extras=(True, True, "relu"), algorithm="direct", **geometry):
    has_bias, has_residual, activation = extras
    sums = convolution(x, weight, **geometry)
    bias, residual = normal(len(weight), seed=2), normal(*sums.shape, seed=3)
    sums += has_bias * bias[:, None, None] + has_residual * residual.astype(float)
    right = laid_out(ACTIVATIONS[activation](sums), layout)
    found = nn.conv2d(
        laid_out(x, layout),
        weight,
        bias if has_bias else None,
        residual=laid_out(residual, layout) if has_residual else None,
        activation=activation,
        layout=layout,
        algorithm=algorithm,
        out=blank(right.shape),
        **geometry,
    )
    assert_close(found, right, 1e-5 if algorithm == "direct" else 1e-4, max(np.abs(sums).max(), 1))


extras = st.tuples(st.booleans(), st.booleans(), st.sampled_from(list(ACTIVATIONS)))


@given(
    st.integers(1, 2),
    st.tuples(st.sampled_from([1, 1, 2, 3]), widths, widths)
    | st.tuples(widths, st.just(1), st.integers(1, 5)),
    two(st.integers(1, 14)),
    two(st.integers(1, 4)),
    st.fixed_dictionaries(
        {
            "stride": two(st.integers(1, 3)),
            "padding": two(two(st.integers(0, 4))),
            "dilation": two(st.integers(1, 2)),
        }
    ),
    st.sampled_from(LAYOUTS),
    extras,
)
def test_any_geometry(tier, images, channels, size, window, geometry, layout, extras):
    groups, inputs, outputs = channels
    for n, k, pads, step in zip(size, window, geometry["padding"], geometry["dilation"], strict=True):
        assume(n + sum(pads) > (k - 1) * step)
    x, weight = normal(images, groups * inputs, *size), normal(groups * outputs, inputs, *window, seed=1)
    check(x, weight, layout, extras, groups=groups, **geometry)


@given(
    st.sampled_from([4, 16, 21, 40]),
    two(st.integers(1, 30)),
    st.sampled_from([(3, 3), (5, 5), (7, 7), (2, 5)]),
    two(st.integers(1, 2)),
    two(two(st.sampled_from([0, 1, 1, 2, 3, 6]))),
    st.sampled_from(LAYOUTS),
    extras,
)
def test_depthwise_windows_that_slide(tier, channels, size, window, stride, padding, layout, extras):
    assume(all(n + sum(pads) >= k for n, k, pads in zip(size, window, padding, strict=True)))
    x, weight = normal(2, channels, *size), normal(channels, 1, *window, seed=1)
    check(x, weight, layout, extras, groups=channels, stride=stride, padding=padding)


@given(
    st.integers(1, 3),
    two(widths),
    two(st.integers(3, 26)),
    two(two(st.integers(0, 3))),
    st.sampled_from(LAYOUTS),
    extras,
)
def test_winograd(tier, images, channels, size, padding, layout, extras):
    x, weight = normal(images, channels[0], *size), normal(*channels[::-1], 3, 3, seed=1)
    check(x, weight, layout, extras, "winograd", padding=padding)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("shape", "weight", "groups", "algorithm"),
    [
        ((1, 600, 5, 7), (70, 600, 1, 1), 1, "direct"),  # several blocks in one run
        ((1, 530, 4, 4), (9, 530, 2, 2), 1, "direct"),
        ((2, 70, 9, 9), (150, 70, 3, 3), 1, "direct"),  # several runs in a block
        ((1, 4, 12, 12), (10, 2, 9, 9), 2, "direct"),  # more runs than a block takes
        ((1, 3, 40, 41), (20, 3, 7, 7), 1, "direct"),
        ((1, 1, 20, 150), (6, 1, 9, 128), 1, "direct"),
        ((2, 35, 60, 70), (35, 1, 3, 3), 35, "direct"),  # several bands
        ((1, 130, 13, 15), (140, 130, 3, 3), 1, "winograd"),
        ((1, 100, 5, 9), (150, 100, 3, 3), 1, "winograd"),
        ((1, 100, 4, 9), (150, 100, 3, 3), 1, "winograd"),  # fewer tiles than the registers take
        ((1, 260, 7, 7), (300, 260, 3, 3), 1, "winograd"),
        ((2, 20, 37, 39), (24, 20, 3, 3), 1, "winograd"),
    ],
)
def test_across_blocks_and_threads(tier, layout, shape, weight, groups, algorithm):
    x, weight = normal(*shape), normal(*weight, seed=1)
    layer, results = nn.Conv2d(weight, padding=1, groups=groups, algorithm=algorithm), []
    for threads in (1, 3):
        with fastops.use_threads(threads):
            check(x, weight, layout, algorithm=algorithm, padding=ONE, groups=groups)
            results.append(layer(laid_out(x, layout), layout=layout))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("place", [(0, 0), (7, 8), (15, 15)])
def test_winograd_keeps_a_wild_value_in_its_windows(tier, layout, value, place):
    x, weight = normal(1, 16, 16, 16), normal(16, 16, 3, 3, seed=1) / 8
    x[(0, 5, *place)] = value
    found = nn.conv2d(laid_out(x, layout), weight, padding=1, layout=layout, algorithm="winograd")
    assert_close(found, laid_out(convolution(x, weight, padding=ONE), layout), 1e-4)


def test_an_infinite_weight_spoils_only_its_filter(tier):
    x, weight = np.abs(normal(1, 16, 12, 12)), normal(16, 16, 3, 3, seed=1)
    weight[3, 2, 1, 1] = np.inf
    assert_close(nn.conv2d(x, weight, algorithm="winograd"), convolution(x, weight))


def test_auto_takes_winograd_only_where_it_saves_work():
    def same(shape, algorithm):
        x, weight = normal(*shape), normal(shape[-1], shape[-1], 3, 3)
        auto, named = (nn.Conv2d(weight, algorithm=name)(x, layout="NHWC") for name in ("auto", algorithm))
        return np.array_equal(auto, named)

    assert same((1, 30, 30, 64), "winograd")
    assert not same((1, 30, 30, 64), "direct")
    assert same((1, 3, 3, 64), "direct")


def test_same_padding_with_dilation(tier):
    found = nn.conv2d([[[[1, 2, 3, 4, 5]]]], [[[[1, 1, 1]]]], dilation=2, padding="SAME")
    assert found.ravel().tolist() == [4, 6, 9, 6, 8]


def test_a_layer_keeps_its_own_weights_on_every_tier():
    x, weight, bias = normal(1, 20, 9, 9), normal(40, 20, 3, 3), normal(40)
    layer, right = nn.Conv2d(weight, bias), laid_out(convolution(x, weight) + bias[:, None, None], "NHWC")
    weight[:], bias[:] = 0, 0
    for tier in fastops.available_tiers():
        with fastops.use_tier(tier):
            assert_close(layer(laid_out(x, "NHWC"), layout="nhwc"), right, 1e-4)
            layer = pickle.loads(pickle.dumps(layer))


def test_views_one_image_no_images_and_in_place():
    x, weight = normal(2, 4, 6, 12)[..., ::2], normal(4, 4, 3, 3)
    right, layer = convolution(x, weight, padding=ONE), nn.Conv2d(weight.astype(">f4"), padding=1)
    assert_close(layer(x), right)
    assert_close(layer(x[1], residual=x[1]), right[1] + x[1])
    assert layer(x[:0]).shape == (0, 4, 6, 6)
    both = x.copy()
    assert layer(both, residual=both, out=both) is both
    assert_close(both, right + x)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_there_is_no_im2col_buffer(layout):
    x, layer = laid_out(normal(1, 8, 200, 200), layout), nn.Conv2d(normal(8, 8, 5, 5), padding=2)
    tracemalloc.start()
    with fastops.use_threads(1):
        layer(x, layout=layout)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * x.nbytes


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": np.zeros((1, 4, 5, 5))}, TypeError, r"x has dtype float64.*astype\(np.float32\)"),
        ({"x": normal(5, 5)}, ValueError, "x has shape"),
        ({"x": normal(1, 4, 2, 5)}, ValueError, "height of 2"),
        ({"layout": "NHWC"}, ValueError, "5 channels.*takes 4"),
        ({"layout": "NCL"}, ValueError, "layout is NCL"),
        ({"weight": normal(6, 4, 3)}, ValueError, "weight has shape"),
        ({"bias": normal(5)}, ValueError, r"bias has shape \(5,\), not \(6,\)"),
        ({"groups": 4}, ValueError, "groups is 4"),
        ({"stride": 0}, ValueError, "stride is 0"),
        ({"stride": 1.5}, TypeError, "stride must be an integer"),
        ({"dilation": (1, 1, 1)}, ValueError, "dilation is"),
        ({"padding": -1}, ValueError, "padding is -1"),
        ({"padding": 2**62}, ValueError, "padding is .* at most"),
        ({"padding": "same", "stride": 2}, ValueError, "stride of 1"),
        ({"activation": "swish"}, ValueError, "activation is 'swish', not one of"),
        ({"residual": normal(1, 6, 3, 1)}, ValueError, "residual has shape"),
        ({"algorithm": "winograd", "stride": 2}, ValueError, "algorithm is winograd"),
        ({"out": blank((1, 6, 3))}, ValueError, "out has shape"),
    ],
)
def test_errors(change, error, message):
    with pytest.raises(error, match=message):
        nn.conv2d(**{"x": normal(1, 4, 5, 5), "weight": normal(6, 4, 3, 3), **change})


def test_winograd_overflows_only_where_the_result_does(tier):
    x, weight = np.ones((1, 16, 12, 12), np.float32), np.full((40, 16, 3, 3), 100, np.float32)
    x[0, 0, 6, 6], weight[0] = 1e36, 1
    found, right = (nn.conv2d(x, weight, algorithm=name) for name in ("winograd", "direct"))
    np.testing.assert_array_equal(found, right)
