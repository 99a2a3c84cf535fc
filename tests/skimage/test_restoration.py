import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import fastops
from fastops.skimage import feature, filters, restoration, transform
from tests.skimage.comparing import assert_same, compare
from tests.skimage.filter_inputs import KINDS, PAD_MODES, few, images, make, tolerance


@few
@given(
    images((1, 2, 3), ("f8", "f4", "u1", "u2", "i2", "i4"), [*KINDS, "holes"]),
    st.sampled_from([0, 1, 2.5, 5]),
    st.booleans(),
)
def test_rolling_ball(tier, image, radius, nansafe):
    compare("restoration.rolling_ball", image, radius=radius, nansafe=nansafe)


@pytest.mark.parametrize("dtype", ["f4", "f8", "u2"])
@pytest.mark.parametrize("shape", [(19, 530), (5, 6, 70)])
def test_rolling_ball_follows_the_definition_across_tiles(tier, shape, dtype):
    image = (20 * make("noise", shape)).astype(dtype)
    squares = (np.indices((7,) * len(shape)) - 3) ** 2
    ball = np.sqrt(np.maximum(9 - squares.sum(0), 0)).astype("f4" if dtype == "f4" else "f8")
    windows = sliding_window_view(np.pad(image.astype(ball.dtype), 3, constant_values=np.inf), ball.shape)
    expected = (windows + (3 - ball))[..., squares.sum(0) <= 9].min(-1)
    assert_same(restoration.rolling_ball(image, radius=3), expected.astype(dtype))


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
def test_rolling_ball_with_kernels(tier, dtype):
    image, ellipsoid = (
        make("photo", (30, 41), dtype),
        pytest.importorskip("skimage.restoration").ellipsoid_kernel,
    )
    for kernel in ellipsoid((9, 15), 0.3), ellipsoid((7, 5), 900), np.tril(make("noise", (5, 3)))[::-1]:
        compare("restoration.rolling_ball", image, kernel=kernel)
    compare("restoration.rolling_ball", image[:9, :20], radius=30)


