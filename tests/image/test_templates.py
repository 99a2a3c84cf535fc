"""Template matching against the definition, window by window."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import fastops
from fastops import image
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, laid_out


def unit(windows):
    """Return (..., C, h, w) windows less their channels' means, with a norm of 1 or 0."""
    deviations = windows / 2 - windows[..., :1, :1] / 2
    deviations /= np.maximum(abs(deviations).max((-3, -2, -1), keepdims=True), 1e-320)
    deviations -= deviations.mean((-2, -1), keepdims=True)
    return deviations / np.maximum(np.sqrt((deviations**2).sum((-3, -2, -1), keepdims=True)), 1e-320)


def check(pixels, template):
    planes = np.atleast_3d(template).astype(float).transpose(2, 0, 1)
    windows = sliding_window_view(np.atleast_3d(pixels).astype(float), planes.shape[1:], (0, 1))
    with np.errstate(all="ignore"):
        exact = np.einsum("yxcij,cij->yx", unit(windows), unit(planes))
    result = image.match_template(pixels, template)
    assert result.dtype == (np.float64 if pixels.itemsize == 8 else np.float32)
    np.testing.assert_allclose(result, exact, rtol=0, atol=1e-5)
    assert not np.any(abs(result) > 1)


@pytest.mark.parametrize("seed", range(24))
def test_shapes_dtypes_and_layouts(tier, seed):
    rng = np.random.default_rng(seed)
    size, channels = rng.choice([1, 2, 5, 13], 2), [(), (), (1,), (3,), (5,)][seed % 5]
    shape = (*(size + rng.choice([0, 1, 20, 75], 2)), *channels)
    pixels = noise(shape, ["u1", "u2", "i2", "f4", "f8", "f4"][seed % 6], seed)
    pixels = pixels.astype("f2") if seed % 6 == 5 else pixels
    check(laid_out(pixels, rng.choice(list(LAYOUTS))), noise((*size, *channels), "f4", seed + 1))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "kind", ["flat", "stripes", "faint", "offset", "no data", "nan", "specks", "decay", "tiny"]
)
def test_windows_that_vary_far_less_than_their_tile(tier, kind, dtype):
    rng, largest = np.random.default_rng(0), float(np.finfo(dtype).max)
    pixels = rng.random((60, 70, 2))
    rows, columns, _ = np.indices(pixels.shape)
    other = {
        "flat": 0.3,
        "stripes": 0.3 + 1e-6 * np.where(columns < 30, rows % 13 == 0, columns % 13 == 0),
        "faint": pixels * 1e-9,
        "offset": pixels + 1e6,
        "no data": -largest,
        "nan": np.nan,
        "specks": rng.choice([1, np.nan, np.inf, 1e20], pixels.shape, p=[0.997, *[0.001] * 3]),
        "decay": pixels * 0.3**columns,
        "tiny": pixels * largest**-0.7,
    }[kind]
    check(np.where(rows + columns < 70, other, pixels).astype(dtype), rng.random((9, 11, 2)))


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2"])
def test_integer_windows_that_are_flat_but_for_one_level(tier, dtype):
    pixels = noise((70, 90, 3), dtype)
    pixels[:40, :50] = np.iinfo(dtype).max - (np.random.default_rng(0).random((40, 50, 3)) < 0.003)
    check(pixels, noise((9, 11, 3), "f4"))


def test_a_patch_is_found_in_each_image_on_any_threads(tier):
    batch = noise((3, 200, 310, 3), "u1")
    batch[:, :60] = 255
    patch = batch[1, 150:170, 33:70].copy()
    with fastops.use_threads(1):
        scores = image.match_template(batch, patch)
    assert np.unravel_index(scores.argmax(), scores.shape) == (1, 150, 33)
    assert scores.max() == pytest.approx(1)
    assert not scores[:, :41].any()
    with fastops.use_threads(3):
        out = np.empty(scores.shape, "f4", order="F")
        np.testing.assert_array_equal(image.match_template(batch, patch, out=out), scores)
    assert image.match_template(batch[:0], patch).shape == (0, 181, 274)


def test_a_constant_template_scores_zero():
    assert not image.match_template(noise((20, 20), "f4"), np.full((3, 3), 0.1)).any()


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (np.ones((3, 3)), r"must be \(h, w, 3\)"),
        (np.ones((0, 3, 3)), "not empty"),
        (np.ones((9, 3, 3)), "does not fit in an image of 8x8"),
        (np.full((2, 2, 3), np.nan), "NaN"),
        (np.ones((2, 2, 3), complex), "real numbers"),
        (np.ma.masked_equal(np.ones((2, 2, 3)), 1), "mask"),
    ],
)
def test_bad_templates(template, message):
    with pytest.raises((TypeError, ValueError), match=f"template.*{message}"):
        image.match_template(np.zeros((8, 8, 3), "u1"), template)


@pytest.mark.peer
def test_opencv_agrees():
    cv, pixels = pytest.importorskip("cv2"), noise((90, 120, 3), "u1")
    patch = pixels[10:31, 40:56].copy()
    theirs = cv.matchTemplate(pixels, patch, cv.TM_CCOEFF_NORMED)
    np.testing.assert_allclose(image.match_template(pixels, patch), theirs, rtol=0, atol=1e-4)
