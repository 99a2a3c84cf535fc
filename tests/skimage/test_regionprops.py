"""The properties of regions, as objects and as tables."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops import ndimage
from fastops.skimage import measure
from fastops.skimage._regionprops import _FORMER_NAMES
from tests.skimage.comparing import assert_same, compare
from tests.skimage.filter_inputs import few
from tests.skimage.scenes import images, labelled, shapes, smooth

EXACT = [
    "label",
    "num_pixels",
    "area",
    "bbox",
    "area_bbox",
    "extent",
    "area_filled",
    "image",
    "image_filled",
    "coords",
    "coords_scaled",
]
ROUNDED = [
    "centroid",
    "centroid_local",
    "equivalent_diameter_area",
    "inertia_tensor",
    "inertia_tensor_eigvals",
]
ROOTS = ["axis_major_length", "axis_minor_length"]  # a root near 0 has half the digits
PLANAR = ["area_convex", "solidity", "orientation"]
INTENSITIES = ["intensity_min", "intensity_max", "intensity_median", "image_intensity"]
WEIGHTED = ["centroid_weighted", "centroid_weighted_local"]
MOMENTS = ["moments", "moments_central", "moments_normalized"]
WEIGHTED_MOMENTS = ["moments_weighted", "moments_weighted_central", "moments_weighted_normalized"]


def both(labels, *args, **options):
    theirs = pytest.importorskip("skimage.measure").regionprops(labels, *args, **options)
    return list(zip(measure.regionprops.__wrapped__(labels, *args, **options), theirs, strict=True))


def assert_near(found, right, tolerance):
    """Compare within a share of the largest value, or of 1 where symmetry leaves only rounding."""
    assert type(found) is type(right) or right == 0
    assert np.asarray(found).dtype == np.asarray(right).dtype or right == 0
    np.testing.assert_allclose(found, right, rtol=0, atol=tolerance * np.nanmax(np.abs(right), initial=1))


@few
@given(st.data(), shapes(2, 2, 3), st.sampled_from([None, 2, 0.65, (1.5, 0.3, 0.7)]), st.booleans())
def test_shapes(data, shape, spacing, shifted):
    spacing = spacing[: len(shape)] if isinstance(spacing, tuple) else spacing
    offset = np.arange(len(shape)) + 5 if shifted else None
    for ours, theirs in both(data.draw(labelled(shape)), spacing=spacing, offset=offset)[:12]:
        assert ours.slice == theirs.slice
        for name in EXACT:
            assert_same(ours[name], theirs[name])
        for name in ROUNDED + MOMENTS + PLANAR * (len(shape) == 2):
            assert_near(ours[name], theirs[name], 1e-12)
        for name in ROOTS + ["eccentricity"] * (len(shape) == 2):
            assert_near(ours[name] ** 2, theirs[name] ** 2, 1e-12)
        if len(shape) == 2 and spacing is None:
            assert_near(ours.moments_hu, theirs.moments_hu, 1e-12)
        if len(shape) == 2 and not isinstance(spacing, tuple):
            assert_near(ours.perimeter, theirs.perimeter, 1e-14)


@few
@given(st.data(), shapes(2, 2, 3), st.sampled_from([(), (), (1,), (3,)]))
def test_intensities(data, shape, channels):
    image = data.draw(images((*shape, *channels), ("u1", "u2", "i8", "f4", "f8", ">f8")))
    image = np.maximum(image, 1, dtype=image.dtype.char).astype(image.dtype)
    for ours, theirs in both(data.draw(labelled(shape)), image)[:8]:
        for name in INTENSITIES:
            assert_same(ours[name], theirs[name])
        for name in ("intensity_mean", "intensity_std"):
            assert_near(ours[name], theirs[name], 1e-4 if image.dtype == "f4" else 1e-12)
        for name in WEIGHTED + WEIGHTED_MOMENTS + ["moments_weighted_hu"] * (len(shape) == 2):
            assert_near(ours[name], theirs[name], 1e-12)


@pytest.mark.parametrize(("share", "threads"), [(0.6, 3), (2, 1)])
def test_tables(share, threads):
    rng = np.random.default_rng(0)
    labels, image = ndimage.label(smooth(rng, (60, 300), 2) > share)[0], rng.random((60, 300, 2))
    names = [
        *EXACT,
        *ROUNDED,
        *ROOTS,
        *PLANAR,
        *INTENSITIES,
        *WEIGHTED,
        "moments",
        "perimeter",
        "euler_number",
    ]
    names += ["mean_intensity", "major_axis_length", "weighted_local_centroid", "eccentricity"]
    with fastops.use_threads(threads):
        compare("measure.regionprops_table", labels, image, names, separator="_", rtol=1e-12)


@few
@given(st.data(), shapes(3))
def test_convex_hulls_in_volumes(data, shape):
    if (labels := data.draw(labelled(shape))).any():  # scikit-image warns of the stand-in for no regions
        compare("measure.regionprops_table", labels, None, ["area_convex", "solidity"])


def test_symmetric_shapes_have_scikit_images_orientation():
    labels = np.zeros((12, 200), int)
    for k in range(1, 9):
        labels[2, 20 * k - k : 20 * k + k + 1] = labels[2:5, 20 * k] = k
    for spacing in (None, 0.65):
        compare("measure.regionprops_table", labels, None, ["orientation"], spacing=spacing, rtol=1e-12)


def test_a_region_stays_as_it_was_on_its_first_use():
    labels = np.array([[1, 1, 1, 1, 1], [0, 0, 1, 0, 0], [0, 0, 1, 0, 0]])
    expected, mask = measure.regionprops(labels)[0].inertia_tensor, labels == 1
    (region,) = measure.regionprops(labels)
    assert region.area == 7
    labels[:] = 0
    assert len(region.coords) == 7
    assert np.array_equal(region.image, mask)
    assert np.array_equal(region.inertia_tensor, expected)


def _edit_in_a_loop(regionprops, labels, image):
    """Merge, erode and darken regions while going through them, and return what was seen of each."""
    seen, regions = [], regionprops(labels, image)
    for region in regions:
        seen.append([region.bbox, region.area, region.coords])
        if not region.area:
            continue
        seen[-1] += [region.intensity_max, region.image_intensity]
        if region.label % 3 == 0:
            image[region.slice] *= -1
        elif region.label % 3 == 1:
            labels[region.slice][region.image] += 1
        else:
            labels[region.slice][..., 0] = 0
        seen[-1] += [region.image, region.num_pixels, region.euler_number, region.intensity_min]
    return seen


@pytest.mark.parametrize(("shape", "channels"), [((40, 50), ()), ((40, 50), (3,)), ((8, 20, 20), ())])
@pytest.mark.parametrize(
    ("types", "order"), [(("i4", "f8"), "C"), ((">u2", ">f2"), "F"), (("u1", "i1"), "C")]
)
def test_a_program_may_write_to_the_images_between_regions(shape, channels, types, order):
    theirs, rng = pytest.importorskip("skimage.measure").regionprops, np.random.default_rng(0)
    labels = (smooth(rng, shape, 1) > 0.5) * measure.label((smooth(rng, shape, 6) * 9).astype(int) + 1)
    images = labels, rng.integers(1, 99, (*shape, *channels))
    found, right = (
        _edit_in_a_loop(regionprops, *(one.astype(to, order) for one, to in zip(images, types, strict=True)))
        for regionprops in (measure.regionprops.__wrapped__, theirs)
    )
    assert_same(found, right)


@pytest.mark.parametrize("dtype", ["i8", ">i8"])
def test_labels_far_apart(dtype):
    table = measure.regionprops_table(np.array([[2**40, -(2**32) + 1, 7], [0, 7, 7]], dtype))
    assert np.array(list(table.values())).T.tolist() == [[7, 0, 1, 2, 3], [2**40, 0, 0, 1, 1]]


def test_a_nan_reaches_only_its_own_region():
    labels, image = np.array([[1, 1, 0, 2], [1, 0, 0, 2]]), np.array([[1, 1, 0, np.nan], [2, np.nan, 0, 3]])
    table = measure.regionprops_table(labels, image, ["intensity_min", "intensity_mean", "centroid_weighted"])
    np.testing.assert_array_equal(list(table.values()), np.c_[[1, 4 / 3, 0.5, 0.25], [np.nan] * 4])


def test_a_region_acts_as_scikit_images():
    labels = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 3]])
    (ours, theirs), (other, _) = both(labels, labels * 2.0)
    assert isinstance(ours, type(theirs))
    assert (list(ours), repr(ours)) == (list(theirs), repr(theirs))
    assert list(measure.regionprops(labels)[0]) == list(both(labels)[0][1])
    assert other != copy.deepcopy(ours) == ours == theirs
    assert (ours.euler_number, ours.feret_diameter_max) == (theirs.euler_number, theirs.feret_diameter_max)
    ours.note = "mine"
    assert (pickle.loads(pickle.dumps(ours)).note, pickle.loads(pickle.dumps(ours)).area) == ("mine", 3)
    with pytest.warns(FutureWarning, match="intensity_mean"):
        assert ours.mean_intensity == 2
    with pytest.warns(FutureWarning) as caught:
        assert (ours["mean_intensity"], ours["Area"]) == (2, 3)
    assert [one.filename for one in caught] == [__file__] * 2
    assert not hasattr(ours, "nothing")


def test_former_names_are_scikit_images():
    names = pytest.importorskip("skimage.measure._regionprops").PROPS

    assert {old: new for old, new in names.items() if old.islower()} == _FORMER_NAMES


def test_errors():
    (region,) = measure.regionprops(np.ones((2, 2, 2), int))
    for name in ("intensity_mean", "image_intensity", "intensity_median"):
        with pytest.raises(AttributeError, match="needs an intensity_image"):
            region[name]
    with pytest.raises(NotImplementedError, match="only defined in 2-D"):
        region["orientation"]
    for args in ((np.ones((2, 2), bool),), (np.ones(2, int),), (np.ones((2, 2), int), np.ones((2, 3)))):
        assert compare("measure.regionprops", *args) is None
