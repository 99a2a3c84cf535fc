"""What interpolation should give: SciPy's float64 result, put right where a version of SciPy is wrong."""

import warnings
from itertools import product

import numpy as np
import scipy.ndimage
import scipy.special

from fastops.runner.references.geometry import spline_coefficients

_NEAR_ONE = 1 + 2.0**-30
# The two products cancel unless one of them is fused with the sum.
SCIPY_FUSES = bool(scipy.ndimage.correlate(np.full(2, _NEAR_ONE), [_NEAR_ONE, -_NEAR_ONE]).any())


def widened(array):
    return array.astype(complex if array.dtype.kind == "c" else float)


def _plane(ndim, angle, axes=(1, 0), reshape=True):
    return sorted(axis % ndim for axis in axes)


def reference(name, array, *arguments, **keywords):
    """The input is widened first, since SciPy would pad it with `cval` cast to its dtype."""
    values, order = widened(array), keywords.get("order", 3)
    if keywords.get("mode") == "reflect" and order > 1 and keywords.get("prefilter", True):
        # SciPy 1.17 errs on short lines.
        axes = _plane(array.ndim, *arguments) if name == "rotate" else range(array.ndim)
        values, keywords = (
            spline_coefficients(values, order, axes, "reflect"),
            keywords | {"prefilter": False},
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "It is recommended")
        return getattr(scipy.ndimage, name)(values, *arguments, **keywords)


def _coordinates(name, shape, out_shape, index, arguments, grid_mode):
    """Where the outputs with these indices, a column for each, lie in the input."""
    n, m = np.array(shape)[:, None], np.array(out_shape)[:, None]
    if name == "zoom":
        return (index + 0.5) * n / m - 0.5 if grid_mode else index * (n - 1) / np.maximum(m - 1, 1)
    if name == "shift":
        return index - np.reshape(arguments[0], (-1, 1))
    if name == "map_coordinates":
        return np.asarray(arguments[0], float)[:, *index]
    if name == "rotate":
        plane, at = _plane(len(shape), *arguments), index.astype(float)
        cosine, sine = scipy.special.cosdg(arguments[0]), scipy.special.sindg(arguments[0])
        at[plane] = [[cosine, sine], [-sine, cosine]] @ (index - (m - 1) / 2)[plane] + (n[plane] - 1) / 2
        return at
    matrix, offset = np.asarray(arguments[0]), np.reshape((*arguments, 0)[1], (-1, 1))
    return (np.diag(matrix) if matrix.ndim == 1 else matrix) @ index + offset


def alternatives(name, array, out_shape, index, *arguments, grid_mode=False, **keywords):
    """Yield values that these outputs have if their coordinates are rounded another way, and which may be.

    A computed coordinate at an edge may count as on it. Where SciPy fuses multiply-adds, one at or halfway
    between two samples may also lie on either side.
    """
    at = _coordinates(name, array.shape, out_shape, index, arguments, grid_mode)
    tie, last = np.round(2 * at) / 2, np.array(array.shape)[:, None] - 1
    near = np.abs(at - tie) < 1e-10
    on_edge = near & ((tie == 0) | (tie == last)) & (name != "map_coordinates")
    for sides in product([0, -1e-11, 1e-11], repeat=array.ndim):
        places = np.where(near, tie + np.array(sides)[:, None], at)
        if name == "rotate":  # its planes are apart
            apart = np.delete(np.arange(array.ndim), _plane(array.ndim, *arguments))
            places[apart], on_edge[apart] = index[apart], False
            values = _in_planes(array, apart, places, keywords)
        else:
            values = reference("map_coordinates", array, places, **keywords)
        yield values, (near if SCIPY_FUSES else on_edge).any(0)


def _in_planes(array, apart, places, keywords):
    planes = np.moveaxis(array, apart, range(len(apart)))
    values = widened(np.zeros(places.shape[1], array.dtype))
    for plane in set(map(tuple, places[apart].T.astype(int).tolist())):
        mine = (plane == places[apart].T).all(1)
        values[mine] = reference(
            "map_coordinates", planes[plane], np.delete(places, apart, 0)[:, mine], **keywords
        )
    return values
