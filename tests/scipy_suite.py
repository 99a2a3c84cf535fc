"""A pytest plugin that runs the installed SciPy's ndimage tests against fastops, on the active tier.

    python -m pytest -p tests.scipy_suite --pyargs scipy.ndimage.tests.test_filters

Start it outside the checkout, with that on PYTHONPATH. It fails the run unless every one of our
functions was called.
"""

import functools
from collections import Counter

import pytest
import scipy.ndimage
from scipy._lib._array_api import xp_capabilities_table

import fastops.ndimage

# The start of a test's name, and why it is left out.
LEFT_OUT = {}

calls = Counter()


def _counted(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        calls[function.__name__] += 1
        return function(*args, **kwargs)

    return wrapper


def pytest_configure():
    for name in fastops.ndimage.__all__:
        ours = _counted(getattr(fastops.ndimage, name))
        xp_capabilities_table[ours] = xp_capabilities_table[getattr(scipy.ndimage, name)]
        setattr(scipy.ndimage, name, ours)


def pytest_collection_modifyitems(items):
    for start, reason in LEFT_OUT.items():
        matching = [item for item in items if item.name.startswith(start)]
        if not matching:
            raise pytest.UsageError(f"SciPy has no test {start} to leave out")
        for item in matching:
            item.add_marker(pytest.mark.skip(reason=reason))


def pytest_sessionfinish(session):
    if unused := [name for name in fastops.ndimage.__all__ if not calls[name]]:
        print(f"\nSciPy's tests never called fastops' {', '.join(unused)}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    else:
        print(f"\n{calls.total()} calls reached fastops on {fastops.active_tier()}")
