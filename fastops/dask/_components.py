"""Connected components across chunks, and the graph that paints each with a value of its own.

The components within one chunk are its fragments. A first pass finds them, and keeps one number about each
and the chunk's faces. Neighbours compare faces, which gives pairs of fragments that touch. One task joins
those and chooses the values. A second pass finds the fragments again and paints them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fastops import ndimage
from fastops._arrays import Array
from fastops.dask._graphs import Chunks, Tasks, from_tasks, named
from fastops.dask._inputs import DaskArray
from fastops.dask._rereading import read_again
from fastops.dask._two_passes import Index, Place, Reader, for_two_passes, places, run_lengths
from fastops.ndimage._periodic import least_connected
from fastops.runtime.threads import use_threads
from fastops.skimage._runs import Runs, check_size

Faces = dict[tuple[int, int], tuple[Array, Array]]  # run lengths, by the axis and the side, -1 or 1
Contacts = list[tuple[int, Array]]  # a neighbour's number, and a row of our fragments over a row of its own


class Fragments(NamedTuple):
    """The components of one chunk, numbered from 1 in C order."""

    runs: Runs
    of_runs: Array
    total: int

    def labels(self) -> Array:
        return self.runs.painted(
            self.of_runs, np.arange(self.total + 1, dtype=np.min_scalar_type(self.total))
        )


class Outline(NamedTuple):
    """What the first pass keeps of a chunk."""

    facts: Array
    faces: Faces
    shape: Index

    def rim(self, towards: Index) -> Array:
        """Return the labels of the face, edge or corner in a direction, without the axes that it crosses."""
        axis = next(axis for axis, step in enumerate(towards) if step)
        values, lengths = self.faces[axis, towards[axis]]
        face = values.repeat(lengths.astype(np.intp)).reshape(*self.shape[:axis], 1, *self.shape[axis + 1 :])
        return face[(*((0, slice(None), -1)[step + 1] for step in towards), ...)]


@dataclass(frozen=True)
class Painting:
    """Says what a function of the components does.

    `select` makes a chunk's mask of the inputs' masks. `describe` returns one fact for each fragment, from
    the fragments, the chunk's place and those masks. `choose` returns each fragment's value, from all the
    facts and the index of the first fragment of each one's component. Other pixels get `background`.
    """

    select: Callable[..., Array]
    describe: Callable[..., Array]
    choose: Callable[[Array, Array], Array]
    background: Array
    structure: Array  # of shape (3, 3, ...), symmetric, with its centre
    seams: Index  # the periodic axes
    readers: tuple[Reader, ...]

    @cached_property
    def connectivity(self) -> int:
        """Return the argument with which `generate_binary_structure` makes the structure, or else 0."""
        ndim = self.structure.ndim
        standard = (ndimage.generate_binary_structure(ndim, steps) for steps in range(1, ndim + 1))
        return next((i for i, one in enumerate(standard, 1) if np.array_equal(one, self.structure)), 0)

    def masks(self, shape: Index, chunks: Sequence[Any]) -> list[Array]:
        return [reader.read(shape, one) for reader, one in zip(self.readers, chunks, strict=True)]

    def fragments(self, mask: Array) -> Fragments:
        if self.connectivity:
            runs = Runs(mask)
            return Fragments(runs, *runs.components(self.connectivity))
        labels, total = ndimage.label(mask, self.structure, np.int32)
        runs = Runs(labels)
        return Fragments(runs, runs.values(), total)


def _outline(painting: Painting, place: Place, sides: list[tuple[int, int]], *chunks: Any) -> Outline:
    masks = painting.masks(place.shape, chunks)
    with use_threads(1):
        fragments = painting.fragments(painting.select(*masks))
        facts, labels = painting.describe(fragments, place, *masks), fragments.labels()
    faces = {(axis, side): run_lengths(np.moveaxis(labels, axis, 0)[-(side > 0)]) for axis, side in sides}
    return Outline(facts, faces, place.shape)


def _touching(near: Array, far: Array, steps: Array) -> Array:
    """Return the distinct pairs of labels, as two rows, of pixels that are one of `steps` apart."""
    ahead, found = (slice(None, -1), slice(None), slice(1, None)), []
    for step in steps:
        ours, theirs = near[(*(ahead[1 - i] for i in step), ...)], far[(*(ahead[1 + i] for i in step), ...)]
        both = (ours != 0) & (theirs != 0)
        found.append(run_lengths(ours[both].astype(np.int64) << 32 | theirs[both])[0])
    pairs = np.unique(np.concatenate(found))
    return np.array([pairs >> 32, pairs & 0xFFFFFFFF], np.int32)


def _contacts(
    neighbours: list[tuple[int, Index, Array]], own: Outline, *others: Outline
) -> tuple[Array, Contacts]:
    contacts = []
    for (number, towards, steps), other in zip(neighbours, others, strict=True):
        if len(own.facts) and len(other.facts):
            pairs = _touching(own.rim(towards), other.rim(tuple(-step for step in towards)), steps)
            contacts += [(number, pairs)] if pairs.size else []
    return own.facts, contacts


def _join(painting: Painting, found: list[tuple[Array, Contacts]]) -> tuple[Array, Array]:
    """Return the values of all fragments, chunk after chunk, and where those of each chunk start."""
    starts = np.cumsum([0, *(len(facts) for facts, _ in found)])
    if not starts[-1]:
        return painting.background[:0], starts
    pairs = [
        pairs + (starts[[own, other], None] - 1)
        for own, (_, contacts) in enumerate(found)
        for other, pairs in contacts
    ]
    firsts = least_connected(np.concatenate([np.empty((2, 0), np.intp), *pairs], 1), int(starts[-1]) - 1)
    return painting.choose(np.concatenate([facts for facts, _ in found]), firsts), starts


def _paint(painting: Painting, shape: Index, number: int, table: tuple[Array, Array], *chunks: Any) -> Array:
    values, starts = table
    own = np.concatenate([painting.background, values[starts[number] : starts[number + 1]]])
    own = own.astype(own.dtype.newbyteorder("="), copy=False)
    with use_threads(1):
        fragments = painting.fragments(painting.select(*painting.masks(shape, chunks)))
        if fragments.total != len(own) - 1:
            raise RuntimeError("the input has changed between the two passes over it; write to another array")
        return fragments.runs.painted(fragments.of_runs, own).astype(painting.background.dtype, copy=False)


def _directions(structure: Array) -> dict[Index, Array]:
    """Return the forward directions in which chunks touch, each with the steps along the other axes."""
    steps, found = np.argwhere(structure) - 1, {}
    for towards in product((-1, 0, 1), repeat=structure.ndim):
        crossed = np.array(towards) != 0
        across = steps[(steps == towards)[:, crossed].all(1)]
        if towards > (0,) * structure.ndim and len(across):
            found[towards] = across[:, ~crossed]
    return found


def _neighbours_along(lengths: Sequence[int], wraps: bool) -> dict[int, tuple[int | None, ...]]:
    """Return the chunk before, itself and the one after, for each chunk of one axis that is not empty."""
    filled = [i for i, length in enumerate(lengths) if length]
    line = [filled[-1], *filled, filled[0]] if wraps and filled else [None, *filled, None]
    return {i: tuple(line[k : k + 3]) for k, i in enumerate(filled)}


def _filled(chunks: Chunks) -> dict[Index, Place]:
    return {at: place for at, place in places(chunks) if all(place.shape)}


def _joining_tasks(painting: Painting, chunks: Chunks, name: str, *sources: str) -> Tasks:
    filled, directions, tasks = _filled(chunks), _directions(painting.structure), {}
    numbers = {at: number for number, at in enumerate(filled)}
    lines = [_neighbours_along(lengths, axis in painting.seams) for axis, lengths in enumerate(chunks)]
    outline, contacts = f"outline_{name}", f"contacts_{name}"
    for at, place in filled.items():
        around = [line[i] for line, i in zip(lines, at, strict=True)]
        sides = [(axis, s) for axis, near in enumerate(around) for s in (-1, 1) if near[1 + s] is not None]
        tasks[outline, *at] = (partial(_outline, painting, place, sides), *((one, *at) for one in sources))
        neighbours, keys = [], []
        for towards, steps in directions.items():
            other: Any = tuple(near[1 + step] for near, step in zip(around, towards, strict=True))
            if other in numbers:
                neighbours.append((numbers[other], towards, steps))
                keys.append((outline, *other))
        tasks[contacts, *at] = (partial(_contacts, neighbours), (outline, *at), *keys)
    return tasks | {
        (name, *[0] * len(chunks)): (partial(_join, painting), [(contacts, *at) for at in filled])
    }


def _painting_tasks(painting: Painting, chunks: Chunks, name: str, table: str, *sources: str) -> Tasks:
    tasks: Tasks = {}
    number, values = 0, (table, *[0] * len(chunks))
    for at, (_, shape) in places(chunks):
        if all(shape):
            tasks[name, *at] = (
                partial(_paint, painting, shape, number),
                values,
                *((s, *at) for s in sources),
            )
            number += 1
        else:
            tasks[name, *at] = (partial(np.empty, shape, painting.background.dtype),)
    return tasks


def paint_components(name: str, painting: Painting, arrays: Sequence[Any]) -> tuple[DaskArray, Any]:
    """Return the painted array, and one whose only chunk holds what `_join` returns.

    The `arrays` have the same chunks. `name` is a label, a dash and a token.
    """
    chunks = arrays[0].chunks
    check_size(tuple(max(1, *lengths) for lengths in chunks), f"a chunk of {painting.readers[0].argument}")
    sources = list(map(for_two_passes, arrays, painting.readers))
    write = partial(_joining_tasks, painting, chunks)
    table = from_tasks(named("join_fragments", name), write, sources, [(1,)] * len(chunks), object)
    inputs = [table, *(read_again(one, table) for one in sources)]
    write = partial(_painting_tasks, painting, chunks)
    return from_tasks(name, write, inputs, chunks, painting.background.dtype), table
