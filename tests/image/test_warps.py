import numpy as np
import pytest

import fastops
from fastops.image import remap, warp_affine, warp_perspective
from fastops.runner.references import pixels as plain
from fastops.runner.references.borders import MODES
from tests.memory_layouts import fenced

METHODS = ("nearest", "linear", "cubic")
TURN = np.array([[0.913, 0.371, -4.27], [-0.329, 1.087, 6.43]])
TILT = np.vstack([TURN, [0.00413717, -0.00231193, 1]])


def picture(shape, dtype, seed=0):
    rng, kind = np.random.default_rng(seed), np.dtype(dtype)
    if kind.kind == "f":
        return rng.random(shape).astype(kind)
    if kind.kind == "b":
        return rng.random(shape) < 0.5
    return rng.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, kind.char, endpoint=True).astype(kind)


def assert_near(found, exact, dtype):
    assert (found.dtype.char, found.shape) == (np.dtype(dtype).char, exact.shape)
    if exact.dtype.kind != "f":
        np.testing.assert_array_equal(found, exact)
    elif found.dtype.kind == "f":
        np.testing.assert_allclose(found, exact, 0, {2: 1e-3, 4: 1e-6, 8: 1e-12}[found.itemsize])
    else:
        limits = np.iinfo(found.dtype)
        assert np.abs(found - exact.clip(limits.min, limits.max)).max() < 0.55


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f2", "f4", "f8"])
def test_every_number_of_channels_in_every_mode(dtype, method, tier):
    places = plain.sources(TURN, (33, 43))
    for turn, channels in enumerate([(), (2,), (3,), (4,), (5,), (11,)]):
        image = picture((21, 30, *channels), dtype)
        for mode in ("constant", MODES[turn % 4]):
            cval = np.arange(channels[0]) % 2 if channels else 1
            found = warp_affine(image, TURN, (33, 43), method=method, mode=mode, cval=cval)
            assert_near(found, plain.remap(image, *places, method, mode, cval), dtype)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("method", METHODS)
def test_maps_reach_any_distance_from_images_of_any_size(method, mode, tier):
    rng = np.random.default_rng(1)
    for shape, kind in [((1, 1), "f4"), ((2, 3), "f8"), ((1, 9), "f4"), ((12, 1), "f4"), ((9, 14), "f8")]:
        image = picture((*shape, 3), "f4")
        x, y = (rng.normal(size=(2, 7, 19)) * np.array([1, 5, 50, 2e5, 6e5, 1e12, 4])[:, None]).astype(kind)
        x[6, :3], y[6, 9:11] = (np.nan, np.inf, -np.inf), (np.nan, -np.inf)
        found = remap(image, x, y, method=method, mode=mode, cval=0.25)
        assert_near(found, plain.remap(image, x, y, method, mode, 0.25), "f4")


@pytest.mark.parametrize("width", [1, 7, 8, 9, 63, 64, 65, 71, 72, 135, 504, 511, 512, 1020])
def test_widths_around_groups_and_tiles(width, tier):
    image = picture((40, 50, 3), "u1")
    for matrix in (TILT, np.array([[9.3, 0, 0.21], [0, 1.1, 0.33], [0, 0, 1]])):
        places = plain.sources(matrix, (35, width))
        exact = plain.remap(image, *places, mode="wrap")
        assert_near(warp_perspective(image, matrix, (35, width), mode="wrap"), exact, "u1")
        assert_near(remap(image, *places, mode="wrap"), exact, "u1")


@pytest.mark.parametrize("dtype", ["?", "i1", ">i2", "i4", "u4", "i8", ">u8"])
@pytest.mark.parametrize("channels", [(), (3,), (9,)])
def test_nearest_keeps_any_labels(dtype, channels):
    labels = picture((21, 30, *channels), dtype)
    cval = True if dtype == "?" else np.iinfo(dtype).max - 1
    found = warp_perspective(labels, TILT, (30, 41), method="nearest", cval=cval)
    assert_near(found, plain.remap(labels, *plain.sources(TILT, (30, 41)), "nearest", cval=cval), dtype)


