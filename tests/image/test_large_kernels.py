"""Convolution by FFT against direct sums, with each output held to its own sum of |weight * value|."""

import numpy as np
import pytest

import fastops
from fastops import image
from fastops._filtering import fft
from fastops._filtering.borders import border_mode
from fastops.runner.references.borders import MODES
from fastops.runner.references.filters import bell, correlation, separable
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, laid_out

PRECISION = {4: 1e-5, 8: 1e-13}


@pytest.fixture
def always_fft(monkeypatch):
    """Makes direct sums look slow, so that small images and kernels take the FFT too."""
    monkeypatch.setattr(fft, "LEAST_TAPS", 1)
    monkeypatch.setattr(fft, "_TAP_NS", 1e9)


def convolution(pixels, kernel, **border):
    flipped = np.flip(kernel).reshape((*kernel.shape, 1)[: pixels.ndim])
    return correlation(pixels, flipped, origin=[n % 2 - 1 for n in flipped.shape], **border)


def check(result, pixels, kernel, mode="reflect", cval=0.0):
    exact = convolution(pixels, kernel, mode=mode, cval=cval)
    if result.dtype.kind != "f":
        limits = np.iinfo(result.dtype)
        np.testing.assert_allclose(result, exact.clip(limits.min, limits.max), rtol=0, atol=0.71)
        return
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(result[~finite], exact[~finite])
    sizes = convolution(np.abs(pixels.astype(float)), np.abs(kernel), mode=mode, cval=abs(cval))[finite]
    allowed = PRECISION[result.itemsize] * sizes + np.finfo(result.dtype).smallest_subnormal * (sizes > 0)
    assert np.all(np.abs(result[finite] - exact[finite]) <= allowed)


def weights(kind, side=17):
    radii = np.hypot(*np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j])
    kernel = {
        "positive": np.random.default_rng(0).random(radii.shape),
        "disc": (radii <= 1) * 1.0,
        "bell": np.exp(-20 * radii**2),
        "zero sum": (radii < 0.5) / np.sum(radii < 0.5) - 1 / radii.size,
    }[kind]
    return kernel / np.abs(kernel).sum()


def trouble(kind, dtype):
    """Return an image with a region on which one FFT fails."""
    rng, largest = np.random.default_rng(1), float(np.finfo(dtype).max)
    pixels = rng.random((90, 110)) + 0.5
    rows, columns = np.indices(pixels.shape)
    region = rows + columns < 95
    if kind in ("stars", "decay"):
        stars = pixels * (rng.random(pixels.shape) < 0.002)
        return (stars if kind == "stars" else pixels * 0.5 ** (rows + columns * 0.3)).astype(dtype)
    pixels[region] = {
        "zeros": 0,
        "plateau": 0.7,
        "dark": pixels[region] * 1e-3,
        "signed and dark": (pixels[region] - 1) * 1e-12,
        "no data": -largest / 2,
        "nan": np.nan,
        "specks": rng.choice([1, np.nan, np.inf, -np.inf, 1e20], region.sum(), p=[0.996, *[0.001] * 4]),
        "tiny": pixels[region] * 1e-6,
    }[kind]
    return (pixels * (largest**-0.6 if kind == "tiny" else 1)).astype(dtype)


TROUBLES = [
    "zeros",
    "plateau",
    "dark",
    "signed and dark",
    "no data",
    "nan",
    "specks",
    "tiny",
    "stars",
    "decay",
]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", TROUBLES)
def test_each_output_keeps_its_accuracy(tier, always_fft, kind, dtype):
    pixels = trouble(kind, dtype)
    for name in ("positive", "disc", "bell", "zero sum"):
        check(image.convolve(pixels, weights(name)), pixels, weights(name))


@pytest.mark.parametrize("seed", range(40))
def test_shapes_borders_and_layouts(tier, always_fft, seed):
    rng = np.random.default_rng(seed)
    shape = (*rng.choice([1, 2, 7, 33, 70, 150], 2), *[(), (3,)][seed % 3 == 0])
    kernel = rng.normal(0.5, 1, rng.choice([1, 1, 2, 5, 12, 19], 2))
    kernel /= np.abs(kernel).sum()
    pixels = laid_out(noise(shape, ["u1", "u2", "f4", "f8"][seed % 4], seed), rng.choice(list(LAYOUTS)))
    border = {"mode": MODES[seed % 5], "cval": rng.choice([0, 200, -3.5])}
    dtype = rng.choice([pixels.dtype.char, pixels.dtype.char, "f", "d"])
    out = laid_out(np.zeros(shape, dtype), rng.choice(list(LAYOUTS)))
    assert image.convolve(pixels, kernel, dtype=dtype, out=out, **border) is out
    check(out, pixels, kernel, **border)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4"])
