"""The cubic convolution kernel that `image.resize`, `nn.upsample` and ONNX's Resize share."""

import numpy as np
import pytest

from fastops._kernels.interpolation.drivers import cubic_weights


@pytest.mark.parametrize("squares_first", [False, True])
@pytest.mark.parametrize("a", [-0.5, -0.75, -1.0])
def test_it_is_keyss_polynomials(a, squares_first):
    x = np.arange(48.0).reshape(6, 8).T / 16  # every product of these is exact
    inner, outer = np.polyval([a + 2, -a - 3, 0, 1], x), a * np.polyval([1, -5, 8, -4], x)
    expected = np.select([x <= 1, x < 2], [inner, outer])
    np.testing.assert_array_equal(cubic_weights(x, a, squares_first), expected)


def test_the_distances_are_left_as_they_are():
    x = np.array([0.0, 0.5, 1.5])
    assert cubic_weights(x, -0.5).tolist() == [1, 0.5625, -0.0625]
    assert x.tolist() == [0, 0.5, 1.5]
