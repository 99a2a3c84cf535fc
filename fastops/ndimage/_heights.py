"""Grey morphology of integers with heights, in a type where no sum wraps around.

SciPy adds heights in the input's type, so that the erosion of an unsigned 0 comes out as the largest value.
Wherever none of its sums wraps, the results here are still SciPy's.
"""

from collections.abc import Callable

import numpy as np

from fastops._arrays import Array
from fastops._filtering.ordering import cast_constant, store
from fastops.ndimage._arguments import Output, as_output
from fastops.ndimage._footprints import Neighbourhood

Operation = Callable[[Array, Neighbourhood, Output], Array]


def _roomy_type(array: Array, cval: int, tallest: float) -> type[np.number]:
    """Return a signed type with room for a Laplacian, which adds up four values and heights."""
    limits = np.iinfo(array.dtype)
    least, most = limits.min, limits.max
    if array.itemsize == 8:  # no integer is wider, so it depends on the values
        least, most = min(int(array.min(initial=0)), cval), max(int(array.max(initial=0)), cval)
    needed = 4 * (max(-least, most) + tallest)
    return np.int32 if needed < 2**31 else np.int64 if needed < 2**63 else np.float64


def without_wrapping(
    operation: Operation, array: Array, element: Neighbourhood, output: Output, saturates: bool
) -> Array:
    """Apply `operation`, to a wider copy of `array` if it holds integers and the element has heights.

    With `saturates`, a result beyond an integer output's range becomes its nearest value. Otherwise it wraps
    around, as the differences of flat morphology do.
    """
    if element.heights is None or array.dtype.kind not in "iu":
        return operation(array, element, output)
    cval = int(cast_constant(element.cval, array.dtype))
    wider = array.astype(_roomy_type(array, cval, float(np.abs(element.heights).max())))
    element, target = element._replace(cval=cval), as_output(output, array)
    if target.dtype.kind not in "iu":
        return operation(wider, element, output)
    result = operation(wider, element, np.empty_like(wider))
    if saturates and result.dtype.kind == "f":
        limits = np.iinfo(target.dtype)
        below, above = result <= limits.min, result >= limits.max
        store(result, target)
        target[below], target[above] = limits.min, limits.max
    else:
        if saturates:
            limits, room = np.iinfo(target.dtype), np.iinfo(result.dtype)
            np.clip(result, max(limits.min, room.min), min(limits.max, room.max), out=result)
        store(result, target)
    return target
