"""Labels and binary morphology on arrays whose opposite faces touch."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops._refusals import RefusedType
from fastops.ndimage._arguments import per_axis
from fastops.ndimage._propagation import Propagator, Structure

Periodic = bool | Sequence[bool]
Steps = Callable[[Array, int, Array | None], Array]  # from pixels, a count and the pixels that may change

_WIDEST_PADDING = 32  # an estimate of how far steps may spread before wrapping anew is the cheaper
_LABELS_PER_PIECE = 1 << 15  # NumPy widens the indices of a look-up, so they go in pieces that fit the cache


def periodic_axes(periodic: Periodic, axes: Sequence[int]) -> tuple[int, ...]:
    """Return those of `axes` along which the array wraps around."""
    if periodic is False:
        return ()
    flags = per_axis(periodic, len(axes), "periodic")
    if not all(isinstance(flag, bool | np.bool_) for flag in flags):
        raise RefusedType(f"periodic must be True, False, or one of them for each axis, not {periodic!r:.80}")
    return tuple(axis for axis, flag in zip(axes, flags, strict=True) if flag)


def _across_seams(labels: Array, structure: Array, axes: Sequence[int]) -> Iterator[Array]:
    """Yield pairs of different labels, as two rows, whose pixels touch across a seam."""
    for axis in axes:
        others = [one for one in range(labels.ndim) if one != axis]
        last, first = (labels[(slice(None),) * axis + (end, ...)] for end in (-1, 0))
        for cell in np.argwhere(structure.take(2, axis)):
            near, far = last, first
            for i, step in enumerate(cell - 1):
                if step and others[i] in axes:
                    far = np.roll(far, -step, i)
                elif step:
                    ahead, behind = ((slice(None),) * i + (cut,) for cut in (slice(1, None), slice(-1)))
                    near, far = (near[behind], far[ahead]) if step > 0 else (near[ahead], far[behind])
            touch = (near != far) & (near != 0) & (far != 0)
            yield np.array([near[touch], far[touch]])


def least_connected(pairs: Array, count: int) -> Array:
    """Return, for each number up to `count`, the least to which the pairs connect it."""
    roots = np.arange(count + 1, dtype=pairs.dtype)
    ends = np.unique(pairs)
    while pairs.size:
        np.minimum.at(roots, pairs.max(0), pairs.min(0))
        while not np.array_equal(higher := roots[roots[ends]], roots[ends]):
            roots[ends] = higher
        pairs = roots[pairs]
        pairs = pairs[:, pairs[0] != pairs[1]]
    return roots


def join_across_seams(labels: Array, count: int, structure: Array, axes: Sequence[int]) -> int:
    """Give one number to the objects that touch across the seams of `axes`, and return the new count.

    `labels` is contiguous. The numbers keep their order, and leave no gap.
    """
    pairs = np.concatenate([np.empty((2, 0), labels.dtype), *_across_seams(labels, structure, axes)], 1)
    if not pairs.size:
        return count
    roots = least_connected(pairs, count)
    numbers = np.cumsum(roots == np.arange(count + 1), dtype=labels.dtype) - 1
    table, flat = numbers[roots], labels.reshape(-1)
    for start in range(0, flat.size, _LABELS_PER_PIECE):
        piece = flat[start : start + _LABELS_PER_PIECE]
        table.take(piece, out=piece, mode="clip")
    return int(numbers[-1])


def _on_padded(steps: Steps, pixels: Array, count: int, allowed: Array | None, widths: list[int]) -> Array:
    """Take the steps on pixels that continue around their seams for `widths`.

    An unbounded count would carry the border in from the padding's far side, so there the padding is fixed.
    """
    padding: Any = [(width, width) for width in widths]
    if count < 1:
        allowed = np.pad(np.ones(pixels.shape, bool) if allowed is None else allowed, padding)
    elif allowed is not None:
        allowed = np.pad(allowed, padding, "wrap")
    inside = tuple(slice(width, width + length) for width, length in zip(widths, pixels.shape, strict=True))
    return steps(np.pad(pixels, padding, "wrap"), count, allowed)[inside]


def repeat_around(
    steps: Steps, structure: Structure, pixels: Array, count: int, allowed: Array | None, axes: Sequence[int]
) -> Array:
    """Return boolean `pixels` after `count` steps that wrap around `axes`, or below 1 after all that change.

    It goes in rounds of several steps. If the structure has its centre, pixels only ever change one way,
    so an unbounded round can run until it meets the seams.
    """
    halo = [far * (axis in axes) for axis, far in enumerate(structure.halo())]
    rooms = (min(_WIDEST_PADDING, n // 4) // far for n, far in zip(pixels.shape, halo, strict=True) if far)
    stride = max(min(rooms, default=1), 1)
    if count < 1:
        elements = np.frombuffer(structure.elements, bool).reshape(structure.shape)
        stride = 0 if elements[structure.centre] else 1
    done, mark, marked = 0, pixels, 0
    while count < 1 or done < count:
        now = min(stride, count - done) if count > 0 else stride
        before, pixels = pixels, _on_padded(steps, pixels, now, allowed, [far * max(now, 1) for far in halo])
        done += max(now, 1)
        if count < 1 and np.array_equal(pixels, before):
            break
        if stride and done != count and np.array_equal(pixels, mark):  # Brent's search for a cycle
            if count < 1:
                raise Propagator.never_settles(done - marked)
            count = done + (count - done) % (done - marked)
        elif done > 2 * marked:
            mark, marked = pixels, done
    return pixels
