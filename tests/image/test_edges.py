"""CLAHE, Canny's detector and the bilateral filter against their plain versions, and OpenCV's."""

import numpy as np
import pytest

import fastops
from fastops import image
from fastops.runner.references.borders import MODES
from fastops.runner.references.edges import adaptive_equalization, bilateral_means, canny_edges
from fastops.runner.suites.pictures import picture
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, laid_out

SIDES = [1, 2, 5, 31, 64, 65, 130, 300]


def blobs(shape, dtype, seed=0):
    """Return smooth shapes with steps, plateaus and a little noise, at levels from 0 to 255."""
    rng, places = np.random.default_rng(seed), np.indices(shape)
    waves = sum(np.sin(np.tensordot(rng.normal(0, 0.15, len(shape)), places, 1) + k) for k in range(4))
    return (
        (128 + 60 * waves + 40 * (waves > 0.5) + rng.integers(4, size=shape))
        .clip(0, 255)
        .round()
        .astype(dtype)
    )


def drawn(seed, dtypes):
    """Return a generator, and an image of some shape, dtype and layout."""
    rng = np.random.default_rng(seed)
    shape = (
        rng.choice(SIDES[:-2]),
        SIDES[seed % len(SIDES)],
        *[(), (), (3,), (1,), (2,), (3,), (5,)][seed % 7],
    )
    pixels = blobs(shape, dtypes[seed % len(dtypes)], seed)
    return rng, laid_out(pixels, rng.choice(["C"] * 5 + list(LAYOUTS)))


@pytest.mark.parametrize("seed", range(24))
def test_clahe(tier, seed):
    rng, pixels = drawn(seed, ["u1", "u1", "u1", "u1", "u2"])
    grid = tuple(rng.choice([1, 2, 5] if pixels.itemsize == 2 else [1, 2, 5, 8], 2))
    limit = rng.choice([0, 0.5, 2, 40, 1e30])
    exact = adaptive_equalization(pixels, min(limit, 1e6), grid)
    np.testing.assert_allclose(image.clahe(pixels, clip_limit=limit, grid=grid), exact, rtol=0, atol=0.52)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8"])
def test_clahe_takes_floats_as_256_levels(tier, dtype):
    for shape in (1, 1), (33, 65), (20, 131, 3):
        levels = noise(shape, "u1") // 3 * 3
        result = image.clahe((levels / 255).astype(dtype), grid=(5, 2))
        assert result.dtype.char == np.dtype(dtype).char
        assert 0 <= result.min() <= result.max() <= 1
        exact = adaptive_equalization(levels, grid=(5, 2)) / 255
        np.testing.assert_allclose(result, exact, rtol=0, atol=3e-4 if dtype == "f2" else 1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf, -0.01, 1.01, 1e300])
def test_clahe_refuses_other_floats_and_writes_nothing(tier, value):
    pixels, out = np.full((2, 30, 70, 1), 0.5), np.zeros((2, 30, 70, 1))
    pixels[1, -1, -1] = value
    with pytest.raises(ValueError, match="floats must lie between 0 and 1"):
        image.clahe(pixels, out=out)
    assert not out.any()


def test_clahe_shifts_int16_to_uint16():
    pixels = noise((40, 50), "i2")
    exact = adaptive_equalization((pixels.astype(int) + 32768).astype("u2"), grid=(2, 2)) - 32768
    np.testing.assert_allclose(image.clahe(pixels, grid=(2, 2)), exact, rtol=0, atol=0.52)


@pytest.mark.parametrize("seed", range(40))
def test_canny(tier, seed):
    rng, pixels = drawn(seed, ["u1", "u1", "u2", "i2", "f2", "f4", "f8", "u1", "u1"])
    low, high = sorted(rng.choice([0, 20, 50.5, 150, 300], 2))
    np.testing.assert_array_equal(image.canny(pixels, low, high), canny_edges(pixels, low, high))


def test_canny_follows_a_long_weak_edge_in_every_direction(tier):
    y, x = np.ogrid[-100:100, -130:130]
    spiral = np.cos(np.hypot(y, x) / 2 - np.arctan2(y, x))
    pixels = (
        (100 + 12 * np.tanh(3 * spiral) * (1 + 5 * np.exp(-np.hypot(y - 80, x) / 12))).round().astype("u1")
    )
    edges = image.canny(pixels, 20, 200)
    assert edges.sum() > 20 * image.canny(pixels, 200, 200).sum() > 0
    np.testing.assert_array_equal(edges, canny_edges(pixels, 20, 200))


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_canny_of_floats_whose_squares_leave_float32(tier, scale):
    pixels = blobs((40, 70), "f4")
    np.testing.assert_array_equal(
        image.canny(pixels * scale, 30 * scale, 90 * scale), canny_edges(pixels, 30, 90)
    )


def test_canny_blurs_without_rounding():
    pixels = blobs((40, 70, 3), "u1")
    blurred = image.gaussian_blur(pixels, 1.5, mode="nearest", dtype="f4")
    np.testing.assert_array_equal(image.canny(pixels, 20, 60, sigma=1.5), image.canny(blurred, 20, 60))


@pytest.mark.parametrize("channels", [(), (3,)])
def test_canny_finds_no_edge_at_a_nan(tier, channels):
    pixels = blobs((60, 90, *channels), "f4")
    clean = image.canny(pixels, 30, 30)
    np.atleast_3d(pixels)[20:30, 40:50, -1] = np.nan
    edges = image.canny(pixels, 30, 30)
    assert not edges[19:31, 39:51].any()
    edges[18:32, 38:52] = clean[18:32, 38:52]
    np.testing.assert_array_equal(edges, clean)


