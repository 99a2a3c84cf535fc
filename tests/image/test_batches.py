from functools import partial

import numpy as np
import pytest

import fastops
from fastops import image

KERNEL = np.array([[1, -2, 0.5, 3], [0, 4, -1, -5.25]])
OPERATORS = {
    "convolve": partial(image.convolve, kernel=KERNEL, mode="constant", cval=7),
    "gaussian_blur": partial(image.gaussian_blur, sigma=(0.8, 1.7)),
    "box_blur": partial(image.box_blur, size=(3, 4), mode="wrap"),
    "sobel_gradients": lambda pixels: image.sobel_gradients(pixels).gy,
    "lanczos": partial(image.resize, shape=(23, 9)),
    "halving": partial(image.resize, shape=(7, 10), method="area"),
    "nearest": partial(image.resize, shape=(5, 31), method="nearest"),
    "non_maximum_suppression": partial(image.non_maximum_suppression, threshold=-50, radius=2),
    "equalize_histogram": image.equalize_histogram,
}
ROUNDED = OPERATORS.keys() - {"equalize_histogram"}


def pixels(shape, dtype, low=0, high=256):
    return np.random.default_rng(0).integers(low, high, shape).astype(dtype)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f2", "f4", "f8"])
@pytest.mark.parametrize("name", OPERATORS)
def test_a_batch_gives_what_its_images_give(name, dtype, channels):
    batch, operator = pixels((5, 16, 22, channels), dtype)[::-1, 1:15, 2:], OPERATORS[name]
    np.testing.assert_array_equal(operator(batch), [operator(one) for one in batch], strict=True)
    assert len(operator(batch[:0])) == 0


@pytest.mark.parametrize("name", sorted(ROUNDED))
def test_int16_is_rounded_and_saturated(name, tier):
    values = pixels((14, 20, 3), ">i2", -32768, 32768)
    found, exact = OPERATORS[name](values), OPERATORS[name](values.astype(float))
    if name != "sobel_gradients":
        assert found.dtype == np.int16
        exact = exact.clip(-32768, 32767)
    assert np.abs(found - exact).max() <= 0.6


@pytest.mark.parametrize("name", OPERATORS)
def test_float16_is_float32_rounded_once(name, tier):
    values = pixels((14, 20), "f2", -2000, 2000) / 7
    values[3, 4], values[9, 9] = np.nan, 65504
    found = OPERATORS[name](values)
    assert found.dtype == (np.float32 if name == "sobel_gradients" else np.float16)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(found, OPERATORS[name](values.astype("f4")).astype(found.dtype))


def test_converted_dtypes_take_out_and_dtype():
    values = pixels((9, 12), "i2", -500, 500)
    exact = image.gaussian_blur(values.astype(float), 1)
    np.testing.assert_allclose(image.gaussian_blur(values, 1, dtype=float), exact, atol=1e-9)
    assert image.gaussian_blur(values, 1, out=values) is values
    assert np.abs(values - exact).max() < 0.51
    with pytest.raises(TypeError, match="out has dtype float32, but the result has dtype int16"):
        image.box_blur(values, 3, out=exact.astype("f4"))


def test_int16_has_statistics_and_is_equalized_over_its_range():
    values = np.array([[-1000, -999, 5, 3002]], np.int16)
    assert tuple(image.statistics(values))[:3] == (-1000, 3002, 252)
    assert image.normalize(values)[0, [0, 3]].tolist() == [0, 1]
    assert image.equalize_histogram(values, num_bins=65536).tolist() == [[-32768, -10923, 10922, 32767]]


@pytest.mark.parametrize("dtype", ["?", "i1", ">i2", "i4", "u4", "i8", ">u8"])
@pytest.mark.parametrize(("shape", "size"), [((6, 9), (11, 4)), ((1, 300), (300, 1))])
def test_nearest_keeps_any_labels(dtype, shape, size):
    labels = (pixels(shape, "i8", -3, 3) * (2**61 + 1)).astype(dtype)
    where = image.resize(np.arange(labels.size, dtype=float).reshape(shape), size, method="nearest")
    found = image.resize(labels, size, method="nearest")
    assert found.dtype.char == labels.dtype.char
    np.testing.assert_array_equal(found, labels.ravel()[where.astype(int)])


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2"])
def test_a_float16_tensor_is_the_float32_one_rounded(dtype, tier):
    convert = partial(image.to_tensor, pixels((3, 17, 19, 3), dtype), mean=[0.4, 0.5, 0.6], std=0.25)
    np.testing.assert_array_equal(convert(dtype=np.float16), convert().astype(np.float16), strict=True)
    with pytest.raises(TypeError, match="dtype must be float32 or float16, not int8"):
        convert(dtype=np.int8)


@pytest.mark.parametrize("dtype", ["f4", "i2"])
@pytest.mark.parametrize("name", ["convolve", "gaussian_blur", "box_blur", "sobel_gradients"])
def test_batches_can_be_fused(name, dtype):
    batch = pixels((3, 300, 200, 3), dtype)
    fused = fastops.fuse(lambda values: OPERATORS[name](values + 1) * 2)
    np.testing.assert_array_equal(fused(batch), fused.__wrapped__(batch), strict=True)


@pytest.mark.peer
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("gaussian_blur", {"sigma": 1}),
        ("box_blur", {"size": 5}),
        ("non_maximum_suppression", {"threshold": 0, "radius": 2}),
    ],
)
def test_dask_has_halos_along_a_batchs_rows_and_columns(name, arguments):
    array, lazy = pytest.importorskip("dask.array"), pytest.importorskip("fastops.dask")
    batch = pixels((2, 20, 20, 1), "u1")
    found = getattr(lazy, name)(array.from_array(batch, (1, 10, 10, 1)), **arguments).compute()
    np.testing.assert_array_equal(found, getattr(image, name)(batch, **arguments))


@pytest.mark.peer
@pytest.mark.parametrize("dtype", [">i2", "f2"])
def test_dask_normalizes_int16_and_float16(dtype):
    array, lazy = pytest.importorskip("dask.array"), pytest.importorskip("fastops.dask")
    values = pixels((9, 12), dtype, -900, 900)
    chunked = array.from_array(values, 5)
    assert lazy.statistics(chunked).mean.compute() == pytest.approx(values.astype(float).mean())
    for name in ("normalize", "standardize"):
        found, wanted = getattr(lazy, name)(chunked, axis=0), getattr(image, name)(values, axis=0)
        assert found.dtype == wanted.dtype
        np.testing.assert_allclose(found.compute(), wanted, atol=1e-6)


def test_every_float16_and_every_tie_between_two_is_converted_as_by_numpy(tier):
    halves = np.arange(65536, dtype=np.uint16).view(np.float16).reshape(256, 256)
    np.testing.assert_array_equal(image.to_tensor(halves, mean=0, std=1, scale=1)[0, 0], halves)
    sizes = np.append(halves.ravel()[:0x7C00].astype(np.float32), np.float32(65536))
    ties = (sizes[1:] + sizes[:-1]) / 2
    floats = np.array([ties, -np.nextafter(ties, 0), np.nextafter(ties, np.inf), ties * 1e10, ties * np.nan])
    with np.errstate(over="ignore"):
        wanted = floats.astype(np.float16)
    np.testing.assert_array_equal(image.to_tensor(floats, mean=0, std=1, scale=1, dtype="f2")[0, 0], wanted)
