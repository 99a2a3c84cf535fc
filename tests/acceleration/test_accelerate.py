"""`fastops.accelerate`: the table of libraries, imports before and after, and the report."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.ndimage

import fastops
from fastops._acceleration.tallies import MOST_REASONS
from tests.processes import python

SOBEL = "scipy.ndimage.sobel"


def accelerated():
    return "fastops" in repr(scipy.ndimage.sobel)


@pytest.mark.native
def test_nothing_is_imported_and_later_imports_follow():
    python("""
import sys, fastops
finders = list(sys.meta_path)
with fastops.accelerate() as acceleration:
    assert not {"scipy", "skimage", "onnxruntime", "onnx", "numpy"} & set(sys.modules)
    from scipy.ndimage import sobel
    sobel([1.0, 2.0])
assert acceleration.report().functions["scipy.ndimage.sobel"].ran == 1
assert "fastops" not in repr(sobel) and sys.meta_path == finders
assert "fastops" not in type(sys.modules["scipy.ndimage"].__loader__).__module__
""")


def test_a_missing_library_is_no_error(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with fastops.accelerate("onnxruntime") as acceleration:
        assert not accelerated()
    assert acceleration.report().functions == {}
    assert capsys.readouterr().out == "No function that fastops accelerates was called.\n"


@pytest.mark.parametrize("names", [(), ("scipy",), ("skimage",), ("SciPy", "skimage", "scipy")])
def test_names(names):
    with fastops.accelerate(*names) as acceleration:
        scipy.ndimage.sobel([1.0])
    assert acceleration.report().functions[SOBEL].ran == 1
    assert not accelerated()


def test_wrong_names_change_nothing():
    with pytest.raises(ValueError, match="libraries has 'cv2', which is not one of scipy, skimage, onnx"):
        fastops.accelerate("scipy", "cv2")
    with pytest.raises(TypeError, match="libraries must be names such as 'scipy', not a module"):
        fastops.accelerate(scipy)
    assert not accelerated()


def test_the_report_says_what_ran_and_why_the_rest_did_not(capsys):
    with fastops.accelerate() as acceleration:
        scipy.ndimage.median_filter([1.0, 2.0], 3)
        scipy.ndimage.median_filter([1.0, np.nan], 3)
        scipy.ndimage.median_filter(np.ma.ones(2), 3)
        scipy.ndimage.gaussian_filter1d(np.arange(5.0), 9, order=33)
    scipy.ndimage.median_filter([1.0, 2.0], 3)
    gaussian, median = acceleration.report().functions.values()
    assert (gaussian.ran, gaussian.seconds, median.ran) == (0, 0, 1)
    assert median.seconds > 0
    assert [why.split()[-1].split(".")[-1] for why in median.handed_back] == ["NaN", "MaskedArray"]
    (why,) = gaussian.handed_back
    assert why.startswith("fastops refuses it: order")
    assert "scipy.ndimage.median_filter, 1 handed back: a window may hold a NaN" in capsys.readouterr().out


def test_each_acceleration_counts_its_own_time():
    with fastops.accelerate() as outer:
        scipy.ndimage.sobel([1.0])
        with fastops.ndimage.accelerate_scipy() as inner, ThreadPoolExecutor(3) as pool:
            list(pool.map(scipy.ndimage.sobel, [[1.0]] * 50))
        assert accelerated()
    assert [one.report().functions[SOBEL].ran for one in (outer, inner)] == [51, 50]


def test_the_reasons_are_bounded():
    with fastops.accelerate() as acceleration:
        for number in range(2 * MOST_REASONS):
            with pytest.raises(RuntimeError):
                scipy.ndimage.sobel([1.0], mode=str(number))
    reasons = acceleration.report().functions[SOBEL].handed_back
    assert (len(reasons), reasons["other reasons"]) == (MOST_REASONS + 1, MOST_REASONS)
