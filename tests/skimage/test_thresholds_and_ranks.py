import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from fastops._kernels.enhancement.drivers import count_between
from fastops.skimage import filters, metrics
from tests.skimage.comparing import assert_same, compare
from tests.skimage.filter_inputs import KINDS, few, images, make, some, tolerance


@some
@given(
    images((1, 2, 3), ("f8", "f4", ">f4", "u1", "i1", "u2", ">i2"), [*KINDS, "holes"]),
    st.sampled_from([256, 2, 51]),
)
def test_otsu(tier, image, nbins):
    compare("filters.threshold_otsu", image, nbins)


def test_otsu_of_wide_integers():
    compare("filters.threshold_otsu", make("photo", (30, 30), "u1").astype(np.int64) - 50)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_values_on_edges_fall_into_numpys_bins(dtype):
    values = np.tile(np.arange(30, 131) / 255, 1500).astype(dtype)
    counts, edges = np.histogram(values, 50)
    assert_same(count_between(values, edges.astype(float)), counts)


@few
@given(
    images((1, 2, 3), ("u1", "i1", "?")),
    st.sampled_from([1, 3, 15, 35]),
    st.sampled_from(["niblack", "sauvola"]),
)
def test_local_thresholds_of_integers_have_the_same_bits(tier, image, size, name):
    compare(f"filters.threshold_{name}", image, size, 0.3)


@pytest.mark.parametrize("kind", [*KINDS, "holes"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_local_thresholds_of_floats_follow_the_formula(tier, kind, dtype):
    image = make(kind, (40, 53), dtype)
    windows = sliding_window_view(np.pad(image.astype(np.longdouble), [(2, 2), (3, 3)], "reflect"), (5, 7))
    mean, deviation = windows.mean((2, 3)), windows.std((2, 3))
    assert_same(
        filters.threshold_niblack(image, (5, 7)), (mean - 0.2 * deviation).astype(dtype), tolerance(image)
    )
    expected = mean * (1 + 0.2 * (deviation - 1))
    assert_same(filters.threshold_sauvola(image, (5, 7)), expected.astype(dtype), tolerance(image))


@st.composite
def rank_calls(draw):
    image = draw(images((2, 3), ("u1", "u2", "f8")))
    image = image >> 6 if image.dtype == np.uint16 else image
    sides = [draw(st.integers(1, 7 if image.ndim == 2 else 3)) for _ in image.shape]
    footprint = make("noise", sides, seed=draw(st.integers(0, 9))) < draw(st.sampled_from([0.5, 1]))
    shifts = [draw(st.integers(-(side // 2), (side - 1) // 2)) for side in sides]
    mask = make("plateaus", image.shape, "?") if draw(st.booleans()) else None
    return image, footprint, None, mask, *(shifts[::-1] if image.ndim == 2 else shifts)


@some
@given(rank_calls(), st.sampled_from(["median", "mean", "entropy"]))
def test_rank_filters(tier, arguments, name):
    compare(f"filters.rank.{name}", *arguments, rtol=1e-12)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_rank_filters_across_tiles_follow_their_definitions(tier, dtype):
    image, footprint = make("noise", (36, 270), dtype), np.array([[0, 1, 0], [1, 0, 1], [1, 1, 1]], bool)
    windows = sliding_window_view(np.pad(image.astype(float), 1, constant_values=np.nan), (3, 3))[
        ..., footprint
    ]
    counts = np.isfinite(windows).sum(-1, keepdims=True)
    middle = np.take_along_axis(np.sort(windows), counts // 2, -1)[..., 0].astype(dtype)
    for mask in None, np.ones(image.shape, bool):
        assert_same(filters.rank.median(image, footprint, mask=mask), middle)
    assert_same(filters.rank.mean(image, footprint), np.nanmean(windows, -1).astype(dtype))
    shares = np.maximum((windows[..., None] == windows[..., None, :]).sum(-1), 1) / counts
    entropy = -(np.log2(shares) * np.isfinite(windows) / counts).sum(-1)
    assert_same(filters.rank.entropy(image, footprint), entropy, 1e-14)


def test_a_rank_filter_fills_its_output():
    image, out = make("noise", (9, 9), "u1"), np.empty((9, 9), np.uint8)
    assert_same(filters.rank.median(image, out=out), out)
    assert_same(out, filters.rank.median(image))


@few
@given(
    images((2, 3), kinds=["photo", "noise"], least=11),
    st.fixed_dictionaries(
        dict.fromkeys(["gradient", "full", "gaussian_weights", "use_sample_covariance"], st.booleans())
    ),
    st.sampled_from([None, 0, -1]),
)
def test_structural_similarity(tier, image, options, channel_axis):
    other = np.roll(image, 1, 0)
    other.flat[::5] //= 2
    span = 1 if image.dtype.kind == "f" else None
    rtol = 1e-4 if image.dtype == np.float32 else 1e-11  # SciPy's running sums lose digits of the variances
    compare(
        "metrics.structural_similarity",
        image,
        other,
        data_range=span,
        channel_axis=channel_axis,
        rtol=rtol,
        **options,
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_similarity_map_is_as_near_the_formula_as_scikit_images(dtype):
    x = make("photo", (20, 300), dtype)
    y = np.roll(x, 1, 0)
    a, b = (sliding_window_view(one.astype(float), (7, 7)).reshape(14, -1, 49) for one in (x, y))
    mean_a, mean_b = a.mean(-1), b.mean(-1)
    luminance = 1 - (mean_a - mean_b) ** 2 / (mean_a**2 + mean_b**2 + 0.01**2)
    contrast = 1 - (a - b).var(-1, ddof=1) / (a.var(-1, ddof=1) + b.var(-1, ddof=1) + 0.03**2)
    ours, theirs = (
        np.linalg.norm(
            one.structural_similarity(x, y, data_range=1, full=True)[1][3:-3, 3:-3] - luminance * contrast
        )
        for one in (metrics, pytest.importorskip("skimage.metrics"))
    )
    assert ours <= 1.01 * theirs


def test_a_nan_stays_in_its_windows_of_the_similarity_map():
    image = make("noise", (20, 20))
    image[5, 5] = np.nan
    assert np.isnan(metrics.structural_similarity(image, image, data_range=1, full=True)[1]).sum() == 49


@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_arrays_that_are_large_enough_to_be_fused(dtype):
    image = make("photo", (520, 517), dtype)
    compare("filters.threshold_sauvola", image, 25, rtol=1e-8 * (dtype == "f8"))
    compare("filters.threshold_otsu", image)
    for options in {}, {"full": True, "gradient": True, "gaussian_weights": True}:
        span = 255 if dtype == "u1" else 1
        compare("metrics.structural_similarity", image, image[::-1], data_range=span, rtol=1e-12, **options)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("filters.threshold_sauvola", (np.zeros((5, 5)), 4)),
        ("filters.rank.mean", (np.zeros(5, "u1"), np.ones(3))),
        ("filters.rank.mean", (np.zeros((5, 5), "u1"), np.ones(3))),
        ("filters.rank.mean", (np.full((5, 5), 2.0), np.ones((3, 3)))),
        ("metrics.structural_similarity", (np.zeros((9, 9)), np.zeros((9, 9)))),
        ("metrics.structural_similarity", (np.zeros((5, 9), "u1"), np.zeros((5, 9), "u1"))),
        ("metrics.structural_similarity", (np.zeros((9, 9), "u1"), np.zeros((8, 9), "u1"))),
    ],
)
def test_mistakes_raise_the_same_types(name, arguments):
    assert compare(name, *arguments) is None
