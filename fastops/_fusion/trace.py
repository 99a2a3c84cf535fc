"""One call's arrays: what each holds, who else can see it, and what must be computed before a write.

A pending node reads its arrays later than the program says. That is right only while they cannot change, so:

- A write to memory first computes every live array that still reads it.
- A write to the whole of an array that no one else can see needs no memory. The array just gets a new node.
- Handing out a true ndarray counts as a write, and until it is gone, its memory counts as someone else's.
- Someone else's memory is copied if it is small, and otherwise whatever reads it is computed at once.
"""

import math
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastops._arrays import Array, overlap
from fastops._fusion import evaluation
from fastops._fusion.evaluation import Evaluator
from fastops._fusion.graph import Node, is_fusable, leaf, memory_order, reads, view_of
from fastops._fusion.pointwise import Operand, copied
from fastops._fusion.views import View, apply, compose, whole
from fastops._lazy import Lazy

_DEEPEST = 64  # operations in a row; a longer chain is computed in parts
_STORAGES_PER_SWEEP = 256
_COPIED_SHARE = 8  # an array this much smaller than the largest argument is cheaper to copy than a break
_MOST_HELD = 8  # arrays that are kept alive only for a pending node


class Storage:
    """The memory that an array shares with its views, whether or not it exists yet."""

    __slots__ = ("__weakref__", "is_argument", "node", "trace")

    def __init__(self, trace: "Trace", node: Node, is_argument: bool) -> None:
        self.trace, self.node, self.is_argument = trace, node, is_argument


class StandIn(Lazy):
    """A storage, or a view of one. `LazyArray` gives it the behaviour of an ndarray."""

    __slots__ = ("__weakref__", "_storage", "_view")

    def __init__(self, storage: Storage, view: View | None = None) -> None:
        self._storage, self._view = storage, view if view and view != whole(storage.node.shape) else None


class _Loan:
    """The base of an ndarray that was handed out. It lives exactly as long as that array or a view of it."""

    def __init__(self, array: Array) -> None:
        self.array, self.__array_interface__ = array, array.__array_interface__


def stand_ins_in(value: Any) -> Iterator[StandIn]:
    if isinstance(value, StandIn):
        yield value
    elif type(value) in (list, tuple):
        for item in value:
            yield from stand_ins_in(item)


def replaced(value: Any, replace: Callable[[StandIn], Any]) -> Any:
    """Return the value with its stand-ins replaced, in lists and tuples too."""
    if isinstance(value, StandIn):
        return replace(value)
    if type(value) in (list, tuple) and any(True for _ in stand_ins_in(value)):
        return type(value)(replaced(item, replace) for item in value)
    return value


def node_of(array: StandIn) -> Node:
    node = array._storage.node
    return node if array._view is None else view_of(node, array._view)


def are_small(values: Iterable[Any]) -> bool:
    """Whether every stand-in among the values is so small that NumPy is done before a stage is planned."""
    shapes = ((one._view or one._storage.node).shape for one in values if isinstance(one, StandIn))
    return max(map(math.prod, shapes), default=0) < evaluation.SMALLEST


def seen_through(array: StandIn, view: View) -> Any:
    """Return a view of a stand-in, which shares its storage. After the call, that is a true array."""
    if array._storage.trace.is_closed:
        return apply(view, values_of(array))
    axes = view.axes if array._view is None else compose(array._view.axes, view.axes)
    return type(array)(array._storage, View(view.shape, axes))


def values_of(array: StandIn) -> Array:
    """Return the true array, for a caller that neither keeps it nor writes to it."""
    trace, values = array._storage.trace, array._storage.node.array
    if values is None:
        with trace.lock:
            values = trace.evaluator.value(array._storage.node)
    return values if array._view is None else apply(array._view, values)


def lend(array: StandIn) -> Array:
    """Return the true array, for a caller that may do anything with it at any time."""
    trace, values = array._storage.trace, values_of(array)
    if trace.is_closed:
        return values
    with trace.lock:
        trace.finish_readers(values)
        trace.loans.add(loan := _Loan(values))
    return np.asarray(loan)


