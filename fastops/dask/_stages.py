"""The terms that a fused function records on Dask arrays, and the stage that computes them chunk by chunk."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array
from fastops._fusion import fuse
from fastops.dask._blocks import map_with_halos
from fastops.dask._graphs import named
from fastops.dask._rereading import read_again


@dataclass(eq=False)
class Term:
    """An array's value: a Dask array, or a function of terms and constants that reads within a halo.

    Its operands have its own shape, unless they are Dask arrays.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    array: Any = None
    function: Callable[..., Any] | None = None
    operands: Sequence[Any] = ()
    options: dict[str, Any] = field(default_factory=dict)
    halo: Sequence[int] = ()  # of this function alone
    wraps: bool = False
    is_given: bool = True  # whether it depends on nothing but the function's arguments and constants

    def inputs(self) -> list["Term"]:
        return [one for one in (*self.operands, *self.options.values()) if isinstance(one, Term)]

    def is_source(self) -> bool:
        """Whether a stage reads it. It rather repeats a first stage, whose result Dask would have to hold."""
        return self.function is None or (self.array is not None and not self.is_given)


class _Slot(NamedTuple):
    number: int


class _Step(NamedTuple):
    function: Any
    operands: list[Any]
    options: dict[str, Any]
    frees: list[int]  # the slots that no later step reads


@fuse
def _run(steps: list[_Step], results: list[int], *blocks: Array) -> Any:
    slots: list[Any] = list(blocks)

    def value(operand: Any) -> Any:
        return slots[operand.number] if type(operand) is _Slot else operand

    for step in steps:
        slots.append(
            step.function(*map(value, step.operands), **{k: value(v) for k, v in step.options.items()})
        )
        for number in step.frees:
            slots[number] = None
    return [slots[number] for number in results]


def _on_blocks(steps: list[_Step], results: list[int], *blocks: Array) -> Any:
    found = tuple(map(np.asarray, _run(steps, results, *blocks)))
    return found if len(found) > 1 else found[0]


def _in_order(roots: Sequence[Term]) -> list[Term]:
    """Return the terms of a stage, each after its operands. Chains may be too long for recursion."""
    ordered: dict[Term, None] = {}
    stack = list(reversed(roots))
    while stack:
        term = stack[-1]
        waiting = [] if term.is_source() else [one for one in term.inputs() if one not in ordered]
        if waiting:
            stack += reversed(waiting)
        else:
            ordered[stack.pop()] = None
    return list(ordered)


def _program(sources: list[Term], terms: list[Term], roots: Sequence[Term]) -> tuple[list[_Step], list[int]]:
    numbers = {term: number for number, term in enumerate(sources + terms)}
    last_reader = {one: term for term in terms for one in term.inputs() if one not in roots}

    def slot(operand: Any) -> Any:
        return _Slot(numbers[operand]) if isinstance(operand, Term) else operand

    steps = [
        _Step(
            term.function,
            list(map(slot, term.operands)),
            {key: slot(value) for key, value in term.options.items()},
            [numbers[one] for one in term.inputs() if last_reader.get(one) is term],
        )
        for term in terms
    ]
    return steps, [numbers[root] for root in roots]


def _halo(terms: list[Term], shape: tuple[int, ...]) -> list[int]:
    """Return the widest sum of halos along any chain of terms."""
    none, sums = np.zeros(len(shape), int), {}  # type: ignore[var-annotated]
    for term in terms:
        sums[term] = np.max([none, *(sums.get(one, none) for one in term.inputs())], 0) + (term.halo or none)
    return list(map(int, np.minimum(np.max(list(sums.values()), 0), shape)))


def _arrays(sources: list[Term], ndim: int) -> dict[str, Any]:
    """Return the sources with all axes. Stored ones are not kept while a reduction of them is awaited."""
    arrays = [
        one.array[(None,) * (ndim - len(one.shape))] if len(one.shape) < ndim else one.array
        for one in sources
    ]
    for term, after in zip(sources, list(arrays), strict=True):
        if not term.is_given and math.prod(after.numblocks) == 1:
            arrays = [read_again(array, after) for array in arrays]
    return {f"array {i} of the fused function": array for i, array in enumerate(arrays)}


def _build_stage(label: str, roots: list[Term]) -> None:
    shape, everything = roots[0].shape, _in_order(roots)
    terms = [term for term in everything if not term.is_source()]
    sources = [term for term in everything if term.is_source()]
    sources.sort(
        key=lambda one: (one.shape != shape, -math.prod(one.array.numblocks))
    )  # the first lends chunks
    (steps, results), arrays = _program(sources, terms, roots), _arrays(sources, len(shape))
    found = map_with_halos(
        named(label, list(arrays.values()), steps, results),
        partial(_on_blocks, steps, results),
        arrays,
        _halo(terms, shape),
        any(term.wraps for term in terms),
        [root.dtype for root in roots],
    )
    for root, array in zip(roots, found, strict=True):
        root.array = array


def settle(label: str, terms: Sequence[Term]) -> None:
    """Give each term its Dask array. Those of one shape share a stage."""
    pending = list(dict.fromkeys(term for term in terms if term.array is None))
    for shape in dict.fromkeys(term.shape for term in pending):
        _build_stage(label, [term for term in pending if term.shape == shape])
