"""The watershed, reconstruction, regional extrema and peaks, whose results hang on ties."""

from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastops import ndimage
from fastops.skimage import morphology, segmentation
from tests.skimage.comparing import compare
from tests.skimage.filter_inputs import some
from tests.skimage.scenes import INTEGERS, images, labelled, seeds, shapes, smooth

IN_C_ORDER = (np.asarray,)
FLOODS = [{}, {"watershed_line": True}, {"compactness": 0.7}, {"compactness": 20, "watershed_line": True}]


@some
@given(st.data(), shapes(1, 2, 3), seeds, st.sampled_from([{}, {}, *FLOODS]), st.booleans())
def test_watershed(data, shape, rng, options, masked):
    image, dtype = data.draw(images(shape, layouts=IN_C_ORDER)), data.draw(st.sampled_from(INTEGERS))
    scattered = (rng.integers(-2, 40, shape) * (rng.random(shape) < 0.04)).astype(dtype)
    mask = smooth(rng, shape) >= 0.3 if masked else None
    connectivity = data.draw(st.integers(1, 1 if options == FLOODS[1] and len(shape) > 2 else len(shape)))
    for markers in (None, 7, scattered, data.draw(labelled(shape, layouts=IN_C_ORDER))):
        if mask is None or mask.any():
            compare("segmentation.watershed", image, markers, connectivity, mask=mask, **options)


@pytest.mark.parametrize("options", FLOODS)
@pytest.mark.parametrize("kind", ["distances", "floats", "levels", "outliers", "flat"])
def test_watershed_with_long_queues(kind, options):
    rng = np.random.default_rng(1)
    hills = smooth(rng, (90, 110), 3)
    image = {
        "distances": -ndimage.distance_transform_edt(hills > 0.4),
        "floats": hills + rng.normal(0, 0.05, hills.shape),
        "levels": np.round(hills * 40),
        "outliers": rng.choice([-np.inf, -1e300, -0.0, 0.0, 1e-300, 1, np.inf], hills.shape),
        "flat": np.zeros(hills.shape),
    }[kind]
    for markers in (1, 3, 60, None):
        compare("segmentation.watershed", image, markers, **options)
    if options != {"watershed_line": True}:  # thick lines take scikit-image minutes
        compare("segmentation.watershed", image, 60, np.ones((3, 5)), **options)


def test_watershed_does_not_depend_on_the_layout():
    image = smooth(np.random.default_rng(0), (30, 20))
    markers = ndimage.label(image < 0.25)[0]
    expected = segmentation.watershed(image, markers, compactness=0.01)
    arrays = (np.asfortranarray(one) for one in (image, markers, np.ones(image.shape, bool)))
    found = segmentation.watershed(next(arrays), next(arrays), mask=next(arrays), compactness=0.01)
    assert expected.all()
    assert np.array_equal(found, expected)


@some
@given(st.data(), shapes(1, 2, 3), seeds, st.booleans())
def test_reconstruction(data, shape, rng, eroding):
    mask = data.draw(images(shape, ("u1", "i2", "i4", "f2", "f4", "f8", "?")))
    seed = np.where(rng.random(shape) < 0.02, mask, mask.max() if eroding else mask.min())
    footprint = rng.random(rng.choice([1, 3, 5], len(shape))) < 0.6
    footprint.flat[0] = True
    for near in (None, footprint) if footprint.size > 1 else (None,):
        compare("morphology.reconstruction", seed, mask, "erosion" if eroding else "dilation", near)


def test_reconstruction_follows_a_winding_path():
    mask = np.zeros((201, 300))
    mask[:, ::2], mask[0, 1::4], mask[-1, 3::4] = 5, 4, 3
    seed = np.zeros(mask.shape)
    seed[-1, 0] = 5
    assert morphology.reconstruction(seed, mask)[100, ::2].tolist() == [5, 4] + [3] * 148


@some
@given(st.data(), shapes(1, 2, 3), st.sampled_from(["maxima", "minima"]), st.booleans(), st.booleans())
def test_regional_extrema(tier, data, shape, kind, indices, borders):
    image = data.draw(images(shape, ("u1", "i2", "i8", "f4", "f8", "?")))
    connectivity = data.draw(st.none() | st.integers(1, len(shape)))
    compare(f"morphology.local_{kind}", image, None, connectivity, indices, borders)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_regional_extrema_of_an_image_that_is_fused(tier, dtype):
    image = (smooth(np.random.default_rng(0), (520, 530)) * 30).astype(dtype)
    compare("morphology.local_maxima", image)
    compare("morphology.local_minima", image, connectivity=1, allow_borders=False)


PEAK_OPTIONS = {
    "min_distance": st.integers(0, 5),
    "threshold_abs": st.sampled_from([0, 60.5]),
    "threshold_rel": st.just(0.5),
    "exclude_border": st.sampled_from([False, False, 2]),
    "num_peaks": st.integers(0, 8),
    "num_peaks_per_label": st.integers(1, 3),
    "p_norm": st.sampled_from([1, 2]),
}


@some
@given(st.data(), shapes(1, 2, 3), st.fixed_dictionaries({}, optional=PEAK_OPTIONS), seeds)
def test_peaks(tier, data, shape, options, rng):
    image, labels = data.draw(images(shape)), data.draw(labelled(shape, (*INTEGERS, "?")))
    footprint = rng.random(rng.integers(1, 5, len(shape))) < rng.choice([0.7, 1])
    options |= {"footprint": footprint} if data.draw(st.booleans()) else {}
    compare("feature.peak_local_max", image, **options)
    compare("feature.peak_local_max", image, labels=labels, **options)


def test_peaks_on_wide_plateaus_by_label():
    hills = np.round(smooth(np.random.default_rng(0), (90, 120), 6) * 3)
    labels = np.repeat([[1] * 70 + [300] * 50], 90, axis=0).astype(">i4")
    compare("feature.peak_local_max", hills, 12, labels=labels, exclude_border=False)


@pytest.mark.parametrize(
    ("module", "name", "args"),
    [
        ("feature", "peak_local_max", (1, 0.1)),
        ("segmentation", "watershed", (4,)),
        ("morphology", "local_maxima", ()),
    ],
)
def test_nan_gives_scikit_images_result(module, name, args):
    image = smooth(np.random.default_rng(0), (20, 20))
    image[5, 5] = np.nan
    ours, theirs = import_module(f"fastops.skimage.{module}"), pytest.importorskip(f"skimage.{module}")
    assert np.array_equal(getattr(ours, name)(image, *args), getattr(theirs, name)(image, *args))


def test_a_nan_outside_the_mask_does_not_matter():
    image = smooth(np.random.default_rng(0), (20, 20))
    compare("segmentation.watershed", np.where(image > 0.7, np.nan, image), 4, mask=image <= 0.7)


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("morphology.reconstruction", (np.ones(3), np.zeros(3)), {}),
        ("morphology.reconstruction", (np.ones(3), np.ones(4)), {}),
        ("morphology.reconstruction", (np.ones(3), np.ones(3), "opening"), {}),
        ("morphology.local_maxima", (np.ones(3, "f2"),), {}),
        ("segmentation.watershed", (np.ones(3), 2), {"mask": np.ones(4)}),
        ("feature.peak_local_max", (np.ones(3),), {"exclude_border": -1}),
        ("feature.peak_local_max", (np.ones(3),), {"exclude_border": 1.5}),
    ],
)
def test_mistakes_have_scikit_images_errors(name, args, options):
    assert compare(name, *args, **options) is None
