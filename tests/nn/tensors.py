"""Float32 tensors for the network operators, and the comparison of results with float64 ones."""

import numpy as np

from tests.memory_layouts import fenced


def normal(*shape, seed=0):
    return fenced(np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)))


def blank(shape):
    return fenced(np.full(shape, np.nan, np.float32))


def laid_out(array, layout):
    """From channels first."""
    return fenced(array if layout[1] == "C" else np.moveaxis(array, 1, -1))


def assert_close(found, right, tolerance=1e-5, scale=None):
    """Relative to the largest finite value."""
    assert (found.shape, found.dtype) == (right.shape, np.float32)
    if scale is None:
        scale = np.max(np.abs(right), where=np.isfinite(right), initial=0)
    np.testing.assert_allclose(found, right, rtol=0, atol=tolerance * scale)
