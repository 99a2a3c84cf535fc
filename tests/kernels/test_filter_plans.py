"""What the linear filters' plans decide: stages, copies in the workspace, weights and halos."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastops
from fastops import image, ndimage
from fastops._kernels.filters import drivers
from fastops.dask import _halo


def noise(shape, dtype="f8"):
    return (np.random.default_rng(0).random(shape) * 200).astype(dtype)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("shape", [(3, 4, 2, 5, 3, 2, 6, 40), (2, 1) * 14])
def test_a_chain_of_more_stages_than_a_plan_keeps(shape, dtype, threads):
    wanted = values = noise(shape, dtype)
    for axis in range(len(shape)):
        wanted = ndimage.gaussian_filter1d(wanted, 0.6, axis)
    with fastops.use_threads(threads):
        assert_array_equal(ndimage.gaussian_filter(values, 0.6), wanted)
        assert_array_equal(ndimage.gaussian_filter(values, 0.6, output=values), wanted)


@pytest.mark.parametrize(
    "view", [lambda a: a, lambda a: a.transpose(1, 0, 2), lambda a: a[::-1, ::-1], lambda a: a[..., ::2]]
)
@pytest.mark.parametrize(
    "operator",
    [
        lambda a, out: image.box_blur(a, (3, 5), out=out),
        lambda a, out: ndimage.uniform_filter(a, 3, output=out),
        lambda a, out: ndimage.correlate(a, np.arange(18).reshape(3, 3, 2) / 160, output=out),
    ],
)
def test_rows_too_long_to_filter_in_place_are_copied(operator, view):
    values = view(noise((5, 40_000, 3), "u1"))
    wanted = operator(values.copy(), None)
    assert_array_equal(operator(values, values), wanted)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
@pytest.mark.parametrize("pixel", [(), (3,)])
@pytest.mark.parametrize("step", [2, -1])
def test_the_copy_of_long_strided_rows_takes_every_size_of_pixel(step, pixel, dtype):
    values = noise((3, 140_000, *pixel), dtype)[:, ::step]
    wanted = image.box_blur(values.copy(), (3, 5))
    assert_array_equal(image.box_blur(values, (3, 5), out=values), wanted)


@pytest.mark.parametrize("kind", [float, np.float32])
@pytest.mark.parametrize("radius", [0, 1, 3, 4, 63, 64, 4095, 4096, 4500, 9000, 30_001])
def test_a_gaussians_weights_have_numpys_bits(radius, kind):
    for sigma in map(kind, (0.3, 1.7, 0.26 * radius + 1)):
        bell = np.exp(-0.5 / (sigma * sigma) * np.arange(-radius, radius + 1.0) ** 2)
        assert_array_equal(drivers.gaussian_bell(sigma, radius), bell / bell.sum())


@pytest.mark.parametrize(("function", "flipped"), [(ndimage.correlate, False), (ndimage.convolve, True)])
@pytest.mark.parametrize("size", [1, 2, 3, 4, 7])
def test_a_halo_is_as_far_as_an_impulse_spreads(function, flipped, size):
    impulse, weights = np.eye(1, 21, 10)[0], np.ones(size)
    for origin in range(-(size // 2), (size + 1) // 2):
        spread = np.abs(np.flatnonzero(function(impulse, weights, origin=origin)) - 10).max()
        assert _halo.weighted(flipped)(impulse, weights=weights, origin=origin, axes=None) == {0: spread}
        assert _halo.weighted_line(flipped)(impulse, weights=weights, origin=origin, axis=0) == {0: spread}


def test_weights_may_lie_in_the_output():
    values = noise((3, 3)) * (1 + 2j)
    output = values + 1
    wanted = ndimage.correlate(values, output.real.copy(), cval=1j, mode="constant")
    ndimage.correlate(values, output.real, output, cval=1j, mode="constant")
    assert_array_equal(output, wanted)
