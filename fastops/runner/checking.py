"""Whether a backend's result is the right one."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def leaves(value: Any) -> Iterator[Any]:
    """The arrays and scalars in a result, in order. A list of scalars is one array."""
    if dataclasses.is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    elif isinstance(value, Mapping):
        value = tuple(value[key] for key in sorted(value, key=str))
    if isinstance(value, tuple) or (isinstance(value, list) and not all(map(np.isscalar, value))):
        for part in value:
            yield from leaves(part)
    else:
        yield np.asarray(value)


def _difference(found: Any, right: Any, rtol: float | None, atol: float) -> str:
    if found.shape != right.shape:
        return f"its shape is {found.shape}, not {right.shape}"
    wrong = np.asarray(found != right)
    if {found.dtype.kind, right.dtype.kind} <= set("biufc"):
        inexact = [np.finfo(one.dtype).bits for one in (found, right) if one.dtype.kind in "fc"]
        if not inexact:
            rtol = 0.0
        elif rtol is None:
            rtol = 1e-10 if min(inexact) >= 64 else 1e-5
        if (atol or rtol) and wrong.any():
            with np.errstate(all="ignore"):
                kind = np.result_type(found, right, np.float32)
                room = atol + rtol * float(
                    np.abs(right, where=np.isfinite(right), out=np.zeros_like(right)).max()
                )
                wrong &= ~(np.abs(np.subtract(found, right, dtype=kind)) <= room)
        if inexact and wrong.any():
            wrong &= ~(np.isnan(found) & np.isnan(right))
    if not wrong.any():
        return ""
    at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    return f"{wrong.sum()} of {wrong.size} values differ; at {at} it has {found[at]}, not {right[at]}"


def difference(found: object, right: object, rtol: float | None = None, atol: float = 0.0) -> str:
    """How `found` departs from `right`, with the tolerances of `Case`; empty if it does not."""
    parts, right_parts = list(leaves(found)), list(leaves(right))
    if len(parts) != len(right_parts):
        return f"it has {len(parts)} parts, not {len(right_parts)}"
    differences = (_difference(a, b, rtol, atol) for a, b in zip(parts, right_parts, strict=True))
    return next(filter(None, differences), "")
