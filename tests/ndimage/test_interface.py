"""Signatures, errors, and SciPy's own test suite."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
import scipy.ndimage

import fastops
from fastops import ndimage
from tests.outcomes import NIGHTLY
from tests.processes import ROOT, python

SUITES = ["filters", "morphology", "interpolation", "splines", "measurements"]


@pytest.mark.parametrize("name", sorted(set(ndimage.__all__) - {"accelerate_scipy"}))
def test_the_signature_is_scipys(name):
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(getattr(module, name)).parameters.values()]
        for module in (ndimage, scipy.ndimage)
    )
    added = [
        ("nan_policy", inspect.Parameter.KEYWORD_ONLY, "propagate"),
        ("periodic", inspect.Parameter.KEYWORD_ONLY, False),
    ]
    assert [one for one in ours if one not in added] == theirs


@pytest.mark.native
def test_scipy_is_not_needed():
    code = "import sys; sys.modules['scipy'] = None; import fastops; print(fastops.ndimage.sobel([0, 1]))"
    assert python(code).stdout == "[1 1]\n"


@pytest.mark.slow
@pytest.mark.parametrize("chosen", fastops.available_tiers()[0 if NIGHTLY else -1 :])
def test_scipys_own_suite_passes(chosen, monkeypatch, tmp_path):
    monkeypatch.setenv("FASTOPS_TIER", chosen)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.scipy_suite", "--pyargs"]
    done = subprocess.run(
        [*command, *(f"scipy.ndimage.tests.test_{name}" for name in SUITES)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    assert f"calls reached fastops on {chosen}" in done.stdout


A = np.ones((4, 5))


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("gaussian_filter", {"sigma": 1e12}, ValueError, "sigma is 1e"),
        ("gaussian_filter", {"sigma": (1, np.inf)}, ValueError, "sigma must be"),
        ("gaussian_filter", {"sigma": np.nan}, ValueError, "sigma must be"),
        ("gaussian_filter", {"sigma": (1, 2, 3)}, RuntimeError, "sigma has 3 values for 2 axes"),
        ("gaussian_filter", {"sigma": "1"}, TypeError, "sigma must be a real number"),
        ("gaussian_filter", {"sigma": 1, "radius": 10**12}, ValueError, "radius is 10+,"),
        ("gaussian_filter", {"sigma": 1, "truncate": 1e30}, ValueError, "truncate 1e"),
        ("gaussian_filter", {"sigma": 1, "order": (0, 10**9)}, ValueError, "order must be"),
        ("gaussian_filter", {"sigma": 1, "mode": ("wrap", "edge")}, RuntimeError, "mode is 'edge'"),
        ("gaussian_filter", {"sigma": 1, "axes": (0, 2)}, ValueError, "axes holds 2"),
        ("gaussian_filter1d", {"sigma": 0}, ValueError, "sigma must be positive"),
        ("gaussian_laplace", {"sigma": (1, 1e12)}, ValueError, "sigma is 1e"),
        ("gaussian_laplace", {"sigma": 1, "order": 1}, TypeError, "'order'"),
        ("uniform_filter", {"size": (3, 10**12)}, ValueError, "size is 10+,"),
        ("uniform_filter", {"size": 3, "origin": (0, 2)}, ValueError, "invalid origin 2"),
        ("uniform_filter1d", {"size": 0}, RuntimeError, "size must be at least 1"),
        ("correlate1d", {"weights": [1, 2, 3], "origin": 2}, ValueError, "invalid origin 2"),
        ("correlate1d", {"weights": []}, RuntimeError, "weights must be"),
        ("correlate1d", {"weights": [1], "axis": 2}, np.exceptions.AxisError, "axis 2"),
        ("correlate", {"weights": [1, 2]}, RuntimeError, r"weights.ndim \(1\)"),
        ("correlate", {"weights": [["a"]]}, ValueError, "weights must be"),
        ("correlate", {"weights": [[1j]]}, RuntimeError, "output must have complex dtype"),
        ("sobel", {"cval": None}, TypeError, "cval must be"),
        ("sobel", {"input": A.astype("f2")}, RuntimeError, "input has dtype float16"),
        ("sobel", {"input": A.astype(object)}, RuntimeError, "input has dtype object"),
        ("sobel", {"input": A.T}, RuntimeError, "output shape not correct"),
        ("sobel", {"output": np.broadcast_to(0.0, A.shape)}, ValueError, "output array is read-only"),
        ("laplace", {"mode": ("wrap", "edge")}, RuntimeError, "mode is 'edge'"),
        (
            "generic_gradient_magnitude",
            {"derivative": ndimage.sobel, "mode": ["wrap"]},
            RuntimeError,
            "mode has 1 values",
        ),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(name, arguments, error, message):
    output = np.full_like(A, 77)
    with pytest.raises(error, match=message):
        getattr(ndimage, name)(**{"input": A, "output": output} | arguments)
    assert (output == 77).all()


def test_modes_in_any_letter_case():
    assert ndimage.sobel([1, 2, 4], mode="Wrap").tolist() == [-2, 3, -1]
