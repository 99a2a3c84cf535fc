import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops.skimage import transform
from tests.skimage.comparing import assert_same, compare
from tests.skimage.filter_inputs import KINDS, PAD_MODES, few, images, make, some, tolerance

DTYPES = ("f8", "f4", "u1", "u2", ">i2", "?")
PICTURES = images(dtypes=DTYPES, kinds=[*KINDS, "holes"]) | images(dtypes=DTYPES, channels=[1, 3])
OPTIONS = st.fixed_dictionaries(
    {
        "order": st.sampled_from([None, 0, 1, 3]),
        "mode": PAD_MODES,
        "cval": st.sampled_from([0, 0.3, 7]),
        "clip": st.booleans(),
        "preserve_range": st.booleans(),
    }
)
MATRICES = [
    np.array([[1, 0, 2], [0, 1, -3], [0, 0, 1]]),
    np.array([[0.5, 0, 0], [0, 0.5, 0.25], [0, 0, 1]]),
    np.array([[0.9, -0.4, 3.3], [0.3, 1.1, -60.1], [0, 0, 1]]),
    np.array([[1.1, 0.1, -2], [-0.1, 0.9, 1], [0.004, -0.002, 1.1]]),
]


@some
@given(PICTURES, st.sampled_from(MATRICES), st.sampled_from([None, (9, 31)]), OPTIONS)
def test_warp_by_a_matrix(tier, image, matrix, shape, options):
    compare("transform.warp", image, matrix, None, shape, rtol=tolerance(image), **options)


@some
@given(
    PICTURES,
    st.sampled_from([0, 90, -180, 45, 17.3]),
    st.booleans(),
    st.sampled_from([None, (3, 2.5)]),
    OPTIONS,
)
def test_rotate(tier, image, angle, resize, center, options):
    compare("transform.rotate", image, angle, resize, center, rtol=tolerance(image), **options)


def _wave(points, height=1.0):
    return points + height * np.sin(points[:, ::-1] / 3)


@few
@given(
    images(least=30) | images(least=30, channels=[3]),
    st.sampled_from([0, 1, 3, 5]),
    st.sampled_from(["constant", "reflect", "wrap"]),
    st.integers(0, 4),
)
def test_warp_by_transforms_functions_and_coordinates(image, order, mode, form):
    affine = pytest.importorskip("skimage.transform").AffineTransform(MATRICES[2] @ MATRICES[1])
    points = np.indices(image.shape) * 0.83 - 0.4
    arguments = [(affine,), (affine.inverse,), (_wave,), (_wave, {"height": 2.2}), (points,)][form]
    compare("transform.warp", image, *arguments, order=order, mode=mode, rtol=tolerance(image))


def test_a_transform_object_is_accelerated():
    theirs, image = pytest.importorskip("skimage.transform"), make("noise", (9, 9))
    turn = theirs.EuclideanTransform(rotation=0.3)
    right = theirs.warp(image, turn.inverse)
    with fastops.accelerate("skimage") as acceleration:
        assert_same(theirs.warp(image, turn.inverse), right)
    assert acceleration.report().functions["skimage.transform.warp"].ran == 1


def test_the_nearest_pixels_come_in_native_byte_order():
    compare("transform.rotate", make("noise", (5, 6, 3), ">u2"), 30, order=0)


@pytest.mark.parametrize("order", [1, 3])
def test_a_ramp_stays_a_ramp_across_tiles(tier, order):
    rows, columns = np.indices((70, 300))
    matrix = np.array([[0.9, 0.1, 2.2], [0.01, 0.8, 1.5], [0, 0, 1]])
    x, y, _ = np.tensordot(matrix, [columns, rows, np.ones_like(rows)], 1)
    assert_same(transform.warp(3.0 * rows + columns, matrix, order=order), 3 * y + x, 1e-14)


@pytest.mark.parametrize("mode", ["constant", "wrap"])
def test_points_at_infinity_are_nan(tier, mode):
    for bad in np.inf, np.nan, 1e300:
        matrix = np.array([[1, 0, bad], [0, 1, 0], [0, 0, 1]])
        assert np.isnan(transform.warp(make("noise", (4, 4)), matrix, mode=mode)).all()


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((0, 3), {}),
        ((3,), {}),
        ((3, 3), {"order": 6}),
        ((3, 3), {"mode": "mirror"}),
        ((3, 3), {"output_shape": (2.5, 3)}),
    ],
)
def test_mistakes_raise_the_same_types(shape, options):
    assert compare("transform.warp", np.zeros(shape), np.eye(3), **options) is None
