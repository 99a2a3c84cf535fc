import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import fastops
from fastops import nn
from fastops.layout import DataLayout
from fastops.runner.references.networks import strided_windows
from tests.nn.tensors import assert_close, blank, laid_out, normal

channels = st.sampled_from([1, 2, 3, 4, 5, 8, 9, 16, 17, 35])


@st.composite
def axes(draw):
    size, window, stride = draw(st.integers(1, 19)), draw(st.integers(1, 5)), draw(st.integers(1, 3))
    pads = tuple(draw(st.integers(0, window // 2)) for _ in range(2))
    assume(size + sum(pads) >= window)
    return size, window, stride, pads


@given(channels, axes(), axes(), st.sampled_from(["NCHW", "NHWC"]))
def test_pools(tier, channels, down, across, layout):
    size, window, stride, padding = zip(down, across, strict=True)
    x = normal(2, channels, *size)
    seen = strided_windows(x.astype(float), window, stride, padding, (1, 1), np.nan)
    for pool, options, right in [
        (nn.max_pool2d, {}, np.nanmax(seen, (4, 5))),
        (nn.avg_pool2d, {}, np.nansum(seen, (4, 5)) / np.prod(window)),
        (nn.avg_pool2d, {"count_include_pad": False}, np.nanmean(seen, (4, 5))),
        (nn.avg_pool2d, {"divisor_override": 7}, np.nansum(seen, (4, 5)) / 7),
    ]:
        right = laid_out(right, layout)
        out = blank(right.shape)
        pool(laid_out(x, layout), window, stride=stride, padding=padding, layout=layout, out=out, **options)
        assert_close(out, right, scale=1)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_dilated_bands_on_threads(tier, layout):
    x, padding = normal(2, 19, 90, 70), ((2, 2), (2, 2))
    right = strided_windows(x.astype(float), (3, 3), (2, 2), padding, (2, 2), -np.inf).max((4, 5))
    with fastops.use_threads(3):
        found = nn.max_pool2d(laid_out(x, layout), 3, stride=2, padding=2, dilation=2, layout=layout)
    assert_close(found, laid_out(right, layout), 0)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(("window", "stride"), [(9, 1), (8, 8), (3, 11), (70, 20)])
def test_few_channels_of_long_rows(tier, layout, window, stride):
    x, padding = normal(1, 3, 75, 131), ((1, 0), (1, 1))
    seen = strided_windows(x.astype(float), (window,) * 2, (stride,) * 2, padding, (1, 1), np.nan)
    options = {"stride": stride, "padding": padding, "layout": layout}
    with fastops.use_threads(3):
        assert_close(
            nn.max_pool2d(laid_out(x, layout), window, **options),
            laid_out(np.nanmax(seen, (4, 5)), layout),
            0,
        )
        means = nn.avg_pool2d(laid_out(x, layout), window, count_include_pad=False, **options)
    assert_close(means, laid_out(np.nanmean(seen, (4, 5)), layout))


@pytest.mark.parametrize("channels", [1, 16])
def test_max_pool_keeps_nan(tier, channels):
    x = np.tile(np.float32([np.nan, 1, 1, np.nan, -np.inf, -np.inf]), (1, channels, 1, 2))
    np.testing.assert_array_equal(nn.max_pool2d(x, (1, 2))[0, -1, 0], [np.nan, np.nan, -np.inf] * 2)


def test_ceil_mode(tier):
    assert nn.max_pool2d([[[1, 2, 3]]], (1, 2), padding=(0, 1), ceil_mode=True).tolist() == [[[1, 3]]]
    assert nn.avg_pool2d([[[1, 2, 3]]], (1, 2), ceil_mode=True).tolist() == [[[1.5, 3]]]
    found = nn.avg_pool2d([[[3, 6, 9, 12]]], (1, 3), stride=2, padding=(0, 1), ceil_mode=True)
    assert found.tolist() == [[[3, 9, 6]]]


@given(st.sampled_from(list(DataLayout)), channels | st.sampled_from([300, 530]), st.integers(1, 90))
def test_global_average(tier, layout, channels, length):
    x = normal(2, channels, length, *[3] * (layout.ndim - 3))
    right = laid_out(x.mean(tuple(range(2, x.ndim)), float, keepdims=True), layout)
    assert_close(
        nn.global_avg_pool(laid_out(x, layout), layout=layout, out=blank(right.shape)), right, scale=1
    )


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_global_average_of_many_and_of_infinity(tier, layout):
    x = np.full((1, 2, 600, 600), 0.1, np.float32)
    x[0, 1, 0, 0] = np.inf
    assert_close(nn.global_avg_pool(laid_out(x, layout), layout=layout).ravel(), np.array([0.1, np.inf]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nn.max_pool2d(x, 0), "size is 0"),
        (lambda x: nn.max_pool2d(x, 5), "height of 4"),
        (lambda x: nn.max_pool2d(x, 3, padding=2), "more than half"),
        (lambda x: nn.avg_pool2d(x, 2, divisor_override=0), "divisor_override is 0"),
        (lambda x: nn.global_avg_pool(x[:, :, :0]), "no pixels"),
        (lambda x: nn.global_avg_pool(x[0]), "layout is NCHW, which has 4 axes"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(normal(1, 2, 4, 4))


def test_a_huge_window_costs_no_more_than_the_image():
    x = np.ones((1, 128, 128, 128), np.float32)
    assert nn.max_pool2d(x, 2**30, ceil_mode=True, layout="NHWC").shape == (1, 1, 1, 128)


def test_the_mean_of_many_like_values(tier):
    assert nn.avg_pool2d(np.full((1, 1, 224, 224), 0.1, np.float32), 224).item() == pytest.approx(
        0.1, rel=1e-5
    )
