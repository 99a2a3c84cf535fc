"""non_maximum_suppression and match_features against brute force, and OpenCV."""

import tracemalloc
from importlib import import_module

import numpy as np
import pytest

import fastops
from fastops.image import match_features, non_maximum_suppression
from fastops.runner.references.vision import NumpyVision
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, fenced, laid_out

DTYPES = ["u1", "u2", "f4", "f8"]


def check_maxima(response, threshold, radius):
    found = non_maximum_suppression(fenced(response), threshold=threshold, radius=radius)
    right = NumpyVision().image_non_maximum_suppression(response, threshold, radius)()
    np.testing.assert_array_equal(found, right, strict=True)
    return found


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("radius", [0, 1, 2, 4])
def test_maxima_at_widths_around_every_block(tier, dtype, radius):
    for shape in [
        (1, 1),
        (9, 5),
        (1, 200),
        *((8, n) for n in range(127, 134)),
        (14, 257),
        (9, 50, 3),
        (2, 4230),
    ]:
        check_maxima(noise(shape, dtype), -20 if shape[0] % 2 else 30, radius)


def test_a_radius_beyond_the_image_leaves_its_one_maximum(tier):
    response = noise((30, 200), "f4")
    found = non_maximum_suppression(response, threshold=-np.inf, radius=2**62)
    assert np.flatnonzero(found).tolist() == [response.argmax()]


def test_plateaus_and_nan_suppress(tier):
    response = np.zeros((12, 200), "f4")
    response[3, [10, 14, 50, 55, 100, 150]] = 5, 5, 5, 5, 5, np.inf
    response[7, 96] = np.nan
    assert np.flatnonzero(check_maxima(response, 0, 4)[3]).tolist() == [50, 55, 150]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_threshold_is_compared_exactly(dtype):
    response = np.array([[0, 0.1, 1, 3, 255]], dtype)
    for threshold in (-1e300, -0.5, 0.1, float(response[0, 1]), 3 - 1e-12, 3, 254.5, 255, 1e300, np.inf):
        check_maxima(response, threshold, 0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_maxima_in_place_in_any_layout_on_threads(layout):
    response = noise((100, 200, 2), "f4")
    right, other = check_maxima(response, 0, 3), laid_out(response, layout)
    with fastops.use_threads(3):
        assert non_maximum_suppression(other, threshold=0, radius=3, out=other) is other
    np.testing.assert_array_equal(other, right)
    assert non_maximum_suppression(other[:0], threshold=0, radius=3).shape == (0, 200, 2)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"radius": -1}, ValueError, "radius is -1"),
        ({"radius": 1.5}, TypeError, "radius must be an integer"),
        ({"threshold": np.nan}, ValueError, "threshold must not be NaN"),
        ({"threshold": "high"}, TypeError, "threshold must be a real number"),
        ({"response": np.ones(3)}, ValueError, "response has shape"),
        ({"out": np.ones((3, 4))}, ValueError, "out has shape"),
    ],
)
def test_bad_arguments_for_maxima(arguments, error, message):
    with pytest.raises(error, match=message):
        non_maximum_suppression(**{"response": np.ones((3, 3)), "threshold": 0, "radius": 1} | arguments)


def check_matches(a, b, mutual):
    found = match_features(fenced(a), fenced(b), mutual=mutual)
    index_a, index_b, distance = NumpyVision().image_match_features(a, b, mutual)()
    np.testing.assert_array_equal(found.index_a, index_a, strict=True)
    np.testing.assert_array_equal(found.index_b, index_b, strict=True)
    np.testing.assert_allclose(found.distance, distance, rtol=1e-13 if a.itemsize == 8 else 2e-6)
    assert found.distance.dtype == distance.dtype


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("mutual", [False, True])
def test_matches_at_sizes_around_every_panel(tier, dtype, mutual):
    depths = [1, 2, 3, 4, 5, 32, 59, 61, 64, 130]
    for i, columns in enumerate([1, 3, 15, 16, 17, 31, 32, 33, 64, 70]):
        for rows in (1, 4, 7, 37):
            depth = depths[(i + rows) % 10]
            check_matches(noise((rows, depth), dtype, 1), noise((columns, depth), dtype, 2), mutual)


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("threads", [1, 3])
def test_ties_go_to_the_lowest_index_across_blocks_and_threads(tier, dtype, threads):
    rng = np.random.default_rng(0)
    kinds = rng.integers(2, size=(30, 1100)).astype(dtype)
    with fastops.use_threads(threads):
        check_matches(kinds[rng.integers(25, size=70)], kinds[rng.integers(5, 30, size=40)], True)