def test_a_large_kernel_on_any_threads_in_place_and_in_a_batch(tier, dtype):
    pixels, kernel = noise((150, 330), dtype), weights("positive", 25)
    assert fft.faster_fft(pixels.shape, np.dtype("f4"), kernel, 0)
    with fastops.use_threads(1):
        result = image.convolve(pixels, kernel)
    np.testing.assert_allclose(
        result, convolution(pixels, kernel), rtol=0, atol=0.71 if dtype != "f4" else 1e-4
    )
    batch = image.convolve(np.stack([pixels, pixels[::-1]])[..., None], kernel)
    np.testing.assert_allclose(
        batch[0, ..., 0], result.astype(float), rtol=0, atol=1 if dtype != "f4" else 1e-4
    )
    with fastops.use_threads(3):
        np.testing.assert_array_equal(image.convolve(pixels, kernel, out=pixels), result)


@pytest.mark.parametrize("scale", [1e-200, 1e4, 1e15, 1e200, np.inf])
@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_extreme_weights(tier, always_fft, dtype, scale):
    pixels, kernel = noise((30, 40), dtype) * (noise((30, 40), "u1", 1) < 3), weights("positive", 7) * scale
    if dtype == "f8" or scale < np.inf:
        check(image.convolve(pixels, kernel), pixels, kernel)


def test_a_nan_border(tier, always_fft):
    pixels, kernel = noise((60, 70), "f4"), weights("disc")
    check(image.convolve(pixels, kernel, mode="constant", cval=np.nan), pixels, kernel, "constant", np.nan)


@pytest.mark.parametrize("sigma", [20, (30, 1), (0, 25)])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
def test_wide_gaussians(tier, always_fft, dtype, sigma):
    pixels = noise((70, 260), dtype)
    pixels[:, :170] = 0
    border = {"mode": "constant", "cval": 9.0} if sigma == (30, 1) else {"mode": "reflect"}
    lines = [bell(one) if one else [1.0] for one in np.broadcast_to(sigma, 2)]
    allowed = (
        0.91 if dtype[0] == "u" else PRECISION[pixels.itemsize] * separable(abs(pixels), lines, **border)
    )
    assert np.all(
        abs(image.gaussian_blur(pixels, sigma, **border) - separable(pixels, lines, **border)) <= allowed
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_close_choice_looks_at_the_pixels(monkeypatch, dtype):
    bright, kernel = noise((60, 70), "u1").astype(dtype) + 300, weights("positive")
    close = fft.fft_method(bright.shape, bright.dtype, kernel, None)._replace(speedup=1.5)
    monkeypatch.setattr("fastops.image._filters.faster_fft", lambda *_: close)
    assert fft.keeps_lead(close, bright)
    for kind in "zeros", "stars", "nan", "no data":
        pixels = trouble(kind, dtype)
        assert not fft.keeps_lead(close, pixels)
        assert fft.keeps_lead(close._replace(speedup=9), pixels)
        check(image.convolve(pixels, kernel), pixels, kernel)


def test_fused_functions_give_the_same_bits():
    def program(pixels):
        blurred = image.gaussian_blur(image.convolve(pixels * 2, weights("disc", 25)), 30) + 1
        return image.gaussian_blur(blurred, 30, out=blurred)

    pixels = noise((200, 300), "f4")
    np.testing.assert_array_equal(fastops.fuse(program)(pixels), program(pixels))


@pytest.mark.parametrize("size", [(2, 3), (4, 1), (30, 25)])
@pytest.mark.parametrize("mode", ["constant", "mirror"])
def test_extents(tier, mode, size):
    pixels, kernel = noise((64, 90), "f4"), noise(size, "f8")
    framed = np.pad(pixels, [(k - 1, k - 1) for k in size], {"mirror": "reflect"}.get(mode, mode))
    full = np.einsum("yxij,ij->yx", np.lib.stride_tricks.sliding_window_view(framed, size), np.flip(kernel))
    parts = {
        "full": full,
        "same": full[(size[0] - 1) // 2 :, (size[1] - 1) // 2 :][:64, :90],
        "valid": full[size[0] - 1 : 64, size[1] - 1 : 90],
    }
    for extent, exact in parts.items():
        result = fft.convolve_float64(pixels, kernel, extent, border_mode(mode, ValueError))
        np.testing.assert_allclose(result, exact, rtol=0, atol=1e-13 * abs(full).max())
