from itertools import permutations

import numpy as np
import pytest

from fastops.image import ColorSpace, convert_color
from fastops.runner.references import pixels as plain

SPACES = [str(space) for space in ColorSpace]
PAIRS = list(permutations(SPACES, 2))


def colors(dtype, space="rgb"):
    """Return random colours, dark ones, greys and the corners of the cube."""
    rng, kind = np.random.default_rng(0), np.dtype(dtype)
    rgb = rng.random((8, 139, 3))
    rgb[0], rgb[1], rgb[2] = rgb[0] / 16, rgb[1, :, :1], rgb[2].round()
    rgb = plain.stored(rgb if kind.kind == "f" else rgb * np.iinfo(kind).max, kind)
    return plain.stored(plain.convert_color(rgb, "rgb", space), kind)


def errors(found, exact, target):
    """Return the differences. The hue's goes round the circle, and counts less near grey."""
    if found.dtype.kind != "f":
        exact = exact.clip(np.iinfo(found.dtype).min, np.iinfo(found.dtype).max)
    error = np.abs(found - exact)
    if target == "hsv":
        circle, top = (180, 255) if found.itemsize == 1 else (360, 1)
        error[..., 0] = np.minimum(error[..., 0], np.abs(circle - error[..., 0]))
        error[..., 0] *= np.minimum(exact[..., 1] * exact[..., 2] / top**2 * 20, 1)
        error[..., 1] *= np.minimum(exact[..., 2] / top * 20, 1)
    return error


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f2", "f4", "f8"])
def test_every_pair_of_spaces(dtype, tier):
    for source, target in PAIRS:
        if dtype in ("u2", "i2") and {source, target} & {"hsv", "lab"}:
            continue
        image = colors(dtype, source)
        found, exact = convert_color(image, source, target), plain.convert_color(image, source, target)
        assert (found.dtype, found.shape) == (image.dtype, exact.shape)
        allowed = 0.6
        if dtype[0] == "f":
            allowed = {"f2": 1e-3, "f4": 1e-5, "f8": 1e-12}[dtype] * {"hsv": 360, "lab": 100}.get(target, 1)
        assert errors(found, exact, target).max() < allowed, (source, target)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8"])
def test_a_pixel_does_not_depend_on_its_place(dtype, tier):
    for source, target in [
        ("bgr", "lab"),
        ("rgba", "hsv"),
        ("rgb", "rgba"),
        ("gray", "bgr"),
        ("lab", "gray"),
    ]:
        image = colors(dtype, source)
        whole = convert_color(image, source, target)
        for width in (1, 5, 7, 8, 9, 17, 129):
            np.testing.assert_array_equal(
                convert_color(image[::-2, -width:], source, target), whole[::-2, -width:]
            )
        long = np.tile(image[:1], (1, 61, 1)[: image.ndim])
        np.testing.assert_array_equal(convert_color(long, source, target)[0, -139:], whole[0])


def test_a_uint8_hue_stays_below_180_and_any_hue_is_taken(tier):
    red, blue = np.meshgrid(np.arange(1, 256), np.arange(8))
    hues = convert_color(np.dstack([red, 0 * red, blue]).astype("u1"), "rgb", "hsv")[..., 0]
    assert hues.max() == 179
    turned = convert_color(np.array([[[-240, 1, 1], [480, 1, 1]]], "f4"), "hsv", "rgb")
    np.testing.assert_allclose(turned, [[[0, 1, 0]] * 2], atol=1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("space", ["gray", "hsv", "lab", "ycrcb"])
def test_a_nan_stays_in_its_pixel(space, dtype, tier):
    for source, target in [("rgb", space), (space, "bgr")]:
        image = np.atleast_3d(colors(dtype, source))
        for channel in range(image.shape[2]):
            image[4, 9 * channel, channel] = np.nan
        found = np.isnan(np.atleast_3d(convert_color(image, source, target)))
        np.testing.assert_array_equal(found.any(2), np.isnan(image).any(2))


def test_batches_layouts_and_out():
    batch = colors("u2").reshape(2, 4, -1, 3)
    grey = convert_color(batch, "RGB", ColorSpace.GRAY)
    np.testing.assert_array_equal(grey, [convert_color(one, "rgb", "gray")[..., None] for one in batch])
    np.testing.assert_array_equal(convert_color(np.asfortranarray(batch).astype(">u2"), "rgb", "gray"), grey)
    np.testing.assert_array_equal(convert_color(grey, "gray", "rgb"), grey.repeat(3, 3))
    assert convert_color(batch[:0], "rgb", "rgba").shape == (0, 4, 139, 4)
    same = convert_color(batch, "rgb", "rgb")
    assert convert_color(batch, "rgb", "bgr", out=batch) is batch
    np.testing.assert_array_equal(batch, same[..., ::-1])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((np.ones((4, 4), "u1"), "rgb", "hsv"), ValueError, r"shape \(4, 4\), but rgb has 3 channel"),
        ((np.ones((4, 4, 3), "u1"), "rgb", "hls"), ValueError, "target is 'hls', not one of gray"),
        ((np.ones((4, 4, 3), "u2"), "rgb", "lab"), TypeError, "uint16, for which lab has no range"),
        ((np.ones((4, 4, 3), "i4"), "rgb", "bgr"), TypeError, "image has dtype int32"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        convert_color(*arguments)


@pytest.mark.peer
@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("space", ["GRAY", "BGR", "RGBA", "HSV", "Lab", "YCrCb"])
def test_the_ranges_are_opencvs(space, dtype):
    cv2 = pytest.importorskip("cv2")
    for source, target in [("RGB", space), (space, "RGB")]:
        image = colors(dtype, source.lower())
        theirs = cv2.cvtColor(image, getattr(cv2, f"COLOR_{source}2{target}")).astype(float)
        # Its Lab comes from tables, and its way back from YCrCb has rounded coefficients.
        allowed = {"u1": 2, "f4": 0.6 if target == "Lab" else 2e-3}[dtype]
        assert errors(convert_color(image, source, target), theirs, target.lower()).max() <= allowed
