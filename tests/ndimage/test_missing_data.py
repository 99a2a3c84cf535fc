"""`nan_policy`, and NumPy's reductions under `generic_filter` and `vectorized_filter`."""

import sys
import warnings
from functools import partial

import numpy as np
import pytest
import scipy.ndimage
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import fastops
from fastops import image, ndimage
from fastops._kernels.morphology.drivers import RANK_METHODS, gapped_rank_filter

PLAIN = [np.mean, np.median, np.std, np.var, np.sum, np.min, np.max]
REDUCTIONS = PLAIN + [
    getattr(np, f"nan{name}") for name in ["mean", "median", "std", "var", "sum", "min", "max"]
]
PADDING = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}
RING = np.array([[1, 1, 1, 1], [1, 0, 0, 1], [0, 1, 1, 0]], bool)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def frame(shape, dtype="f8", seed=0):
    """Return noise on an offset with a plateau, dead pixels of both signs and a dead corner."""
    rng = np.random.default_rng(seed)
    pixels = rng.normal(100, 20, shape).astype(dtype)
    pixels[tuple(slice(n // 2, n // 2 + 4) for n in shape)] = 90
    if pixels.dtype.kind == "f":
        pixels[rng.random(shape) < 0.1] = np.nan
        pixels[tuple(slice(min(4, n // 2)) for n in shape)] = -np.nan
    return pixels


def windows(pixels, cells, mode="reflect", cval=0.0):
    """Return each pixel's window as a last axis of float64."""
    widths, wide = [(n // 2, (n - 1) // 2) for n in cells.shape], pixels.astype(float)
    padded = (
        np.pad(wide, widths, PADDING[mode]) if mode in PADDING else np.pad(wide, widths, constant_values=cval)
    )
    return np.ascontiguousarray(sliding_window_view(padded, cells.shape)[..., cells])


def ranked(values, rank_of):
    present = (~np.isnan(values)).sum(-1)
    ranks = np.clip(rank_of(present), 0, np.maximum(present - 1, 0)).astype(int)
    return np.take_along_axis(np.sort(values), ranks[..., None], -1)[..., 0]


@pytest.mark.parametrize("function", REDUCTIONS)
def test_generic_filter_gives_numpys_bits(tier, function):
    for shape, dtype, cells, mode, cval in [
        ((9, 37), "f8", np.ones((5, 5), bool), "reflect", 0),
        ((19, 5), ">f4", RING, "constant", np.nan),
        ((12, 15), "f4", np.ones((2, 3), bool), "constant", 0.1),
        ((8, 21), "u1", np.ones((3, 3), bool), "constant", np.nan),
        ((8, 21), "i2", np.ones((3, 3), bool), "mirror", 0),
        ((20, 23), "f8", np.ones((17, 18), bool), "wrap", 0),
        ((5, 6, 7), "f4", np.ones((3, 2, 3), bool), "nearest", 0),
        ((40,), "f8", np.ones(7, bool), "mirror", 0),
        ((1, 1), "f8", np.ones((1, 1), bool), "reflect", 0),
    ]:
        pixels = frame(shape, dtype)
        right = function(windows(pixels, cells, mode, cval), -1)
        for given in (pixels, np.asfortranarray(pixels)):
            found = ndimage.generic_filter(
                given, function, footprint=cells, output=float, mode=mode, cval=cval
            )
            assert_array_equal(found, right, strict=True)


@pytest.mark.parametrize("function", REDUCTIONS)
@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_generic_filter_is_scipys(function, dtype):
    pixels = frame((7, 3, 8), dtype)[::-1]
    options = {"footprint": RING, "origin": (1, -1), "axes": (0, 2), "mode": "constant", "cval": 7}
    right = scipy.ndimage.generic_filter(pixels, function, **options)
    assert_array_equal(ndimage.generic_filter(pixels, function, **options), right, strict=True)
    assert ndimage.generic_filter(pixels, function, output=pixels, **options) is pixels
    assert_array_equal(pixels, right)


@pytest.mark.skipif(not hasattr(scipy.ndimage, "vectorized_filter"), reason="SciPy 1.16 added it")
@pytest.mark.parametrize("function", REDUCTIONS)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "?"])
def test_vectorized_filter_is_scipys(function, dtype, monkeypatch):
    pixels = frame((6, 3, 7), dtype)
    monkeypatch.setitem(sys.modules, "scipy.ndimage._filters", None)  # so that ours cannot hand the call back
    for options in [
        {"size": (3, 1, 4), "mode": "grid-mirror"},
        {"footprint": RING, "axes": (2, 0), "origin": (1, -1), "mode": "constant", "cval": 1},
        {"size": 3, "axes": -1, "mode": "valid"},
        {"size": 2, "output": np.empty(pixels.shape, "f4")},
    ]:
        right = scipy.ndimage.vectorized_filter(pixels, function, **options).copy()
        found = ndimage.vectorized_filter(pixels, function, **options)
        assert found.dtype == right.dtype
        assert_allclose(found * 1.0, right * 1.0, *[2e-6 if "f4" in (dtype, right.dtype) else 1e-13] * 2)


def test_accelerated_reductions_run_here():
    pixels = frame((9, 12))
    names = [name for name in ("generic_filter", "vectorized_filter") if hasattr(scipy.ndimage, name)]
    with fastops.accelerate("scipy"):
        for name in names:
            with pytest.warns(RuntimeWarning, match="NaN alone"):  # which are not NumPy's words
                found = getattr(scipy.ndimage, name)(pixels, np.nanmedian, size=3)
            assert_array_equal(found, np.nanmedian(windows(pixels, np.ones((3, 3), bool)), -1))


@pytest.mark.parametrize("function", [np.nanmean, np.nanmedian, np.nanstd, np.nanmin])
def test_only_an_empty_window_warns(function):
    with pytest.warns(RuntimeWarning, match="NaN alone"):
        ndimage.generic_filter([np.nan, np.nan, np.nan, 1], function, 3)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ndimage.generic_filter([1, np.nan, np.nan, 1], function, 3)


def test_other_functions_go_to_scipy_once(monkeypatch):
    calls = []

    def middle(values, scale=1):
        calls.append(None)
        return scale * values[1]

    with fastops.accelerate("scipy") as acceleration:
        assert scipy.ndimage.generic_filter([1, 2], middle, 3).tolist() == [1, 2]
        assert ndimage.generic_filter([1, 2], middle, 3, extra_arguments=(2,)).tolist() == [2, 4]
        assert ndimage.generic_filter([1.0, 5.0], np.var, 2, extra_keywords={"ddof": 1}).tolist() == [0, 8]
    assert len(calls) == 4
    assert "function is not NumPy's" in str(acceleration.report())
    monkeypatch.setitem(sys.modules, "scipy.ndimage._filters", None)
    with pytest.raises(NotImplementedError, match="function is not NumPy's"):
        ndimage.generic_filter([1, 2], middle, 3)


@pytest.mark.parametrize("method", RANK_METHODS.values())
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_both_methods_rank_across_blocks_and_threads(tier, method, dtype):
    pixels, ranks = frame((40, 530), dtype), (np.arange(9, dtype=np.int32) - 1) // 2
    pixels[20, 100:110], pixels[30, 100:110] = np.inf, -np.inf
    found = np.empty_like(pixels)
    with fastops.use_threads(3):
        gapped_rank_filter(pixels, found, [(1, 1, 0), (2, 1, 0)], RING, 0, ranks, True, dtype == "f4", method)
    assert_array_equal(found, np.nanmedian(windows(pixels, RING), -1).astype(dtype))


RANKS = [
    (ndimage.minimum_filter, lambda m: 0 * m),
    (ndimage.maximum_filter, lambda m: m),
    (ndimage.median_filter, lambda m: m // 2),
    (partial(ndimage.percentile_filter, percentile=30), lambda m: m * 30 // 100),
    (partial(ndimage.percentile_filter, percentile=100), lambda m: m),
    (partial(ndimage.rank_filter, rank=6), lambda m: 0 * m + 6),
    (partial(ndimage.rank_filter, rank=-3), lambda m: m - 3),
]


@pytest.mark.parametrize(("function", "rank_of"), RANKS)
def test_ranks_count_among_the_values_present(tier, function, rank_of):
    for dtype, cells, mode in [
        ("f4", np.ones((3, 5), bool), "reflect"),
        (">f8", RING, "constant"),
        ("u2", np.ones((3, 3), bool), "constant"),
        ("f8", np.ones((19, 17), bool), "nearest"),
    ]:
        pixels = frame((21, 35), dtype)
        if dtype != "u2":
            pixels[10:14, :6], pixels[15:19, :6] = np.inf, -np.inf
        found = function(pixels, footprint=cells, output=float, mode=mode, cval=np.nan, nan_policy="omit")
        assert_array_equal(found, ranked(windows(pixels, cells, mode, np.nan), rank_of))


def gaussian_weights(sigma, radius):
    line = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return np.outer(line, line)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize(("mode", "cval"), [("reflect", 0), ("constant", 5), ("constant", np.nan)])
@pytest.mark.parametrize(
    ("function", "weights"),
    [
        (partial(ndimage.uniform_filter, size=(3, 4)), np.ones((3, 4))),
        (partial(ndimage.gaussian_filter, sigma=0.6), gaussian_weights(0.6, 2)),
    ],
)
def test_smoothing_is_renormalized(tier, function, weights, mode, cval, dtype):
    pixels = frame((30, 41), "f8" if dtype == "c16" else dtype)
    values = windows(pixels, weights > 0, mode, cval)
    right = np.nansum(values * weights.ravel(), -1) / (~np.isnan(values) @ weights.ravel())
    unit = 1 + 1j if dtype == "c16" else 1
    found = function(pixels * unit, mode=mode, cval=cval * unit, nan_policy="omit")
    assert found.dtype == dtype
    assert_allclose(found, right * unit, 1e-6 if dtype == "f4" else 1e-14)
    plain = function(pixels * unit, mode=mode, cval=cval * unit)
    assert_array_equal(found[~np.isnan(plain)], plain[~np.isnan(plain)])


def test_whole_windows_at_a_constant_border_keep_their_bits():
    """Some of these Gaussians have weights whose sum is not exactly 1."""
    pixels = np.random.default_rng(0).random((30, 30))
    pixels[15, 15] = np.nan
    for sigma in np.linspace(0.4, 2, 17):
        smooth = partial(ndimage.gaussian_filter, pixels, sigma, mode="constant", cval=5)
        whole = ~np.isnan(plain := smooth())
        assert_array_equal(smooth(nan_policy="omit")[whole], plain[whole])


def test_the_far_tail_of_a_gaussian_fills_a_wide_gap():
    pixels = np.full(41, np.nan, "f4")
    pixels[0] = 3
    found = ndimage.gaussian_filter(pixels, 1, radius=20, nan_policy="omit")
    assert_array_equal(found, [3] * 21 + [np.nan] * 20)


FILTERS = [
    partial(ndimage.gaussian_filter, sigma=1),
    *(partial(function, size=3) for function in (ndimage.uniform_filter, *(one for one, _ in RANKS))),
]


@pytest.mark.parametrize("function", FILTERS)
def test_a_filters_policy(function):
    pixels, levels = frame((9, 12)), frame((9, 12), "u1")
    assert_array_equal(function(levels, nan_policy="omit"), function(levels))
    assert_array_equal(function(levels / 3, nan_policy="Raise"), function(levels / 3))
    assert function(np.empty((0, 3)), nan_policy="omit").shape == (0, 3)
    for options, message in [
        ({"nan_policy": "raise"}, "input holds a NaN"),
        ({"nan_policy": "skip"}, "nan_policy is 'skip'"),
        ({"nan_policy": "omit", "output": levels}, "output has dtype uint8"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(pixels, **options)
    right = function(pixels, nan_policy="omit")
    assert function(pixels, output=pixels, nan_policy="omit") is pixels
    assert_array_equal(pixels, right)


def test_a_derivative_cannot_omit():
    with pytest.raises(ValueError, match="cannot renormalize a derivative"):
        ndimage.gaussian_filter(np.ones((3, 3)), 1, (0, 1), nan_policy="omit")


def test_statistics_of_labels_leave_nan_out():
    pixels, labels = frame((12, 14)), np.arange(168).reshape(12, 14) // 28
    labels[:2, :2], index = 9, [3, 1, 9]
    regions = [np.where(labels == one, pixels, np.nan) for one in index]
    for ours, theirs in [
        (ndimage.sum, np.nansum),
        (ndimage.mean, np.nanmean),
        (ndimage.standard_deviation, np.nanstd),
        (ndimage.minimum, np.nanmin),
        (ndimage.maximum, np.nanmax),
        (ndimage.median, np.nanmedian),
    ]:
        assert_allclose(ours(pixels, labels, index, nan_policy="omit"), [theirs(one) for one in regions])
        assert_allclose(ours(pixels, labels, 3, nan_policy="omit"), theirs(regions[0]))
        assert_allclose(ours(pixels.T, nan_policy="omit"), theirs(pixels))
        assert_allclose(ours(pixels, labels[:, -1:], nan_policy="omit"), theirs(pixels[2:]))
        assert_allclose(ours([np.nan], nan_policy="omit"), theirs([np.nan]))
        with pytest.raises(ValueError, match="input holds a NaN"):
            ours(pixels, labels, index, nan_policy="raise")
        ours(pixels, ~np.isnan(pixels), nan_policy="raise")
    places = [np.unravel_index(np.nanargmax(one), one.shape) for one in regions[:2]]
    assert ndimage.maximum_position(pixels, labels, index, nan_policy="omit") == [*places, (0, 0)]
    assert ndimage.extrema(regions[0].T, nan_policy="omit")[3] == places[0][::-1]
    centres = scipy.ndimage.center_of_mass(np.nan_to_num(pixels), labels, index)
    assert_allclose(ndimage.center_of_mass(pixels, labels, index, nan_policy="omit"), centres)
    assert ndimage.histogram(pixels, 0, 200, 1, nan_policy="omit") == np.isfinite(pixels).sum()


@pytest.mark.parametrize("axis", [None, 0, (0, 1), (0, 2), 2])
@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f8", 1), ("f4", 1e30), ("f8", 2.0**-900)])
def test_statistics_of_images_leave_nan_out(axis, dtype, scale):
    pixels = frame((6, 301, 3), dtype) * scale
    pixels[:, 7], wide = np.nan, pixels.astype(float) / scale
    wide[:, 7] = np.nan
    right = [one(wide, axis, keepdims=True) for one in (np.nanmin, np.nanmax, np.nanmean, np.nanstd)]
    for found, one in zip(image.statistics(pixels, axis=axis, nan_policy="omit"), right, strict=True):
        assert_allclose(np.divide(found, scale), one.squeeze(axis), 1e-12, 1e-12)
    low, high, mean, std = right
    varied = np.broadcast_to(high > low, wide.shape)
    for function, expected, constant in [
        (image.normalize, (wide - low) / (high - low), 0.5),
        (image.standardize, (wide - mean) / std, 0),
    ]:
        expected = np.where(varied, expected, wide * 0 + constant)
        assert_allclose(function(pixels, axis=axis, nan_policy="omit"), expected, 0, 2e-6)
        with pytest.raises(ValueError, match="image holds a NaN"):
            function(pixels, axis=axis, nan_policy="raise")


def test_statistics_of_a_constant_an_offset_and_an_infinity():
    omitting = partial(image.statistics, nan_policy="omit")
    assert tuple(omitting([0.1] * 999 + [np.nan])) == (0.1, 0.1, 0.1, 0)
    assert tuple(omitting([1e9, np.nan, 1e9 + 1])) == (1e9, 1e9 + 1, 1e9 + 0.5, 0.5)
    assert_array_equal(tuple(omitting([1, np.nan, np.inf])), (1, np.inf, np.inf, np.nan))


def test_fuse_honours_the_policy():
    def program(x):
        out = np.empty_like(x)
        ndimage.median_filter(x + 1, 3, output=out, nan_policy="omit")
        results = [function(x * 2, nan_policy="omit") + 1 for function in (*FILTERS, image.standardize)]
        return out * 2, ndimage.generic_filter(x - 1, np.nanmean, 3) * 2, *results

    pixels = frame((200, 200), "f4")
    for found, right in zip(fastops.fuse(program)(pixels), program(pixels), strict=True):
        assert_array_equal(found, right)
    with pytest.raises(ValueError, match="input holds a NaN"):
        fastops.fuse(lambda x: ndimage.uniform_filter(x + 1, nan_policy="raise"))(pixels)


def test_dask_honours_the_policy():
    da = pytest.importorskip("dask.array")
    from fastops import dask

    pixels = frame((24, 30), "f4")
    pixels[:8, :10], pixels[8:, 10:] = np.nan, 7.3  # a chunk with no number, and one with no NaN
    chunked = da.from_array(pixels, ((8, 16), (10, 20)))
    for name, width in [
        ("gaussian_filter", 0.7),
        ("uniform_filter", 3),
        ("median_filter", 4),
        ("minimum_filter", 3),
    ]:
        found, right = (
            getattr(module, name)(x, width, mode="constant", cval=np.nan, nan_policy="omit")
            for module, x in ((dask, chunked), (ndimage, pixels))
        )
        assert_array_equal(found.compute(scheduler="sync"), right)
    pixels[:, 3] = np.nan
    chunked = da.from_array(pixels, chunked.chunks)
    for name in ("statistics", "normalize", "standardize"):
        for axis in (None, 0):
            found, right = (
                np.array(tuple(getattr(module, name)(x, axis=axis, nan_policy="omit")))
                if name == "statistics"
                else np.asarray(getattr(module, name)(x, axis=axis, nan_policy="omit"))
                for module, x in ((dask, chunked), (image, pixels))
            )
            assert_allclose(found, right, 1e-6, 1e-6)
    with pytest.raises(ValueError, match="image holds a NaN"):
        dask.normalize(chunked, nan_policy="raise").compute()
