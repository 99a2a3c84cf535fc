"""Statistics of chunks in a form that can be merged, and the rescaling of a chunk by the merged ones.

A summary is a structured array in which the reduced axes have length 1. Its mean, the mean's rounding error
and its deviation are in units of 2**exponent, so that no square overflows or vanishes.
"""

from typing import Any

import numpy as np

from fastops._arrays import Array, in_a_row, stand_in
from fastops._kernels.measure import drivers
from fastops.dask._inputs import checked_chunk
from fastops.image._arguments import float_dtype
from fastops.image._normalization import _TAME_EXPONENT, _arrange, _measure
from fastops.runtime.threads import use_threads

_SCALED = ("mean", "std", "error")  # in the order of the drivers' rows
SUMMARY = np.dtype([*((field, float) for field in ("min", "max", *_SCALED, "count")), ("exponent", np.intc)])

Axes = tuple[int, ...]


def _of_nothing(shape: tuple[int, ...], reduced: Axes) -> Array:
    summary = np.zeros([1 if axis in reduced else length for axis, length in enumerate(shape)], SUMMARY)
    summary["min"], summary["max"] = np.inf, -np.inf
    return summary


def _exponent(summary: Array) -> Array:
    peak = np.maximum(np.abs(summary["min"]), np.abs(summary["max"]))
    exponent = np.frexp(np.where(np.isfinite(peak), peak, 0))[1]
    return np.where(np.abs(exponent) > _TAME_EXPONENT, exponent, 0)


def summarize(
    chunk: Any, lengths: tuple[int, ...], declared: np.dtype[Any], reduced: Axes, spread: bool
) -> Array:
    """Return a chunk's statistics over the `reduced` axes.

    Without `spread`, only the extremes mean anything.
    """
    source = checked_chunk(chunk, declared, lengths, "image")
    summary = _of_nothing(source.shape, reduced)
    if not source.size:
        return summary
    order, shape = _arrange(source, list(reduced))
    data, groups = in_a_row(source.transpose(order)), summary.transpose(order)
    with use_threads(1):
        _, found, exponents = _measure(data, shape, True, spread)
        if exponents is not None:  # scaling may have flushed the smaller extreme to zero
            found[:2] = drivers.measure_moments(data, shape, True, False)[0][:2]
            groups["exponent"] = exponents.reshape(groups.shape)
    for field, row in zip(("min", "max", *(_SCALED if spread else ())), found, strict=False):
        groups[field] = row.reshape(groups.shape)
    summary["count"] = shape[1]
    return summary


def merge(parts: Array, axis: Axes, keepdims: bool = True) -> Array:
    """Merge the summaries along `axis` into one, adding only squared distances from the common mean."""
    summary = _of_nothing(parts.shape, axis)
    if not parts.size:
        return summary
    summary["min"], summary["max"] = (
        parts["min"].min(axis, keepdims=True),
        parts["max"].max(axis, keepdims=True),
    )
    summary["count"], summary["exponent"] = parts["count"].sum(axis, keepdims=True), _exponent(summary)

    def average(values: Array) -> Any:
        total = np.sum(parts["count"] * values, axis, keepdims=True, where=parts["count"] > 0)
        return total / np.maximum(summary["count"], 1)

    with np.errstate(all="ignore"):
        means, stds, errors = (
            np.ldexp(parts[key], parts["exponent"] - summary["exponent"]) for key in _SCALED
        )
        lowest = np.ldexp(summary["min"], -summary["exponent"])
        centre = lowest + average(means - lowest)  # exactly the value, if all are the same
        distances = means - centre + errors
        offset = average(distances)
        finite = np.isfinite(summary["min"]) & np.isfinite(summary["max"])
        summary["mean"] = np.where(finite, centre + offset, summary["min"] + summary["max"])
        summary["error"] = offset - (summary["mean"] - centre)
        summary["std"] = np.where(finite, np.sqrt(average(stds**2 + (distances - offset) ** 2)), np.nan)
    return summary


def statistic(summary: Array, field: str, reduced: Axes) -> Any:
    with np.errstate(all="ignore"):
        values = np.ldexp(summary[field], summary["exponent"] if field in _SCALED else 0)
    return np.squeeze(values, reduced)[()]


def rescaled(
    chunk: Any,
    lengths: tuple[int, ...],
    summary: Array,
    reduced: Axes,
    declared: np.dtype[Any],
    to_range: bool,
) -> Array:
    """Return a chunk normalized or standardized by the merged `summary` of its whole array."""
    source = checked_chunk(chunk, declared, lengths, "image")
    if not source.size:
        return np.empty(source.shape, float_dtype(stand_in((), declared)))
    order, shape = _arrange(source, list(reduced))
    data, groups = in_a_row(source.transpose(order)), summary.transpose(order).ravel()
    target, exponents = np.empty(data.shape, float_dtype(source)), groups["exponent"]
    with np.errstate(all="ignore"):
        found = np.array(
            [np.ldexp(groups[end], -exponents) for end in ("min", "max")] + [groups[key] for key in _SCALED]
        )
        if exponents.any():
            data = np.ldexp(data.reshape(shape), -exponents.reshape(shape[0], 1, shape[2]))
    with use_threads(1):
        if to_range:
            drivers.rescale(data, target, shape, *drivers.to_unit_range(found, data.itemsize == 8))
        else:
            drivers.rescale(data, target, shape, drivers.to_unit_variance(found))
    return target.transpose(np.argsort(order))
