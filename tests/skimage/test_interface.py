"""What all of `fastops.skimage` shares: signatures, other names, and the replacement of the originals."""

import inspect
import pickle
import sys
from importlib import import_module

import pytest

import fastops
from fastops.skimage._library import MODULES
from tests.processes import python

FUNCTIONS = [
    (module, name) for module in MODULES for name in import_module(f"fastops.skimage.{module}").__all__
]


def pair(module, name):
    modules = import_module(f"fastops.skimage.{module}"), pytest.importorskip(f"skimage.{module}")
    return tuple(getattr(one, name) for one in modules)


@pytest.mark.parametrize(("module", "name"), FUNCTIONS)
def test_the_signature_is_scikit_images(module, name):
    ours, theirs = (inspect.signature(one).parameters.values() for one in pair(module, name))
    assert [(one.name, one.kind) for one in ours] == [(one.name, one.kind) for one in theirs]
    for one, other in zip(ours, theirs, strict=True):
        assert one.default == other.default or repr(other.default) == "<DEPRECATED>"


def test_every_function_is_replaced_and_put_back():
    before = [pair(*function) for function in FUNCTIONS]
    with fastops.accelerate("skimage"):
        for (module, name), (ours, _) in zip(FUNCTIONS, before, strict=True):
            replacement = pair(module, name)[1]
            assert repr(replacement) == f"<skimage.{module}.{name}, accelerated by fastops>"
            assert replacement._ours() is ours.__wrapped__
            assert pickle.loads(pickle.dumps(replacement)) is replacement
    assert [pair(*function) for function in FUNCTIONS] == before


@pytest.mark.native
def test_imports_after_the_acceleration_follow():
    pytest.importorskip("skimage")
    python(f"""
import pkgutil, fastops
with fastops.accelerate("skimage"):
    import skimage.segmentation._watershed
    for module, name in {FUNCTIONS}:
        assert "fastops" in repr(pkgutil.resolve_name(f"skimage.{{module}}:{{name}}")), name
for module, name in {FUNCTIONS}:
    assert "fastops" not in repr(pkgutil.resolve_name(f"skimage.{{module}}:{{name}}")), name
""")


@pytest.mark.native
def test_objects_are_found_and_measured_without_scikit_image():
    python("""
import sys
sys.modules["skimage"] = sys.modules["scipy"] = None
import numpy as np
from fastops import ndimage
from fastops.skimage import feature, measure, segmentation
y, x = np.ogrid[:40, :60]
mask = (np.hypot(y - 20, x - 20) < 12) | (np.hypot(y - 20, x - 38) < 12)
distances = ndimage.distance_transform_edt(mask)
markers = np.zeros(mask.shape, int)
markers[tuple(feature.peak_local_max(distances, 5, labels=mask).T)] = 1, 2
regions = measure.regionprops(segmentation.watershed(-distances, markers, mask=mask))
assert sum(region.area for region in regions) == mask.sum() and regions[0] != regions[1]
assert all(0.9 < region.solidity <= 1 and region.image.sum() == region.area for region in regions)
""")


def test_other_names_are_scikit_images_own():
    theirs = pytest.importorskip("skimage.measure")
    assert fastops.skimage.measure.find_contours is theirs.find_contours
    assert fastops.skimage.draw is import_module("skimage.draw")
    assert fastops.skimage.filters.rank.__name__ == "fastops.skimage.filters.rank"
    assert "find_contours" in dir(fastops.skimage.measure)
    assert not hasattr(fastops.skimage.measure, "nothing")


def test_other_names_say_that_they_need_scikit_image(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.measure", None)
    with pytest.raises(ImportError, match="need scikit-image"):
        from fastops.skimage.measure import find_contours  # noqa: F401
