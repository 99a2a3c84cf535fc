"""Compares a function of `fastops.skimage` with scikit-image's."""

import copy
import warnings
from importlib import import_module

import numpy as np
import pytest

from fastops._refusals import Uncovered


def assert_same(found, right, rtol=0):
    """Assert equal types, shapes, dtypes and values; floats may differ by `rtol` of the largest."""
    assert type(found) is type(right)
    if isinstance(right, dict):
        assert list(found) == list(right)
        found, right = list(found.values()), list(right.values())
    if isinstance(right, np.ndarray) and right.dtype == object:
        found, right = found.tolist(), right.tolist()
    if isinstance(right, tuple | list):
        for one, other in zip(found, right, strict=True):
            assert_same(one, other, rtol)
        return
    found, right = np.asarray(found), np.asarray(right)
    assert (found.shape, found.dtype) == (right.shape, right.dtype)
    if rtol and right.dtype.kind == "f":
        largest = np.max(np.abs(right), where=np.isfinite(right), initial=0)
        np.testing.assert_allclose(found, right, rtol=0, atol=rtol * largest)
    else:
        np.testing.assert_array_equal(found, right)


def _outcome(function, args, kwargs):
    """Return the result or the error of a call on copies of the arguments, and the types of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*copy.deepcopy(args), **copy.deepcopy(kwargs))
        except Exception as error:
            result = error
    return result, {one.category for one in caught} - {RuntimeWarning}


def compare(name, *args, rtol=0, **kwargs):
    """Assert that our own code for a function such as "measure.label" acts as scikit-image's does.

    That is its result or the type of its error, and the types of its warnings, apart from NumPy's.
    """
    module, _, name = name.rpartition(".")
    right, right_warnings = _outcome(getattr(pytest.importorskip(f"skimage.{module}"), name), args, kwargs)
    found, found_warnings = _outcome(
        getattr(import_module(f"fastops.skimage.{module}"), name).__wrapped__, args, kwargs
    )
    if isinstance(right, Exception):
        assert isinstance(found, type(right) | Uncovered), f"{found!r} in the place of {right!r}"
        return None
    if isinstance(found, Exception):
        raise found
    assert found_warnings == right_warnings
    assert_same(found, right, rtol)
    return found
