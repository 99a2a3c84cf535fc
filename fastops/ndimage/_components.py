"""Connected components, and the boxes around labelled objects."""

import math
from functools import cache, lru_cache
from itertools import compress, product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, in_a_row, not_lazy, unmasked, writable_in_a_row
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.measure import drivers
from fastops._refusals import RefusedAssertion, RefusedCall, RefusedSize, RefusedType, RefusedValue
from fastops.ndimage._arguments import Output, as_input, as_integer
from fastops.ndimage._binary import generate_binary_structure
from fastops.ndimage._bitmaps import WORD, Shape, pack_rows
from fastops.ndimage._periodic import Periodic, join_across_seams, periodic_axes

_MOST_IN_INT32 = 2**31 - 3  # pixels; where SciPy's default output changes


def _check_real(dtype: np.dtype[Any], argument: str) -> None:
    if dtype.kind not in "biuf" or dtype.char in "eg":
        raise RefusedType(f"{argument} has dtype {dtype}; use bool, an integer type, float32 or float64")


def _as_structure(structure: ArrayLike, ndim: int) -> Array:
    array = np.asarray(unmasked(structure, "structure"), bool)
    if array.ndim != ndim:
        raise RefusedCall(f"structure and input must have equal rank, not {array.ndim} and {ndim}")
    if array.shape != (3,) * ndim:
        raise RefusedValue(f"structure dimensions must be equal to 3, not {array.shape}")
    return array


def _as_labels(output: Output, input: Array, default: np.dtype[Any]) -> Array:
    if not isinstance(output, np.ndarray):
        try:
            dtype = default if output is None else np.dtype(output)
        except (TypeError, ValueError):
            raise RefusedType(f"output must be an array or a dtype, not {output!r:.80}") from None
        _check_real(dtype, "output")
        return aligned_empty(input.shape, dtype)
    if unmasked(output, "output").shape != input.shape:
        raise RefusedValue(f"output shape not correct: output is {output.shape}, input {input.shape}")
    if not output.flags.writeable:
        raise RefusedValue("output array is read-only")
    _check_real(output.dtype, "output")
    return not_lazy(output)


@cache
def _largest_label(dtype: np.dtype[Any]) -> int:
    if dtype.kind == "f":
        return int(2 ** (np.finfo(dtype).nmant + 1))
    return 1 if dtype.kind == "b" else int(np.iinfo(dtype).max)


@lru_cache(maxsize=32)
def _links(structure: bytes | None, pitches: Shape) -> tuple[Array, bool]:
    """Return the links to the earlier rows that a row touches, and whether its own pixels connect.

    A link says how far back the row is, in words, and how far sideways.
    """
    if structure is None:
        return np.array([(pitch, 0) for pitch in pitches[::-1]], np.intp), True
    rows = np.frombuffer(structure, bool).reshape(-1, 3)
    middle, links = len(rows) // 2, []
    long_runs = bool(rows[middle, 0])
    for row, back in zip(
        rows[:middle].tolist(), map(sum, product(*((n, 0, -n) for n in pitches))), strict=False
    ):
        shifts = [drivers.EVERY_SHIFT] if long_runs and all(row) else compress((-1, 0, 1), row)
        links += [(back, shift) for shift in shifts]
    return np.array(sorted(links), np.intp), long_runs