@few
@given(
    images((1, 2, 3), kinds=[*KINDS, "holes"]),
    st.sampled_from([0.02, 0.3]),
    st.sampled_from([1, 2, 40]),
    st.sampled_from([None, None, 0, -1]),
)
def test_total_variation(tier, image, weight, iterations, channel_axis):
    channel_axis = channel_axis if image.ndim > 1 else None
    compare(
        "restoration.denoise_tv_chambolle", image, weight, max_num_iter=iterations, channel_axis=channel_axis
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_total_variation_shrinks_a_step_by_its_weight(tier, dtype):
    step = np.repeat([[0], [0], [1], [1]], 37, axis=1).astype(dtype)
    for image in step, step.T:
        found = restoration.denoise_tv_chambolle(image, 0.2, eps=0, max_num_iter=150)
        assert_same(found, 0.1 + 0.8 * image, 1e-5)


@few
@given(
    images(least=2) | images(least=2, channels=[3]),
    st.sampled_from([2, 5, 7]),
    st.sampled_from([0, 1, 4]),
    st.sampled_from([0.02, 0.2]),
    st.sampled_from([0, 0.05]),
)
def test_non_local_means(tier, image, size, distance, h, sigma):
    options = {"sigma": sigma, "channel_axis": -1 if image.ndim == 3 else None}
    # The weights have steps of 1e-6, across which the error of scikit-image's running sums can move one.
    compare("restoration.denoise_nl_means", image, size, distance, h, rtol=1e-6, **options)


@pytest.mark.parametrize(("shape", "channel_axis"), [((7, 8, 9), None), ((2, 6, 7, 8), 0), ((1, 9), None)])
def test_non_local_means_of_volumes(tier, shape, channel_axis):
    compare("restoration.denoise_nl_means", make("photo", shape), 5, 2, channel_axis=channel_axis, rtol=1e-6)


def _plain_non_local_means(image, distance, h):
    """Follow the definition for patches of radius 1, which hold a pixel and the next along each axis."""
    padded, sums, totals = np.pad(image, distance + 1, "reflect"), 0, 0
    patches = sliding_window_view(padded, (2,) * image.ndim)
    own = patches[tuple(slice(distance + 1, distance + 1 + length) for length in image.shape)]
    for corner in itertools.product(range(1, 2 * distance + 2), repeat=image.ndim):
        other = patches[tuple(slice(at, at + length) for at, length in zip(corner, image.shape, strict=True))]
        drop = ((own - other) ** 2).reshape(*image.shape, -1).sum(-1) / (h * h * 3**image.ndim)
        word = (1023 << 20) - 60801 - (np.minimum(drop, 6) * 2**20 / np.log(2)).astype(np.int64)
        weight = np.where(drop > 5, 0, (word << 32).view(float))
        sums, totals = sums + weight * other[(..., *[0] * image.ndim)], totals + weight
    return sums / totals


def test_non_local_means_keep_the_weights_that_scikit_images_sums_move():
    theirs, image = pytest.importorskip("skimage.restoration"), make("photo", (30, 40))
    image[0, 0] = 1e3
    exact = _plain_non_local_means(image, 2, 0.05)[4:]
    ours, its = (
        abs(one.denoise_nl_means(image, 3, 2, 0.05)[4:] - exact).max() for one in (restoration, theirs)
    )
    assert ours < 1e-14 < 1e-12 < its


@pytest.mark.parametrize(("shape", "distance"), [((133, 140), 3), ((35, 67, 9), 1)])
def test_non_local_means_follow_the_definition_across_tiles_and_a_huge_value(tier, shape, distance):
    image = make("noise", shape)
    image.flat[700] = 1e30
    found = restoration.denoise_nl_means(image, 3, distance, 0.15)
    np.testing.assert_allclose(found, _plain_non_local_means(image, distance, 0.15), rtol=1e-12)


@few
@given(
    images(dtypes=("f8", "f4", "u1")) | images(dtypes=("f8", "f4", "u2"), channels=[2, 3]),
    st.sampled_from([None, 3, 4]),
    st.sampled_from([None, 0.1]),
    st.sampled_from([10000, 7]),
    PAD_MODES,
    st.sampled_from([0, 0.5]),
)
def test_bilateral(tier, image, size, sigma_color, bins, mode, offset):
    image = image - image.dtype.type(offset)
    options = {"channel_axis": -1 if image.ndim == 3 else None, "rtol": tolerance(image)}
    compare("restoration.denoise_bilateral", image, size, sigma_color, 1.2, bins, mode, 0.2, **options)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_bilateral_follows_the_definition_across_tiles(tier, dtype):
    image = (make("noise", (35, 140), "u1") // 16 / 16).astype(dtype)
    image[0, 0] = 1  # so that each difference is the start of a bin
    windows = sliding_window_view(np.pad(image, 1, "wrap"), (3, 3)).astype(float)
    weights = np.exp(-0.5 * (np.minimum(np.abs(windows - image[..., None, None]), 15 / 16) / 0.3) ** 2)
    expected = (weights * windows).sum((2, 3)) / weights.sum((2, 3))
    found = restoration.denoise_bilateral(image, 3, 0.3, 1e9, 16, "wrap")
    assert_same(found, expected.astype(dtype), tolerance(image))


@pytest.mark.parametrize(
    "call",
    [
        lambda image: restoration.denoise_tv_chambolle(image, max_num_iter=5),
        lambda image: restoration.denoise_tv_chambolle(image.reshape(10, 30, -1), max_num_iter=5),
        lambda image: restoration.denoise_nl_means(image, 5, 2),
        restoration.denoise_bilateral,
        feature.canny,
        lambda image: restoration.rolling_ball(30 * image, radius=9),
        filters.threshold_otsu,
        lambda image: filters.sato(image.reshape(10, 30, -1), [1.5]),
        lambda image: filters.rank.entropy((image * 255).astype("u1"), np.ones((5, 5))),
        lambda image: transform.rotate(image, 30),
    ],
)
def test_results_are_the_same_for_every_thread_count(call):
    image, results = make("noise", (300, 290)), []
    for threads in 1, 3:
        with fastops.use_threads(threads):
            results.append(call(image))
    assert_same(*results)


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("denoise_bilateral", (4, 4, 3), {}),
        ("denoise_bilateral", (4, 4), {"channel_axis": -1}),
        ("denoise_bilateral", (4, 4), {"mode": "mirror"}),
        ("denoise_nl_means", (4,), {}),
    ],
)
def test_mistakes_raise_the_same_types(name, shape, options):
    assert compare(f"restoration.{name}", make("noise", shape), **options) is None