class Trace:
    """The state of one call of a fused function, whose `largest` argument has so many elements."""

    def __init__(self, evaluator: Evaluator, array_type: type[StandIn], largest: int) -> None:
        self.evaluator, self._array_type = evaluator, array_type
        self._least_borrowed = max(evaluation.SMALLEST, largest // _COPIED_SHARE + 1)  # elements
        self.is_closed = False  # once the function has returned, a stand-in that escaped does all at once
        self.lock = threading.RLock()  # the function may hand its arrays to other threads
        self.loans: weakref.WeakSet[_Loan] = weakref.WeakSet()
        self.pinned: list[Array] = []  # loans whose address was given out, which may be used at any time
        self._storages: list[weakref.ref[Storage]] = []
        self._next_sweep = _STORAGES_PER_SWEEP

    def stand_in(self, node: Node, is_argument: bool = False) -> Any:
        storage = Storage(self, node, is_argument)
        with self.lock:
            self._storages.append(weakref.ref(storage))
            if len(self._storages) > self._next_sweep:
                self._pending()
        return self._array_type(storage)

    def _pending(self) -> list[Node]:
        """Return the nodes of the live arrays that have no values yet, and forget the dead arrays."""
        alive = [storage for reference in self._storages if (storage := reference())]
        self._storages = list(map(weakref.ref, alive))
        self._next_sweep = 2 * len(alive) + _STORAGES_PER_SWEEP
        return [storage.node for storage in alive if storage.node.array is None]

    def close(self) -> None:
        """Compute every array that is still alive."""
        with self.lock:
            self.is_closed = True
            self.evaluator.evaluate(self._pending(), keeps=False)
            self.pinned.clear()

    def finish_readers(self, memory: Array) -> None:
        known: dict[Node, bool] = {}
        readers = [node for node in self._pending() if reads(node, memory, known)]
        known.clear()
        if readers:
            self.evaluator.report("an array that pending results read may be written")
            self.evaluator.evaluate(readers)

    def _is_on_loan(self, storage: Storage) -> bool:
        array = storage.node.array
        if array is None or not self.loans:
            return False
        with self.lock:
            return any(overlap(loan.array, array) for loan in self.loans)

    def is_replaceable(self, array: Any) -> bool:
        """Whether this is the whole of an array whose memory no one else can see."""
        if not isinstance(array, StandIn) or array._view is not None or self.is_closed:
            return False
        storage = array._storage
        return storage.trace is self and not storage.is_argument and not self._is_on_loan(storage)

    def operand(self, value: Any) -> Operand | None:
        """Return the node that reads a value as it is now; None if a stage cannot."""
        if self.is_closed:
            return None
        if type(value) in (int, float):
            return value  # type: ignore[no-any-return]
        if isinstance(value, StandIn):
            if value._storage.trace is self and not self._is_on_loan(value._storage):
                return node_of(value)
            value = values_of(value)
        elif type(value) in (bool, list, tuple) or isinstance(value, np.generic):
            value = np.array(value)
            return leaf(value) if is_fusable(value) else None
        if not is_fusable(value):
            return None
        borrowed = value.size >= self._least_borrowed
        node = leaf(value if borrowed else value.copy("K"))
        node.borrowed = borrowed
        if not borrowed and value.size >= evaluation.SMALLEST:
            node.held = frozenset([id(node.array)])
        return node

    def end_chain(self, node: Node, cause: str) -> None:
        """Compute a node together with its loop's other results, each of which would repeat the chain."""
        self.evaluator.report(cause)
        with self.lock:
            self.evaluator.evaluate(
                [node, *(other for other in self._pending() if other.costly or other.held)]
            )

    def _compute_if_due(self, node: Node) -> None:
        if node.borrowed:
            self.evaluator.report("an operand is a large array that could change later")
        elif node.depth > _DEEPEST or len(node.held) > _MOST_HELD:
            self.end_chain(node, "the chain of operations is long")
        elif node.size >= evaluation.SMALLEST:
            return
        with self.lock:
            self.evaluator.evaluate([node])

    def result(self, node: Node) -> Any:
        """Return the array for a new node."""
        self._compute_if_due(node)
        return self.stand_in(node) if node.array is None else self.adopt(node.array)

    def adopt(self, value: Any) -> Any:
        """Return a stand-in for a large array that no one else holds, and any other value as it is."""
        if self.is_closed or not is_fusable(value) or value.size < evaluation.SMALLEST:
            return value
        node = leaf(value)
        node.settle(value)
        return self.stand_in(node)

    def write(self, target: Any, node: Node, is_new: bool = False) -> None:
        """Broadcast and cast a node into a stand-in or an ndarray. One that `is_new` has no other owner."""
        if self.is_replaceable(target):
            old = target._storage.node
            if not is_new or (node.shape, node.dtype, node.strides) != (old.shape, old.dtype, old.strides):
                node = copied(node, old.dtype, old.shape, memory_order(old.strides))
            self._compute_if_due(node)
            target._storage.node = node
            return
        with self.lock:
            memory = self.writable(target)
            apart = is_fusable(memory) and all(memory.strides) and not reads(node, memory, {})
            if node.array is None and apart and memory.flags.writeable:
                if (node.shape, node.dtype) != (memory.shape, memory.dtype) or node.kind == "view":
                    node = copied(node, memory.dtype, memory.shape, memory_order(memory.strides))
                self.evaluator.write(node, memory)
            else:
                with np.errstate(all="ignore"):
                    np.copyto(memory, self.evaluator.value(node), casting="unsafe")

    def writable(self, target: Any) -> Array:
        """Return a stand-in's or an ndarray's memory, once nothing is left that has yet to read it."""
        memory: Array = values_of(target) if isinstance(target, StandIn) else target
        for trace in {self, target._storage.trace if isinstance(target, StandIn) else self}:
            with trace.lock:
                trace.finish_readers(memory)
        return memory

    def compute(self, values: Any, cause: str) -> None:
        """Compute together the stand-ins among some values, for something that cannot be fused."""
        own = [one for one in stand_ins_in(values) if one._storage.trace is self]
        pending = [one._storage.node for one in own if one._storage.node.array is None]
        if not self.is_closed and (pending or not are_small(own)):
            self.evaluator.report(cause)
            with self.lock:
                self.evaluator.evaluate(pending)

    def call(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        cause: str,
        only_reads: bool = False,
    ) -> Any:
        """Call a function on true arrays. One that `only_reads` them also returns nothing but new arrays."""
        self.compute([*args, *kwargs.values()], cause)
        given: list[tuple[Array, StandIn]] = []

        def true_array(array: StandIn) -> Array:
            given.append((values_of(array) if only_reads else lend(array), array))
            return given[-1][0]

        def returned(value: Any) -> Any:
            if only_reads:
                return self.adopt(value)
            return next((array for values, array in given if values is value), value)

        result = function(
            *replaced(list(args), true_array), **{k: replaced(v, true_array) for k, v in kwargs.items()}
        )
        return tuple(map(returned, result)) if type(result) is tuple else returned(result)
