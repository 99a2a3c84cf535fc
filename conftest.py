"""Shared by the tests and the docstring examples."""

import os
import signal
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

import fastops

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=80, derandomize=True, **_COMMON)
settings.register_profile("emulated", max_examples=10, derandomize=True, **_COMMON)
_MANY = int(os.environ.get("NIGHTLY_EXAMPLES", "120"))
settings.register_profile("nightly", max_examples=_MANY, derandomize=False, print_blob=True, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# A job that a shell starts in the background inherits an ignored SIGINT, which the tests of Ctrl-C need.
signal.signal(signal.SIGINT, signal.default_int_handler)

# These import their peers at once, and the search for docstring examples imports every file.
_NEEDS = {"fastops/onnx/backend.py": "onnx", "tests/onnx/families.py": "torch"}
collect_ignore = [path for path, package in _NEEDS.items() if not find_spec(package)]


def pytest_addoption(parser):
    parser.addoption("--tier", action="append", help="test only this tier; repeatable")


def pytest_generate_tests(metafunc):
    if "tier" in metafunc.fixturenames:
        tiers = metafunc.config.getoption("--tier") or [str(tier) for tier in fastops.available_tiers()]
        metafunc.parametrize("tier", tiers, indirect=True)


@pytest.fixture
def tier(request):
    """Runs the test on every tier that the machine has."""
    with fastops.use_tier(request.param) as chosen:
        yield chosen


@pytest.fixture(autouse=True)
def cache_dir(tmp_path_factory, monkeypatch, request):
    """Keeps the tests away from the user's stored measurements."""
    folder = tmp_path_factory.getbasetemp() / "caches" / f"{abs(hash(request.node.nodeid)):x}"
    monkeypatch.setenv("FASTOPS_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def portable_scipy(monkeypatch):
    """Makes SciPy's linear filters round as those of its x86-64 wheels do."""
    from tests.portable_scipy import make_portable

    make_portable(monkeypatch)


@pytest.fixture
def clock(monkeypatch):
    """Stops the clock. Calling the fixture moves it on by so many seconds."""
    now = [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


@pytest.fixture
def known_limits(monkeypatch):
    """Spares a run the measurement of the machine's limits."""
    from tests.toys import LIMITS

    monkeypatch.setattr("fastops.runner.engine.schedule.measure_limits", lambda threads: LIMITS)