def test_every_bit_can_differ(tier):
    assert match_features(np.zeros((1, 999), "u1"), np.full((1, 999), 255, "u1")).distance.tolist() == [7992]


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e6), ("f8", 1e14)])
def test_a_large_common_offset_does_not_cancel(tier, dtype, offset):
    a, b = ((noise((40, 16), dtype, seed) // 50 + offset).astype(dtype) for seed in (1, 2))
    check_matches(a, b, True)


@pytest.mark.parametrize(("dtype", "power"), [("f4", 100), ("f4", -100), ("f8", 900), ("f8", -900)])
def test_squares_neither_overflow_nor_underflow(tier, dtype, power):
    a, b = noise((20, 8), dtype, 1), noise((30, 8), dtype, 2)
    right, found = match_features(a, b), match_features(np.ldexp(a, power), np.ldexp(b, power))
    np.testing.assert_array_equal(found.index_b, right.index_b)
    np.testing.assert_allclose(np.ldexp(found.distance, -power), right.distance, rtol=1e-6)


@pytest.mark.parametrize(("dtype", "power"), [("f4", 0), ("f4", -100), ("f8", 0), ("f8", -900)])
def test_a_huge_row_leaves_the_other_matches_alone(dtype, power):
    a, b = (np.ldexp(noise((20, 8), dtype, seed), power) for seed in (1, 2))
    huge = np.full((1, 8), np.finfo(dtype).max, dtype)
    np.testing.assert_array_equal([*match_features(np.vstack([a, huge]), b)], [*match_features(a, b)])
    found = match_features(np.vstack([a, huge]), np.vstack([b, huge * 0.75]))
    assert (found.index_a[-1], found.index_b[-1]) == (20, 20)
    np.testing.assert_array_equal([one[:-1] for one in found], [*match_features(a, b)])


def test_rows_that_are_not_finite_match_nothing(tier):
    rows = np.array([[np.nan, 0], [np.inf, 0], [1, 2], [0, -np.inf]], "f4")
    assert [one.tolist() for one in match_features(rows, rows[::-1], mutual=False)] == [[2], [1], [0]]
    assert match_features(rows, rows[:2]).index_a.size == 0


def test_max_distance_is_inclusive():
    a, b = [[0.0, 0], [10, 10]], np.array([[3, 4], [10, 11]], "f4")
    assert match_features(a, b, max_distance=5).distance.tolist() == [5, 1]
    assert match_features(a, b, max_distance=4.999).index_a.tolist() == [1]


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_descriptors_in_any_layout_or_none(dtype):
    a, b = noise((9, 12), dtype, 1), noise((11, 12), dtype, 2)
    for layout in LAYOUTS:
        np.testing.assert_array_equal(
            [*match_features(laid_out(a, layout), laid_out(b, layout))], [*match_features(a, b)]
        )
    for pair in ((a[:0], b), (a, b[:0]), (a[:0], b[:0])):
        assert [one.shape for one in match_features(*pair)] == [(0,)] * 3


def test_the_distance_matrix_is_never_held():
    points = noise((2500, 2), "f4")
    tracemalloc.start()
    with fastops.use_threads(2):
        found = match_features(points, points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.index_b.tolist() == list(range(2500))
    assert peak < 1e6


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"a": np.ones(3)}, ValueError, "a has shape"),
        ({"b": np.ones((3, 0))}, ValueError, "b has shape"),
        ({"b": np.ones((3, 4))}, ValueError, "a has descriptors of 3 values, but b of 4"),
        ({"b": np.ones((3, 3), "u1")}, TypeError, "both must be floats, or both uint8"),
        ({"a": np.ones((3, 3), "u2")}, TypeError, "a has dtype uint16"),
        ({"a": np.empty((0, 2**22), "u1")}, ValueError, "the limit is"),
        ({"max_distance": -1}, ValueError, "max_distance is -1"),
        ({"max_distance": np.nan}, ValueError, "max_distance must not be NaN"),
    ],
)
def test_bad_arguments_for_matches(arguments, error, message):
    with pytest.raises(error, match=message):
        match_features(**{"a": np.ones((3, 3)), "b": np.ones((3, 3))} | arguments)


@pytest.mark.peer
@pytest.mark.parametrize(("dtype", "norm"), [("f4", "NORM_L2"), ("u1", "NORM_HAMMING")])
@pytest.mark.parametrize("mutual", [False, True])
def test_matches_are_opencvs(dtype, norm, mutual):
    cv, a, b = import_module("cv2"), noise((150, 32), dtype, 1), noise((200, 32), dtype, 2)
    theirs = cv.BFMatcher(getattr(cv, norm), crossCheck=mutual).match(a, b)
    np.testing.assert_allclose(
        np.column_stack([*match_features(a, b, mutual=mutual)]),
        [(one.queryIdx, one.trainIdx, one.distance) for one in theirs],
        rtol=1e-6,
    )
