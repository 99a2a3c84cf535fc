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
from fastops.image._batches import widened
from fastops.image._normalization import (
    TAME_EXPONENT,
    arrange_groups,
    measure_groups,
    measure_present,
    must_omit,
    peak_exponents,
    scaled_down,
    true_extremes,
)
from fastops.runtime.threads import use_threads

_EXTREMES, _SCALED = ("min", "max"), ("mean", "std", "error")
SUMMARY = np.dtype([*((field, float) for field in (*_EXTREMES, *_SCALED, "count")), ("exponent", np.intc)])

Axes = tuple[int, ...]


def _of_nothing(shape: tuple[int, ...], reduced: Axes) -> Array:
    summary = np.zeros([1 if axis in reduced else length for axis, length in enumerate(shape)], SUMMARY)
    summary["min"], summary["max"] = np.inf, -np.inf
    return summary


def _exponent(summary: Array) -> Array:
    exponent = peak_exponents(summary["min"], summary["max"])
    return np.where(np.abs(exponent) > TAME_EXPONENT, exponent, 0)


def summarize(
    chunk: Any,
    lengths: tuple[int, ...],
    declared: np.dtype[Any],
    reduced: Axes,
    spread: bool,
    nan_policy: str,
) -> Array:
    """Return a chunk's statistics over the `reduced` axes.

    Without `spread`, only the extremes mean anything.
    """
    source = widened(checked_chunk(chunk, declared, lengths, "image"))
    summary = _of_nothing(source.shape, reduced)
    if not source.size:
        return summary
    order, shape = arrange_groups(source, list(reduced))
    data, groups = in_a_row(source.transpose(order)), summary.transpose(order)
    with use_threads(1):
        if omits := must_omit(nan_policy, source):
            _, found, exponents, counts = measure_present(data, shape)
        else:
            _, found, exponents = measure_groups(data, shape, True, spread)
        if exponents is not None:
            found[:2] = true_extremes(data, shape, omits)
            groups["exponent"] = exponents.reshape(groups.shape)
    for field in _EXTREMES + _SCALED if spread else _EXTREMES:
        groups[field] = found[drivers.MOMENT_ROWS[field]].reshape(groups.shape)
    groups["count"] = counts.reshape(groups.shape) if omits else shape[1]
    empty = summary["count"] == 0
    summary["min"][empty], summary["max"][empty] = np.inf, -np.inf
    return summary


def merge(parts: Array, axis: Axes) -> Array:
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
    """Return one field of a summary in the data's own units, without the reduced axes."""
    with np.errstate(all="ignore"):
        values = np.ldexp(summary[field], summary["exponent"] if field in _SCALED else 0)
    return np.squeeze(np.where(summary["count"], values, np.nan), reduced)[()]


def rescaled(
    chunk: Any,
    summary: Array,
    lengths: tuple[int, ...],
    reduced: Axes,
    declared: np.dtype[Any],
    to_range: bool,
) -> Array:
    """Return a chunk normalized or standardized by the merged `summary` of its whole array."""
    source = widened(checked_chunk(chunk, declared, lengths, "image"))
    if not source.size:
        return np.empty(source.shape, float_dtype(stand_in((), declared)))
    order, shape = arrange_groups(source, list(reduced))
    data, groups = in_a_row(source.transpose(order)), summary.transpose(order).ravel()
    target, exponents = np.empty(data.shape, float_dtype(source)), groups["exponent"]
    found = np.empty((len(drivers.MOMENT_ROWS), groups.size))
    with np.errstate(all="ignore"):
        for field, row in drivers.MOMENT_ROWS.items():
            found[row] = groups[field] if field in _SCALED else np.ldexp(groups[field], -exponents)
    if exponents.any():
        data = scaled_down(data, shape, exponents)
    with use_threads(1):
        drivers.rescale_by_moments(data, target, shape, found, to_range)
    return target.transpose(np.argsort(order))
