"""resize against plain matrices of weights, Pillow and OpenCV."""

import tracemalloc
from importlib import import_module
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastops
from fastops.image import ResizeMethod, resize
from fastops.runner.references.vision import resampling_matrix, resized
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, fenced, laid_out

DTYPES = ["u1", "u2", "f4", "f8"]
METHODS = list(ResizeMethod)


def assert_close(result, right, top=100):
    """`top` bounds the magnitude of a float input."""
    assert result.shape == right.shape
    if result.dtype.kind == "u":
        error = np.abs(result - right.clip(0, np.iinfo(result.dtype).max))
        assert error.max() <= (0.501 if result.itemsize == 1 else 0.55)
    else:
        assert np.abs(result - right).max() <= top * (2e-6 if result.itemsize == 4 else 1e-13)


def check(image, shape, method="lanczos", antialias=True):
    frame = np.full((shape[0] + 2, shape[1] + 2, *image.shape[2:]), 77, image.dtype)
    result = resize(fenced(image), shape, method=method, antialias=antialias, out=frame[1:-1, 1:-1])
    assert_close(result, resized(image, shape, method, antialias))
    result[...] = 77
    assert (frame == 77).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_sizes_around_every_chunk_and_band(tier, dtype):
    widths = [1, 2, 3, 21, 22, 63, 64, 65, 127, 128, 129, 200]
    for i, width in enumerate(widths):
        for j, new_width in list(enumerate(widths))[i % 3 :: 3]:
            channels = [(), (3,), (), (2,), (4,), (5,), (3,)][(i + j) % 7]
            pixels = noise((5 + i, width, *channels), dtype)
            check(
                pixels,
                ([1, 7, 8, 9, 15, 16, 17, 33][(i + j) % 8], new_width),
                METHODS[j % 5 - i % 5],
                i % 3 > 0,
            )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("channels", [(), (3,), (4,)])
def test_halves_thirds_and_sparse_samples(tier, dtype, channels):
    for width in (1, 10, 11, 63, 64, 65, 130):
        check(noise((6, 2 * width, *channels), dtype), (3, width), "area")
    pixels = noise((18, 420, *channels), dtype)
    for method in METHODS:
        for shape in ((6, 140), (4, 7), (19, 23)):
            check(pixels, shape, method, antialias=False)


