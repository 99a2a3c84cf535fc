"""Reads the small inputs and the attributes that steer an operator."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from fastops._arrays import Array
from fastops.onnx._graph import MOST_AXES, Node, Shape, Tensor
from fastops.onnx._operators.registry import axis_of


def by_place(inputs: Sequence[Any], count: int) -> tuple[Any, ...]:
    """Return `count` inputs, with None for those that are left out at the end."""
    return (*inputs, *[None] * (count - len(inputs)))


def numbers(tensor: Tensor, name: str) -> tuple[int, ...]:
    """Return a small known input as a tuple, which may have at most two numbers for each axis."""
    if tensor.ndim > 1 or tensor.size > 2 * MOST_AXES:
        raise ValueError(f"{name} has shape {tensor.shape}, but it must be a short list")
    return tuple(tensor.known.reshape(-1).tolist())


def number(tensor: Tensor, name: str) -> int:
    if tensor.size != 1:
        raise ValueError(f"{name} has shape {tensor.shape}, but it must be a single number")
    return tensor.known.item()  # type: ignore[no-any-return]


def axes_given(node: Node, axes: Tensor | None) -> tuple[int, ...]:
    """Return a node's axes from its input or, as in older opsets, from its attribute."""
    return numbers(axes, "axes") if axes else tuple(node.attributes.get("axes") or ())


def distinct_axes(axes: Sequence[int], ndim: int) -> tuple[int, ...]:
    positive = tuple(axis_of(axis, ndim) for axis in axes)
    if len(set(positive)) != len(positive):
        raise ValueError(f"axes is {list(axes)}, which names an axis twice")
    return positive


def unknown_choice(node: Node, choices: Mapping[str, Collection[object]]) -> str | None:
    """Name the attributes that are none of their choices, or return None, as `Operator.lacks` does."""
    given = {name: node.attributes[name] for name in choices if name in node.attributes}
    return ", ".join(f"{name}={one!r}" for name, one in given.items() if one not in choices[name]) or None


def other_than(node: Node, **supported: object) -> str | None:
    """Name the attributes that lack their one supported value, or return None, as `Operator.lacks` does."""
    return unknown_choice(node, {name: (value,) for name, value in supported.items()})


def dtype_attribute(name: str) -> Callable[[Mapping[str, Any], Sequence[Any]], Sequence[Any]]:
    """Return an `Operator.result_types` that takes the dtype from an attribute, or else the first input."""
    return lambda attributes, dtypes: [attributes[name] if name in attributes else dtypes[0]]


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all([own in (1, length) for own, length in pairs])


def within(indices: Array, length: int) -> Array:
    """Return `indices`, after checking that each is on an axis of this length, counted from either end."""
    for index in (indices.min(), indices.max()) if indices.size > 2 else indices.flat:
        if not -length <= int(index) < length:
            raise ValueError(f"index {index} is out of range for an axis of length {length}")
    return indices
