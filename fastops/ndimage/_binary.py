"""Binary morphology."""

from collections.abc import Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, empty_beside, not_lazy, unmasked, unmasked_or_lazy
from fastops._kernels.core.drivers import aligned_empty
from fastops._lazy import Lazy, fusable
from fastops._refusals import RefusedCall, RefusedType, RefusedValue
from fastops.ndimage._arguments import Axes, Output, as_axes, as_integer, as_origin, per_axis
from fastops.ndimage._bitmaps import BOOL
from fastops.ndimage._footprints import MOST_CELLS, as_array
from fastops.ndimage._periodic import Periodic, periodic_axes, repeat_around
from fastops.ndimage._propagation import Structure, propagators

Origin = int | Sequence[int]

_TRUE_IS_ONE = bytes([0, *[1] * 255])  # Pillow's True is 255
_ERODE, _DILATE = True, False  # whether a stage works on the inverse


def generate_binary_structure(rank: int, connectivity: int) -> Array:
    """Return the 3 x 3 x ...

    elements, over `rank` axes, that are off centre along at most `connectivity` of them.

    Examples
    --------
    >>> generate_binary_structure(2, 1).astype(int)
    array([[0, 1, 0],
           [1, 1, 1],
           [0, 1, 0]])
    """
    if rank < 1:
        return np.array(True)
    if as_integer(rank, "rank") > 20:
        raise RefusedValue(f"rank is {rank}, but it must be at most 20: the structure has 3**rank elements")
    return reduce(np.add.outer, [np.array([1, 0, 1], np.uint8)] * rank) <= min(max(connectivity, 1), rank)


@cache
def _cross(rank: int) -> Array:
    return generate_binary_structure(rank, 1)