@settings(max_examples=settings().max_examples // 2)
@given(st.data())
def test_any_shape_layout_and_output(data):
    sizes = st.tuples(st.integers(1, 40), st.integers(1, 150))
    size, shape, channels = data.draw(st.tuples(sizes, sizes, st.sampled_from([(), (1,), (3,), (7,)])))
    pixels = noise(size + channels, data.draw(st.sampled_from(DTYPES)))
    method, antialias = data.draw(st.sampled_from(METHODS)), data.draw(st.booleans())
    dtype = data.draw(st.sampled_from([pixels.dtype, "f4", "f8"]))
    source, out = (
        laid_out(one, data.draw(st.sampled_from(list(LAYOUTS))))
        for one in (pixels, np.ones(shape + channels, dtype))
    )
    with fastops.use_tier(data.draw(st.sampled_from(fastops.available_tiers()))):
        assert resize(source, shape, method=method, antialias=antialias, dtype=dtype, out=out) is out
    right = resized(pixels, shape, method, antialias)
    assert_close(out, right, np.abs(pixels).max())


@pytest.mark.parametrize("dtype", DTYPES)
def test_long_windows_stay_accurate(tier, dtype):
    check(noise((100, 1500), dtype), (2, 17))
    level = np.full((3, 50_000), 251 if dtype == "u1" else 65521, dtype)
    for one in (level, level.T):
        np.testing.assert_allclose(resize(one, (2, 2)), level[:2, :2], rtol=1e-7)


@pytest.mark.parametrize(
    ("shape", "method"), [((70, 333), "lanczos"), ((150, 600), "area"), ((90, 50), "nearest")]
)
def test_threads_and_row_order_change_nothing(tier, shape, method):
    pixels, results = noise((300, 1200), "f4")[::-1], []
    for threads in (1, 3):
        with fastops.use_threads(threads):
            results.append(resize(pixels, shape, method=method))
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(results[0], resize(pixels.copy(), shape, method=method))


def test_a_row_shared_among_tasks(tier):
    for channels in (3, 5):
        check(noise((100, 1800, channels), "u1"), (1, 70))


def test_lanczos_overshoot_saturates(tier):
    step = np.repeat(np.array([[0, 65535]], np.uint16), 100, axis=1)
    assert resized(step, (1, 100)).min() < -500
    result = resize(step, (1, 100))[0]
    assert (result[48], result[51]) == (0, 65535)
    assert result[:50].max() < 5000 < 60000 < result[50:].min()


@pytest.mark.parametrize("antialias", [True, False])
def test_area_counts_every_pixel_once(tier, antialias):
    row = np.zeros((1, 13), np.uint8)
    row[0, 6] = 255
    assert resize(row, (1, 6), method="area", antialias=antialias).tolist() == [[0, 0, 59, 59, 0, 0]]
    for sources, outputs in product(range(1, 30), repeat=2):
        shares = resize(np.eye(sources), (sources, outputs), method="area", antialias=antialias)
        parts = np.eye(sources).repeat(outputs, 1).reshape(sources, outputs, sources)
        np.testing.assert_allclose(shares, parts.mean(2), 0, 1e-14)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_constant_stays_itself(tier, dtype, method):
    values = (1, 255) if dtype[0] == "u" else (1, 0.1, -1.9999, 3e37)
    sizes = [(37, 90), (20, 31, 3), (9, 70, 4), (30, 50, 2), (120, 700)]
    for value, size, shape in product(values, sizes, [(50, 131), (17, 23), (7, 40), (2, 3)]):
        pixels = np.full(size, value, dtype)
        for antialias, output in product((True, False), {dtype, "f4", "f8"}):
            result = resize(pixels, shape, method=method, antialias=antialias, dtype=output)
            assert (result == pixels.flat[0].astype(output)).all(), (value, size, shape, antialias, output)


@pytest.mark.parametrize("method", METHODS)
def test_a_plateau_stays_level_beside_other_values(tier, method):
    pixels = noise((90, 200), "f4")
    pixels[20:70, 20:180] = 0.3
    assert (resize(pixels, (61, 290), method=method)[20:40, 40:250] == np.float32(0.3)).all()


def test_shrinking_does_not_alias(tier):
    stripes = np.array([[255, 0, 0] * 12], np.uint8)
    assert np.abs(resize(stripes, (1, 12))[0, 2:10] - 85.0).max() <= 1
    assert not resize(stripes, (1, 12), antialias=False).any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_nan_or_infinity_stays_in_its_windows(tier, method, bad):
    pixels = noise((20, 90), "f4")
    pixels[7, 41] = bad
    np.testing.assert_array_equal(resize(pixels, pixels.shape, method=method), pixels)
    for shape in ((10, 45), (13, 70), (60, 270)):
        down, across = (
            np.abs(resampling_matrix(n, m, method, True)[:, at]) > 1e-12
            for n, m, at in zip(pixels.shape, shape, (7, 41), strict=True)
        )
        np.testing.assert_array_equal(
            ~np.isfinite(resize(pixels, shape, method=method)), np.outer(down, across)
        )


def test_out_may_overlap_the_image():
    pixels = noise((40, 200), "f4")
    right = resize(pixels, (30, 150))
    np.testing.assert_array_equal(resize(pixels, (30, 150), out=pixels[10:, 50:]), right)


def test_memory_follows_the_images():
    row = noise((1, 20_000), "u1")
    tracemalloc.start()
    with fastops.use_threads(2):  # each has a ring of its own
        column = resize(row, (20_000, 1), method="area")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (column == round(row.mean())).all()
    assert peak < 10e6


def test_empty_results():
    assert resize(np.ones((4, 5, 3), "u1"), (0, 7)).shape == (0, 7, 3)
    assert resize(np.ones((0, 5), "f4"), (0, 2)).dtype == "f4"
    assert resize(np.ones((4, 5, 0)), (2, 2), method="Cubic").shape == (2, 2, 0)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"shape": 4}, TypeError, "shape must be a sequence"),
        ({"shape": (4, 2.5)}, TypeError, r"shape\[1\] must be an integer"),
        ({"shape": (-1, 2)}, ValueError, r"shape\[0\] is -1"),
        ({"shape": (4, 4, 3)}, ValueError, r"not \(height, width\)"),
        ({"shape": (2**40, 2**40)}, ValueError, "too large"),
        ({"shape": (2**29, 2**29)}, MemoryError, None),
        ({"method": "spline"}, ValueError, "method is 'spline', not one of nearest"),
        ({"image": np.ones((0, 3))}, ValueError, "nothing to fill"),
        ({"image": np.ones((3, 3), int)}, TypeError, "image has dtype int"),
        ({"dtype": "u1"}, TypeError, "dtype must be"),
        ({"out": np.ones((3, 3))}, ValueError, "out has shape"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        resize(**{"image": np.ones((3, 3)), "shape": (2, 2)} | arguments)


@pytest.mark.native
@pytest.mark.parametrize("method", ["nearest", "linear", "cubic", "lanczos"])
def test_within_a_level_of_pillows_float_mode(method):
    images, rng = import_module("PIL.Image"), np.random.default_rng(0)
    resample = {"linear": "BILINEAR", "cubic": "BICUBIC"}.get(method, method.upper())
    sizes = [
        ((108, 1920), (22, 224)),
        *(map(tuple, rng.integers(1, 70, (2, 2)).tolist()) for _ in range(150)),
    ]
    for i, (size, shape) in enumerate(sizes):
        pixels = noise(size, DTYPES[i % 3])
        theirs = images.fromarray(pixels.astype("f4")).resize(shape[::-1], images.Resampling[resample])
        assert_close(resize(pixels, shape, method=method), np.asarray(theirs, float))


@pytest.mark.peer
@pytest.mark.parametrize("shape", [(20, 30), (17, 41), (90, 140)])
def test_without_antialiasing_linear_and_area_are_opencvs(shape):
    cv, pixels = import_module("cv2"), noise((40, 60, 3), "f4")
    for method, interpolation in (("linear", cv.INTER_LINEAR), ("area", cv.INTER_AREA)):
        theirs = cv.resize(pixels, shape[::-1], interpolation=interpolation)
        np.testing.assert_allclose(resize(pixels, shape, method=method, antialias=False), theirs, atol=2e-3)


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_linear_shrinking_of_crops_and_batches(dtype, channels, tier):
    whole = np.random.default_rng(0).integers(256, size=(50, 200, *channels)).astype(dtype)
    for pixels, size in [
        (whole, (7, 8)),
        (whole[::-1], (49, 199)),
        (whole[3:48, 9:180], (15, 57)),
        (whole, (9, 41)),
    ]:
        found, exact = (
            resize(one, size, method="linear", antialias=False) for one in (pixels, pixels.astype(float))
        )
        np.testing.assert_allclose(found, exact, 1e-6, 0.55 * (dtype == "u1"))
        batch = np.array([np.atleast_3d(pixels)] * 2)
        np.testing.assert_array_equal(
            resize(batch, size, method="linear", antialias=False)[1], np.atleast_3d(found)
        )


def test_linear_shrinking_keeps_plateaus_and_skips_what_has_no_weight(tier):
    pixels = np.full((30, 90, 3), np.nan, np.float32)
    pixels[1::3, 1::3] = 0.1
    assert (resize(pixels, (10, 30), method="linear", antialias=False) == pixels[1, 1]).all()
    pixels[:] = 0.1
    assert (resize(pixels, (7, 23), method="linear", antialias=False) == pixels[1, 1]).all()
