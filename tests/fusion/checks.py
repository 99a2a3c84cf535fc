"""Compares a fused function with its undecorated self."""

import copy

import numpy as np
import pytest

import fastops
from fastops._fusion.graph import PROMOTES_BY_TYPE
from tests.bitwise import assert_same_bits

needs_numpy_2 = pytest.mark.skipif(not PROMOTES_BY_TYPE, reason="nothing is fused with NumPy 1")


def picture(*shape, dtype="d", seed=0):
    """Smooth hills with noise, from 0 to 1, or to 255 in integers."""
    rng, grid = np.random.default_rng(seed), np.indices(shape or (40, 150), sparse=True)
    values = (np.sin(sum(grid) / 9) + 1) * 0.4 + 0.2 * rng.random(shape or (40, 150))
    return (values if dtype in "fd" else values * 255).astype(dtype)


def same(function, *arguments, stages=None, breaks=None):
    """Check the results and the arguments bit for bit, and any given numbers of stages and breaks."""
    plain, wrapped, fused = copy.deepcopy(arguments), copy.deepcopy(arguments), fastops.fuse(function)
    expected, results = function(*plain), fused(*wrapped)
    assert type(results) is type(expected)
    if type(expected) is not tuple:
        expected, results = (expected,), (results,)
    for result, wanted in zip((*results, *wrapped), (*expected, *plain), strict=True):
        assert type(result) is type(wanted)
        if isinstance(wanted, np.ndarray | np.generic):
            assert_same_bits(np.asarray(result), np.asarray(wanted))
        else:
            assert result == wanted
    explanation = fused.explain(*copy.deepcopy(arguments))
    assert stages in (None, len(explanation.stages)), explanation
    assert breaks in (None, len(explanation.breaks)), explanation
    return explanation
