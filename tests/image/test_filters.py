"""The image filters against a padded float64 sum."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops import image
from fastops.runner.references.borders import MODES
from fastops.runner.references.filters import bell, correlation, separable
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, laid_out

DTYPES = ["u1", "u2", "f4", "f8"]
sides = st.one_of(st.integers(1, 12), st.integers(1, 90))
sizes = st.one_of(st.tuples(sides, sides), st.tuples(st.integers(1, 30), st.integers(90, 700)))
shapes = st.builds(tuple.__add__, sizes, st.sampled_from([(), (), (1,), (3,), (4,), (33,)])).filter(
    lambda shape: np.prod(shape) < 100_000
)
borders = st.fixed_dictionaries(
    {"mode": st.sampled_from(MODES), "cval": st.sampled_from([0.0, 200.0, -3.5, 1e5])}
)


@st.composite
def images(draw):
    pixels = noise(draw(shapes), draw(st.sampled_from(DTYPES)), draw(st.integers(0, 99)))
    return laid_out(pixels, draw(st.sampled_from(["C", *LAYOUTS])))


def with_channels(weights, pixels):
    return np.reshape(weights, (*np.shape(weights), 1)[: pixels.ndim])


def check(draw, operator, pixels, argument, border, exact, gain=1.0):
    dtype = draw(st.sampled_from([None, None, None, "f4", "f8"]))
    wanted = np.dtype(dtype or pixels.dtype.char)
    largest = max(np.abs(pixels).max(), abs(border["cval"]))
    out = draw(st.sampled_from([None, "in place", *LAYOUTS]))
    if out == "in place":
        out = pixels if dtype is None else None
    elif out is not None:
        out = laid_out(np.full(pixels.shape, 77, wanted), out)
    with fastops.use_threads(draw(st.sampled_from([1, 3]))):
        result = operator(pixels, argument, dtype=dtype, out=out, **border)
    assert result is out or (out is None and result.dtype == wanted)
    if wanted.kind == "u":  # rounded to nearest, give or take the narrow arithmetic
        np.testing.assert_allclose(result, np.clip(exact, 0, np.iinfo(wanted).max), rtol=0, atol=0.6)
    else:
        precision = 1e-5 if wanted.itemsize == 4 else 1e-13
        np.testing.assert_allclose(result, exact, rtol=0, atol=precision * gain * largest)


@given(data=st.data(), pixels=images(), size=st.tuples(*[st.integers(1, 8)] * 2), border=borders)
def test_convolve(tier, data, pixels, size, border):
    kernel = noise(size, float) / data.draw(st.sampled_from([50 * np.prod(size), 1]))
    kernel[0, 0] *= data.draw(st.booleans())
    origin = [n % 2 - 1 for n in (*size, 1)[: pixels.ndim]]
    exact = correlation(pixels, with_channels(np.flip(kernel), pixels), origin=origin, **border)
    check(data.draw, image.convolve, pixels, kernel, border, exact, np.abs(kernel).sum())


@given(
    data=st.data(), pixels=images(), sigma=st.tuples(*[st.sampled_from([1, 0.3, 2, 6.5])] * 2), border=borders
)
def test_gaussian_blur(tier, data, pixels, sigma, border):
    exact = separable(pixels, map(bell, sigma), **border)
    check(data.draw, image.gaussian_blur, pixels, sigma, border, exact)


@given(data=st.data(), pixels=images(), size=st.tuples(sides, sides), border=borders)
def test_box_blur(tier, data, pixels, size, border):
    exact = separable(pixels, [np.full(n, 1 / n) for n in size], **border)
    check(data.draw, image.box_blur, pixels, size, border, exact)


@given(pixels=images(), border=borders)
def test_sobel_gradients(tier, pixels, border):
    across = np.outer([1, 2, 1], [-1, 0, 1])
    gx, gy = (correlation(pixels, with_channels(kernel, pixels), **border) for kernel in (across, across.T))
    found = image.sobel_gradients(pixels, **border)
    wide = pixels.itemsize == 8
    room = (1e-14 if wide else 1e-6) * 8 * max(np.abs(pixels).max(), abs(border["cval"]))
    for result, exact in zip(found, (gx, gy, np.hypot(gx, gy)), strict=True):
        assert result.dtype == (np.float64 if wide else np.float32)
        np.testing.assert_allclose(result, exact, rtol=0, atol=room)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("size", [2, 3, 11, (1, 127), (2, 64), 51, 181, 182, (600, 2)])
def test_a_box_of_the_brightest_level_does_not_overflow(tier, dtype, size):
    white = np.full((9, 70), np.iinfo(dtype).max, dtype)
    np.testing.assert_array_equal(image.box_blur(white, size), white)


def test_every_small_box_rounds_every_sum_to_nearest(tier):
    for width in range(2, 128, 5):
        sums = np.arange(255 * width + 1)
        rows = (sums[:, None] // width + (np.arange(width) < sums[:, None] % width)).astype(np.uint8)
        means = image.box_blur(rows.reshape(1, -1), (1, width)).reshape(rows.shape)[:, width // 2]
        assert np.abs(means - sums / width).max() <= 0.5


@pytest.mark.parametrize("level", [27, 255])
def test_a_blur_keeps_a_constant_level(tier, level):
    assert (image.gaussian_blur(np.full((20, 50), level, np.uint8), 3) == level).all()


def test_results_saturate(tier):
    row = np.tile(np.array([[0, 40_000]], np.uint16), 50)
    for weight in (2, 1e4, 1e30):
        np.testing.assert_array_equal(image.convolve(row, [[weight]]), np.where(row, 65535, 0))
        assert not image.convolve(row, [[-weight]]).any()


def test_a_line_of_no_data_leaves_the_gradient_along_it_exact(tier):
    slope = np.tile(np.arange(40, dtype="f4"), (3, 1))
    slope[0] = -1e15
    assert image.sobel_gradients(slope).gx[1, 1:-1].tolist() == [6] * 38
    assert image.sobel_gradients(slope.T).gy[1:-1, 1].tolist() == [6] * 38


def test_gradients_keep_their_sign(tier):
    found = image.sobel_gradients(np.array([[0, 0, 200, 200, 0, 0]], np.uint8))
    assert found.gx.tolist() == [[0, 800, 800, -800, -800, 0]]
    assert not found.gy.any()


@pytest.mark.parametrize(("dtype", "unit"), [("f4", 1e30), ("f4", 1e-30), ("f8", 1e200), ("f8", 1e-200)])
def test_the_magnitude_survives_where_its_square_would_not(tier, dtype, unit):
    slope = (np.add.outer(4 * np.arange(5), 3 * np.arange(40)) * unit).astype(dtype)
    np.testing.assert_allclose(image.sobel_gradients(slope).magnitude[1:-1, 1:-1], 40 * unit, rtol=1e-4)


def test_a_zero_weight_hides_a_nan(tier):
    np.testing.assert_array_equal(image.convolve([[1, np.nan, 1]], [[1, 0, 1]]), [[np.nan, 2, np.nan]])


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (4, 5, 0)])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_empty_images(shape, dtype):
    empty = np.empty(shape, dtype)
    results = [image.convolve(empty, [[1, 2]]), image.gaussian_blur(empty, 1), image.box_blur(empty, 3)]
    assert [result.shape for result in (*results, *image.sobel_gradients(empty))] == [shape] * 6


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_out_may_overlap_the_image(tier, dtype):
    memory = noise((41, 60), dtype)
    expected = image.box_blur(memory[:-1], 5)
    np.testing.assert_array_equal(image.box_blur(memory[:-1], 5, out=memory[1:]), expected)


GREY = np.ones((4, 5), np.uint8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda out: image.box_blur(GREY.astype(int), 3, out=out), TypeError, "image has dtype int"),
        (lambda out: image.box_blur(GREY[0], 3, out=out), ValueError, r"image has shape \(5,\)"),
        (lambda out: image.box_blur(GREY[1:], 3, out=out), ValueError, "out has shape"),
        (lambda out: image.box_blur(GREY, 3, dtype="f4", out=out), TypeError, "out has dtype uint8"),
        (lambda out: image.box_blur(GREY, 3, dtype="i2", out=out), TypeError, "dtype must be"),
        (lambda out: image.box_blur(GREY, 3, out=np.broadcast_to(out, out.shape)), ValueError, "read-only"),
        (lambda out: image.box_blur(GREY, 3, mode="edge", out=out), ValueError, "mode is 'edge'"),
        (lambda out: image.box_blur(GREY, 3, cval="0", out=out), TypeError, "cval must be"),
        (lambda out: image.box_blur(GREY, 0, out=out), ValueError, "size must be at least 1"),
        (lambda out: image.box_blur(GREY, 2.5, out=out), TypeError, "size must be a whole"),
        (lambda out: image.box_blur(GREY, (3, 10**12), out=out), ValueError, "size is 10+, which"),
        (lambda out: image.gaussian_blur(GREY, 1e12, out=out), ValueError, "sigma is 1e"),
        (lambda out: image.gaussian_blur(GREY, -1, out=out), ValueError, "sigma must be"),
        (lambda out: image.gaussian_blur(GREY, np.nan, out=out), ValueError, "sigma must be"),
        (lambda out: image.gaussian_blur(GREY, (1, 1, 0), out=out), ValueError, "sigma has 3 values"),
        (lambda out: image.convolve(GREY, [1, 2], out=out), ValueError, "kernel has shape"),
        (lambda out: image.convolve(GREY, [[1j]], out=out), TypeError, "kernel must hold real"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(call, error, message):
    out = np.full_like(GREY, 77)
    with pytest.raises(error, match=message):
        call(out)
    assert (out == 77).all()


@pytest.mark.parametrize("cval", [-100.0, 300.0, 9.0])
def test_windows_too_large_to_share_a_pass(tier, cval):
    stripes, border = np.tile(np.uint8([0, 255]), (300, 150)), {"mode": "constant", "cval": cval}
    for blur, size in ((image.box_blur, 513), (image.gaussian_blur, 129)):
        exact = blur(stripes, size, dtype="f8", **border).clip(0, 255)
        np.testing.assert_allclose(blur(stripes, size, **border), exact, rtol=0, atol=1)
