"""Arrays of more than 2**31 elements, where an index of 32 bits would wrap around.

The image is empty but for a patch at its far end, so that a small array gives the expected result.
"""

from functools import partial

import numpy as np
import pytest

from fastops import elementwise, image, ndimage, nn
from fastops.layout import convert_layout
from tests.inputs import noise
from tests.outcomes import only_nightly

pytestmark = [only_nightly, pytest.mark.slow]

SHAPE, CORNER = (2**15 + 64, 2**16), np.s_[-64:, -96:]
SMALL = np.pad(noise((32, 64), "u1"), [(32, 0), (32, 0)])


def huge(dtype="u1"):
    values = np.zeros(SHAPE, dtype)
    values[CORNER] = SMALL
    assert values.size - values.shape[1] > 2**31
    return values


@pytest.mark.parametrize(
    "call",
    [
        partial(ndimage.gaussian_filter, sigma=1),
        partial(ndimage.correlate, weights=np.eye(3) / 4),
        partial(ndimage.maximum_filter, size=9),
        partial(ndimage.median_filter, size=3),
        partial(ndimage.median_filter, size=15),
        partial(ndimage.shift, shift=(1.5, -2.25), order=1),
        partial(ndimage.affine_transform, matrix=np.eye(2), offset=-2, order=0),
        partial(ndimage.binary_dilation),
        partial(image.box_blur, size=5),
        partial(image.gaussian_blur, sigma=1),
    ],
    ids=lambda call: call.func.__name__,
)
def test_a_filter(call):
    found, wanted = call(huge()), call(SMALL)
    np.testing.assert_array_equal(found[CORNER], wanted)
    assert np.count_nonzero(found) == np.count_nonzero(wanted) > 0


def test_one_long_line():
    found = ndimage.maximum_filter1d(huge().ravel(), 3)
    np.testing.assert_array_equal(found[-96:], ndimage.maximum_filter1d(SMALL[-1], 3))


def test_measurements():
    values = huge()
    found = image.statistics(values)
    assert (found.max, found.mean) == (SMALL.max(), pytest.approx(SMALL.sum() / values.size))
    place = np.subtract(SHAPE, SMALL.shape) + ndimage.maximum_position(SMALL)
    assert ndimage.maximum_position(values) == tuple(place)
    assert ndimage.mean(values, values, [0, 200]).tolist() == [0, 200]
    assert ndimage.histogram(values, 0, 256, 1)[0] == values.size


def test_labels():
    labels, count = ndimage.label(huge().view(bool), output=np.uint8)
    assert count == 1
    assert ndimage.find_objects(labels) == [np.s_[SHAPE[0] - 32 : SHAPE[0], SHAPE[1] - 64 : SHAPE[1]]]


def test_resizing():
    found = image.resize(huge(), (SHAPE[0] // 4, SHAPE[1] // 4))
    np.testing.assert_array_equal(found[-16:, -24:], image.resize(SMALL, (16, 24)))


def test_layouts():
    np.testing.assert_array_equal(convert_layout(huge()[None], "NCL", "NLC")[0].T[CORNER], SMALL)


def test_tensors():
    """Pages that are only read take no memory, which leaves room for 8 GB of float32."""
    values = huge(dtype="f4")
    sums = nn.matmul(values, np.ones(SHAPE[1], "f4"))
    np.testing.assert_array_equal(sums[-64:], SMALL.sum(1))
    np.testing.assert_array_equal(elementwise.equal(values, np.float32(200))[CORNER], SMALL == 200)
