"""An accelerated call returns what SciPy would have returned, apart from the manual's corrections."""

import functools
import inspect
import pickle
import re

import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_array_equal

from fastops import ndimage
from fastops._refusals import RefusedValue
from tests.inputs import noise
from tests.outcomes import bits_of

data, feature, filters, morphology, segmentation, util = (  # emulated Pythons have no scikit-image
    pytest.importorskip(f"skimage.{name}")
    for name in ["data", "feature", "filters", "morphology", "segmentation", "util"]
)

RANKS = {
    **{name: {} for name in ndimage.__all__ if re.match("grey_|morph|m.*_filter|.*_tophat", name)},
    "rank_filter": {"rank": 1},
    "percentile_filter": {"percentile": 70},
}
ORDERS = ["minimum", "maximum", "median", "minimum_position", "maximum_position", "extrema"]


def outcome(name, *args, **kwargs):
    try:
        result = getattr(scipy.ndimage, name)(*args, **kwargs)
    except Exception as error:
        return type(error), str(error)
    return type(result), getattr(result, "dtype", None), bits_of(result)


def assert_unchanged(name, *args, **kwargs):
    right = outcome(name, *args, **kwargs)
    with ndimage.accelerate_scipy():
        assert outcome(name, *args, **kwargs) == right


@pytest.fixture
def stand_in(monkeypatch):
    """Puts a function in the place of ours, under our signature."""
    return lambda name, function: monkeypatch.setattr(
        ndimage, name, functools.wraps(getattr(ndimage, name))(function)
    )


