"""Complex arrays and weights, filtered through their real and imaginary parts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastops._arrays import Array, real_number
from fastops._filtering.execution import AxisPass, detached, run_passes

RealFilter = Callable[[Array, Array, float], None]  # source, target, cval


def _parts(cval: Any) -> tuple[float, float]:
    if isinstance(cval, complex | np.complexfloating | np.ndarray):
        return real_number(cval.real, "cval"), real_number(cval.imag, "cval")
    return real_number(cval, "cval"), 0.0


def _as_pairs(array: Array) -> Array:
    return array[..., np.newaxis].view(array.real.dtype)


def with_real_weights(apply: RealFilter, input: Array, output: Array, cval: Any) -> None:
    """Run the real filter `apply` on `input`, or on both of its parts if it is complex.

    `apply` must take arrays with an extra, unfiltered, last axis too.
    """
    if input.dtype.kind != "c":
        apply(input, output, real_number(cval, "cval"))
        return
    real, imaginary = _parts(cval)
    output = np.asarray(output)  # views of a matrix or a masked array follow other rules
    input = detached(input, output)
    if real == imaginary and input.ndim < 32:  # both parts at once, as two channels
        apply(_as_pairs(input), _as_pairs(output), real)
    else:
        apply(input.real, output.real, real)
        apply(input.imag, output.imag, imaginary)


def with_complex_weights(
    real: RealFilter, imaginary: RealFilter, input: Array, output: Array, cval: Any
) -> None:
    """Filter `input` with complex weights, given as the real filters of their two parts."""
    parts, output = _parts(cval), np.asarray(output)
    if np.may_share_memory(input, output):
        input = input.copy("K")
    real(input.real, output.real, parts[0])
    imaginary(input.real, output.imag, parts[0])
    if input.dtype.kind == "c":
        term = np.empty(input.shape, input.real.dtype.char)  # SciPy rounds these terms to the input's type
        with np.errstate(all="ignore"):
            imaginary(input.imag, term, parts[1])
            np.subtract(output.real, term, out=output.real)
            real(input.imag, term, parts[1])
            np.add(output.imag, term, out=output.imag)


def apply_passes(input: Array, output: Array, passes: list[AxisPass], cval: Any) -> Array:
    """Filter a real or complex `input` along one axis after another, and return `output`."""
    if input.dtype.kind != "c":
        run_passes(input, output, passes, real_number(cval, "cval"))
    else:
        with_real_weights(lambda a, b, value: run_passes(a, b, passes, value), input, output, cval)
    return output
