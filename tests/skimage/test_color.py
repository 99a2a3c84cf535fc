"""Colour spaces, coloured labels, exposure and block reductions, against scikit-image."""

import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastops
from fastops._kernels.pixels.drivers import Conversion, convert
from fastops.skimage import color, exposure, measure
from tests.skimage.comparing import assert_same, compare

data = pytest.importorskip("skimage.data")
RGB = data.astronaut()[100:163, 180:257]
CAMERA = data.camera()
GREY, LARGE = CAMERA[60:191, 150:269], CAMERA[:300, :230]  # the second has more pixels than uint16 has levels
LABELS = (np.add.outer(np.arange(63) // 9 * 7, np.arange(77) // 13) % 23).astype(np.int32)
DTYPES = ["u1", "u2", ">u2", "i2", "f4", "f8"]


def typed(levels, dtype):
    """Return 8-bit pixels on the type's own scale, signed integers on both sides of 0."""
    kind = np.dtype(dtype)
    if kind.kind == "f":
        return (levels / 255).astype(kind)
    return (levels.astype(int) * 256 ** (kind.itemsize - 1) - 9000 * (dtype == "i2") * (levels < 99)).astype(
        kind
    )


def tolerance(dtype):
    return 1e-6 if np.dtype(dtype).char in "ef" else 1e-12


@pytest.mark.parametrize("dtype", [*DTYPES, "f2", "?"])
def test_colour_spaces(tier, dtype):
    pixels = RGB > 99 if dtype == "?" else typed(RGB // 2, dtype)
    narrow = dtype in ("f2", "f4")  # in which scikit-image loses digits
    for image, axis in [(pixels, -1), (pixels[::2, ::-1].T, 0), (pixels[5, 5], -1), (pixels[:0], -1)]:
        compare("color.rgb2gray", image, channel_axis=axis)
        compare("color.gray2rgb", image, channel_axis=axis)
        compare("color.hsv2rgb", compare("color.rgb2hsv", image, channel_axis=axis), channel_axis=axis)
        compare("color.hsv2rgb", image, channel_axis=axis)
        lab = compare("color.rgb2lab", image, channel_axis=axis, rtol=3e-6 if narrow else 1e-12)
        compare("color.lab2rgb", lab, channel_axis=axis, rtol=1e-5 if narrow else 1e-12)


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", ">f8"])
def test_grey_has_numpys_bits_in_any_layout(tier, dtype):
    pixels = typed(np.tile(RGB, (2, 2, 1)), dtype)
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1))
    with fastops.use_threads(3):
        for image in [pixels, pixels[..., ::-1], pixels[7], *(pixels[:1, :n] for n in (1, 2, 7, 8, 9))]:
            compare("color.rgb2gray", image)
            compare("color.gray2rgb", image[..., 0])
    for image in [pixels[:, :1], pixels.transpose(1, 0, 2), np.asfortranarray(pixels)]:
        compare("color.rgb2gray", image)
    compare("color.rgb2gray", planes, channel_axis=0)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_the_grey_kernel_is_right_even_where_numpy_is_used(tier, dtype):
    pixels, grey, size = typed(RGB, dtype), np.empty(RGB.shape[:2]), np.dtype(dtype).itemsize
    steps = [("from_integers", 3, 4, ())] * (size - 1) + [("luminance", 1, 8, (0.5, 1, 2, 8, 2, 0, 1))]
    convert(pixels, grey, Conversion(3, size, False, steps))
    assert_same(grey, pixels @ [0.5, 1, 4])


def test_float32_lab_is_the_rounded_float64():
    pixels = typed(RGB, "f4")
    lab = color.rgb2lab(pixels)
    assert_same(lab, color.rgb2lab(pixels.astype(float)).astype("f4"))
    assert_same(color.lab2rgb(lab), color.lab2rgb(lab.astype(float)).astype("f4"))


def test_odd_colours(tier):
    odd = np.array(np.meshgrid(*[[-0.3, 0, 1e-310, 0.04045, 0.5, 1, 7.3]] * 3)).T
    compare("color.rgb2hsv", odd)
    compare("color.hsv2rgb", odd)
    compare("color.rgb2lab", odd, "d50", "10", rtol=1e-12)
    compare("color.lab2rgb", odd * 100, "A", rtol=1e-12)
    odd[0, 0, :, 1], odd[1, 1, :, 0] = np.nan, np.nan
    compare("color.hsv2rgb", odd)
    compare("color.rgb2lab", odd, rtol=1e-12)
    compare("color.lab2rgb", odd, rtol=1e-12)
    assert not color.rgb2hsv(odd)[0, 0].any()
    for name in ("rgb2gray", "rgb2hsv", "rgb2lab"):
        compare(f"color.{name}", GREY)
        compare(f"color.{name}", RGB, channel_axis=3)
    compare("color.rgb2lab", RGB, "D66")


def test_the_usual_colours_need_no_scikit_image(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.color", None)
    assert color.label2rgb(LABELS, color.lab2rgb(color.rgb2lab(RGB)), bg_color="white").shape == RGB.shape
    with pytest.raises(NotImplementedError, match="D65"):
        color.rgb2lab(RGB, "D50")


@pytest.mark.parametrize("image", [None, RGB, RGB[..., 0], typed(RGB, "f4"), typed(RGB[..., 1], "f4") - 0.1])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bg_color": None, "alpha": 0.6, "image_alpha": 0.8, "saturation": 0.5},
        {"bg_label": -1, "colors": ["lime", (0.2, 0.4, 0.6, 1)], "saturation": 2},
        {"bg_label": 7, "bg_color": "white", "colors": [(1, 0, 1)], "alpha": 1},
        {"colors": np.eye(3, dtype="f4"), "bg_color": np.zeros(3, "f4")},
        {"kind": "avg", "bg_color": (1, 2, 3)},
        {"kind": "mean"},
    ],
)
def test_label2rgb(image, options):
    rtol = 1e-5 * (options.get("kind") == "avg")
    for labels in (LABELS, LABELS.astype("i8") ** 9, (LABELS + 3).astype("i1")):
        compare("color.label2rgb", labels, image, rtol=rtol, **options)