def iterate_structure(
    structure: ArrayLike, iterations: int, origin: Origin | None = None
) -> Array | tuple[Array, list[int]]:
    """Return the structure that does in one step what `structure` does in `iterations`.

    If `origin` is given, the new origin is returned too.

    For fewer than two iterations the result is a copy of `structure` alone, as in SciPy.

    Examples
    --------
    >>> iterate_structure([1, 0, 1], 2, origin=1)
    (array([ True, False,  True, False,  True]), [2])
    """
    given = unmasked(structure, "structure")
    if iterations < 2:
        return given.copy()
    more = as_integer(iterations, "iterations") - 1
    if not given.size:
        raise RefusedValue("structure must not be empty")
    grown = np.zeros([n + more * (n - 1) for n in given.shape], bool)
    grown[tuple(slice(more * (n // 2), more * (n // 2) + n) for n in given.shape)] = given != 0
    binary_dilation(grown, given, more, output=grown)
    if origin is None:
        return grown
    return grown, [iterations * one for one in per_axis(origin, given.ndim, "origin")]


def _as_pixels(values: ArrayLike, argument: str) -> Array:
    array = unmasked_or_lazy(values, argument)
    if array.dtype.kind == "c" and argument != "mask":
        raise RefusedType(f"Complex type not supported: {argument} has dtype {array.dtype}")
    if array.dtype.kind not in "biuf":
        raise RefusedCall(f"data type not supported: {argument} has dtype {array.dtype}; use a real type")
    return array


def _as_output(output: Output, source: Array) -> Array:
    """Return the array to fill: `output` if it is one, or else new booleans.

    As in SciPy, a dtype has no effect.
    """
    if not isinstance(output, np.ndarray):
        return empty_beside(source, BOOL) if isinstance(source, Lazy) else aligned_empty(source.shape, BOOL)
    output = output if isinstance(source, Lazy) else not_lazy(output)
    if _as_pixels(output, "output").shape != source.shape:
        raise RefusedCall(f"output shape not correct: output is {output.shape}, input {source.shape}")
    if not isinstance(output, Lazy) and not output.flags.writeable:
        raise RefusedValue("output array is read-only")
    return output


def _centred(elements: Array, flipped: bool) -> Structure:
    """Return what `as_structure` does for all axes and no origin, but quickly enough for small arrays."""
    bits = elements.astype(bool).tobytes().translate(_TRUE_IS_ONE)
    centre = tuple([(n - flipped) // 2 for n in elements.shape])
    return Structure(bits[::-1] if flipped else bits, elements.shape, centre)


def as_structure(
    structure: ArrayLike | None,
    origin: Origin,
    axes: Sequence[int],
    ndim: int,
    flipped: bool,
    suffix: str = "",
) -> Structure:
    """Check a structure and its origin, and return them as a `Structure` over all axes.

    As in SciPy, the structure's axes are in the input's order, as are the origins if all are named.
    """
    given: Any = _cross(len(axes)) if structure is None else structure
    plain = type(origin) is int and origin == 0 and type(axes) is range and type(given) is np.ndarray
    if plain and given.ndim == ndim and 0 < given.size <= MOST_CELLS and given.dtype.kind in "biu":
        return _centred(given, flipped)
    elements = _cross(len(axes)) if structure is None else as_array(structure, bool, f"structure{suffix}")
    if elements.ndim != len(axes):
        raise RefusedCall(
            f"structure{suffix}.ndim ({elements.ndim}) must match len(axes) ({len(axes)}): "
            "structure and input must have same dimensionality, unless `axes` names fewer"
        )
    if not elements.size:
        raise RefusedCall(f"structure{suffix} must not be empty")
    shape, centre = [1] * ndim, [0] * ndim
    for axis, size in zip(sorted(axes), elements.shape, strict=True):
        shape[axis] = size
    origins = per_axis(origin, len(axes), f"origin{suffix}")
    for axis, one in zip(axes if len(axes) < ndim else range(ndim), origins, strict=True):
        centre[axis] = shape[axis] // 2 + as_origin(one, shape[axis], flipped)
    ordered = elements.ravel()[:: -1 if flipped else 1]
    return Structure((ordered != 0).tobytes(), tuple(shape), tuple(centre))


@fusable
def run_stages(
    source: Array,
    target: Array,
    stages: Sequence[tuple[bool, Structure]],
    count: int,
    border: bool,
    allowed: Array | None,
) -> None:
    """Run each stage `count` times. A stage is whether it erodes, and its structure."""
    first, *others = propagators(source.shape, *(structure for _, structure in stages))
    grid, padding = first.grid, border != stages[0][0]
    bits = grid.pack(source, padding, invert=stages[0][0])
    if count == 1 and allowed is None and not others:
        bits = first.once(bits, padding)
    else:
        free = grid.inside() if allowed is None else grid.pack(allowed)
        bits = first.repeat(bits, padding, free, count)
        for second in others:
            bits = second.repeat(np.invert(bits, out=bits), not padding, free, count)
    grid.unpack(bits, target, invert=stages[-1][0])


def _steps(stage: tuple[bool, Structure], border: bool, pixels: Array, count: int, allowed: Any) -> Array:
    result = aligned_empty(pixels.shape, BOOL)
    run_stages(pixels, result, [stage], count, border, allowed)
    return result


def _periodic_stages(
    source: Array,
    stages: Sequence[tuple[bool, Structure]],
    count: int,
    border: bool,
    allowed: Array | None,
    seams: Sequence[int],
) -> Array:
    """Return what `run_stages` would write if the array wrapped around along the axes `seams`."""
    pixels: Array = np.asarray(source) != 0
    free = None if allowed is None else allowed != 0
    for stage in stages:
        pixels = repeat_around(partial(_steps, stage, border), stage[1], pixels, count, free, seams)
    return pixels


def _apply(
    stages: Sequence[bool],
    input: ArrayLike,
    structure: ArrayLike | None,
    iterations: int,
    mask: ArrayLike | None,
    output: Output,
    border_value: int,
    origin: Origin,
    axes: Axes,
    periodic: Periodic,
) -> Array:
    """Check the arguments, and run the `stages`, which erode and dilate by turns."""
    count, border = as_integer(iterations, "iterations"), as_integer(border_value, "border_value") != 0
    source = _as_pixels(input, "input")
    chosen = as_axes(axes, source.ndim)
    structures = [as_structure(structure, origin, chosen, source.ndim, not inverse) for inverse in stages]
    allowed = None if mask is None else not_lazy(_as_pixels(mask, "mask"))
    if allowed is not None and allowed.shape != source.shape:
        raise RefusedCall(f"mask and input must have equal sizes, not {allowed.shape} and {source.shape}")
    target, seams = _as_output(output, source), periodic_axes(periodic, chosen)
    paired = list(zip(stages, structures, strict=True))
    if source.size and seams:
        target[...] = _periodic_stages(source, paired, count, border, allowed, seams)
    elif source.size:
        run_stages(source, target, paired, count, border, allowed)
    return target


def binary_erosion(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: ArrayLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Origin = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
    periodic: Periodic = False,
) -> Array:
    """Erode: the result is true where every pixel under the structure is nonzero.

    Parameters
    ----------
    input : array_like
        Of any real dtype.
    structure : array_like, optional
        Its nonzero elements are the window; by default the centre and its nearest neighbours.
    iterations : int
        How often to erode. Below 1, until nothing changes; if that never happens, which needs a structure
        without its centre, the call raises a RuntimeError.
    mask : array_like, optional
        Only its nonzero pixels may change.
    output : array, optional
        Where the result goes, as 0 and 1; by default a new boolean array. It may overlap the input or mask.
    border_value : int
        The pixels outside the input.
    origin, axes
        See `fastops.ndimage`.
    brute_force : bool
        Has no effect: in SciPy it chooses between two methods with the same result.
    periodic : bool, or one for each of `axes`
        Whether the input wraps around. `border_value` then holds only for the other axes.

    Examples
    --------
    >>> binary_erosion([0, 1, 1, 1, 0]).astype(int)
    array([0, 0, 1, 0, 0])
    """
    return _apply([_ERODE], input, structure, iterations, mask, output, border_value, origin, axes, periodic)


def binary_dilation(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: ArrayLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Origin = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
    periodic: Periodic = False,
) -> Array:
    """Put a copy of the structure around every nonzero pixel. The arguments are those of `binary_erosion`.

    Examples
    --------
    >>> binary_dilation([0, 0, 1, 0, 0], [1, 1, 0]).astype(int)
    array([0, 1, 1, 0, 0])
    """
    return _apply([_DILATE], input, structure, iterations, mask, output, border_value, origin, axes, periodic)


def binary_opening(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: Origin = 0,
    mask: ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
    periodic: Periodic = False,
) -> Array:
    """Erode and then dilate, which removes small objects. The arguments are those of `binary_erosion`.

    Examples
    --------
    >>> binary_opening([1, 0, 1, 1, 1, 0]).astype(int)
    array([0, 0, 1, 1, 1, 0])
    """
    return _apply(
        [_ERODE, _DILATE], input, structure, iterations, mask, output, border_value, origin, axes, periodic
    )


def binary_closing(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: Origin = 0,
    mask: ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
    periodic: Periodic = False,
) -> Array:
    """Dilate and then erode, which fills small gaps. The arguments are those of `binary_erosion`.

    Examples
    --------
    >>> binary_closing([0, 1, 0, 1, 0]).astype(int)
    array([0, 1, 1, 1, 0])
    """
    return _apply(
        [_DILATE, _ERODE], input, structure, iterations, mask, output, border_value, origin, axes, periodic
    )


def binary_propagation(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Origin = 0,
    *,
    axes: Axes = None,
    periodic: Periodic = False,
) -> Array:
    """Dilate within `mask` until nothing changes. The arguments are those of `binary_erosion`.

    Examples
    --------
    >>> binary_propagation([1, 0, 0, 0, 0], mask=[1, 1, 1, 0, 1]).astype(int)
    array([1, 1, 1, 0, 0])
    """
    return _apply([_DILATE], input, structure, 0, mask, output, border_value, origin, axes, periodic)


def binary_fill_holes(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    output: Output = None,
    origin: Origin = 0,
    *,
    axes: Axes = None,
    periodic: Periodic = False,
) -> Any:
    """Fill holes: the result is true except at the zeros that the structure connects to the outside.

    The arguments are those of `binary_erosion`. As in SciPy, the result is None if `output` is an array.

    Examples
    --------
    >>> binary_fill_holes([0, 1, 0, 0, 1, 0]).astype(int)
    array([0, 1, 1, 1, 1, 0])
    """
    source = unmasked(input, "input")
    chosen = as_axes(axes, source.ndim)
    element = as_structure(structure, origin, chosen, source.ndim, flipped=True)
    target, seams = _as_output(output, source), periodic_axes(periodic, chosen)
    if seams and len(seams) == len(chosen):
        raise RefusedValue("periodic is true for every axis, so there is no outside to tell holes from")
    if source.size and seams:
        dry = np.zeros(source.shape, bool)
        target[...] = ~_periodic_stages(dry, [(_DILATE, element)], 0, True, source == 0, seams)
    elif source.size:
        (propagator,) = propagators(source.shape, element)
        grid = propagator.grid
        outside = grid.inside()
        np.invert(outside, out=outside)
        grid.unpack(propagator.repeat(outside, True, grid.pack(source, invert=True), 0), target, invert=True)
    return None if target is output else target


def binary_hit_or_miss(
    input: ArrayLike,
    structure1: ArrayLike | None = None,
    structure2: ArrayLike | None = None,
    output: Output = None,
    origin1: Origin = 0,
    origin2: Origin | None = None,
    *,
    axes: Axes = None,
    periodic: Periodic = False,
) -> Any:
    """Mark where every pixel under `structure1` is nonzero, and every pixel under `structure2` is zero.

    By default `structure2` is the inverse of `structure1`, and `origin2` is `origin1`. The other arguments
    are those of `binary_erosion`. As in SciPy, the result is None if `output` is an array.

    Examples
    --------
    >>> binary_hit_or_miss([0, 1, 0, 1, 1, 0], [0, 1, 0]).astype(int)
    array([0, 1, 0, 0, 0, 0])
    """
    source = _as_pixels(input, "input")
    chosen = as_axes(axes, source.ndim)
    structure1 = _cross(len(chosen)) if structure1 is None else structure1
    structure2 = ~as_array(structure1, bool, "structure1") if structure2 is None else structure2
    origin1 = per_axis(origin1, len(chosen), "origin1")
    hits = as_structure(structure1, origin1, chosen, source.ndim, False, "1")
    misses = as_structure(
        structure2, origin1 if origin2 is None else origin2, chosen, source.ndim, False, "2"
    )
    target, seams = _as_output(output, source), periodic_axes(periodic, chosen)
    if source.size and seams:
        hit = _periodic_stages(source, [(_ERODE, hits)], 1, False, None, seams)
        target[...] = hit & ~_periodic_stages(source, [(_DILATE, misses)], 1, False, None, seams)
    elif isinstance(source, Lazy):
        hit, spoilt = empty_beside(source, BOOL), empty_beside(source, BOOL)
        run_stages(source, hit, [(_ERODE, hits)], 1, False, None)
        run_stages(source, spoilt, [(_DILATE, misses)], 1, False, None)
        target[...] = hit & ~spoilt
    elif source.size:
        first, second = propagators(source.shape, hits, misses)
        bits = first.grid.pack(source)
        spoilt = second.once(bits, False)
        first.grid.unpack(first.once(np.invert(bits, out=bits), True, spoilt), target, invert=True)
    return None if target is output else target if target.ndim else target[()]
