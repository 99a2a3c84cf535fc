"""Whether a backend's result is the right one."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_RTOL = {16: 2e-3, 32: 1e-5, 64: 1e-10}


def leaves(value: Any) -> Iterator[Any]:
    """Yield the arrays and scalars in a result, in order. A list of scalars is one array."""
    if dataclasses.is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    elif isinstance(value, Mapping):
        value = tuple((str(key), value[key]) for key in sorted(value, key=str))
    elif isinstance(value, np.ndarray) and value.dtype == object and value.ndim:
        value = tuple(value.flat)
    if isinstance(value, tuple) or (isinstance(value, list) and not all(map(np.isscalar, value))):
        for part in value:
            yield from leaves(part)
    else:
        yield np.asarray(
            value.detach() if hasattr(value, "detach") else value
        )  # a tensor may track gradients


def snapshot(value: Any) -> tuple[Any, ...]:
    """Return a copy of a result, which no later call can change."""
    return tuple(leaf.copy() for leaf in leaves(value))


def precision(value: Any) -> int:
    """Return the bits of each float in an array; 0 for anything else."""
    return np.finfo(value.dtype).bits if isinstance(value, np.ndarray) and value.dtype.kind in "fc" else 0


def _difference(found: Any, right: Any, rtol: float | None, atol: float, input_bits: int) -> str:
    if found.shape != right.shape:
        return f"its shape is {found.shape}, not {right.shape}"
    if rtol is None and 0 < precision(found) < min(precision(right), input_bits):
        return f"its dtype is {found.dtype}, narrower than both the input's and the reference's"
    wrong = np.asarray(found != right)
    if wrong.any() and {found.dtype.kind, right.dtype.kind} <= set("biufc"):
        bits = min(filter(None, map(precision, (found, right))), default=0)
        with np.errstate(all="ignore"):
            if bits:
                largest = float(np.max(np.abs(right), where=np.isfinite(right), initial=0))
                atol += largest * (_RTOL.get(bits, _RTOL[64]) if rtol is None else rtol)
                wrong &= ~(np.isnan(found) & np.isnan(right))
            if atol:
                wrong &= ~(
                    np.abs(np.subtract(found, right, dtype=np.result_type(found, right, "f4"))) <= atol
                )
    if not wrong.any():
        return ""
    at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    return f"{wrong.sum()} of {wrong.size} values differ; at {at} it has {found[at]}, not {right[at]}"


def difference(
    found: object, right: object, rtol: float | None = None, atol: float = 0.0, input_bits: int = 0
) -> str:
    """Describe how `found` departs from `right`, with the tolerances of `Case`; empty if it does not."""
    parts, right_parts = list(leaves(found)), list(leaves(right))
    if len(parts) != len(right_parts):
        return f"it has {len(parts)} parts, not {len(right_parts)}"
    differences = (_difference(a, b, rtol, atol, input_bits) for a, b in zip(parts, right_parts, strict=True))
    return next(filter(None, differences), "")
