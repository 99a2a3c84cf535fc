"""Reads the small inputs and the attributes that steer an operator."""

from collections.abc import Collection, Mapping, Sequence

from fastops.onnx._graph import MOST_AXES, Node, Tensor
from fastops.onnx._operators.registry import axis_of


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


def unknown_choice(node: Node, choices: Mapping[str, Collection[str]]) -> str | None:
    """Name the attributes that are none of their choices, or return None, as `Operator.lacks` does."""
    given = {name: node.attributes[name] for name in choices if name in node.attributes}
    return ", ".join(f"{name}={one!r}" for name, one in given.items() if one not in choices[name]) or None
