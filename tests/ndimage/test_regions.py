"""The distance transform, `label` and `find_objects` against SciPy."""

import signal
import threading

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastops
from fastops import ndimage
from tests.allocations import peak_memory
from tests.memory_layouts import LAYOUTS, laid_out

DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]
WIDTHS = [n + d for n in (1, 4, 8, 16, 32, 64, 128, 1024) for d in (-1, 0, 1) if n + d]
FEWER = settings(max_examples=settings().max_examples // 4)
layouts = st.sampled_from(list(LAYOUTS))


def specks(shape, share=0.5, seed=0):
    return np.asarray(np.random.default_rng(seed).random(shape) < share)


def blobs(shape, size, seed=0):
    smooth = scipy.ndimage.uniform_filter(np.random.default_rng(seed).random(shape), size)
    return smooth > np.quantile(smooth, 0.3)


@st.composite
def masks(draw):
    ndim = draw(st.sampled_from([1, 2, 2, 2, 3, 3, 4, 5]))
    longest = {1: 3000, 2: 200, 3: 30, 4: 10, 5: 5}[ndim]
    rng = np.random.default_rng(seed := draw(st.integers(0, 2**32)))
    shape = [
        draw(st.sampled_from([1, 2, *rng.integers(1, longest + 1, 6).tolist()][::-1])) for _ in range(ndim)
    ]
    shape[draw(st.integers(0, ndim - 1))] *= draw(st.sampled_from([1, 4]))
    if draw(st.booleans()):
        return blobs(shape, draw(st.sampled_from([9, 3, 60])), seed)
    return specks(shape, draw(st.sampled_from([0.5, 0.99, 0.999, 0.2, 0.9, 0, 1])), seed)


def symmetric(ndim, seed):
    half = specks((3,) * ndim, (0.1, 0.3, 0.7)[seed % 3], seed)
    return half | np.flip(half)


def same(found, right):
    for ours, theirs in zip(found, right, strict=True):
        assert_array_equal(ours, theirs, strict=True)


def same_distances(mask, sampling=None):
    """For spacings whose squares are exact, even the choice among equally near points is SciPy's."""
    right = scipy.ndimage.distance_transform_edt(mask, sampling, return_indices=True)
    if np.all(mask):
        right[0][...] = np.inf
    same(ndimage.distance_transform_edt(mask, sampling, return_indices=True), right)
    same([ndimage.distance_transform_edt(mask, sampling)], right[:1])


@FEWER
@given(masks(), st.sampled_from(DTYPES), layouts, st.none() | st.permutations([1, 2, 0.5, 7, 3]))
def test_distances_and_indices_are_scipys(tier, mask, dtype, layout, sampling):
    same_distances(laid_out(mask.astype(dtype), layout), sampling and sampling[: mask.ndim])


@FEWER
@given(
    masks(),
    st.lists(st.floats(1e-3, 1e3) | st.sampled_from([0.7, -2, 0, 1e-30, 1e30]), min_size=5, max_size=5),
)
def test_any_sampling(tier, mask, sampling):
    mask.flat[mask.size // 3], sampling = False, sampling[: mask.ndim]
    found, nearest = ndimage.distance_transform_edt(mask, sampling, return_indices=True)
    assert not mask[tuple(nearest)].any()
    assert_allclose(found, np.linalg.norm((nearest - np.indices(mask.shape)).T * sampling, axis=-1).T, 1e-14)
    assert_allclose(ndimage.distance_transform_edt(mask, sampling), found, 1e-14)
    zeros = np.argwhere(~mask)
    for point in np.random.default_rng(0).integers(mask.shape, size=(8, mask.ndim)):
        assert_allclose(found[tuple(point)], np.linalg.norm((zeros - point) * sampling, axis=1).min(), 1e-13)


def test_every_width(tier):
    for width in WIDTHS:
        for mask in (specks((5, width)), specks((18, width), 0.99), specks((2, width, 3), 0.98)):
            same_distances(mask)
            for structure in (None, np.ones((3,) * mask.ndim), symmetric(mask.ndim, width)):
                same(ndimage.label(mask, structure), right := scipy.ndimage.label(mask, structure))
            assert ndimage.find_objects(right[0]) == scipy.ndimage.find_objects(right[0])


def test_long_rows():
    mask = np.ones((2, 70_001), bool)
    mask[0, 5] = mask[1, 40_000] = mask[:, 60_000] = False
    for turned in (mask, mask.T):
        same_distances(turned)
        same(found := ndimage.label(turned), scipy.ndimage.label(turned))
        assert ndimage.find_objects(found[0]) == scipy.ndimage.find_objects(found[0])


def without_nan(labels):
    """SciPy casts a NaN to an integer, which makes it background on x86 and label 1 on Arm."""
    return np.where(np.isnan(labels), 0, labels)


@pytest.mark.parametrize("input", [0, 3, [], np.ones((3, 0)), np.ones((2, 3, 4)), [np.nan, -0.0, 1e-300]])
def test_scalars_empty_arrays_and_no_background(input):
    same_distances(input, 2)
    same(ndimage.label(input), scipy.ndimage.label(input))
    assert ndimage.find_objects(input, 4) == scipy.ndimage.find_objects(without_nan(input), 4)


@pytest.mark.parametrize("sampling", [None, 0.7, (0, 1), (1, 0), 1e100])
def test_without_background_distances_are_infinite(tier, sampling):
    for shape in (2, 2), (40, 70):
        distances, indices = ndimage.distance_transform_edt(np.ones(shape), sampling, return_indices=True)
        assert np.isposinf(distances).all()
        assert (indices.T == [-1, 0]).all()
        assert np.isposinf(ndimage.distance_transform_edt(np.ones(shape), sampling)).all()


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_any_set_bit_is_foreground(tier, dtype):
    mask = specks((20, 70), 0.6)
    bits = np.random.default_rng(0).integers(8 * np.dtype(dtype).itemsize, size=mask.shape).astype(dtype)
    pixels = mask.astype(dtype) << bits
    same(ndimage.label(pixels), scipy.ndimage.label(mask))
    same([ndimage.distance_transform_edt(pixels)], [scipy.ndimage.distance_transform_edt(mask)])
    same([ndimage.binary_erosion(pixels)], [scipy.ndimage.binary_erosion(mask)])
    assert ndimage.find_objects(pixels, 4) == scipy.ndimage.find_objects(np.where(bits < 3, pixels, 0), 4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_distances_go_into_given_arrays(layout):
    mask = specks((20, 30), 0.95)
    right = scipy.ndimage.distance_transform_edt(mask, return_indices=True)
    distances, indices = (laid_out(np.zeros_like(one), layout) for one in right)
    same([ndimage.distance_transform_edt(mask, None, True, True, distances)], right[1:])
    assert ndimage.distance_transform_edt(mask, None, False, True, indices=indices) is None
    assert_array_equal(distances, right[0])
    assert_array_equal(indices, right[1])


def test_outputs_may_overlap_the_input():
    mask, memory = specks((40, 70), 0.6), np.empty((40, 70))
    pixels = memory.reshape(-1).view(bool)[: mask.size].reshape(mask.shape)
    pixels[...] = mask
    ndimage.distance_transform_edt(pixels, distances=memory)
    assert_array_equal(memory, scipy.ndimage.distance_transform_edt(mask))
    labels = mask.astype(np.int32)
    same((labels, ndimage.label(labels, output=labels)), scipy.ndimage.label(mask))


@FEWER
@given(
    masks(), st.sampled_from(DTYPES), layouts, st.integers(0, 999), st.sampled_from([None, "i8", "f8", "u4"])
)
def test_labels_are_scipys(tier, mask, dtype, layout, seed, output):
    structure = symmetric(mask.ndim, seed) if seed % 8 else None
    found = ndimage.label(laid_out(mask.astype(dtype), layout), structure, output)
    same(found, scipy.ndimage.label(mask, structure, output))


@FEWER
@given(masks(), st.sampled_from(["C", "Fortran", "reversed", "strided", "cropped"]), st.integers(0, 999))
def test_the_numbering_follows_the_outputs_layout_as_in_scipy(mask, layout, seed):
    ours, theirs = (laid_out(np.full(mask.shape, -1, np.int32), layout) for _ in range(2))
    structure = symmetric(mask.ndim, seed)
    assert ndimage.label(mask, structure, ours) == scipy.ndimage.label(mask, structure, theirs)
    assert_array_equal(ours, theirs)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("view", [np.s_[::-1], np.s_[:, ::-1], np.s_[..., ::-1], np.s_[None]])
def test_the_numbering_in_flipped_and_expanded_outputs(order, view):
    ours, theirs = (np.zeros((5, 6, 7), np.int32, order)[view] for _ in range(2))
    mask = specks(ours.shape, 0.2)
    assert ndimage.label(mask, output=ours) == scipy.ndimage.label(mask, output=theirs)
    assert_array_equal(ours, theirs)


@pytest.mark.parametrize(("dtype", "most"), [("?", 1), ("i1", 127), ("u1", 255), (">u2", 65535)])
def test_too_many_labels_leave_the_output_alone(dtype, most):
    mask, output = np.arange(2 * most + 1) % 2 == 0, np.zeros(2 * most + 1, dtype)
    with pytest.raises(RuntimeError, match=f"insufficient bit-depth .* {most + 1} labels"):
        ndimage.label(mask, output=output)
    assert not output.any()
    assert ndimage.label(~mask, output=output) == most == output[-2]


@FEWER
@given(masks(), st.sampled_from(DTYPES), layouts, st.sampled_from([0, 3, 300]))
def test_boxes_are_scipys(tier, mask, dtype, layout, max_label):
    labels = laid_out((scipy.ndimage.label(mask)[0] % 1000 - 1).astype(dtype), layout)
    if labels.dtype.kind in "bf" or labels.max() > 2**16:
        max_label += 1
    assert ndimage.find_objects(labels, max_label) == scipy.ndimage.find_objects(labels, max_label)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_boxes_of_fractions(dtype):
    labels = np.array([1e-30, -0.5, 0, 1e-10, 0.5, 2.9, 3, 3.5, 4, np.nan, np.inf, -np.inf], dtype)
    assert ndimage.find_objects(labels, 3) == scipy.ndimage.find_objects(without_nan(labels), 3)


@pytest.mark.parametrize("shape", [(200, 330), (12, 50, 130), (2, 100, 300)])
def test_threads_change_nothing(shape):
    for mask in (specks(shape, 0.45), blobs(shape, 40)):
        structure = symmetric(len(shape), 2)
        labels = scipy.ndimage.label(mask, structure)
        with fastops.use_threads(1):
            distances = ndimage.distance_transform_edt(mask, 0.7, return_indices=True)
        for threads in (2, 7):
            with fastops.use_threads(threads):
                same(ndimage.distance_transform_edt(mask, 0.7, return_indices=True), distances)
                same(ndimage.label(mask, structure), labels)
                assert ndimage.find_objects(labels[0] % 50) == scipy.ndimage.find_objects(labels[0] % 50)


@pytest.mark.parametrize("shape", [(512, 512), (32, 128, 128)])
def test_memory(shape):
    mask = specks(shape)
    with fastops.use_threads(1):
        assert peak_memory(lambda: ndimage.distance_transform_edt(mask)) < 9 * mask.size
        assert peak_memory(lambda: ndimage.label(mask)) < 6 * mask.size


@pytest.mark.native
def test_ctrl_c_ends_a_long_labelling():
    mask, output = specks((7,) * 8), np.zeros((7,) * 8, np.int32)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with fastops.use_threads(1), pytest.raises(KeyboardInterrupt):
        ndimage.label(mask, np.ones((3,) * 8), output)
    assert not output.any()


A, EDT = np.ones((4, 5), int), "distance_transform_edt"


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        (EDT, {"return_distances": False}, RuntimeError, "at least one of"),
        (EDT, {"indices": A}, RuntimeError, "return_indices must be True"),
        (EDT, {"indices": A, "return_indices": True}, RuntimeError, "indices array has wrong shape"),
        (EDT, {"distances": A}, RuntimeError, "distances array must be float64"),
        (EDT, {"distances": np.broadcast_to(0.0, A.shape)}, ValueError, "distances array is read-only"),
        (EDT, {"sampling": (1, 2, 3)}, RuntimeError, "sampling has 3 values"),
        (EDT, {"sampling": "wide"}, ValueError, "sampling must hold real numbers"),
        (EDT, {"sampling": (1, np.nan)}, ValueError, "sampling must be"),
        (EDT, {"input": np.broadcast_to(True, 2**31)}, ValueError, "input has an axis of"),
        ("label", {"input": A * 1j}, TypeError, "input has dtype complex"),
        ("label", {"structure": [1, 1, 1]}, RuntimeError, "equal rank"),
        ("label", {"structure": A}, ValueError, "must be equal to 3"),
        ("label", {"structure": np.tri(3)}, AssertionError, "not symmetric"),
        ("label", {"output": A.T}, ValueError, "output shape not correct"),
        ("label", {"output": "f2"}, TypeError, "output has dtype float16"),
        ("label", {"output": np.broadcast_to(0, A.shape)}, ValueError, "read-only"),
        ("find_objects", {"input": A * 1j}, TypeError, "input has dtype complex"),
        ("find_objects", {"input": A * 1.0}, TypeError, "largest label of input"),
        ("find_objects", {"input": A[:0]}, ValueError, "input is empty"),
        ("find_objects", {"max_label": 2.0}, TypeError, "max_label is 2.0"),
        ("find_objects", {"max_label": 2**62}, MemoryError, "largest label is"),
    ],
)
def test_bad_arguments(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(ndimage, name)(**{"input": A} | arguments)
