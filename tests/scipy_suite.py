"""A pytest plugin that runs the installed SciPy's ndimage tests against fastops, on the active tier.

    python -m pytest -p tests.scipy_suite --pyargs scipy.ndimage.tests.test_filters

Start it outside the checkout, with that on PYTHONPATH. It leaves out the tests that name only functions that
we do not have, and fails the run unless every one of ours was called. Unlike `accelerate_scipy`, it never
hands a call back to SciPy.
"""

import functools
import inspect
from collections import Counter

import pytest
import scipy.ndimage
from scipy._lib._array_api import xp_capabilities_table

import fastops.ndimage

NAMES = [name for name in fastops.ndimage.__all__ if name in scipy.ndimage.__all__]
# The start of a test's name, and why it is left out.
LEFT_OUT = {}

calls = Counter()


def _counted(name):
    function = getattr(fastops.ndimage, name)

    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        calls[name] += 1
        return function(*args, **kwargs)

    return wrapper


def pytest_configure():
    for name in NAMES:
        ours = _counted(name)
        xp_capabilities_table[ours] = xp_capabilities_table[getattr(scipy.ndimage, name)]
        setattr(scipy.ndimage, name, ours)


def _concerns_us(item):
    given = item.callspec.params.values() if hasattr(item, "callspec") else ()
    named = {
        *inspect.unwrap(item.function).__code__.co_names,
        *(getattr(one, "__name__", "") for one in given),
    }
    tested = named.intersection(scipy.ndimage.__all__)
    return not tested or not tested.isdisjoint(NAMES)


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _concerns_us(item)])
    items[:] = filter(_concerns_us, items)
    for start, reason in LEFT_OUT.items():
        matching = [item for item in items if item.name.startswith(start)]
        if not matching:
            raise pytest.UsageError(f"SciPy has no test {start} to leave out")
        for item in matching:
            item.add_marker(pytest.mark.skip(reason=reason))


def pytest_sessionfinish(session):
    if unused := [name for name in NAMES if not calls[name]]:
        print(f"\nSciPy's tests never called fastops' {', '.join(unused)}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    else:
        print(f"\n{calls.total()} calls reached fastops on {fastops.active_tier()}")
