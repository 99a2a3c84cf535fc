"""Makes any build of SciPy filter as its x86-64 wheels do, which is the result that fastops promises.

C leaves two things to the compiler and the CPU. A product may be fused with the sum that follows, as in the
wheels for Apple Silicon, and a float that an unsigned type cannot hold may be cast to it in any way.
"""

import platform

import numpy as np
import scipy.ndimage
from scipy.ndimage import _nd_image

from fastops.runner.references.borders import padded
from fastops.runner.references.filters import correlation

X86 = platform.machine() in ("x86_64", "AMD64")
_JUST_OVER_ONE = 1 + 2.0**-30  # the last bit of its square, 2**-60, survives only in a fused sum
FUSES = bool(scipy.ndimage.correlate([-1, _JUST_OVER_ONE], [1 + 2.0**-29, _JUST_OVER_ONE])[1])

_MODES = ["nearest", "wrap", "reflect", "mirror", "constant", "wrap", "constant"]  # by SciPy's codes
_EPSILON = np.finfo(float).eps
_correlate1d, _correlate = _nd_image.correlate1d, _nd_image.correlate


def _cast(total, output, wraps):
    """Store with SciPy's own casts: a single weight of 1 rounds nothing."""
    total, output = np.atleast_1d(total, output)
    if output.dtype.kind == "u" and output.itemsize == 8:
        total = np.where(abs(total) >= 2.0**64, 0, total)  # as in the wheels; other compilers give 2**63
    if wraps and output.dtype == np.uint32 and not X86:
        total = np.fmod(total, 2.0**32)  # as on x86-64; Arm's cast saturates
    if wraps and output.size:
        _correlate(total, np.ones((1,) * total.ndim), output, 0, 0.0, [0] * total.ndim)
    elif output.size:
        _correlate1d(total, np.ones(1), 0, output, 0, 0.0, 0)


def unfused_correlate1d(source, weights, axis, output, mode, cval, origin):
    size, middle = len(weights), len(weights) // 2
    lines = np.moveaxis(np.asarray(source, float), axis, -1)
    widths = [(0, 0)] * (lines.ndim - 1) + [(middle + origin, size - 1 - middle - origin)]
    lines = padded(lines, widths, _MODES[mode], cval) if source.size else np.zeros((*lines.shape[:-1], size))
    taps = [lines[..., k : k + source.shape[axis]] for k in range(size)]
    with np.errstate(all="ignore"):
        for pair in np.add, np.subtract:
            mirrored = pair(0, weights[:middle:-1])
            if size % 2 and not (abs(weights[:middle] - mirrored) > _EPSILON).any():
                total = taps[middle] * weights[middle]
                terms = (pair(taps[k], taps[-1 - k]) * weights[k] for k in range(middle))
                break
        else:
            total = taps[-1] * weights[-1]
            terms = (taps[k] * weights[k] for k in range(size - 1))
        for term in terms:
            total += term
    _cast(np.moveaxis(total, -1, axis), output, wraps=False)


def unfused_correlate(source, weights, output, mode, cval, origins):
    kept = np.where(abs(weights) > _EPSILON, weights, 0)
    if source.size:
        _cast(correlation(source, kept, _MODES[mode], cval, np.array(origins, int)), output, wraps=True)


def _wrapping(function):
    """On x86-64 only uint64 needs it, below -2**63. SciPy's `correlate` wraps on every CPU."""

    def call(source, weights, axis, output, *rest):
        if output.dtype.kind not in "ub" or (X86 and output.itemsize < 8):
            return function(source, weights, axis, output, *rest)
        total = np.empty(output.shape)
        function(source, weights, axis, total, *rest)
        _cast(total, output, wraps=True)

    return call


def make_portable(monkeypatch):
    if FUSES:
        monkeypatch.setattr(_nd_image, "correlate1d", unfused_correlate1d)
        monkeypatch.setattr(_nd_image, "correlate", unfused_correlate)
    for name in "correlate1d", "uniform_filter1d":
        monkeypatch.setattr(_nd_image, name, _wrapping(getattr(_nd_image, name)))
