"""Pictures like users', and Hypothesis's strategies for them, to try the filters and denoisers on."""

from functools import cache

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st

KINDS = ["photo", "plateaus", "noise", "constant"]
PAD_MODES = st.sampled_from(["constant", "edge", "symmetric", "reflect", "wrap"])
NDIMAGE_MODES = st.sampled_from(["constant", "nearest", "reflect", "mirror", "wrap"])

# Shares of the profile's examples, since each also runs scikit-image, on every tier.
few = settings(max_examples=max(5, settings().max_examples // 8))
some = settings(max_examples=max(5, settings().max_examples // 3))


@cache
def _camera():
    return pytest.importorskip("skimage.data").camera()


def make(kind, shape, dtype="f8", seed=0):
    """Return an image whose integers span their type, and whose floats lie in [0, 1]. "holes" has NaN."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if kind in ("photo", "holes"):
        *others, rows, columns = np.indices((1, 1, *shape))
        top, left = rng.integers(100, 400, 2)
        values = _camera()[(top + rows + sum(others)) % 512, (left + columns) % 512] / 255
    elif kind == "plateaus":
        values = rng.integers(0, 4, shape) / 3
        for axis, length in enumerate(shape):
            values = values.take(np.arange(length) // 7, axis)
    else:
        values = rng.random(shape) if kind == "noise" else np.full(shape, rng.random())
    values = values.reshape(shape)
    if dtype.kind in "iu":
        low, high = (max(min(end, 2**31 - 1), -(2**31)) for end in (np.iinfo(dtype).min, np.iinfo(dtype).max))
        values = low + values * (high - low)
    elif kind == "holes":
        values.flat[rng.integers(values.size, size=2)] = np.nan
    return (values > 0.5 if dtype.kind == "b" else values).astype(dtype)


@st.composite
def images(draw, axes=(2,), dtypes=("f8", "f4", "u1", "u2", "i2"), kinds=KINDS, least=1, channels=None):
    """Draw an image in C's or Fortran's order, with lengths on either side of the vectors' widths."""
    ndim = draw(st.sampled_from(axes))
    longest = {1: 200, 2: 45}.get(ndim, 12)
    shape = [draw(st.integers(least, max(least, longest))) for _ in range(ndim)]
    shape += [draw(st.sampled_from(channels))] if channels else []
    kind, dtype = draw(st.sampled_from(kinds)), draw(st.sampled_from(dtypes))
    return np.asarray(
        make(kind, tuple(shape), dtype, draw(st.integers(0, 99))), order=draw(st.sampled_from("CF"))
    )


def tolerance(image):
    """Return the promised error as a share of the largest value, where the bits may differ."""
    return 1e-6 if image.dtype.char in "ef" else 1e-12
