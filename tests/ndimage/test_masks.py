"""Masked elements are refused, and an array with nothing masked works as a plain one."""

import numpy as np
import pytest

from fastops import image, ndimage
from tests.outcomes import bits_of
from tests.processes import python

A = np.arange(1.0, 10).reshape(3, 3)
ONES, LABELS = np.ones((3, 3)), np.ones((3, 3), int)
RANKED = ["minimum_filter", "median_filter", "grey_opening", "white_tophat", "morphological_laplace"]
MEASURES = ["sum_labels", "mean", "variance", "extrema", "median", "center_of_mass"]
CALLS = [
    (ndimage.correlate, {"input": A, "weights": ONES, "output": ONES}),
    (ndimage.convolve1d, {"input": A, "weights": A[0]}),
    (ndimage.gaussian_filter, {"input": A, "sigma": 1}),
    (ndimage.sobel, {"input": A}),
    (ndimage.map_coordinates, {"input": A, "coordinates": ONES[:2], "output": A[0]}),
    (ndimage.affine_transform, {"input": A, "matrix": np.eye(2)}),
    (ndimage.rotate, {"input": A, "angle": 30}),
    (ndimage.zoom, {"input": A, "zoom": 1, "output": ONES}),
    (ndimage.spline_filter, {"input": A, "output": ONES}),
    *((getattr(ndimage, name), {"input": A, "footprint": ONES, "output": ONES}) for name in RANKED),
    (ndimage.grey_erosion, {"input": A, "structure": A}),
    (ndimage.binary_erosion, {"input": A, "structure": ONES, "mask": ONES, "output": ONES}),
    (ndimage.binary_fill_holes, {"input": A, "structure": ONES}),
    (ndimage.binary_hit_or_miss, {"input": A, "structure1": ONES, "structure2": ONES}),
    (ndimage.iterate_structure, {"structure": ONES, "iterations": 2}),
    (ndimage.label, {"input": A, "structure": ONES, "output": LABELS}),
    (ndimage.find_objects, {"input": LABELS}),
    (ndimage.distance_transform_edt, {"input": A, "distances": ONES}),
    *((getattr(ndimage, name), {"input": A}) for name in MEASURES),
    *((getattr(ndimage, name), {"input": A, "labels": LABELS, "index": LABELS[0]}) for name in MEASURES),
    (ndimage.histogram, {"input": A, "min": 0, "max": 9, "bins": 3, "labels": LABELS}),
    (image.statistics, {"image": A}),
    (image.standardize, {"image": A, "out": ONES}),
    (image.convolve, {"image": A, "kernel": ONES, "out": ONES}),
    (image.resize, {"image": A, "shape": (3, 3), "out": ONES}),
    (image.equalize_histogram, {"image": A.astype("u1")}),
    (image.non_maximum_suppression, {"response": A, "threshold": 1, "radius": 1}),
    (image.to_tensor, {"images": A[None], "mean": A[0], "std": A[0]}),
]


@pytest.mark.parametrize(("function", "arguments"), CALLS)
def test_every_array_argument(function, arguments):
    def call(name, mask):
        given = {key: one.copy() if isinstance(one, np.ndarray) else one for key, one in arguments.items()}
        if mask is not None:
            given[name] = np.ma.array(given[name], mask=mask)
        return bits_of(function(**given))

    for name, array in arguments.items():
        if isinstance(array, np.ndarray):
            with pytest.raises(ValueError, match=f"^{name} has masked elements, and its mask"):
                call(name, np.arange(array.size) == 1)
            assert call(name, False) == call(name, None)


def test_a_mask_inside_a_list_or_behind_a_variable():
    readings = np.ma.masked_equal([[1.0, 2], [3, -9999]], -9999)

    class Variable:
        def __array__(self, dtype=None, copy=None):
            return readings

    for given in readings, list(readings), ([readings],), [[1.0, np.ma.masked]], Variable():
        with pytest.raises(ValueError, match="mask"):
            image.statistics(given)
    assert image.statistics([readings[0], readings[0]]).mean == 1.5


@pytest.mark.native
def test_the_check_does_not_import_masked_arrays():
    code = """
import sys
from fastops._arrays import unmasked
before = "numpy.ma" in sys.modules
unmasked([[1, 2]], "input")
assert ("numpy.ma" in sys.modules) == before
"""
    python(code)