def _label_rows(input: Array, structure: Array | None, target: Array) -> int:
    """Label the components of `input` into `target`, and return their number.

    `target` is contiguous and has several elements. Axes of length 1 connect nothing, and are left out.
    """
    shape = tuple(n for n in input.shape if n > 1)
    if structure is not None:
        structure = structure[tuple(slice(None) if n > 1 else 1 for n in input.shape)]
    # Each row has a bit to spare and each plane a row, so that a neighbour is always as many words away.
    padded = (*(n + 1 for n in shape[1:-1]), shape[-1] // 64 + 1)
    pitches = tuple(math.prod(padded[axis:]) for axis in range(len(shape) - 1))
    links, long_runs = _links(None if structure is None else structure.tobytes(), pitches)
    if len(shape) == 1:
        shape, pitches = (1, *shape), padded
    margin = sum(pitches) + 2
    bits = np.zeros(margin + shape[0] * pitches[0] + 1, WORD)
    words = bits[margin:-1].reshape(-1, *padded)[tuple(map(slice, shape[:-1]))]
    pack_rows(input, shape, words[..., : -(-shape[-1] // 64)])
    return drivers.label(bits, words, links, long_runs, target.reshape(shape))


def _row_axis(strides: Shape) -> int:
    """Return the axis that SciPy takes as the last when it numbers objects: that of NumPy's inner loop."""
    steps = [next(filter(None, strides), 0), *(stride if stride > 0 else math.inf for stride in strides[1:])]
    return steps.index(min(steps))


def _label_into(labels: Array, input: Array, structure: Array | None, counter: np.dtype[Any]) -> int:
    if structure is not None and not np.array_equal(structure, np.flip(structure)):
        raise RefusedAssertion("structure is not symmetric: it must stay the same when all axes are flipped")
    if not labels.flags.c_contiguous and (axis := _row_axis(labels.strides)) < labels.ndim - 1:
        labels, input = np.moveaxis(labels, axis, -1), np.moveaxis(input, axis, -1)
        structure = None if structure is None else np.moveaxis(structure, axis, -1)
    holds_counter = labels.dtype.kind in "iu" and labels.itemsize >= counter.itemsize
    if holds_counter and writable_in_a_row(labels, labels.dtype.newbyteorder("=")):
        return _label_rows(input, structure, labels)
    target = aligned_empty(labels.shape, counter)
    return _store_labels(target, _label_rows(input, structure, target), labels)


def _label_around(labels: Array, input: Array, structure: Array | None, counter: Any, seams: Shape) -> int:
    """Label an input that wraps around along the axes `seams`. The numbers always go in C order."""
    target = labels if writable_in_a_row(labels, counter) else aligned_empty(labels.shape, counter)
    touching = generate_binary_structure(input.ndim, 1) if structure is None else structure
    count = join_across_seams(target, _label_into(target, input, structure, counter), touching, seams)
    return count if target is labels else _store_labels(target, count, labels)


def default_counter(size: int) -> np.dtype[Any]:
    """Return the dtype in which the objects among so many pixels are numbered."""
    return np.dtype(np.int32 if size <= _MOST_IN_INT32 else np.intp)


def check_count(count: int, dtype: np.dtype[Any]) -> None:
    if count > _largest_label(dtype):
        raise RefusedCall(f"insufficient bit-depth in requested output type: {count} labels in {dtype}")


def _store_labels(target: Array, count: int, labels: Array) -> int:
    check_count(count, labels.dtype)
    labels[...] = target
    return count


def label(
    input: ArrayLike, structure: ArrayLike | None = None, output: Output = None, *, periodic: Periodic = False
) -> Any:
    """Number the connected groups of nonzero elements from 1, in the order of their first elements.

    Parameters
    ----------
    structure : array of shape (3, 3, ...), optional
        Which neighbours are connected; by default those along the axes. It is symmetric about its centre.
    output : array or dtype, optional
        Where the labels go, or their dtype; by default int32, or intp for 2**31 - 2 elements or more.
    periodic : bool, or one for each axis
        Whether the input wraps around, so that objects connect across opposite faces.

    Returns
    -------
    The labels and their number, or only the number if `output` is an array.

    Examples
    --------
    >>> label([[1, 0, 1], [0, 1, 1]])
    (array([[1, 0, 2],
           [0, 2, 2]], dtype=int32), 2)
    """
    array = unmasked(input, "input")
    _check_real(array.dtype, "input")
    neighbours = None if structure is None else _as_structure(structure, array.ndim)
    counter = default_counter(array.size)
    labels = _as_labels(output, array, counter)
    seams = periodic_axes(periodic, range(array.ndim))
    if array.size > 1 and seams:
        count = _label_around(np.asarray(labels), array, neighbours, counter, seams)
    elif array.size > 1:
        count = _label_into(np.asarray(labels), array, neighbours, counter)
    else:
        labels[...] = count = int(np.count_nonzero(array))
    return count if labels is output else (labels, count)


def list_for_boxes(most: int) -> list[tuple[slice, ...] | None]:
    try:
        return [None] * most
    except (MemoryError, OverflowError) as error:
        kind = RefusedSize if isinstance(error, OverflowError) else MemoryError
        raise kind(f"the largest label is {most}, and a list that long does not fit") from None


def whole_labels(labels: Array, most: int) -> Array:
    """Return floating-point labels as integers, with 0 for those beyond 1 to `most`."""
    labels = labels - 1  # SciPy subtracts before it truncates, so 0.5 counts as 1
    whole = np.where((labels > -1) & (labels < np.float64(most)), labels, -1).astype(np.intp)
    whole += 1
    return whole


def find_objects(input: ArrayLike, max_label: int = 0) -> list[tuple[slice, ...] | None]:
    """Return the slices of the smallest box around each label from 1 to `max_label`; None if it is absent.

    By default `max_label` is the largest label. Boolean and floating-point input needs it given.

    Examples
    --------
    >>> find_objects([0, 3, 1, 1, 3])
    [(slice(2, 4, None),), None, (slice(1, 5, None),)]
    """
    labels = unmasked(input, "input")
    if labels.dtype.kind == "c":
        raise RefusedType(f"input has dtype {labels.dtype}, but labels are real")
    if (max_label if isinstance(max_label, float | np.floating) else as_integer(max_label, "max_label")) < 1:
        if labels.size == 0:
            raise RefusedValue("input is empty, so it has no largest label: give max_label")
        max_label = as_integer(labels.max(), "the largest label of input")
    labels, most = as_input(labels), max(as_integer(max_label, "max_label"), 0)
    found = list_for_boxes(most)
    if labels.dtype.kind == "f":
        labels = whole_labels(labels, most)
    if labels.ndim == 0:
        if 1 <= int(labels) <= most:
            found[int(labels) - 1] = ()
    elif labels.size:
        turned = labels.flags.fnc
        rows = in_a_row(labels.T if turned else labels)
        drivers.find_boxes(rows, min(most, _largest_label(labels.dtype)), found, turned)
    return found