def test_half_a_pixel_always_rounds_up(tier):
    row = np.arange(40)[None]
    np.testing.assert_array_equal(remap(row, row[:, 1:] - 0.5, 0, method="nearest"), row[:, 1:])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_quarter_turn_moves_every_value_unchanged(dtype, method, tier):
    image = picture((19, 19, 3), dtype)
    image[3, 4], image[9, 9, 0], image[0, 7, 1], image[12, 5:7, 2] = np.nan, np.inf, -np.inf, (3e38, -3e38)
    cos, sin = np.cos(np.pi / 2), np.sin(np.pi / 2)
    turned = warp_affine(image, [[cos, sin, 0], [-sin, cos, 18]], (19, 19), method=method, cval=np.nan)
    np.testing.assert_array_equal(turned, np.rot90(image))


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("channels", [(), (3,), (6,)])
def test_a_nan_or_an_infinity_stays_in_its_window(method, channels, tier):
    image = picture((21, 30, *channels), "f4")
    image[5:9, 4], image[15, 20], image[0, 12] = np.nan, np.inf, -np.inf
    exact = plain.remap(image, *plain.sources(TURN, (33, 43)), method, cval=np.nan)
    assert_near(warp_affine(image, TURN, (33, 43), method=method, cval=np.nan), exact, "f4")


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("channels", [(), (3,), (2,)])
def test_scattered_gaps_and_the_largest_floats(method, channels, tier):
    image, draw = picture((21, 30, *channels), "f4"), picture((21, 30, *channels), "f8", seed=1)
    image[draw < 0.05], image[draw > 0.97] = np.nan, np.inf
    image[10:] *= np.where(draw[10:] < 0.5, np.float32(-3.4e38), np.float32(3.4e38))
    x, y = np.random.default_rng(2).integers(-4, 100, (2, 70, 19)) / 4
    with np.errstate(over="ignore"):
        exact = plain.remap(image, x, y, method).astype("f4")
    np.testing.assert_allclose(remap(image, x, y, method=method), exact, 0, 1e33)
    np.testing.assert_allclose(remap(image, x, y, method=method)[y < 8], exact[y < 8], 0, 1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
def test_nothing_is_read_after_the_last_pixel(dtype, method, tier):
    # Each row of outputs has one window, which lies in the last rows and moves up to the corner.
    x = np.arange(6.25, 12, dtype="f4").repeat(80).reshape(-1, 80)
    y = np.full_like(x, 7.25 - METHODS.index(method))
    for channels in range(1, 6):
        image = picture((8, 12, channels), dtype)
        found = remap(fenced(image), x, y, method=method)
        assert_near(found, plain.remap(image, x, y, method), dtype)


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_constant_stays_one(dtype, method, tier):
    image = np.full((20, 20), 0.1, dtype)
    assert (warp_perspective(image, TILT, (30, 30), method=method, mode="mirror") == image[0, 0]).all()


@pytest.mark.parametrize("width", [60_000, 600_000])
def test_coordinates_stay_accurate_in_a_wide_image(width):
    image, shift = picture((2, width), "u2"), [[0.9871, 0, width - 70.123], [0, 1, 0.3]]
    exact = plain.remap(image, *plain.sources(shift, (2, 90), inverse=True))
    assert_near(warp_affine(image, shift, (2, 90), inverse=True), exact, "u2")


def test_an_output_on_the_horizon_gets_the_constant(tier):
    horizon = [[1, 0, 1], [0, 1, 1], [-0.25, 0, 1]]
    found = warp_perspective(np.ones((5, 5)).astype("f4"), horizon, (2, 9), inverse=True, mode="wrap", cval=7)
    assert found[0].tolist() == [1, 1, 1, 1, 7, 1, 1, 1, 1]


@pytest.mark.parametrize("shape", [(14, 17), (14, 3)])
def test_a_batch_shares_a_map_or_has_one_for_each_image(shape):
    batch, matrices = picture((4, 12, 15, 3), "u1"), TILT + np.arange(4)[:, None, None] * np.diag([0.1, 0, 0])
    each = [warp_perspective(one, matrix, shape) for one, matrix in zip(batch, matrices, strict=True)]
    np.testing.assert_array_equal(warp_perspective(batch, matrices, shape), each)
    np.testing.assert_array_equal(
        warp_affine(batch, TURN, shape), [warp_affine(one, TURN, shape) for one in batch]
    )
    x, y = picture((2, 4, *shape), "f4") * 14
    np.testing.assert_array_equal(remap(batch, x, y), list(map(remap, batch, x, y)))
    np.testing.assert_array_equal(remap(batch, x[0], y[0]), [remap(one, x[0], y[0]) for one in batch])
    assert warp_affine(batch[:0], np.empty((0, 2, 3)), shape).shape == (0, *shape, 3)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda a: a[3:-2, 5:],
        lambda a: a[::-1],
        lambda a: a[:, ::-2],
        np.asfortranarray,
        lambda a: a.astype(">u2"),
    ],
)
def test_any_layout_and_out(arrange):
    image = arrange(picture((30, 40, 3), "u2"))
    wanted = warp_affine(np.array(image, "u2", order="C"), TURN, image.shape[:2])
    np.testing.assert_array_equal(warp_affine(image, TURN, image.shape[:2]), wanted)
    assert warp_affine(image, TURN, image.shape[:2], out=image) is image
    np.testing.assert_array_equal(image, wanted)


