"""Works out a graph's shapes for new inputs, once for each kind of node instead of once for each node.

When a graph is first planned, each length that occurs in it becomes a symbol, and the passes may rely on two
lengths being equal. Values with the same dtype and symbolic shape share a slot, as do values that are
computed alike from shapes. So the nodes of a model's many layers come down to the few steps of one. New
inputs fit the plan if those steps, run again, give each symbol one length. The operators' own `build` does
that arithmetic, so no second set of rules can disagree with it. A step that only passes its inputs' lengths
on need not run, since its symbols have theirs by then.
"""

from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array
from fastops.onnx._graph import Node, Shape, Tensor
from fastops.onnx._operators import OPERATORS
from fastops.onnx._passes.folding import Budget, Folding, evaluate

_SMALL = 64  # values; exporters repeat constants up to this size in every layer
Slots = Sequence[Tensor]


class Misfit(Exception):
    """The inputs break something that a plan relies on."""


def _array_key(array: Array) -> Hashable:
    return (array.dtype, array.shape, array.tobytes()) if array.size <= _SMALL else id(array)


def attributes_key(attributes: Mapping[str, Any], leaving: Container[str] = ()) -> Hashable:
    """Return a key that is equal only for equal attributes. It holds while they are alive."""

    def key(value: Any) -> Hashable:
        if isinstance(value, tuple | list):
            return tuple(map(key, value))
        if isinstance(value, np.ndarray):
            return _array_key(value)
        return repr(value) if value is None or isinstance(value, int | float | str) else id(value)

    return tuple((name, key(value)) for name, value in attributes.items() if name not in leaving)


def node_key(node: Node, leaving: Container[str] = ()) -> Hashable:
    """Return what, besides its inputs, decides a node's kernel."""
    kinds = tuple((one.dtype, one.place) for one in node.results)
    return node.op, node.version, node.places, kinds, attributes_key(node.attributes, leaving)


def _is_same(a: Tensor, b: Tensor) -> bool:
    if a.shape != b.shape or a.value is None or b.value is None:
        return a.shape == b.shape and a.value is b.value
    return a.size <= _SMALL and a.value.tobytes() == b.value.tobytes()


def _family(tensor: Tensor) -> bool:
    """Return which of two sets of symbols the tensor's lengths belong to.

    Vectors of integers, which are mostly shapes, have their own, as no pass compares their lengths with
    others. Otherwise a first batch of 2, 3 or 4 would count as equal to some tensor's number of axes.
    """
    return tensor.ndim == 1 and tensor.dtype.kind in "iu"


class _Output(NamedTuple):
    shape_slot: int
    value_slot: int | None  # if its value is known before the run


class _Step(NamedTuple):
    """One node that stands for all of its kind."""

    node: Node
    inputs: tuple[tuple[str, int], ...]  # the names, and their slots
    outputs: tuple[_Output, ...]
    needed: bool
    dropped: bool  # as it changed nothing
    implied: bool  # its output's shape is made of symbols that its inputs have


def _evaluated(step: _Step, slots: Slots, budget: Budget) -> Sequence[Tensor]:
    given = {name: slots[slot] for name, slot in step.inputs}
    try:
        tensors, unchanged = evaluate(step.node, given, step.needed, budget)
    except ValueError:
        raise Misfit from None  # planning anew then reports it for the node at fault
    if step.dropped and not unchanged:
        raise Misfit
    return tensors


@dataclass(frozen=True)
class Shapes:
    """What each slot holds for some inputs. A slot that other inputs leave alone keeps its very object."""

    slots: Slots
    results: Sequence[Sequence[Tensor]]  # of each step