@pytest.mark.usefixtures("portable_scipy")
def test_a_float32_watershed_keeps_its_regions():
    def regions():
        edges = filters.sobel(filters.gaussian(np.float32(data.coins() // 16) / 15, 2))
        return segmentation.watershed(edges)

    expected = regions()
    with ndimage.accelerate_scipy():
        assert_array_equal(regions(), expected)


def test_blurred_white_is_still_an_image():
    with ndimage.accelerate_scipy():
        assert (util.img_as_ubyte(filters.gaussian(np.ones((4, 4), np.float32), 2.9)) == 255).all()


def test_a_star_field_with_dead_pixels_keeps_its_peaks():
    rng = np.random.default_rng(0)
    sky, stars = np.zeros((120, 160), np.float32), rng.integers(8, (112, 152), (40, 2))
    sky[tuple(stars.T)] = rng.uniform(500, 5000, len(stars))
    sky = scipy.ndimage.gaussian_filter(sky, 1.2) + rng.normal(10, 1, sky.shape).astype(np.float32)
    sky[tuple((stars[::2] + np.array([1, 2])).T)] = np.nan
    spot = np.zeros((7, 7))
    spot[3, 3:5] = 9, np.nan
    right = feature.peak_local_max(sky, 3, threshold_abs=30)
    assert len(right) > 25
    with ndimage.accelerate_scipy():
        assert_array_equal(feature.peak_local_max(sky, 3, threshold_abs=30), right)
        assert feature.peak_local_max(spot, threshold_abs=1).tolist() == [[3, 3]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", RANKS)
def test_ranks_over_a_nan_are_scipys(name):
    clean = noise((9, 40), "f4")
    spoiled, arguments = np.where(clean > 80, np.nan, clean), {"size": 3} | RANKS[name]
    assert_unchanged(name, spoiled, **arguments)
    assert_unchanged(name, input=spoiled.tolist(), **arguments)
    assert_unchanged(name, clean, mode="constant", cval=np.nan, **arguments)
    assert_unchanged(name, np.where(clean > 80, np.inf, clean), structure=[[0, 0, np.inf]])
    outputs = [np.zeros_like(clean), np.zeros_like(clean)]
    getattr(scipy.ndimage, name)(spoiled, output=outputs[0], **arguments)
    with ndimage.accelerate_scipy():
        getattr(scipy.ndimage, name)(spoiled, output=outputs[1], **arguments)
    assert_array_equal(*outputs)


@pytest.mark.parametrize("name", ORDERS)
def test_a_region_with_a_nan_is_measured_by_scipy(name):
    for rest in (), ([1, 1, 1, 2],), ([1, 1, 1, 2], 1), ([1, 1, 1, 2], [2, 1]):
        assert_unchanged(name, np.array([3, np.nan, 1, 2]), *rest)


def test_what_is_well_defined_stays_with_us(stand_in):
    labels, ramp = np.array([0, 1, 1]), np.array([np.inf, -np.inf, 0])
    for name in "median", "maximum_filter", "distance_transform_edt":
        stand_in(name, lambda *args, **kwargs: "ours")
    with ndimage.accelerate_scipy():
        assert scipy.ndimage.median(np.array([np.nan, 1, 2]), labels, [1]) == "ours"
        assert scipy.ndimage.maximum_filter(ramp, 3, cval=np.inf) == "ours"
        assert scipy.ndimage.distance_transform_edt(labels, 2.5) == "ours"


def test_masked_arrays_and_subclasses_are_measured_by_scipy():
    class Metres(np.ndarray):
        def max(self):
            return f"{np.asarray(self).max()} m"

    readings = np.ma.masked_equal([[1.0, 2], [3, -9999]], -9999)
    for given in readings, readings[:1], list(readings), readings.data.view(Metres):
        for name in "sum_labels", "mean", "minimum", "maximum", "sobel":
            assert_unchanged(name, given)
    with ndimage.accelerate_scipy():
        assert scipy.ndimage.minimum(readings) == 1
    assert ndimage.maximum(readings.data.view(Metres)) == "3.0 m"


def test_rounded_distances_break_ties_as_scipy_does():
    mask = noise((60, 70, 9), "u1") > 1
    for sampling in 0.7, (0.1, 0.3, 0.2), (2, 0.5, 0.75):
        assert_unchanged("distance_transform_edt", mask, sampling, return_indices=True)


@pytest.mark.parametrize("name", ["morphological_gradient", "morphological_laplace"])
def test_a_dtype_that_scipy_ignores_stays_ignored(name):
    assert_unchanged(name, noise((5, 6), "f8"), 3, output=np.float32)


def test_corrections_hold_under_acceleration():
    empty = np.zeros((6, 7), bool)
    with ndimage.accelerate_scipy():
        assert_array_equal(scipy.ndimage.median([5.0, 9], [1, 2], [2, 3]), [9, np.nan])
        assert np.isposinf(scipy.ndimage.distance_transform_edt(~empty, 0.7)).all()
        assert not morphology.isotropic_dilation(empty, 2).any()
        assert morphology.isotropic_erosion(~empty, 2).all()
        assert not segmentation.expand_labels(empty.astype(int), 3).any()


@pytest.mark.parametrize("kind", [TypeError, ValueError, RuntimeError, OverflowError])
def test_a_fault_of_ours_is_not_swallowed(stand_in, kind):
    def faulty(*args, **kwargs):
        raise kind("a fault")

    stand_in("sobel", faulty)
    with ndimage.accelerate_scipy(), pytest.raises(kind, match="a fault"):
        scipy.ndimage.sobel([1.0])


@pytest.mark.parametrize("name", ["generic_laplace", "generic_gradient_magnitude"])
@pytest.mark.parametrize("kind", [ValueError, RefusedValue])
def test_a_callback_runs_once(name, kind):
    calls = []

    def derivative(*args):
        calls.append(args)
        raise kind("from the callback")

    with ndimage.accelerate_scipy(), pytest.raises(kind, match="from the callback"):
        getattr(scipy.ndimage, name)([1.0, 2], derivative)
    assert len(calls) == 1


def test_an_iterator_is_not_used_up():
    pixels = noise((5, 6), "f8")
    right = scipy.ndimage.gaussian_filter(pixels, 1, order=33)
    with ndimage.accelerate_scipy():
        assert_array_equal(scipy.ndimage.gaussian_filter(pixels, iter([1, 1]), order=33), right)


def test_odd_arguments_give_scipys_types():
    assert_unchanged("morphological_gradient", 2.0, 3)
    assert_unchanged("binary_hit_or_miss", 2)
    assert_unchanged("iterate_structure", [None, 1, 1], 2)
    assert_unchanged("binary_erosion", np.eye(3), output=np.eye(3).view(np.matrix))
    assert_unchanged("label", np.eye(3), np.tri(3))


def test_arguments_that_do_not_bind():
    for name in "sobel", "median", "maximum_filter", "distance_transform_edt":
        assert_unchanged(name)
        assert_unchanged(name, [1.0], colour=1, self=2)
        assert_unchanged(name, [1.0], input=[1.0])
        assert_unchanged(name, [1.0], *[None] * 12)


def test_another_releases_signature_is_respected(monkeypatch):
    def laplace(input, output=None, mode="reflect", cval=0.0, newer=None):
        return "theirs"

    def sobel(input, axis=0, output=None, mode="reflect", cval=0.0):
        return "theirs"

    monkeypatch.setattr(scipy.ndimage, "laplace", laplace)
    monkeypatch.setattr(scipy.ndimage, "sobel", sobel)
    with ndimage.accelerate_scipy():
        assert scipy.ndimage.laplace([1]).tolist() == [0]
        assert scipy.ndimage.laplace([1], newer=1) == "theirs"
        assert scipy.ndimage.laplace([1], None, "wrap", 0, 1) == "theirs"
        assert scipy.ndimage.sobel([1]) == "theirs"
        with pytest.raises(TypeError, match="axes"):
            scipy.ndimage.laplace([1], axes=0)


def test_a_replacement_passes_for_its_original():
    def looks(function):
        views = (
            inspect.isfunction,
            inspect.signature,
            inspect.getfullargspec,
            inspect.getdoc,
            inspect.getsource,
        )
        return [view(function) for view in views], function.__name__, function.__defaults__

    names = sorted(set(ndimage.__all__) & set(scipy.ndimage.__all__))
    right = [looks(getattr(scipy.ndimage, name)) for name in names]
    with ndimage.accelerate_scipy():
        assert [looks(getattr(scipy.ndimage, name)) for name in names] == right
        assert pickle.loads(pickle.dumps(scipy.ndimage.sobel)) is scipy.ndimage.sobel
        assert type("Signal", (list,), {"edges": scipy.ndimage.sobel})([0, 1]).edges().tolist() == [1, 1]
