"""`periodic` in `label` and binary morphology."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastops
from fastops import ndimage

RNG = np.random.default_rng(0)


def neighbour(pixels, offset, periodic, outside):
    """Return the array that holds at each place the pixel `offset` away."""
    for axis, step in enumerate(offset):
        places = np.arange(pixels.shape[axis]) + step
        pixels = pixels.take(places, axis, mode="wrap")
        if not periodic[axis]:
            np.moveaxis(pixels, axis, 0)[(places < 0) | (places >= len(places))] = outside
    return pixels


def offsets(structure):
    return np.argwhere(structure) - np.array(structure.shape) // 2


def plain_labels(pixels, structure, periodic):
    least = np.where(pixels, np.arange(pixels.size).reshape(pixels.shape), pixels.size)
    while True:
        near = np.min(
            [least, *(neighbour(least, one, periodic, pixels.size) for one in offsets(structure))], 0
        )
        if (near == least)[pixels].all():
            return np.where(pixels, np.searchsorted(np.unique(least), least) + 1, 0)
        least = np.where(pixels, near, least)


def plain_steps(pixels, structure, erodes, count, mask, border, periodic):
    for _ in range(count or pixels.size):
        around = [neighbour(pixels, one if erodes else -one, periodic, border) for one in offsets(structure)]
        before, pixels = pixels, np.where(mask, np.all(around, 0) if erodes else np.any(around, 0), pixels)
        if (before == pixels).all():
            break
    return pixels


@pytest.mark.parametrize("shape", [(17,), (13, 21), (1, 9), (2, 2), (5, 6, 7)])
def test_labels_connect_across_seams(shape):
    for periodic, connectivity in product(product((False, True), repeat=len(shape)), (1, len(shape))):
        structure = ndimage.generate_binary_structure(len(shape), connectivity)
        pixels = RNG.random(shape) < 0.5 / connectivity
        labels, count = ndimage.label(pixels, structure, periodic=periodic)
        assert_array_equal(labels, plain_labels(pixels, structure, periodic))
        assert count == labels.max()


def test_a_helix_is_one_object_that_fits_a_byte():
    pixels = np.add.outer(np.arange(4), np.arange(2400)) % 4 == 0
    output = np.empty(pixels.shape, np.uint8, "F")
    assert ndimage.label(pixels, np.ones((3, 3)), output, periodic=(True, False)) == 1
    assert_array_equal(output, pixels)


@pytest.mark.parametrize("periodic", [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize("shape", [(13, 26), (2, 3)])
def test_morphology_wraps_around(shape, periodic):
    structures = [
        ndimage.generate_binary_structure(2, 1),
        np.array([[1, 0, 0, 0, 1], [0, 0, 1, 1, 0], [0] * 5]),
    ]
    for structure, count, border, masked in product(structures, (0, 1, 13), (0, 1), (False, True)):
        mask = RNG.random(shape) < 0.6 if masked else None
        options = {"iterations": count, "mask": mask, "border_value": border, "periodic": periodic}
        rest = count, True if mask is None else mask, border, periodic
        sparse = RNG.random(shape) < 0.01
        eroded, dilated = (
            plain_steps(~sparse, structure, True, *rest),
            plain_steps(sparse, structure, False, *rest),
        )
        assert_array_equal(ndimage.binary_erosion(~sparse, structure, **options), eroded)
        assert_array_equal(ndimage.binary_dilation(sparse * 0.5, structure, **options), dilated)
        opened = ndimage.binary_opening(~sparse, structure, **options)
        assert_array_equal(opened, plain_steps(eroded, structure, False, *rest))


def test_a_shift_goes_round_for_ever():
    pixel, shift = np.arange(7) == 0, [0, 0, 1]
    assert ndimage.binary_dilation(pixel, shift, 10**15, periodic=True).argmax() == 10**15 % 7
    with pytest.raises(RuntimeError, match="never settles"):
        ndimage.binary_dilation(pixel, shift, 0, periodic=True)


def test_holes_and_patterns_across_a_seam():
    ring = np.zeros((5, 8), bool)
    ring[1:4, :4], ring[2, 1:3] = True, False
    cut = np.roll(ring, -2, 1)
    filled = ndimage.binary_fill_holes(cut, periodic=(False, True))
    assert_array_equal(filled, np.roll(ndimage.binary_fill_holes(ring), -2, 1))
    assert ndimage.binary_hit_or_miss([1, 0, 0, 1], [1, 1, 0], periodic=True).tolist() == [1, 0, 0, 0]
    assert ndimage.binary_propagation([1, 0, 0], mask=[1, 0, 1], periodic=True).tolist() == [1, 0, 1]
    with pytest.raises(ValueError, match="no outside"):
        ndimage.binary_fill_holes(cut, periodic=True)


def test_periodic_is_checked_and_follows_axes():
    corner = np.arange(12).reshape(3, 4) == 0
    assert np.argwhere(ndimage.binary_dilation(corner, axes=(1, 0), periodic=(True, False))).tolist() == [
        [0, 0], [0, 1], [0, 3], [1, 0]
    ]  # fmt: skip
    with pytest.raises(TypeError, match="periodic must be"):
        ndimage.label(corner, periodic=(0, 1))
    with pytest.raises(RuntimeError, match="periodic has 1 values for 2 axes"):
        ndimage.binary_erosion(corner, periodic=[True])


@pytest.mark.parametrize("periodic", [True, (False, True)])
def test_fuse_and_dask_wrap_around(periodic):
    def program(x):
        return ~ndimage.binary_closing(x > 0.9, iterations=2, periodic=periodic)

    pixels = RNG.random((200, 190))
    assert_array_equal(fastops.fuse(program)(pixels), program(pixels))
    chunked = pytest.importorskip("dask.array").from_array(pixels, (70, 50))
    from fastops import dask

    assert_array_equal(~dask.binary_closing(chunked > 0.9, iterations=2, periodic=periodic), program(pixels))
