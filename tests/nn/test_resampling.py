import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops import nn
from fastops.nn._resampling import bind_resample
from tests.memory_layouts import fenced
from tests.nn.tensors import assert_close, blank, laid_out, normal

lengths = st.integers(1, 19) | st.sampled_from([32, 33, 70])
channel_counts = st.sampled_from([1, 2, 3, 4, 7, 8, 15, 16, 17, 40])
layouts = st.sampled_from(["NCHW", "NHWC"])


def table(sources, outputs, taps, ordered):
    indices = np.random.default_rng([sources, outputs]).integers(sources, size=(outputs, taps), dtype=np.intp)
    return fenced(np.sort(indices, 0) if ordered else indices), normal(outputs, taps)


def by_tables(x, rows, columns):
    lines = np.einsum("ncyxt,xt->ncyx", x.astype(float)[..., columns[0]], columns[1])
    return np.einsum("ncytx,yt->ncyx", lines[:, :, rows[0]], rows[1])


@given(
    st.tuples(*[lengths] * 4), channel_counts, st.integers(1, 5), st.integers(1, 5), st.booleans(), layouts
)
def test_any_tables(tier, sides, channels, down, across, ordered, layout):
    x = normal(2, channels, *sides[:2])
    rows, columns = table(sides[0], sides[2], down, ordered), table(sides[1], sides[3], across, ordered)
    right = laid_out(by_tables(x, rows, columns), layout)
    out = blank(right.shape)
    bind_resample(laid_out(x, layout), out, rows, columns, layout == "NHWC")()
    assert_close(out, right)


def test_a_bound_call_follows_its_input_the_tier_and_the_threads(tier):
    x, out = normal(2, 8, 40, 50), blank((2, 8, 90, 110))
    rows, columns = table(40, 90, 2, True), table(50, 110, 2, True)
    call = bind_resample(x, out, rows, columns, False)
    for name, threads in [(tier, 1), (tier, 1), (tier, 3), *((one, 3) for one in fastops.available_tiers())]:
        x *= -1
        expected = blank(out.shape)
        with fastops.use_tier(name), fastops.use_threads(threads):
            call()
            bind_resample(x, expected, rows, columns, False)()
        np.testing.assert_array_equal(out, expected)
        assert_close(out, by_tables(x, rows, columns))


@given(lengths, lengths, channel_counts, st.integers(1, 3), layouts)
def test_nearest_copies_every_value_exactly(tier, height, width, channels, factor, layout):
    x = normal(2, channels, height, width)
    x.flat[::3] = np.resize(np.float32([np.nan, np.inf, -0.0, 1e-42]), x.flat[::3].size)
    right = laid_out(x.repeat(factor, 2).repeat(factor, 3), layout)
    found = nn.upsample(laid_out(x, layout), scale_factor=factor, layout=layout, out=blank(right.shape))
    np.testing.assert_array_equal(found.view(np.int32), right.view(np.int32))


@pytest.mark.parametrize(
    ("options", "right"),
    [
        ({"size": (1, 2)}, [0, 8]),
        ({"size": (1, 2), "mode": "nearest-exact"}, [0, 16]),
        ({"scale_factor": (1, 2), "mode": "bilinear"}, [0, 2, 6, 10, 14, 16]),
        ({"scale_factor": (1, 1.6), "mode": "bilinear"}, [0, 3.5, 8.5, 13.5]),
        ({"size": (1, 5), "mode": "bilinear", "align_corners": True}, [0, 4, 8, 12, 16]),
        ({"size": (1, 5), "mode": "bicubic", "align_corners": True}, [0, 3.25, 8, 12.75, 16]),
    ],
)
def test_where_each_mode_looks(options, right):
    assert_close(nn.upsample([[[0, 8, 16]]], **options), np.array([[right]]))


@pytest.mark.parametrize("mode", ["nearest", "bicubic"])
def test_threads_and_memory_orders_agree(tier, mode):
    x = normal(3, 20, 31, 37)
    turned = laid_out(x, "NHWC").transpose(0, 3, 1, 2)
    with fastops.use_threads(1):
        right = nn.upsample(x, (70, 50), mode=mode)
    with fastops.use_threads(3):
        np.testing.assert_array_equal(nn.upsample(x, (70, 50), mode=mode), right)
        found = nn.upsample(
            turned, (70, 50), mode=mode, out=laid_out(0 * right, "NHWC").transpose(0, 3, 1, 2)
        )
    np.testing.assert_array_equal(found, right)
    assert nn.upsample(x[:0], 5, mode=mode).shape == (0, 20, 5, 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either size or scale_factor"),
        ({"size": 2, "scale_factor": 2}, "either size or scale_factor"),
        ({"size": 0}, "size is 0"),
        ({"scale_factor": 0.1}, "scale_factor is 0.1"),
        ({"scale_factor": np.nan}, "scale_factor is nan"),
        ({"size": 2, "mode": "area"}, "mode is 'area'"),
        ({"size": 2, "align_corners": True}, "does not interpolate"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        nn.upsample(normal(1, 3, 3), **options)


@pytest.mark.parametrize(
    ("indices", "message"), [([[0], [3]], "index 3"), ([[-1], [0]], "index -1"), ([[0]], "for each output")]
)
def test_tables_are_checked(indices, message):
    wrong = np.array(indices, np.intp), np.ones(np.shape(indices), np.float32)
    with pytest.raises(ValueError, match=message):
        bind_resample(normal(1, 1, 3, 3), blank((1, 1, 2, 2)), table(3, 2, 1, True), wrong, False)()