def test_label2rgb_in_other_shapes():
    compare("color.label2rgb", np.tile(LABELS, (2, 2, 1)).astype("u2").T)
    compare("color.label2rgb", LABELS > 9, RGB.transpose(2, 0, 1), channel_axis=0)
    compare("color.label2rgb", LABELS - 1, RGB)
    compare("color.label2rgb", LABELS, RGB[1:])


@pytest.mark.parametrize("dtype", [*DTYPES, "i8", "?"])
@pytest.mark.parametrize(
    "ranges",
    [
        ("image", "dtype"),
        ((0.2, 100), "image"),
        ("dtype", (-1, 5)),
        ("uint12", np.uint8),
        ("image", "int16"),
        ((3, 3), "uint14"),
        ("image", float),
        ("image", "other"),
    ],
)
def test_rescale_intensity(dtype, ranges):
    pixels = LARGE.astype(dtype) if dtype in ("i8", "?") else typed(LARGE // 2 + 9, dtype)
    compare("exposure.rescale_intensity", pixels, *ranges)
    compare("exposure.rescale_intensity", pixels[:9, ::30].T, *ranges)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rescaling_floats_with_a_sign_or_a_nan(tier, dtype):
    pixels = typed(LARGE, dtype)
    compare("exposure.rescale_intensity", pixels)
    compare("exposure.rescale_intensity", pixels - 0.3)
    pixels[3, 3] = np.nan
    compare("exposure.rescale_intensity", pixels)
    compare("exposure.rescale_intensity", pixels, (0.1, 0.5))


@pytest.mark.parametrize("dtype", [*DTYPES, "i1", "i8"])
def test_equalize_hist(dtype):
    pixels = (GREY - 128.0).astype(dtype) if dtype in ("i1", "i8") else typed(GREY // 2, dtype)
    compare("exposure.equalize_hist", pixels)
    compare("exposure.equalize_hist", np.tile(pixels, 5), mask=np.tile(GREY > 50, 5))
    compare("exposure.equalize_hist", pixels.T, 7, ((GREY > 50) & (GREY < 150)).T)
    compare("exposure.equalize_hist", pixels[:12, :12].reshape(8, 6, 3))
    compare("exposure.equalize_hist", np.full((3, 4), pixels[0, 0]))
    if pixels.dtype.kind == "f":
        pixels[5, 5], pixels[6, 6] = np.nan, np.inf
        compare("exposure.equalize_hist", pixels)
        compare("exposure.equalize_hist", pixels, mask=np.isfinite(pixels))


@pytest.mark.parametrize("dtype", [*DTYPES, "i1"])
def test_equalize_adapthist(tier, dtype):
    with fastops.use_threads(3):
        compare("exposure.equalize_adapthist", typed(GREY // 2, dtype), 40)
    compare("exposure.equalize_adapthist", typed(RGB // 2, dtype), (30, 25), 0.03)
    compare("exposure.equalize_adapthist", np.full((9, 9), typed(GREY, dtype)[0, 0]), 4)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.data())
def test_equalize_adapthist_in_any_shape(data):
    shape = data.draw(st.sampled_from([(1100,), (31, 1), (40, 50), (9, 12, 14), (4, 5, 6, 7), (8, 9, 4)]))
    tiled = shape[:2] if shape == (8, 9, 4) else shape
    tile = [data.draw(st.integers(max(n // 3, 1), 2 * n)) for n in tiled]
    pixels = np.resize(GREY[data.draw(st.integers(0, 99)) :], shape) // data.draw(st.sampled_from([1, 50]))
    limit, bins = (
        data.draw(st.sampled_from([0, 0.001, 0.02, 0.3, 2])),
        data.draw(st.sampled_from([1, 10, 256])),
    )
    compare("exposure.equalize_adapthist", pixels, tile, limit, bins)


def test_equalize_adapthist_with_defaults_and_mistakes():
    compare("exposure.equalize_adapthist", GREY / 200 - 0.5)
    compare("exposure.equalize_adapthist", GREY / 2)
    compare("exposure.equalize_adapthist", GREY, (3, 3, 3))


@pytest.mark.parametrize("func", [np.sum, np.mean, np.min, np.max])
@pytest.mark.parametrize("dtype", ["u1", ">i2", "i8", "f4", "f8", "?"])
def test_block_reduce(tier, func, dtype):
    pixels, wide = (RGB // 2).astype(dtype), np.tile(GREY[:5], 20).astype(dtype)
    if pixels.dtype.kind == "f":
        pixels /= 7
        pixels[3, 3], pixels[20, 20] = np.nan, np.inf
    for image, block in [
        (pixels, (2, 4, 1)),
        (pixels, 2),
        (pixels.T, (1, 5, 3)),
        (wide, (2, 3)),
        (wide[0], 1500),
    ]:
        compare("measure.block_reduce", image, block, func, 1.5, rtol=tolerance(dtype))


def test_other_reductions_go_to_scikit_image():
    assert measure.block_reduce(np.array([1, 2, 9]), 3, np.median).tolist() == [2]
    assert measure.block_reduce(np.array([2**60, 1]), 2).tolist() == [2**60 + 1]
    assert exposure.equalize_adapthist(GREY > 99, 50).max() == 1
    compare("measure.block_reduce", GREY, (2, 0))
    compare("measure.block_reduce", GREY, (2,))
