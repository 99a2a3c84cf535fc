"""Per-label statistics: against SciPy at realistic sizes, and against NumPy where SciPy is no reference."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops import ndimage
from tests.inputs import SCENES, WIDE_DTYPES, scene
from tests.memory_layouts import laid_out

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # 0 / 0 for empty regions, as in SciPy

SUMS = ["sum_labels", "sum", "mean", "variance", "standard_deviation", "center_of_mass"]
POSITIONS = ["minimum_position", "maximum_position", "extrema"]
NAMES = [*SUMS, *POSITIONS, "minimum", "maximum", "median", "histogram"]
DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]
SHAPES = [(1,), (7,), (513,), (1, 9), (61, 75), (40, 33, 3), (9, 17, 40), (3, 4, 5, 34), (300, 470)]


def call(module, name, values, labels, index):
    bins = (2, 90, 11) if name == "histogram" else ()
    result = getattr(module, name)(values, *bins, labels, index)
    if module is scipy.ndimage and name == "median" and labels is not None and np.ndim(index):
        result[~np.isin(index, labels)] = np.nan  # SciPy gives another region's value
    return result


def assert_same(found, right, rtol=0):
    """In structure, types and values."""
    assert type(found) is type(right)
    if isinstance(right, tuple | list) or getattr(right, "dtype", None) == np.dtype(object):
        for one, other in zip(found, right, strict=True):
            assert_same(one, other, rtol)
    elif right is not None:
        assert (found.dtype, found.shape) == (right.dtype.newbyteorder("="), right.shape)
        if rtol and right.dtype.kind in "fc":
            np.testing.assert_allclose(found, right, rtol=rtol, atol=rtol)
        else:
            np.testing.assert_array_equal(found, right)


def runs(rng, shape, choices, length):
    size = int(np.prod(shape))
    return np.repeat(rng.choice(choices, size // length + 1), length)[:size].reshape(shape)


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    name, shape, dtype, label_type = (
        rng.choice(np.array(x, object)) for x in (NAMES, SHAPES, DTYPES, DTYPES)
    )
    if name in POSITIONS:  # among equal values SciPy's choice is arbitrary
        dtype = rng.choice(["u4", "i4", "u8", "i8", "f4", "f8"])
        values = rng.permutation(np.prod(shape)).reshape(shape).astype(dtype)
    else:
        signed = dtype[0] in "if" and name != "center_of_mass"
        values = (rng.uniform(-20 * signed, 100, shape) * (rng.random(shape) < 0.9)).astype(dtype)
    step, low = rng.choice([1, 1, 3, 2**20 + 1]), rng.choice([0, 0, -9])
    choices = (np.arange(low, rng.choice([2, 12, 300])) * step).astype(label_type)
    choices = choices / choices.dtype.type(4) if label_type[0] == "f" else choices
    labels = runs(rng, shape, choices, rng.choice([1, 5, 43, 700]))
    if rng.random() < 0.2:
        labels = labels[0] if labels.ndim > 1 and rng.random() < 0.5 else labels[..., :1]
    indices = [None, rng.choice(choices), choices, rng.choice(choices, 5), rng.choice(choices, 40)]
    index = indices[rng.integers(5)]
    if rng.random() < 0.1:
        labels = index = None
    layouts = rng.choice(["C", "C", "Fortran", "Fortran", "swapped", "strided", "reversed", "unaligned"], 2)
    return name, laid_out(values, layouts[0]), labels is not None and laid_out(labels, layouts[1]), index


@given(problems())
def test_against_scipy(tier, problem):
    name, values, labels, index = problem
    labels = None if labels is False else labels
    narrow = labels is not None and labels.dtype.kind in "iu" and labels.itemsize < 4
    try:  # SciPy overflows on labels at the top of their type
        right = call(scipy.ndimage, name, values, labels.astype(int) if narrow else labels, index)
    except ValueError:
        with pytest.raises(ValueError, match="zero-size"):
            call(ndimage, name, values, labels, index)
    else:
        rtol = 0 if name not in SUMS else 1e-4 if values.dtype.char == "f" else 1e-11
        assert_same(call(ndimage, name, values, labels, index), right, rtol)


@given(
    st.sampled_from(SCENES), st.integers(0, 2**32), st.sampled_from(WIDE_DTYPES), st.sampled_from([1, 5, 43])
)
def test_hard_values_against_fractions(tier, kind, seed, dtype, length):
    values = scene(kind, (600,), dtype, seed)
    labels = runs(np.random.default_rng(seed), values.shape, np.arange(4), length)
    index = np.unique(labels)
    names = "sum", "mean", "variance", "minimum", "maximum", "median"
    found = zip(*(getattr(ndimage, name)(values, labels, index).tolist() for name in names), strict=True)
    for label, (total, mean, variance, least, most, median) in zip(index, found, strict=True):
        exact = sorted(map(Fraction, values[labels == label].tolist()))
        count, right = len(exact), sum(exact)
        assert (least, most) == (exact[0], exact[-1])
        assert median == ndimage.median(values, labels, label)
        middle = (exact[count // 2] + exact[(count - 1) // 2]) / 2
        assert median == np.array(float(middle), "f4" if dtype == "f4" else "f8")
        size = sum(map(abs, exact)) if dtype[0] == "f" else abs(right)  # only floats lose what cancels
        assert max(abs(Fraction(total) - right), abs(Fraction(mean) * count - right)) <= 1e-13 * size
        squares = sum((one - right / count) ** 2 for one in exact)
        assert variance == pytest.approx(squares / count, rel=1e-11, abs=0)


@pytest.mark.parametrize(
    "value",
    [0.1, 1e9 + 0.7, -1e300, 1.7e308, 5e-324, np.float32(0.1), 2**62 + 513, np.uint64(2**64 - 1025)],
)
def test_a_constant_stays_one_value(tier, value):
    rng = np.random.default_rng(3)
    for size in 500, 300_000:
        values, labels = np.full(size, value), runs(rng, size, np.arange(9), 5)
        assert (ndimage.mean(values, labels, range(9)) == float(value)).all()
        assert ndimage.mean(values) == ndimage.mean(values, labels, 3) == float(value)
        assert not ndimage.variance(values, labels, range(9)).any()
    assert len(set(ndimage.sum(values[: 9 * 37], np.arange(9 * 37) // 37, range(9)))) == 1


def test_a_constant_region_beside_others_and_a_long_one_of_integers():
    values, labels = [0.1] * 3 + [0.1, 0.1, np.nextafter(0.1, 1), 2, 3], [1] * 3 + [2] * 3 + [3] * 2
    assert ndimage.mean(values, labels, [1, 3]).tolist() == [0.1, 2.5]
    assert ndimage.variance(values, labels, 2) > 0
    assert ndimage.mean(np.broadcast_to(np.uint32(2**32 - 1), 2**22 + 2**17 + 1)) == 2**32 - 1


@pytest.mark.parametrize("dtype", [*DTYPES, "f2"])
def test_a_label_without_pixels_has_no_median(dtype):
    values = np.array([0, 1], dtype)
    np.testing.assert_array_equal(ndimage.median(values, [1, 2], [2, 3]), [1, np.nan])
    assert ndimage.minimum(values, [1, 2], [2, 3]).tolist() == [1, 0]


@pytest.mark.parametrize("name", NAMES)
def test_the_thread_count_changes_nothing(name):
    rng = np.random.default_rng(0)
    values, labels = rng.normal(50, 20, (500, 811)).round(1), runs(rng, (500, 811), np.arange(40), 13)
    with fastops.use_threads(1):
        right = call(ndimage, name, values, labels, range(41))
    for threads in (2, 3):
        with fastops.use_threads(threads):
            assert_same(call(ndimage, name, values, labels, range(41)), right)


def test_lengths_around_groups_and_chunks(tier):
    rng = np.random.default_rng(1)
    for length in (*range(1, 19), 31, 33, 63, 65, 511, 512, 513, 1023, 1025):
        values = rng.permutation(2 * length).reshape(2, length)
        labels = runs(rng, values.shape, np.arange(3, dtype=rng.choice(DTYPES[1:9])), 11)
        for name in ("variance", "center_of_mass", "extrema", "median", "histogram"):
            found, right = (call(one, name, values, labels, [2, 0, 1]) for one in (ndimage, scipy.ndimage))
            assert_same(found, right, 1e-12)


@pytest.mark.parametrize("dtype", [*DTYPES, "f2"])
def test_medians_over_the_whole_range_of_a_type(dtype):
    rng = np.random.default_rng(2)
    labels = rng.permutation(np.repeat(np.arange(30), [*range(1, 28), 300, 5000, 5001]))
    bits = rng.integers(256, size=(labels.size, np.dtype(dtype).itemsize), dtype=np.uint8)
    values = np.nan_to_num(bits.view(dtype)[:, 0]) if dtype != "?" else bits[:, 0] > 127
    for data in (values, values[rng.integers(4, size=labels.size)]):
        ordered = [sorted(map(Fraction, data[labels == label].tolist())) for label in range(30)]
        right = [float((one[len(one) // 2] + one[(len(one) - 1) // 2]) / 2) for one in ordered]
        found = ndimage.median(data, labels, range(30))
        np.testing.assert_array_equal(found, np.array(right).astype(found.dtype))


@pytest.mark.parametrize("name", ["sum", "mean", "variance", "minimum", "maximum", "median"])
@pytest.mark.parametrize("odd", [np.nan, -np.nan, np.inf, -np.inf, 1e200])
def test_nan_infinity_and_huge_values_stay_in_their_region(name, odd):
    labels = np.arange(60) // 20
    function = getattr(np, name.replace("variance", "var").replace("imum", ""))
    for at in (20, 27, 39):
        values = np.arange(60.0)
        values[at] = odd
        right = function(values.reshape(3, 20), axis=1)
        np.testing.assert_allclose(getattr(ndimage, name)(values, labels, [0, 1, 2]), right, rtol=1e-14)
        np.testing.assert_allclose(getattr(ndimage, name)(values, labels, 2), right[2], rtol=1e-14)


def test_positions_are_of_the_first_extreme_or_the_first_nan():
    values, labels = np.full(400_000, np.inf), np.arange(400_000) % 2
    values[[300_001, 399_999]] = np.nan
    with fastops.use_threads(3):
        assert ndimage.extrema(values, labels, [0, 1])[2:] == ([(0,), (300_001,)],) * 2
    assert ndimage.extrema(values)[2:] == ((300_001,),) * 2


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_the_first_zero_gives_its_sign_to_the_extremes(zero):
    values = np.repeat([zero, -zero], 150_000)
    for threads in (1, 3):
        with fastops.use_threads(threads):
            assert np.signbit(ndimage.extrema(values, 1, 1)[:2]).tolist() == [np.signbit(zero)] * 2


def test_a_large_mean_does_not_swamp_the_variance():
    for offset in (1e9, 1e15, 2**53, -(2**63), np.uint64(2**64 - 3)):
        values = np.array([offset, offset + 1, offset + 2])
        assert ndimage.variance(values) == pytest.approx(2 / 3, rel=1e-15)
        assert ndimage.variance(values, [4, 4, 4], [4]) == pytest.approx([2 / 3], rel=1e-15)
    assert ndimage.variance(np.full(100_000, 0.1), 1, [1]) == [0]


def test_64_bit_integers_are_not_floats():
    values, labels = np.array([2**62 + 1, 2**62, 2**62 + 2, -(2**62), 2**62 + 3]), [1, 1, 1, 2, 2]
    assert ndimage.extrema(values, labels, 1) == (2**62, 2**62 + 2, (1,), (2,))
    assert ndimage.sum(values, labels, [2]) == [3]
    assert ndimage.median(values, labels, 2) == ndimage.mean(values, labels, 2) == 1.5
    assert ndimage.mean(values, labels, 1) == 2.0**62
    assert ndimage.sum(values, labels, 1) == values[:3].sum()
    assert ndimage.sum([1, 2, 4], values[:3], [2**62 + 2, 2**62]).tolist() == [4, 2]
    assert ndimage.sum([1, 2], np.array([2**64 - 1, 2**63], "u8"), [-1, 2**70, 2**63]).tolist() == [0, 0, 2]
    assert ndimage.sum([1], [2**63 - 1], [2.0**63]) == [0]
    many = np.broadcast_to(np.uint32(2**32 - 1), 2**22 + 1)
    assert ndimage.sum(many, 1) == (2**32 - 1) * many.size


@pytest.mark.parametrize(("dtype", "large"), [("u8", 2**63 + 1), ("i8", np.uint64(2**63 - 1))])
def test_a_list_of_signed_and_unsigned_labels_is_not_rounded(dtype, large):
    labels = np.array([large, large - 1, 1], dtype)
    assert ndimage.sum([1, 2, 4], labels, [large, 1]).tolist() == [1, 4]
    assert np.stack(ndimage.histogram([1, 2, 4], 1, 4, 3, labels, (large, 1))).argmax(1).tolist() == [0, 2]


def test_a_label_must_equal_the_index():
    assert ndimage.sum([1, 2], np.array([1, 255], "u1"), [1.5, 257, -1, np.nan, 1.0]).tolist() == [0] * 4 + [
        1
    ]
    labels = np.array([0.0, -0.0, np.nan, np.inf, 0.1, -1], "f4")
    assert ndimage.sum(2 ** np.arange(6), labels, [-0.0, np.nan, np.inf]).tolist() == [3, 0, 8]
    assert ndimage.sum(2 ** np.arange(6), labels, 0.1) == 16
    assert ndimage.sum(2 ** np.arange(6), labels) == 24


def test_true_may_be_any_byte():
    mask = np.array([0, 255, 2], np.uint8).view(bool)
    assert ndimage.sum(mask, mask, [1]) == [2]


def test_values_on_the_edges_of_bins(tier):
    for low, high, bins in ((0, 1, 10), (-0.3, 0.7, 49), (5, 5, 3), (1, 1 + 1e-15, 20), (0, 1, 0)):
        edges = np.linspace(low, high, bins + 1)
        values = np.concatenate([edges, np.nextafter(edges, 9), np.nextafter(edges, -9), [np.nan, np.inf]])
        assert_same(ndimage.histogram(values, low, high, bins), np.histogram(values, edges)[0])


@pytest.mark.parametrize(
    ("names", "values", "labels", "index"),
    [
        (SUMS[:5], np.array([1 + 2j, 3, 5j], "c8"), [1, 1, 0], None),
        (SUMS[:5], [1 + 2j, 3, 5j], None, None),
        (NAMES[:-1], np.array([1, 4, 2, 8], "f2"), np.array([1, 1, 2, 2], "f2"), [[1, 2], [2, 2], [1, 7]]),
        (NAMES[:-1], [3, 1, 2], [1, 1, 2], []),
        (NAMES[:-1], [3, 1, 2], None, [1, 2]),
        (NAMES[:-1], np.ma.array([3, 1, 9], mask=False), [1, 1, 1], 1),
        (["minimum", "extrema"], np.ma.array([3, 1, 9], mask=False), None, None),
        ([*SUMS, "maximum", "median", "histogram"], [[3], [5]], [[[1, 2, 2]], [[2, 2, 1]]], [1, 2]),
        ([*SUMS, "median", "histogram"], np.zeros((0, 5)), np.zeros((0, 5), int), 1),
        ([*SUMS[:5], "extrema", "median", "histogram"], 3.0, 1, None),
    ],
)
def test_unusual_arguments(names, values, labels, index):
    for name in names:
        assert_same(*(call(one, name, values, labels, index) for one in (ndimage, scipy.ndimage)), 1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_memory_does_not_grow_with_the_labels_values(name):
    values, labels = np.ones(200_000), np.zeros(200_000, np.int64)
    labels[:3] = 199_999, 2**62, -(2**62)
    tracemalloc.start()
    try:
        call(ndimage, name, values, labels, labels[:3])
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


def test_missing_labels_take_no_room_for_histograms():
    arguments = np.arange(100), 0, 99, 1000, np.arange(100) % 3 * 700, [*range(2000), 700]
    tracemalloc.start()
    try:
        found = ndimage.histogram(*arguments)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
    assert_same(found, scipy.ndimage.histogram(*arguments))


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("mean", ([1, 2], [1, 2, 3]), ValueError, r"input has shape \(2,\) and labels \(3,\)"),
        ("mean", (["a"], [1]), TypeError, "input has dtype <U1"),
        ("median", ([1], [None]), TypeError, "labels has dtype object"),
        ("sum", ([1], [1], {1}), TypeError, "index has dtype object"),
        ("minimum", ([1], [0]), ValueError, "labels has no positive value"),
        ("extrema", ([1], [1], 2), ValueError, "no label equals index 2"),
        ("histogram", ([1], 0, 1, -1), ValueError, "bins is -1"),
        ("histogram", ([1], 0, 1, 10**12), ValueError, "bins is 10+,"),
        ("histogram", ([1], 0, 1, 2.0), TypeError, "bins is 2.0"),
        ("histogram", ([1], 1, 0, 2), ValueError, "min is 1 and max is 0"),
        ("histogram", ([1], 0, np.nan, 2), ValueError, "max is nan"),
        ("histogram", ([1], 0, 1, 2, None, 1), ValueError, "index without"),
        ("histogram", ([1], 0, 1, 2, [1], [1.5]), ValueError, "Cannot convert index"),
    ],
)
def test_bad_arguments_are_named(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(ndimage, name)(*arguments)
