"""Grey morphology.

The structuring element is a box of `size`, a flat `footprint`, or the heights in `structure`, which a
footprint may cut to shape. Differences are taken in the result's own type, so unsigned ones wrap around.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, overlap
from fastops._refusals import RefusedType, RefusedValue
from fastops.ndimage._arguments import Axes, Modes, Output, as_output
from fastops.ndimage._footprints import (
    Neighbourhood,
    Origins,
    Sizes,
    as_ordered,
    neighbourhood,
    warn_if_both,
)
from fastops.ndimage._heights import without_wrapping


def _checked(input: ArrayLike, *element: Any) -> tuple[Array, Neighbourhood]:
    if all(given is None for given in element[:3]):
        raise RefusedValue("size, footprint, or structure must be specified")
    array = as_ordered(input)
    warn_if_both(element[0], element[1], 2)
    return array, neighbourhood(array.ndim, *element)


def _erode(array: Array, element: Neighbourhood, output: Output = None) -> Array:
    return element.minmax(array, as_output(output, array), False)


def _dilate(array: Array, element: Neighbourhood, output: Output = None) -> Array:
    return element.reflected().minmax(array, as_output(output, array), True)


def _open(array: Array, element: Neighbourhood, output: Output) -> Array:
    return _dilate(_erode(array, element), element, output)


def _close(array: Array, element: Neighbourhood, output: Output) -> Array:
    return _erode(_dilate(array, element), element, output)


def _kept(array: Array, output: Output) -> Array:
    """Return `array`, or a copy if writing the output would change it."""
    return array.copy("K") if isinstance(output, np.ndarray) and overlap(array, output) else array


def _target(output: Output, array: Array, function: np.ufunc = np.subtract) -> Array:
    """Return the output, once it is clear that NumPy can do the last step in it."""
    target = as_output(output, array)
    try:
        function.resolve_dtypes((array.dtype, target.dtype, target.dtype))
    except TypeError as error:
        raise RefusedType(
            f"input of {array.dtype} and output of {target.dtype} have no difference: {error}"
        ) from None
    return target


def _dtype_of(output: Output) -> Output:
    """Return `output` if it is a dtype. For an array, SciPy keeps the dilation in the input's type."""
    return None if isinstance(output, np.ndarray) else output


def _gradient(array: Array, element: Neighbourhood, output: Output) -> Array:
    target = _target(output, array)
    np.subtract(_dilate(array, element, _dtype_of(output)), _erode(array, element, target), out=target)
    return target


def _laplace(array: Array, element: Neighbourhood, output: Output) -> Array:
    target = _target(output, array)
    array = _kept(array, target)
    np.add(_dilate(array, element, _dtype_of(output)), _erode(array, element, target), out=target)
    target -= array
    target -= array
    return target


def _top_hat(array: Array, element: Neighbourhood, output: Output, white: bool) -> Array:
    target = as_output(output, array)
    difference = np.not_equal if array.dtype == target.dtype == bool else np.subtract
    _target(target, array, difference)
    array = _kept(array, target)
    if white:
        difference(array, _open(array, element, target), out=target)
    else:
        difference(_close(array, element, target), array, out=target)
    return target


def grey_erosion(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the minimum of each neighbour less its height.

    Examples
    --------
    >>> grey_erosion([2, 2, 7, 2, 2, 5, 5, 0, 5, 5], 3).tolist()
    [2, 2, 2, 2, 2, 2, 0, 0, 0, 5]
    """
    array, element = _checked(input, size, footprint, structure, mode, cval, origin, axes)
    return without_wrapping(_erode, array, element, output, saturates=True)


def grey_dilation(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the maximum of each neighbour plus its height, with the element reflected.

    Examples
    --------
    >>> grey_dilation([2, 2, 7, 2, 2, 5, 5, 0, 5, 5], 3).tolist()
    [2, 7, 7, 7, 5, 5, 5, 5, 5, 5]
    """
    array, element = _checked(input, size, footprint, structure, mode, cval, origin, axes)
    return without_wrapping(_dilate, array, element, output, saturates=True)


def grey_opening(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Erode and then dilate, which removes peaks narrower than the element.

    Examples
    --------
    >>> grey_opening([2, 2, 7, 2, 2, 5, 5, 0, 5, 5], 3).tolist()
    [2, 2, 2, 2, 2, 2, 2, 0, 5, 5]
    """
    array, element = _checked(input, size, footprint, structure, mode, cval, origin, axes)
    return without_wrapping(_open, array, element, output, saturates=True)


def grey_closing(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Dilate and then erode, which fills pits narrower than the element.

    Examples
    --------
    >>> grey_closing([2, 2, 7, 2, 2, 5, 5, 0, 5, 5], 3).tolist()
    [2, 2, 7, 5, 5, 5, 5, 5, 5, 5]
    """
    array, element = _checked(input, size, footprint, structure, mode, cval, origin, axes)
    return without_wrapping(_close, array, element, output, saturates=True)


def morphological_gradient(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the dilation less the erosion.

    Examples
    --------
    >>> morphological_gradient([2, 2, 7, 2, 2, 5, 5, 0, 5, 5], 3).tolist()
    [0, 5, 5, 5, 3, 3, 5, 5, 5, 0]
    """
    array, element = _checked(input, size, footprint, structure, mode, cval, origin, axes)
    target = without_wrapping(_gradient, array, element, output, saturates=False)
    return target if target.ndim or target is output else target[()]


def morphological_laplace(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the dilation plus the erosion, less twice the input.

    Examples
    --------
    >>> morphological_laplace([2, 2, 7, 2, 2, 5, 5, 0, 5, 5], 3).tolist()
    [0, 5, -5, 5, 3, -3, -5, 5, -5, 0]
    """
    array, element = _checked(input, size, footprint, structure, mode, cval, origin, axes)
    return without_wrapping(_laplace, array, element, output, saturates=False)


def white_tophat(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the input less its opening: the peaks narrower than the element.

    Examples
    --------
    >>> white_tophat([2, 2, 7, 2, 2, 5, 5, 0, 5, 5], 3).tolist()
    [0, 0, 5, 0, 0, 3, 3, 0, 0, 0]
    """
    array, element = _checked(input, size, footprint, structure, mode, cval, origin, axes)
    return without_wrapping(partial(_top_hat, white=True), array, element, output, saturates=False)


def black_tophat(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the closing less the input: the pits narrower than the element.

    Examples
    --------
    >>> black_tophat([2, 2, 7, 2, 2, 5, 5, 0, 5, 5], 3).tolist()
    [0, 0, 0, 3, 3, 0, 0, 5, 0, 0]
    """
    array, element = _checked(input, size, footprint, structure, mode, cval, origin, axes)
    return without_wrapping(partial(_top_hat, white=False), array, element, output, saturates=False)
