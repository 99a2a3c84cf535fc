"""Spreads the ones of a bitmap by a structure: once, a number of times, or until nothing changes.

That is a dilation. An erosion spreads the zeros, so it works on the inverse.
"""

import sys
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastops._arrays import Array
from fastops._kernels.morphology.drivers import blend_bits, flood_bits, gather_bits
from fastops.ndimage._bitmaps import ONES, Grid, Shape

_MOST_PASSES = 256  # an estimate; beyond this many steps, only the words that change are visited
_MOST_CACHED = 2**15  # elements of a structure
# Estimates of when one more pass, which lengthens the pieces in the table, repays itself.
_MOST_TERMS_PER_CHORD = 3
_MOST_EXTRA_TERMS = 3  # beyond one for each chord, among all but the first of the chords of one length
_RADIX = 4  # the most pieces that such a pass joins
_grid = lru_cache(maxsize=64)(Grid)


class NeverSettles(RuntimeError):
    """An iteration until nothing changes has entered a cycle. It is no refusal, as SciPy would hang."""


class Structure(NamedTuple):
    """A structure in a form that can be hashed. The element at `centre` lies on the output's pixel."""

    elements: bytes
    shape: Shape
    centre: Shape

    def halo(self) -> list[int]:
        """Return the longer side of the structure along each axis."""
        return [max(before, size - 1 - before) for before, size in zip(self.centre, self.shape, strict=True)]


def _cover(length: int, piece: int) -> list[int]:
    """Return the starts of the fewest pieces that cover a chord exactly. The last may overlap."""
    return [*range(0, length - piece, piece), length - piece]


