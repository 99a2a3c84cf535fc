"""Finds the storage behind a Dask array, through any elementwise NumPy operations on it."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastops.dask._graphs import is_expression
from fastops.dask._inputs import dask_module

Place = tuple[slice, ...]
Step = tuple[Callable[..., Any], list[Any]]  # an operand is a constant, or the name of an earlier step

_MOST_STEPS = 16  # more would cost more to repeat than to keep
_OPERATORS = (
    "abs add and_ eq floordiv ge gt invert le lshift lt mod mul ne neg or_ pow rshift sub truediv xor"
)


class _Formula:
    """Is sliced like a store, and computes the last of its steps there. A step is a store or a `Step`."""

    def __init__(self, steps: dict[str, Any]) -> None:
        self.steps = steps

    def __getitem__(self, place: Place) -> Any:
        values: dict[str, Any] = {}
        for name, step in self.steps.items():
            if type(step) is tuple:
                values[name] = step[0](*(values[one] if type(one) is str else one for one in step[1]))
            else:
                values[name] = np.asanyarray(step[place])
        return values[name]


def _is_elementwise(function: Any) -> bool:
    if isinstance(function, np.ufunc):  # one from `frompyfunc` could do anything
        return function.nout == 1 and not function.signature and vars(np).get(function.__name__) is function
    known = [dask_module("array.chunk").astype, *(getattr(operator, name) for name in _OPERATORS.split())]
    return any(function is one for one in known)


def _is_number(value: Any) -> bool:
    is_scalar = isinstance(value, int | float | complex | np.generic | np.ndarray) and not np.ndim(value)
    return is_scalar and np.asarray(value).dtype.kind in "biufc"


def _step_of_layer(layers: Any, name: str) -> Any:
    layer, original = layers[name], f"original-{name}"
    task: Any = getattr(layer, "task", None)
    function: Any = getattr(task, "func", None)
    if layer.annotations:  # such as the workers that can read it
        return None
    if function is dask_module("array.core").getter:
        is_plain = original in layers and not task.kwargs.get("lock") and task.kwargs.get("asarray", True)
        return layers[original][original] if is_plain else None
    if not _is_elementwise(function) or len(task.args) != len(layer.indices):
        return None
    if task.kwargs.keys() - {"astype_dtype"} or not all(
        _is_number(one) if axes is None else axes == layer.output_indices and type(one) is str
        for one, axes in layer.indices
    ):
        return None
    tokens = [dask_module("blockwise").blockwise_token(i) for i in range(len(task.args))]
    in_order = [getattr(one, "key", None) for one in task.args] == tokens
    return (partial(function, **task.kwargs), [one for one, _ in layer.indices]) if in_order else None


def _step_of_expression(nodes: dict[str, Any], name: str) -> Any:
    """Also enters the expression's operands in `nodes`."""
    node = nodes[name]
    kind = type(node).__name__
    if kind == "FromArray":
        return None if node.operand("lock") or node.operand("getitem") or not node.asarray_arg else node.array
    if kind == "Elemwise" and node.where is True and _is_elementwise(node.op):
        given = node.elemwise_args
    elif kind == "Blockwise" and node.func is dask_module("array.chunk").astype:
        given = node.args[:1]
    else:
        return None
    operands = []
    for one in given:
        value = one.array if type(one).__name__ == "FromArray" else one
        if _is_number(value):
            operands.append(value)
        elif getattr(one, "shape", None) == node.shape and hasattr(one, "_name"):
            nodes[one._name] = one
            operands.append(one._name)
        else:
            return None
    return partial(node.func, **node.kwargs), operands


def store_of(array: Any) -> Any:
    """Return an object whose slices are those of a Dask array, and are read from outside memory.

    It is None if there is none, if reading takes a lock, or if any step might not give the same values twice.
    """
    if is_expression(array):
        step_of = partial(_step_of_expression, {array.name: array.expr})
    else:
        step_of = partial(_step_of_layer, array.dask.layers)
    steps: dict[str, Any] = {}

    def add(name: str, depth: int) -> bool:
        if name in steps:
            return True
        step = step_of(name) if max(depth, len(steps)) < _MOST_STEPS else None
        if type(step) is tuple:
            is_known = all(add(one, depth + 1) for one in step[1] if type(one) is str)
        else:
            is_known = getattr(step, "shape", None) == array.shape and not isinstance(step, np.ndarray)
        steps[name] = step
        return is_known

    return _Formula(steps) if add(array.name, 0) else None