def test_threads_change_nothing():
    image, before, results = picture((300, 400, 3), "f4"), fastops.get_num_threads(), []
    try:
        for threads in (1, 3):
            fastops.set_num_threads(threads)
            results.append(warp_affine(image, TURN, (310, 420), method="cubic", mode="reflect"))
    finally:
        fastops.set_num_threads(before)
    np.testing.assert_array_equal(*results)


def test_the_constant_is_rounded_and_saturated():
    away = [[1, 0, 50], [0, 1, 0]]
    assert warp_affine(np.ones((2, 2, 3), "u1"), away, (1, 1), cval=(-5, 2.7, np.inf)).tolist() == [
        [[0, 3, 255]]
    ]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"matrix": np.eye(2)}, ValueError, r"matrix has shape \(2, 2\), not \(2, 3\)"),
        ({"matrix": TILT}, ValueError, "use warp_perspective"),
        ({"matrix": [[0.1, 0.3, 0], [0.7, 2.1, 0]]}, ValueError, "matrix has no inverse"),
        ({"matrix": [TURN, TURN * np.nan]}, ValueError, r"matrix\[1\] must be finite"),
        ({"matrix": [TURN] * 3}, ValueError, "3 matrices, but the batch has 2 images"),
        ({"matrix": [TURN], "image": np.ones((4, 4, 1))}, ValueError, "is no batch"),
        ({"matrix": TURN + 0j}, TypeError, "matrix must hold real numbers"),
        ({"shape": (4, 4, 3)}, ValueError, r"not \(height, width\)"),
        ({"shape": (2**40, 2**40)}, ValueError, "too large"),
        ({"method": "lanczos"}, ValueError, "method is 'lanczos', not one of nearest, linear, cubic"),
        ({"mode": "edge"}, ValueError, "mode is 'edge'"),
        ({"cval": np.nan}, ValueError, "cval is NaN"),
        ({"cval": (1, 2)}, ValueError, "one for each of 3 channels"),
        ({"image": np.ones((4, 4), "i4")}, TypeError, "image has dtype int32"),
        ({"image": np.ones((0, 4))}, ValueError, "nothing to fill"),
        ({"image": np.ma.masked_equal(np.eye(3), 0)}, ValueError, "masked"),
        ({"out": np.ones((2, 5, 5, 3))}, TypeError, "out has dtype float64"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    with pytest.raises(error, match=message):
        warp_affine(**{"image": np.ones((2, 4, 4, 3), "u1"), "matrix": TURN, "shape": (5, 5)} | change)


def test_bad_maps_are_named():
    with pytest.raises(ValueError, match="do not broadcast"):
        remap(np.eye(3), np.ones((2, 2)), np.ones((3, 3)))
    with pytest.raises(ValueError, match=r"not the result's \(H, W\)"):
        remap(np.eye(3), [1], [2])


@pytest.mark.peer
@pytest.mark.parametrize(
    ("mode", "border"), [("constant", 0), ("nearest", 1), ("reflect", 2), ("wrap", 3), ("mirror", 4)]
)
def test_coordinates_and_borders_are_opencvs(mode, border):
    cv2 = pytest.importorskip("cv2")
    image = picture((21, 30, 3), "f4")
    theirs = cv2.warpPerspective(image, TILT, (43, 33), borderMode=border)
    # Older versions round the coordinates to a 32nd of a pixel.
    np.testing.assert_allclose(warp_perspective(image, TILT, (33, 43), mode=mode), theirs, atol=1 / 32)