@pytest.mark.parametrize("seed", range(40))
def test_bilateral_filter(tier, seed):
    rng, pixels = drawn(seed, ["u1", "u2", "f4", "f8", "u1", "f4", "i2", "f2", "u1"])
    space, color = rng.choice([0.5, 2, np.inf]), rng.choice([1e-30, 3, 25, np.inf])
    options = {
        "radius": int(rng.choice([0, 1, 2, 3, 9 if pixels.size < 3000 else 4])),
        "mode": MODES[seed % 5],
    }
    result = image.bilateral_filter(pixels, space, color, cval=40, **options)
    assert result.dtype == pixels.dtype.char
    allowed = {"e": 0.07, "f": 1e-5 * 255, "d": 1e-13 * 255}.get(pixels.dtype.char, 0.51)
    exact = bilateral_means(pixels, space, color, cval=40, **options)
    np.testing.assert_allclose(result, exact, rtol=0, atol=allowed)


@pytest.mark.parametrize("radius", [20, 35])
def test_bilateral_filter_with_a_disc_wider_than_the_image(tier, radius):
    pixels = blobs((4, 7, 3), "f4")
    exact = bilateral_means(pixels, 15, 60, radius)
    np.testing.assert_allclose(
        image.bilateral_filter(pixels, 15, 60, radius=radius), exact, rtol=0, atol=2e-3
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_bilateral_filter_keeps_plateaus_and_confines_wild_values(tier, dtype):
    pixels = np.full((30, 40), 0.1, dtype)
    pixels[5:9, 5:9], pixels[20, 30] = np.finfo(dtype).min, np.nan
    expected = pixels.copy()
    expected[np.hypot(*np.ogrid[-20:10, -30:10]) <= 3] = np.nan
    np.testing.assert_array_equal(image.bilateral_filter(pixels, 2, 0.1), expected)


OPERATORS = {
    "clahe": lambda pixels, **options: image.clahe(pixels, grid=(3, 5), **options),
    "canny": lambda pixels, **options: image.canny(pixels, 30, 120, **options),
    "bilateral": lambda pixels, **options: image.bilateral_filter(pixels, 2, 20, dtype="f4", **options),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_batches_threads_and_outputs(tier, name):
    batch, operator = blobs((2, 190, 330, 3), "u1"), OPERATORS[name]
    with fastops.use_threads(1):
        expected = np.stack([operator(one) for one in batch])
    with fastops.use_threads(5):
        np.testing.assert_array_equal(operator(batch), expected)
        out = np.zeros_like(expected[0], order="F")
        assert operator(batch[0], out=out) is out
    np.testing.assert_array_equal(out, expected[0])
    assert operator(batch[:0]).shape == (0, *expected.shape[1:])
    assert operator(batch[0, :, :0]).shape[:2] == (190, 0)


def test_in_place():
    for operator in (image.clahe, lambda pixels, out=None: image.bilateral_filter(pixels, 2, 20, out=out)):
        pixels = blobs((50, 60), "u1")
        expected = operator(pixels)
        np.testing.assert_array_equal(operator(pixels, out=pixels), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: image.clahe(a + 2.0), "floats must lie between 0 and 1"),
        (lambda a: image.clahe(a, clip_limit=np.nan), "clip_limit must be 0 or more"),
        (lambda a: image.clahe(a, grid=8), "grid must be a sequence"),
        (lambda a: image.clahe(a, grid=(8, 0)), r"grid\[1\] is 0"),
        (lambda a: image.clahe(a, grid=(10**9, 1)), "only 9 columns"),
        (lambda a: image.canny(a, 9, 3), "low is 9.0 and high is 3.0"),
        (lambda a: image.canny(a, 1, 3, sigma=-1), "sigma must be 0 or more"),
        (lambda a: image.canny(a, 1, 3, out=a), "out has dtype uint8"),
        (lambda a: image.canny(np.ma.masked_equal(a, 0), 1, 3), "mask"),
        (lambda a: image.bilateral_filter(a, 0, 1), "sigma_space must be above 0"),
        (lambda a: image.bilateral_filter(a, 1, np.nan), "sigma_color must be above 0"),
        (lambda a: image.bilateral_filter(a, 1e9, 1), "give a radius"),
        (lambda a: image.bilateral_filter(a, 1, 1, radius=-1), "radius is -1"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(np.zeros((8, 9), "u1"))


@pytest.mark.peer
@pytest.mark.parametrize("shape", [(256, 320), (251, 320), (200, 333, 3)])
def test_opencv_agrees_on_photographs(shape):
    cv, _ = pytest.importorskip("cv2"), pytest.importorskip("skimage")
    pixels = picture("photo", shape, "u1", np.random.default_rng(0))
    np.testing.assert_array_equal(
        image.canny(pixels, 40, 110), cv.Canny(pixels, 40, 110, L2gradient=True) > 0
    )
    ours = image.bilateral_filter(pixels, 2.4, 30, mode="mirror").astype(int)
    assert abs(ours - cv.bilateralFilter(pixels, 0, 30, 2.4)).max() <= 1
    if pixels.ndim == 2:
        ours = image.clahe(pixels, clip_limit=3, grid=(8, 3)).astype(int)
        assert abs(ours - cv.createCLAHE(3, (8, 3)).apply(pixels)).max() <= 1
