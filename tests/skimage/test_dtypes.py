import numpy as np
import pytest

from fastops._refusals import Uncovered
from fastops.skimage._dtypes import as_float, real_pixels


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i2", "u4", "i8"])
def test_integers_are_scaled_as_by_scikit_image(dtype):
    util = pytest.importorskip("skimage.util")
    image = np.array([np.iinfo(dtype).min, 0, 1, 77, np.iinfo(dtype).max], dtype)
    np.testing.assert_array_equal(as_float(image), util.img_as_float(image), strict=True)


def test_complex_pixels_are_left_to_scikit_image():
    with pytest.raises(Uncovered, match="complex128"):
        real_pixels(np.zeros(3, complex))
