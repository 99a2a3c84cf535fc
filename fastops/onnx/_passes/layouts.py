"""Decides which signals, images and volumes are channels-last, and adds the conversions that this leaves."""

import math
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fastops.formats import DataLayout, layouts_of_rank
from fastops.layout import LayoutOptimizer, Operation, OperationType
from fastops.onnx._graph import Graph, Node, Shape, Tensor, new_name
from fastops.onnx._operators import OPERATORS
from fastops.onnx._operators.layouts import layout_name
from fastops.onnx._passes.folding import kernel_of
from fastops.onnx._passes.signals import channels_last_signals

Steps = Mapping[str, tuple[Operation, Sequence[str]]]

_OPTIMIZER = LayoutOptimizer()
_one_calibration = threading.Lock()  # two at once would spoil each other's timings
_INDIFFERENT = (OperationType.ACTIVATION, OperationType.ELEMENTWISE)
# A Transpose that moves the channels only renames the axes, if its input is (or is not) channels-last.
_RENAMING = {(0, 2, 3, 1): True, (0, 3, 1, 2): False}


def _new_lock() -> None:
    """Replace the calibration's lock in a forked child, where the thread that holds it does not exist."""
    global _one_calibration
    _one_calibration = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


def channels_last_steps(
    steps: Steps, given: Mapping[str, tuple[Shape, str]], wanted: list[tuple[str, str]]
) -> set[str]:
    """Return the steps that should run channels-last.

    A model without convolution or the like needs no calibration.
    """
    if all(operation.op_type in _INDIFFERENT for operation, _ in steps.values()):
        return set()
    with _one_calibration:
        plan = _OPTIMIZER.plan_graph(steps, inputs=given, outputs=wanted)
    return {name for name in steps if not plan.layouts[name].is_channels_first}


def _differs(shape: Shape) -> bool:
    """Whether the two layouts of this shape are not the same bytes."""
    return len(shape) in (3, 4, 5) and shape[0] > 0 and shape[1] > 1 and math.prod(shape[2:]) > 1


def _layout(tensor: Tensor, channels_last: bool = False) -> DataLayout:
    return layouts_of_rank(tensor.ndim)[channels_last]


def _assign_layouts(graph: Graph) -> list[tuple[Node, bool]]:
    """Return each node with `channels_last` set for its result, and whether it reads channels-last."""
    tensors, steps, fixed = graph.tensors, {}, dict[str, bool]()
    images = {name for name, one in tensors.items() if one.ndim > 3 and _differs(one.shape)}
    images -= graph.constants.keys()
    wanted: list[tuple[str, str]] = [
        (name, _layout(tensors[name])) for name in graph.outputs.values() if name in images
    ]
    forced: set[str] = set()  # the results of integer layers, and of the cheap steps after them
    for node in graph.nodes:
        read = [name for name in node.inputs if name in images]
        cost = kernel_of(node, tensors).operation
        operation = cost and Operation(cost.op_type, cost.shape, **cost.options)
        if operation and any(tensors[name].ndim != len(operation.shape) for name in read):
            operation = None
        follows = operation and (operation.op_type in _INDIFFERENT or node.dtype.itemsize == 1)
        if OPERATORS[node.op].channels_last or (follows and not forced.isdisjoint(read)):
            forced.add(node.output)
            wanted += [(name, _layout(tensors[name], True)) for name in read]
            continue
        if operation:
            steps[node.output] = operation, read
            continue
        if node.op == "Transpose" and (order := node.attributes.get("perm")) in _RENAMING:
            fixed[node.output] = _RENAMING[order]
        wanted += [(name, _layout(tensors[name], fixed.get(node.output, False))) for name in read]
    others = sorted(images - set(steps))
    given = {
        name: (tensors[name].shape, _layout(tensors[name], name in forced or not fixed.get(name, True)))
        for name in others
    }
    chosen = channels_last_steps(steps, given, wanted) | channels_last_signals(graph) | forced
    return [
        (replace(node, op="Rename", channels_last=not fixed[node.output]), fixed[node.output])
        if node.output in fixed
        else (replace(node, channels_last=node.output in chosen), node.output in chosen)
        for node in graph.nodes
    ]


def choose_layouts(graph: Graph) -> Graph:
    tensors, constants, nodes = dict(graph.tensors), dict(graph.constants), list[Node]()
    lies_last, twins = dict[str, bool](), dict[str, str]()

    def in_layout(name: str, channels_last: bool) -> str:
        if not name or lies_last.get(name, False) == channels_last or not _differs(tensors[name].shape):
            return name
        if name not in twins:
            twins[name] = twin = new_name(
                f"{name} as {layout_name(tensors[name].ndim, channels_last)}", tensors
            )
            tensors[twin] = tensors[name]
            if name in constants:
                stored = np.ascontiguousarray(np.moveaxis(constants[name], 1, -1))
                constants[twin] = np.moveaxis(stored, -1, 1)
            else:
                nodes.append(
                    Node(
                        "Convert", (name,), twin, tensors[name].dtype, name=name, channels_last=channels_last
                    )
                )
        return twins[name]

    for node, reads_last in _assign_layouts(graph):
        # An operand with three axes that is broadcast over images is no signal.
        is_signal = tensors[node.output].ndim == 3
        last = {name: reads_last and (is_signal or tensors[name].ndim > 3) for name in node.inputs if name}
        nodes.append(node.reading({name: in_layout(name, wish) for name, wish in last.items()}))
        lies_last[node.output] = node.channels_last
    outputs = {label: in_layout(name, False) for label, name in graph.outputs.items()}
    return graph.with_nodes(nodes, constants=constants, outputs=outputs, tensors=tensors)