class BySlot(Mapping[str, Tensor]):
    """The tensors of a graph's values, by name."""

    def __init__(self, slot_of: Mapping[str, int], slots: Slots) -> None:
        self.slot_of, self.slots = slot_of, slots

    def __getitem__(self, name: str) -> Tensor:
        return self.slots[self.slot_of[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.slot_of)

    def __len__(self) -> int:
        return len(self.slot_of)


class SymbolicShapes:
    """The slots and the steps of a graph, from its `Folding` for some inputs."""

    def __init__(
        self, folding: Folding, constants: Mapping[str, Array], inputs: Mapping[str, Tensor]
    ) -> None:
        self.slot_of: dict[str, int] = {}  # with the value, where that is known
        self._slots: list[Tensor] = []
        self._by_key: dict[Hashable, int] = {}
        self._shape_slots: dict[int, int] = {}  # for every slot, the one that has only its shape
        self._fixed: list[dict[int, int]] = [{0: 0, 1: 1}, {0: 0, 1: 1}]  # by family
        for tensor in map(Tensor.of, constants.values()):
            self._fixed[_family(tensor)].update({length: length for length in tensor.shape})
        self._pinned: set[int] = set()
        self._of_passes: set[int] = set()
        self._filled: set[int] = set()  # of implied steps, whose kernels are not made for empty results
        for name, value in constants.items():
            self.slot_of[name] = self._slot(Tensor.of(value), ("constant", _array_key(value)))
        self._inputs = {name: self._enter(name, one, ("input", name)) for name, one in inputs.items()}
        steps: dict[Hashable, _Step] = {}
        results, written = [], {one.shape_slot for one in self._inputs.values()}
        for node, needed, dropped in folding.visits:
            tensors = [folding.tensors[one.name] for one in node.results]
            read = self._slots_read(node, any(one.value is not None and one.size for one in tensors))
            key = node_key(node, ("packed",) * ("weight_shape" in node.attributes)), read, needed
            outputs = [
                self._enter(one.name, tensor, (key, one.place))
                for one, tensor in zip(node.results, tensors, strict=True)
            ]
            named = tuple((name, slot) for name, slot in zip(node.inputs, read, strict=True) if name)
            implied = self._is_implied(node, [slot for _, slot in named], outputs[0])
            if implied:
                self._filled.add(outputs[0].shape_slot)
            if key not in steps and not (implied and outputs[0].shape_slot in written):
                steps[key] = _Step(node, named, tuple(outputs), needed, dropped, implied)
                written.update(one.shape_slot for one in outputs)
                results.append(tensors)
        self._steps, self._results = list(steps.values()), results

    def _is_implied(self, node: Node, read: Sequence[int], output: _Output) -> bool:
        if not OPERATORS[node.op].passes_lengths or output.value_slot is not None:
            return False
        tensors = [self._slots[slot] for slot in (*read, output.shape_slot)]
        return len({_family(one) for one in tensors if one.size != 1}) < 2

    def _slot(self, tensor: Tensor, key: Hashable = None) -> int:
        """Return the slot of a known value by its `key`, or that of a shape."""
        is_shape = tensor.value is None
        slot = self._by_key.setdefault((tensor.dtype, tensor.shape) if is_shape else key, len(self._slots))
        if slot == len(self._slots):
            self._slots.append(tensor)
            self._shape_slots[slot] = slot if is_shape else self._slot(Tensor(tensor.shape, tensor.dtype))
        return slot

    def _enter(self, name: str, tensor: Tensor, key: Hashable) -> _Output:
        slot = self.slot_of[name] = self._slot(tensor, key)
        return _Output(self._shape_slots[slot], None if tensor.value is None else slot)

    def _slots_read(self, node: Node, is_known: bool) -> tuple[int, ...]:
        """Return the slots of a node's inputs: their values if those matter, and otherwise their shapes."""
        operator, slots = OPERATORS[node.op], [self.slot_of[name] if name else -1 for name in node.inputs]
        valued = {
            slot
            for place, slot in enumerate(slots)
            if slot < 0 or place in operator.reads or (is_known and not operator.shapes_only)
        }
        return tuple(slot if slot in valued else self._shape_slots[slot] for slot in slots)

    def add_names(self, tensors: Mapping[str, Tensor]) -> None:
        """Give slots to the values that the passes have made."""
        for name, tensor in tensors.items():
            if name not in self.slot_of:
                self.slot_of[name] = self._slot(Tensor(tensor.shape, tensor.dtype))
                self._of_passes.add(self.slot_of[name])

    def pin(self, name: str) -> None:
        """Let only those inputs fit that leave this value as it is."""
        self._pinned.add(self.slot_of[name])

    def first(self) -> Shapes:
        return Shapes(self._slots, self._results)

    @np.errstate(all="ignore")
    def solve(self, inputs: Mapping[str, Tensor], before: Shapes) -> Shapes:
        """Return the slots for these inputs, or raise Misfit. A step runs only if its inputs have changed."""
        first, old, budget = self._slots, before.slots, Budget()
        slots, lengths, results = list(old), [dict(one) for one in self._fixed], []
        settled: dict[int, Shape] = {}

        def settle(slot: int, shape: Shape) -> None:
            """Give a slot's symbols their lengths, which must agree with those that they have."""
            symbols, own = first[slot].shape, lengths[_family(first[slot])]
            if len(symbols) != len(shape) or (0 in shape and 0 not in symbols and slot in self._filled):
                raise Misfit
            if tuple(map(own.setdefault, symbols, shape)) != shape:
                raise Misfit
            settled[slot] = shape
            if old[slot].shape != shape:
                slots[slot] = Tensor(shape, old[slot].dtype)

        def derive(slot: int) -> None:
            settle(slot, tuple(map(lengths[_family(first[slot])].__getitem__, first[slot].shape)))

        def enter(output: _Output, tensor: Tensor, is_new: bool) -> None:
            shape_slot, value_slot = output
            if settled.get(shape_slot) != tensor.shape:
                settle(shape_slot, tensor.shape)
            if (tensor.value is None) != (value_slot is None):
                raise Misfit
            if value_slot is not None:
                if value_slot in self._pinned and not _is_same(first[value_slot], tensor):
                    raise Misfit
                if is_new and not _is_same(slots[value_slot], tensor):
                    slots[value_slot] = tensor

        for name, output in self._inputs.items():
            if inputs[name].dtype != old[output.shape_slot].dtype:
                raise Misfit
            enter(output, inputs[name], True)
        for step, tensors in zip(self._steps, before.results, strict=True):
            if step.implied:
                derive(step.outputs[0].shape_slot)
            else:
                is_new = any([slots[slot] is not old[slot] for _, slot in step.inputs])
                if is_new:
                    tensors = _evaluated(step, slots, budget)
                for output, tensor in zip(step.outputs, tensors, strict=True):
                    enter(output, tensor, is_new)
            results.append(tensors)
        for slot in self._of_passes - settled.keys():
            derive(slot)
        return Shapes(slots, results)
