"""SciPy's functions under our name, and ours under SciPy's."""

import functools
import importlib.util
import inspect
import pickle
import runpy
import sys
from itertools import permutations
from types import ModuleType

import numpy as np
import pytest
import scipy.ndimage

from fastops import ndimage
from tests.processes import ROOT, python

# In a dict, which accelerate_scipy leaves alone.
SCIPYS = {name: getattr(scipy.ndimage, name) for name in scipy.ndimage.__all__}
OURS = sorted(set(ndimage.__all__) & set(SCIPYS))


def untouched():
    return all(getattr(scipy.ndimage, name) is function for name, function in SCIPYS.items())


@pytest.fixture(autouse=True)
def _nothing_is_left_behind():
    yield
    assert untouched()


def test_other_names_are_scipys():
    from fastops.ndimage import fourier_shift

    assert pickle.loads(pickle.dumps(fourier_shift)) is SCIPYS["fourier_shift"]
    with ndimage.accelerate_scipy():
        for name, function in SCIPYS.items():
            assert (getattr(ndimage, name) is function) == (name not in OURS)
    assert set(SCIPYS) | set(ndimage.__all__) <= set(dir(ndimage))
    with pytest.raises(AttributeError, match=r"'sobol', and neither has scipy\.ndimage"):
        ndimage.sobol  # noqa: B018
    assert not hasattr(ndimage, "_filters")


@pytest.mark.native
def test_without_scipy_other_names_say_what_they_need():
    code = """
import sys
from fastops import ndimage
from fastops.ndimage import *
assert not hasattr(ndimage, "__wrapped__") and "scipy" not in sys.modules
sys.modules["scipy"] = None
assert not hasattr(ndimage, "fourier_shift") and "fourier_shift" not in dir(ndimage)
for line in ("ndimage.fourier_shift", "from fastops.ndimage import fourier_shift", "accelerate_scipy()"):
    try:
        exec(line)
    except Exception as error:
        print(type(error).__name__, error)
"""
    attribute, imported, accelerated = python(code).stdout.splitlines()
    assert attribute.startswith("AttributeError module 'fastops.ndimage' has no attribute 'fourier_shift'")
    assert "that fastops does not implement need SciPy" in attribute
    assert imported == attribute.replace("AttributeError", "ImportError")
    assert accelerated.startswith("ImportError accelerate_scipy() needs scipy")


def test_the_table_in_the_docs_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "scipy_table.py"))
    page = tool["PAGE"].read_text(encoding="utf-8")
    assert tool["updated"](page) == page, "run tools/scipy_table.py"


def test_every_function_is_covered(monkeypatch):
    with ndimage.accelerate_scipy():
        for name in (name for name in OURS if not name.startswith(("generic_", "vectorized_"))):
            echo = functools.wraps(getattr(ndimage, name))(lambda *args, name=name: (name, args))
            monkeypatch.setattr(ndimage, name, echo)
            function = getattr(scipy.ndimage, name)
            assert function([1]) == (name, ([1],))
            assert inspect.signature(function) == inspect.signature(SCIPYS[name])
            assert pickle.loads(pickle.dumps(function)) is function


@pytest.fixture
def marked(monkeypatch):
    """Whether a function is our `sobel`."""
    monkeypatch.setattr(ndimage, "sobel", functools.wraps(ndimage.sobel)(lambda *args, **kwargs: None))
    return lambda function: function([1.0]) is None


def test_accelerations_end_in_any_order(marked):
    for order in permutations(range(3)):
        made = [ndimage.accelerate_scipy() for _ in order]
        for index in order:
            assert marked(scipy.ndimage.sobel)
            made[index].undo()
            made[index].undo()
        assert untouched()
    with pytest.raises(KeyError), ndimage.accelerate_scipy():
        raise KeyError


