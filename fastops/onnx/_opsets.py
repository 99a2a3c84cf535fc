"""Rewrites the nodes of opsets 7 to 10 as those of opset 11, which are the oldest that the operators know.

Most only gained dtypes or attributes with defaults. The table has the others. ONNX's version converter would
copy all the weights and need every shape.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastops._arrays import Array

OLDEST_OPSET, UPGRADED_TO, NEWEST_OPSET = 7, 11, 29


@dataclass(frozen=True)
class Upgrade:
    """A node's newer form. An input is a value's name, or the array of a new constant."""

    op: str
    inputs: Sequence[str | Array]
    attributes: Mapping[str, Any] = field(default_factory=dict)


def _clip(inputs: Sequence[str], attributes: Mapping[str, Any], dtype: Any) -> Upgrade:
    return Upgrade("Clip", [*inputs, *(np.array(attributes[name], dtype) for name in ("min", "max"))])


def _pad(inputs: Sequence[str], attributes: Mapping[str, Any], dtype: Any) -> Upgrade:
    constants = np.array(attributes["pads"], np.int64), np.array(attributes["value"], dtype)
    return Upgrade("Pad", [*inputs, *constants], {"mode": attributes["mode"]})


def _slice(inputs: Sequence[str], attributes: Mapping[str, Any], _: Any) -> Upgrade:
    lists = [attributes[name] for name in ("starts", "ends", "axes") if name in attributes]
    return Upgrade("Slice", [*inputs, *(np.array(one, np.int64) for one in lists)])


def _top_k(inputs: Sequence[str], attributes: Mapping[str, Any], _: Any) -> Upgrade:
    count = inputs[1] if len(inputs) > 1 else np.array([attributes["k"]], np.int64)
    return Upgrade("TopK", [inputs[0], count], {"axis": attributes["axis"]})


def _resize(inputs: Sequence[str], attributes: Mapping[str, Any], _: Any) -> Upgrade:
    scales = inputs[1] if len(inputs) > 1 else np.array(attributes["scales"], np.float32)
    choices = {
        "mode": attributes["mode"].replace("bilinear", "linear"),
        "coordinate_transformation_mode": "asymmetric",
        "nearest_mode": "opset 10",
    }
    return Upgrade("Resize", [inputs[0], np.empty(0, np.float32), scales], choices)


# Each gets a node's inputs, its attributes, and the dtype of its first input.
UPGRADES: dict[str, Callable[[Sequence[str], Mapping[str, Any], Any], Upgrade]] = {
    "Clip": _clip,
    "Pad": _pad,
    "Slice": _slice,
    "TopK": _top_k,
    "Resize": _resize,
    "Upsample": _resize,
    "Scatter": lambda inputs, attributes, _: Upgrade("ScatterElements", inputs, attributes),
}
