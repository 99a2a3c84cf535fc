"""Labelling, the removal of objects, and the borders of labels."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops.skimage import measure, morphology, segmentation
from tests.skimage.comparing import compare
from tests.skimage.filter_inputs import some
from tests.skimage.scenes import INTEGERS, labelled, seeds, shapes, smooth

WITH_BOOL = (*INTEGERS, "?", "?", "?")


@some
@given(st.data(), shapes(1, 2, 3), st.sampled_from([None, 0, 1, 3, -1, 259]), st.booleans())
def test_label(tier, data, shape, background, return_num):
    image = data.draw(labelled(shape, (*WITH_BOOL, "f4", ">i2", "u8")))
    connectivity = data.draw(st.none() | st.integers(0, len(shape) + 1))
    compare("measure.label", image, background, return_num, connectivity)


@some
@given(st.data(), shapes(1, 2, 3, 4), st.sampled_from(["objects", "holes"]), st.integers(0, 4))
def test_remove_small(data, shape, what, connectivity):
    image, size = data.draw(labelled(shape, (*WITH_BOOL, ">i4"))), data.draw(st.sampled_from([0, 1, 4, 20.5]))
    name = f"morphology.remove_small_{what}"
    compare(name, image, max_size=size, connectivity=connectivity)
    compare(name, image, size)
    compare(name, image, out=np.ones(shape, image.dtype if what == "objects" else bool))


@some
@given(st.data(), shapes(1, 2, 3), st.integers(0, 3), st.sampled_from([0, 0, 7]), seeds)
def test_clear_border(data, shape, buffer_size, bgval, rng):
    image = data.draw(labelled(shape, WITH_BOOL))
    compare("segmentation.clear_border", image, buffer_size, bgval)
    compare("segmentation.clear_border", image, bgval=bgval, mask=rng.random(shape) < 0.97, out=image[::-1])


@some
@given(st.data(), shapes(1, 2, 3), st.integers(1, 3), st.sampled_from([0, 0, 3]))
def test_find_boundaries(data, shape, connectivity, background):
    image = data.draw(labelled(shape, WITH_BOOL))
    for mode in ("thick", "inner"):
        compare("segmentation.find_boundaries", image, connectivity, mode, background)
    narrow = image.astype("i4") if image.itemsize == 8 else image  # in which scikit-image does not overflow
    outer = compare("segmentation.find_boundaries", narrow, connectivity, "outer", background)
    assert np.array_equal(segmentation.find_boundaries(image, connectivity, "outer", background), outer)
    compare("segmentation.find_boundaries", image[(slice(4),) * len(shape)], mode="subpixel")


@some
@given(st.data(), shapes(1, 2, 3), st.sampled_from([0, 1, 2**0.5, 3, np.inf]))
def test_expand_labels(tier, data, shape, distance):
    spacing = data.draw(st.just(1) | st.tuples(*[st.sampled_from([0.5, 1, 3])] * len(shape)))
    compare("segmentation.expand_labels", data.draw(labelled(shape, (*WITH_BOOL, "f4"))), distance, spacing)


@pytest.mark.parametrize("shape", [(5, 6, 1), (5, 1, 6), (1, 5, 6), (6, 1, 1), (6, 1)])
def test_label_with_an_axis_of_one_pixel(shape):
    compare("measure.label", np.random.default_rng(0).integers(4, size=shape))


def test_a_large_image_on_any_number_of_threads():
    labels = (smooth(np.random.default_rng(0), (300, 700)) * 5).astype(np.int32)
    for threads in (1, 3):
        with fastops.use_threads(threads):
            compare("measure.label", labels)


def test_any_nonzero_byte_is_true():
    mask = np.array([[255, 1, 255, 0, 1]], np.uint8).view(bool)
    assert morphology.remove_small_objects(mask, max_size=2).tolist() == [[True, True, True, False, False]]


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("morphology.remove_small_objects", (np.ones(3),), {}),
        ("morphology.remove_small_objects", (np.array([-1, 2]),), {}),
        ("morphology.remove_small_holes", (np.ones(3, bool), 2), {"max_size": 64}),
        ("segmentation.clear_border", (np.ones((3, 3), int),), {"mask": np.ones((3, 3))}),
    ],
)
def test_mistakes_have_scikit_images_errors(name, args, options):
    assert compare(name, *args, **options) is None


def test_what_is_not_covered_goes_to_scikit_image(monkeypatch):
    theirs, labels = pytest.importorskip("skimage.segmentation"), np.eye(5, dtype=int)
    expected = theirs.expand_labels(labels, 1, 0.7)
    assert np.array_equal(segmentation.expand_labels(labels, 1, 0.7), expected)
    with fastops.accelerate() as acceleration:
        assert np.array_equal(theirs.expand_labels(labels, 1, 0.7), expected)
        theirs.expand_labels(labels)
        monkeypatch.setattr("skimage.__version__", "0.27.0")
        theirs.expand_labels(labels)
    calls = acceleration.report().functions["skimage.segmentation.expand_labels"]
    assert (calls.ran, ["spacing" in why for why in calls.handed_back]) == (1, [True, False])
    assert "scikit-image 0.27.0 has not been tested with fastops" in calls.handed_back
    monkeypatch.setitem(sys.modules, "skimage.segmentation", None)
    with pytest.raises(NotImplementedError, match=r"spacing.*needs scikit-image"):
        segmentation.expand_labels(labels, 1, 0.7)


def test_a_mask_is_refused():
    with pytest.raises(ValueError, match="label_image has masked elements"):
        measure.label(np.ma.masked_equal([[1, 2]], 2))