def _passes(chords: Array) -> list[tuple[bool, Array]]:
    """Plan the passes that OR a structure's chords together, by Urbach and Wilkinson's method.

    Each says whether it makes a new table or adds to the result, and has its offsets.

    A bit of the table tells whether any of the next `piece` pixels is set, so a chord takes few terms.
    """
    passes, terms, piece = [], [np.empty(0, np.intp)], 1
    for length in np.unique(chords[:, 1]).tolist():
        firsts, each = chords[chords[:, 1] == length, 0], -(-length // piece)
        too_many = each > _MOST_TERMS_PER_CHORD or (len(firsts) - 1) * (each - 1) > _MOST_EXTRA_TERMS
        while piece < length and too_many:
            longer = min(length, _RADIX * piece)
            passes += [(False, np.concatenate(terms))] if len(terms) > 1 else []
            passes.append((True, np.array(_cover(longer, piece), np.intp)))
            terms, piece = terms[:1], longer
        terms.append(np.add.outer(firsts, np.array(_cover(length, piece), np.intp)).ravel())
    return [*passes, (False, np.concatenate(terms))]


class _Plan(NamedTuple):
    chords: Array  # the first offset and the length of each run of elements
    passes: list[tuple[bool, Array]]
    centred: bool
    overhangs: bool  # whether an element is so far off that it always lies outside the array


@lru_cache(maxsize=64)
def _plan(structure: Structure, halo: Shape, pitches: Shape, along: int) -> _Plan:
    whole = np.frombuffer(structure.elements, bool).reshape(structure.shape)
    near = [slice(max(c - n, 0), c + n + 1) for c, n in zip(structure.centre, halo, strict=True)]
    part = whole[tuple(near)]
    edges = np.moveaxis(np.diff(part, axis=along, prepend=False, append=False), along, -1)
    places = np.argwhere(edges) @ [*pitches[:along], *pitches[along + 1 :], 1]
    places += np.dot([cut.start - c for cut, c in zip(near, structure.centre, strict=True)], pitches)
    chords = np.column_stack([places[::2], places[1::2] - places[::2]]).astype(np.intp)
    return _Plan(chords, _passes(chords), whole[structure.centre], bool(part.sum() < whole.sum()))


class Propagator:
    """Sets each pixel to whether any pixel under the structure is set."""

    def __init__(self, grid: Grid, plan: _Plan) -> None:
        self.grid = grid
        self.chords, self.passes, self.centred, self.overhangs = plan

    def once(self, bits: Array, border: bool, onto: Array | None = None) -> Array:
        """Return `bits` dilated by one step, in a new bitmap or added `onto` another.

        The padding of `bits` holds `border`; the result's holds anything.
        """
        grid, table, add = self.grid, bits, onto is not None
        result = grid.new() if onto is None else onto
        if border and self.overhangs:
            result.fill(ONES)
            return result
        for lengthens, offsets in self.passes:
            if lengthens:
                shorter, table = table, grid.new()
                gather_bits(shorter, offsets, table, 0, grid.size - grid.tail, False)
            else:
                gather_bits(table, offsets, result, grid.start, grid.end, add)
                add = True
        return result

    def repeat(self, bits: Array, border: bool, free: Array, count: int) -> Array:
        """Dilate `count` times, changing only the `free` bits.

        A `count` below 1 goes on until none changes.
        """
        lasting = not 1 <= count <= _MOST_PASSES
        done, before, mark, marked = 0, bits, bits, 0
        while count < 1 or done < count:
            earlier, before, bits = before, bits, self.once(bits, border)
            done += 1
            if not blend_bits(before, free, bits):
                break
            if not lasting:
                continue
            if self.centred:
                return self._flood(before, bits, free, count - done if 0 < count < 64 * len(bits) else -1)
            if done > 1 and not (earlier & ~bits).any():
                return self._flood_by_turns(earlier, before, bits, free, count - done if count > 0 else -1)
            if np.array_equal(bits, mark):  # Brent's search for a cycle
                if count < 1:
                    raise self.never_settles(done - marked)
                count, lasting = done + (count - done) % (done - marked), False
            elif done > 2 * marked:
                mark, marked = bits, done
        return bits

    def _flood(self, before: Array, bits: Array, free: Array, steps: int) -> Array:
        """Finish a repeated dilation by visiting only the words that change.

        With the centre in the structure, ones stay, and only new ones can set others.
        """
        dry = free & ~bits
        flood_bits(dry, before ^ bits, self.chords, steps)
        dry ^= free
        return np.bitwise_or(dry, bits, out=dry)

    def _flood_by_turns(self, earlier: Array, before: Array, bits: Array, free: Array, steps: int) -> Array:
        """Finish a repeated dilation whose structure lacks its centre, by flooding two states at once.

        Once a state holds that of two steps earlier, the odd and the even states each only gain ones.

        They are laid end to end, and each floods the other.
        """
        states = np.stack([before, bits])
        dry, fresh = np.zeros((2, 4, len(bits)), bits.dtype)
        dry[1:3], fresh[2] = free & ~states, bits ^ earlier
        across = np.array([64 * len(bits), 0], np.intp)
        flood_bits(
            dry, fresh, np.concatenate([self.chords - across, self.chords + across]), min(steps, sys.maxsize)
        )
        states |= free ^ dry[1:3]
        if steps < 0 and not np.array_equal(*states):
            raise self.never_settles(2)
        result: Array = states[(1 + steps) % 2]
        return result

    @staticmethod
    def never_settles(period: int) -> NeverSettles:
        return NeverSettles(
            f"the result never settles, but repeats every {period} iterations, because the element of "
            "structure at its origin is false; set that element, or give a positive number of iterations"
        )


def _propagators(shape: Shape, *structures: Structure) -> list[Propagator]:
    if missing := max(2 - len(shape), 0):
        ones, zeros = (1,) * missing, (0,) * missing
        shape = ones + shape
        structures = tuple(
            Structure(one.elements, ones + one.shape, zeros + one.centre) for one in structures
        )
    extents = [one.halo() for one in structures]
    halo = tuple(min(n - 1, max(each)) for n, *each in zip(shape, *extents, strict=True))
    grid = _grid(shape, halo)
    plan = _plan if all(len(one.elements) <= _MOST_CACHED for one in structures) else _plan.__wrapped__
    return [Propagator(grid, plan(one, halo, tuple(grid.pitches), grid.along)) for one in structures]


_cached_propagators = lru_cache(maxsize=256)(_propagators)


def propagators(shape: Shape, *structures: Structure) -> list[Propagator]:
    """Return a `Propagator` for each structure, all on the same grid. The list must not be changed."""
    small = len(structures[0].elements) + len(structures[-1].elements) <= _MOST_CACHED
    return (_cached_propagators if small else _propagators)(shape, *structures)
