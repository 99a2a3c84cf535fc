"""Pictures and labels like users', for Hypothesis: photographs, plateaus, constants and blobs."""

import numpy as np
import pytest
from hypothesis import strategies as st

from fastops import ndimage
from fastops.runner.suites.pictures import PHOTO, picture

INTEGERS = ("u1", "i1", "u2", "i2", "i4", "u4", "i8")
LAYOUTS = (np.asarray, np.asarray, np.asfortranarray, lambda array: np.flip(np.flip(array).copy()))
seeds = st.integers(0, 2**32).map(np.random.default_rng)


def shapes(*ndims):
    sides = {1: 300, 2: 50, 3: 13, 4: 6}
    return st.sampled_from(ndims).flatmap(lambda ndim: st.tuples(*[st.integers(1, sides[ndim])] * ndim))


def smooth(rng, shape, sigma=1.5):
    """Return hills from 0 to 1."""
    hills = ndimage.gaussian_filter(rng.random(shape), sigma)
    return (hills - hills.min()) / (np.ptp(hills) or 1)


def _photograph(rng, shape):
    pytest.importorskip("skimage")
    top, left = rng.integers(300, size=2)
    rows, width = int(np.prod(shape[:-1])), shape[-1]
    return picture(PHOTO, (top + rows, left + width), "u1", rng)[top:, left:].reshape(shape) / 255


_CONTENTS = (
    _photograph,
    smooth,
    lambda rng, shape: np.round(smooth(rng, shape) * 4) / 4,
    lambda rng, shape: rng.integers(3, size=shape) / 2,
    lambda rng, shape: rng.random(shape),
    lambda rng, shape: np.full(shape, 0.5),
)


@st.composite
def images(draw, shape, dtypes=("u1", "i2", "u2", "i8", "f4", "f8", ">f8"), layouts=LAYOUTS):
    values, dtype = (
        draw(st.sampled_from(_CONTENTS))(draw(seeds), shape),
        np.dtype(draw(st.sampled_from(dtypes))),
    )
    values = values > 0.45 if dtype.kind == "b" else values * 255 - 100 * (dtype.kind != "u")
    return draw(st.sampled_from(layouts))(np.ascontiguousarray(values.astype(dtype)))


@st.composite
def labelled(draw, shape, dtypes=INTEGERS, layouts=LAYOUTS):
    """Return separate blobs, blobs that touch, or scattered labels."""
    rng, kind = draw(seeds), draw(st.integers(0, 2))
    labels = ndimage.label(smooth(rng, shape, 1) > 0.55)[0] % 128
    if kind:
        labels = rng.integers(4, size=shape) if kind == 1 else (smooth(rng, shape) * 5).astype(int) * 3
    return draw(st.sampled_from(layouts))(labels.astype(draw(st.sampled_from(dtypes))))