def test_imports_by_name_before_and_during(marked, monkeypatch):
    def imported(name):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
        exec("from scipy.ndimage import sobel as edges; kept = [edges]", vars(sys.modules[name]))
        return sys.modules[name]

    early = imported("early")
    with ndimage.accelerate_scipy():
        late = imported("late")
        assert [marked(one) for one in (early.edges, late.edges, *late.kept)] == [True] * 3
    assert early.edges is late.edges is SCIPYS["sobel"]
    assert not marked(late.kept[0])
    assert pickle.loads(pickle.dumps(late.kept[0])) is SCIPYS["sobel"]


def test_a_lazy_module_is_not_loaded(tmp_path, monkeypatch):
    (tmp_path / "lazy.py").write_text("raise KeyError")
    spec = importlib.util.spec_from_file_location("lazy", tmp_path / "lazy.py")
    lazy = importlib.util.module_from_spec(spec)
    importlib.util.LazyLoader(spec.loader).exec_module(lazy)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "lazy", lazy)
        patch.setitem(sys.modules, "blocked", None)
        ndimage.accelerate_scipy().undo()
    with pytest.raises(KeyError):
        vars(lazy)


def test_other_arrays_stay_with_scipy(marked):
    class Foreign:
        def __array__(self, dtype=None, copy=None):
            return np.array([0.0, 1.0])

    with ndimage.accelerate_scipy():
        assert scipy.ndimage.sobel(Foreign()).tolist() == [1, 1]
        assert scipy.ndimage.sobel(input=Foreign()).tolist() == [1, 1]
        assert scipy.ndimage.sobel(np.array([0.0, 1.0]).view(np.memmap), cval=np.float32(1)) is None


def test_what_we_refuse_goes_to_scipy():
    with pytest.raises(ValueError, match="order"):
        ndimage.gaussian_filter1d(np.arange(5.0), 9, order=33)
    right = scipy.ndimage.gaussian_filter1d(np.arange(5.0), 9, order=33)
    with ndimage.accelerate_scipy():
        np.testing.assert_array_equal(scipy.ndimage.gaussian_filter1d(np.arange(5.0), 9, order=33), right)
        with pytest.raises(RuntimeError, match=r"^boundary mode not supported$"):
            scipy.ndimage.sobel([1], mode="edge")
        with pytest.raises(RuntimeError, match="never settles"):
            scipy.ndimage.binary_propagation([1, 0], [1, 0, 1])


SKIMAGE = """
import functools, sys
import numpy as np, scipy.ndimage, skimage
from fastops import ndimage

image = skimage.data.camera()[100:220, 200:330]
work = {
    "convolve": lambda: skimage.filters.sobel(image),
    "uniform_filter": lambda: skimage.metrics.structural_similarity(image, image[::-1]),
    "binary_erosion": lambda: skimage.feature.canny(image, 2, mask=image > 20),
    "median_filter": lambda: skimage.filters.median(image),
    "grey_erosion": lambda: skimage.morphology.opening(image > 99, skimage.morphology.disk(3)),
    "maximum_filter": lambda: skimage.feature.peak_local_max(image, 3),
    "gaussian_filter": lambda: skimage.transform.resize(image, (40, 50)),
}
if EARLY:
    [call() for call in work.values()]
assert ("skimage.filters.edges" in sys.modules) == EARLY

reached, found = [], {}
for name in work:
    ours = getattr(ndimage, name)
    @functools.wraps(ours)
    def counted(*args, name=name, ours=ours, **kwargs):
        result = ours(*args, **kwargs)
        reached.append(name)
        return result
    setattr(ndimage, name, counted)
with ndimage.accelerate_scipy():
    for name, call in work.items():
        reached.clear()
        found[name] = call()
        assert name in reached, name
reached.clear()
for name, call in work.items():
    np.testing.assert_allclose(1.0 * found[name], 1.0 * call(), rtol=0, atol=1e-12)
assert not reached
assert skimage.filters.edges.convolve is scipy.ndimage.convolve is scipy.ndimage._filters.convolve
"""


@pytest.mark.native
@pytest.mark.parametrize("early", [True, False])
def test_scikit_image_reaches_us_whenever_it_is_imported(early):
    python(SKIMAGE.replace("EARLY", str(early)))
