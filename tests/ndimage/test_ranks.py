"""Minima, maxima, ranks and grey morphology: SciPy's results, and sorted windows where SciPy is wrong."""

from functools import partial

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import assume, given
from hypothesis import strategies as st

import fastops
from fastops import ndimage
from fastops._kernels.morphology import drivers
from fastops.runner.references.borders import MODES, windows
from fastops.runner.references.morphology import ball, ranked
from tests.allocations import peak_memory
from tests.inputs import SCENES, WIDE_DTYPES, noise, scene
from tests.memory_layouts import LAYOUTS, laid_out

DTYPES = ["u1", "f4", "u2", "f8", "?", "i2", "i1", "i4", "u4", "i8", "u8"]
GREY = ["grey_erosion", "grey_dilation", "grey_opening", "grey_closing"]
DIFFERENCES = ["morphological_gradient", "morphological_laplace", "white_tophat", "black_tophat"]
short, medium = st.integers(1, 8), st.integers(1, 50)
shapes = st.one_of(
    st.tuples(medium, st.integers(1, 150)),
    st.tuples(medium, medium, st.integers(1, 4)),
    st.tuples(short, short, st.integers(1, 80)),
    st.tuples(st.integers(1, 3000)),
    st.tuples(short, short, short, short),
    st.sampled_from([(70, 600), (30, 200, 3), (1000, 3)]),
)


def assert_same(result, expected):
    assert result.dtype.newbyteorder("=") == expected.dtype
    np.testing.assert_array_equal(result, expected)


def force_method(monkeypatch, name):
    monkeypatch.setattr(
        drivers, "rank_filter", partial(drivers.rank_filter, method=drivers.RANK_METHODS[name])
    )


@pytest.fixture(params=["network", "sliding"])
def method(request, monkeypatch):
    force_method(monkeypatch, request.param)


def draw_window(draw, shape, most, holes=True):
    """Arguments under which SciPy stays within the array, and the number of neighbours."""
    axes = draw(st.none() | st.lists(st.integers(0, len(shape) - 1), min_size=1, unique=True).map(sorted))
    lengths = [shape[axis] for axis in axes or range(len(shape))]
    sizes = [draw(st.integers(1, min(2 * n - 1, int(most ** (1 / len(lengths)))))) for n in lengths]
    origin = [draw(st.integers(-(size // 2), (size - 1) // 2)) for size in sizes]
    arguments = {"axes": axes, "origin": origin, "mode": draw(st.sampled_from(MODES))}
    density = draw(st.sampled_from([1, 1, 0.9, 0.3])) if holes else 1
    if density == 1:
        return arguments | {"size": sizes}, int(np.prod(sizes))
    footprint = np.random.default_rng(draw(st.integers(0, 99))).random(sizes) < density
    assume(footprint.any())
    return arguments | {"footprint": footprint}, int(footprint.sum())


def compare(draw, name, shape, arguments, dtypes=DTYPES, casts=True, cvals=(0, 3, 7.5, -2, 300)):
    array = noise(shape, draw(st.sampled_from(dtypes)), draw(st.integers(0, 99)))
    if draw(st.booleans()) and array.dtype.kind != "b":
        array = np.asarray(array // 40 + 0)  # many ties
    # SciPy's casts of negative floats to unsigned types differ between CPUs.
    arguments["cval"] = draw(st.sampled_from([c for c in cvals if c >= 0 or array.dtype.kind in "if"]))
    dtype = draw(st.sampled_from([None, None, None, "f4", "f8", "i2", "i8"])) if casts else None
    expected = getattr(scipy.ndimage, name)(array, output=dtype, **arguments)
    source = laid_out(array, draw(st.sampled_from(list(LAYOUTS))))
    output = draw(st.sampled_from(["new", "in place", *LAYOUTS]))
    if output == "in place" and expected.dtype == array.dtype:
        output = source
    else:
        output = laid_out(np.ones_like(expected), output) if output in LAYOUTS else dtype
    with fastops.use_threads(draw(st.sampled_from([1, 3]))):
        result = getattr(ndimage, name)(source, output=output, **arguments)
    assert result is output or not isinstance(output, np.ndarray)
    assert_same(result, expected)
    if output is not source:
        assert_same(source, array)


@given(st.data(), shapes, st.sampled_from(["minimum_filter", "maximum_filter"]))
def test_extremes_are_scipys(tier, data, shape, name):
    compare(data.draw, name, shape, draw_window(data.draw, shape, 150)[0])


@given(st.data(), shapes, st.sampled_from(["minimum_filter", "maximum_filter"]))
def test_extremes_of_long_boxes_are_scipys(tier, data, shape, name):
    sizes = [data.draw(st.integers(0, 120)) for _ in shape]
    axes = data.draw(st.permutations(range(len(shape))))
    modes = [data.draw(st.sampled_from(MODES)) for _ in shape]
    compare(data.draw, name, shape, {"size": sizes, "mode": modes, "axes": axes})


@given(st.data(), shapes, st.sampled_from(["minimum_filter1d", "maximum_filter1d"]), st.integers(1, 99))
def test_extremes_along_an_axis_are_scipys(tier, data, shape, name, size):
    arguments = {
        "size": size,
        "axis": data.draw(st.integers(-len(shape), len(shape) - 1)),
        "mode": data.draw(st.sampled_from(MODES)),
        "origin": data.draw(st.integers(-(size // 2), (size - 1) // 2)),
    }
    compare(data.draw, name, shape, arguments)


@given(st.data(), shapes, st.sampled_from(["median_filter", "rank_filter", "percentile_filter"]))
def test_ranks_are_scipys(tier, method, data, shape, name):
    arguments, count = draw_window(data.draw, shape, 90, holes=len(shape) > 1)
    if name == "rank_filter":
        arguments["rank"] = data.draw(st.integers(-count, count - 1))
    if name == "percentile_filter":
        arguments["percentile"] = data.draw(st.floats(-100, 100).map(round) | st.floats(1, 99))
    signal = len(shape) == 1  # there SciPy needs an output of its working type, and an origin as a number
    arguments["origin"] = arguments["origin"][0] if signal else arguments["origin"]
    if signal and arguments["mode"] not in ("constant", "nearest"):
        assume(count // 2 + abs(arguments["origin"]) < shape[0])  # the next test has the others
    compare(data.draw, name, shape, arguments, casts=not signal, cvals=(0, 1) if signal else (0, 3, 7.5, -2))


@pytest.mark.parametrize("mode", MODES)
def test_ranks_of_short_signals_are_scipys_of_rows(tier, method, mode):
    """SciPy's own method for signals goes wrong where a window reaches a whole length beyond an end."""
    for length in 2, 3, 6:
        rows = noise((2, length), "u1")
        for size in range(2, 2 * length):
            for origin in range(-(size // 2), (size + 1) // 2):
                expected = scipy.ndimage.median_filter(rows, (1, size), mode=mode, origin=(0, origin))
                assert_same(ndimage.median_filter(rows[0], size, mode=mode, origin=origin), expected[0])


@given(st.data(), shapes, st.sampled_from(GREY + DIFFERENCES), st.sampled_from([None, 0, 1, 0.37]))
def test_grey_morphology_is_scipys(tier, data, shape, name, scale):
    arguments, _ = draw_window(data.draw, shape, 40)
    dtypes = [one for one in DTYPES if one != "?" or not name.startswith("morph")]
    if scale is not None:
        sizes = arguments.pop("size", None) or arguments["footprint"].shape
        arguments["structure"] = noise(sizes, "i1", data.draw(st.integers(0, 99))) // 9 * scale
        dtypes = ["f4", "f8"]
    compare(data.draw, name, shape, arguments, dtypes, casts=name in GREY)


@given(st.data(), shapes, st.sampled_from(GREY + DIFFERENCES), st.sampled_from([1, 0.37]))
def test_heights_on_integers_are_scipys_in_a_type_with_room(tier, data, shape, name, scale):
    arguments, _ = draw_window(data.draw, shape, 40)
    sizes = arguments.pop("size", None) or arguments["footprint"].shape
    arguments["structure"] = noise(sizes, "i1", data.draw(st.integers(0, 99))) // 9 * scale
    arguments["cval"] = data.draw(st.sampled_from([0, 3, 7.5]))
    array = noise(shape, data.draw(st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"])))
    expected = getattr(scipy.ndimage, name)(array.astype("i8"), **arguments)
    if name in GREY:
        assert_same(
            getattr(ndimage, name)(array, output="f8", **arguments),
            getattr(scipy.ndimage, name)(array.astype("i8"), output="f8", **arguments),
        )
        expected = expected.clip(np.iinfo(array.dtype).min, min(np.iinfo(array.dtype).max, 2**62))
    assert_same(getattr(ndimage, name)(array, **arguments), expected.astype(array.dtype))


@given(st.data(), shapes, st.sampled_from(WIDE_DTYPES), st.sampled_from([*GREY, "median_filter"]))
def test_hard_values_are_ordered_as_scipy_orders_their_ranks(tier, data, shape, dtype, name):
    """SciPy rounds 64-bit integers, so it gets each value's place among the others."""
    array = scene(data.draw(st.sampled_from(SCENES)), (1, *shape), dtype, data.draw(st.integers(0, 2**32)))
    arguments, _ = draw_window(data.draw, array.shape, 200)
    values, places = np.unique(array, return_inverse=True)
    expected = values[getattr(scipy.ndimage, name)(places.reshape(array.shape), **arguments)]
    assert_same(getattr(ndimage, name)(array, cval=values[0], **arguments), expected)


@given(st.data(), shapes, st.sampled_from(["i4", "u4", "f4", "f8"]), st.sampled_from(DIFFERENCES))
def test_differences_of_hard_values_are_scipys(tier, data, shape, dtype, name):
    array = scene(data.draw(st.sampled_from(SCENES)), shape, dtype, data.draw(st.integers(0, 2**32)))
    arguments, _ = draw_window(data.draw, shape, 40)
    assert_same(*(getattr(module, name)(array, **arguments) for module in (ndimage, scipy.ndimage)))


def test_a_wider_dtype_as_output_keeps_a_difference_from_wrapping():
    laplace = ndimage.morphological_laplace(np.uint8([2, 2, 7, 2]), 3, output=np.int16)
    assert_same(laplace, np.int16([0, 5, -5, 5]))
    assert_same(ndimage.morphological_gradient(np.int8([-99, 99]), 3, output="f4"), np.float32([198, 198]))


def test_heights_do_not_wrap_around(tier):
    array, structure = np.array([0, 3, 250, 100, 1], "u1"), [2, 0, 9]
    assert ndimage.grey_erosion(array, structure=structure).tolist() == [0, 0, 1, 0, 0]
    assert ndimage.grey_dilation(array, structure=structure).tolist() == [9, 252, 250, 255, 109]
    assert ndimage.grey_dilation(array, structure=structure, output=float)[3] == 259
    assert (ndimage.grey_opening(array, structure=structure, mode="wrap") <= array).all()
    extremes = np.uint64([0, 0, 2**64 - 1, 2**64 - 1])
    assert ndimage.grey_erosion(extremes, structure=structure)[0] == 0
    assert ndimage.grey_dilation(extremes, structure=structure)[3] == 2**64 - 1


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
def test_widths_around_every_block_of_vectors(tier, dtype):
    for width in [*range(1, 19), *(n + d for n in (32, 64, 128, 256, 512, 576) for d in (-1, 0, 1))]:
        pixels = noise((12 + width % 4, width), dtype)
        for footprint in np.ones((3, 3)), np.ones((5, 5)), ball(2):
            values = np.sort(windows(pixels, footprint.shape)[..., footprint != 0])
            for rank in 0, values.shape[-1] // 2:
                frame = np.full((len(pixels) + 2, width + 2), 77, dtype)
                ndimage.rank_filter(pixels, rank, footprint=footprint, output=frame[1:-1, 1:-1])
                assert_same(frame[1:-1, 1:-1], values[..., rank])
                frame[1:-1, 1:-1] = 77
                assert (frame == 77).all()


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 1, 0, 2), (2, 3, 1, 0)])
def test_footprints_and_heights_are_read_through_their_strides(method, order):
    """Two axes of the footprint lie outside its rows and columns, and its memory runs unlike the input's."""
    pixels = noise((5, 6, 7, 20), "f8").transpose(order)
    heights = noise((3, 4, 2, 6), "f8", 1).T[::-2, :, ::-1]
    footprint = (noise((3, 4, 2, 6), "u1", 2) > 100).T[::-2, :, ::-1]
    for name, arguments in [
        ("median_filter", {}),
        ("grey_erosion", {}),
        ("grey_dilation", {"structure": heights}),
    ]:
        contiguous = {key: value.copy() for key, value in arguments.items()}
        expected = getattr(scipy.ndimage, name)(pixels, footprint=footprint.copy(), **contiguous)
        assert_same(getattr(ndimage, name)(pixels, footprint=footprint, **arguments), expected)


@pytest.mark.native  # too slow to emulate
@pytest.mark.parametrize("wires", [9, 25])
def test_the_compiled_networks_on_every_pattern_of_zeros_and_ones(monkeypatch, wires):
    """A network that is right for those is right for any values. The sequence holds all but the zeros."""
    from scipy.signal import max_len_seq

    force_method(monkeypatch, "network")
    bits = max_len_seq(wires, length=2**wires + wires)[0].view("u1")
    ones = np.cumsum(bits, dtype="u1")
    medians = ndimage.median_filter(bits, wires, origin=wires // 2)
    assert np.array_equal(medians[wires:], ones[wires:] - ones[:-wires] > wires // 2)


@pytest.mark.native
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("shape", "dtype"), [((620, 830), "u1"), ((90, 9001), "f8"), ((170, 2500, 3), "u2")])
def test_several_tiles_and_bands(tier, threads, shape, dtype):
    pixels = noise(shape, dtype)
    for size, mode in zip([(3, 3), (7, 19), (45, 2), (1, 70), (20, 1)], MODES, strict=True):
        expected = scipy.ndimage.maximum_filter(pixels, size, mode=mode, axes=(0, 1))
        with fastops.use_threads(threads):
            assert_same(ndimage.maximum_filter(pixels, size, mode=mode, axes=(0, 1)), expected)
            copy = pixels.copy()
            assert_same(ndimage.maximum_filter(copy, size, output=copy, mode=mode, axes=(0, 1)), expected)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "f4", "f8", "i8"])
@pytest.mark.parametrize("footprint", [np.ones((17, 20)), ball(9), np.ones((1, 301)), np.ones((270, 1))])
def test_large_windows_over_several_blocks(tier, dtype, footprint):
    shape = (310, 410) if dtype == "u1" else (70, 90)
    ramp = np.add.outer(np.arange(shape[0]), np.arange(shape[1])) // 3
    pixels = (noise(shape, dtype) // 4 + ramp).astype(dtype)
    some = np.s_[::7, ::5]
    values = np.sort(windows(pixels, footprint.shape)[some][..., footprint != 0])
    with fastops.use_threads(3):
        for rank in 1, values.shape[-1] // 2, -2:
            assert_same(ndimage.rank_filter(pixels, rank, footprint=footprint)[some], values[..., rank])


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u8"])
def test_values_that_differ_only_in_their_last_bits_beside_extreme_ones(tier, method, dtype):
    limits = (np.finfo if dtype[0] == "f" else np.iinfo)(dtype)
    bits = f"u{np.dtype(dtype).itemsize}"
    pixels = (np.full((40, 50), 2**61, dtype).view(bits) + noise((40, 50), "u1") ** 2).view(dtype)
    pixels[::5, ::3], pixels[1::5, ::7] = limits.min, limits.max
    assert_same(ndimage.median_filter(pixels, 5), ranked(pixels, np.ones((5, 5)), 12))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "footprint", [np.ones((3, 3)), np.ones((5, 5)), np.ones((41, 1)), 1 - np.eye(3), ball(3)]
)
def test_nan_reaches_exactly_the_windows_that_hold_it(tier, method, dtype, footprint):
    pixels, count = noise((50, 70), dtype), int(footprint.sum())
    pixels[5, 7], pixels[40, 50] = np.inf, -np.inf
    for place, cval in ((0, 0), 0), ((49, 69), 0), ((30, 66), 0), (np.s_[:0], np.nan):
        spoiled = pixels.copy()
        spoiled[place] = -np.nan
        for rank in 0, count // 2, -1:
            result = ndimage.rank_filter(spoiled, rank, footprint=footprint, mode="constant", cval=cval)
            assert_same(result, ranked(spoiled, footprint, rank, "constant", cval))


@pytest.mark.parametrize("size", [3, 9, 43])
def test_the_sign_of_a_zero_does_not_depend_on_the_thread_count(tier, size):
    zeros = np.copysign(np.float32(0), noise((1100, 130), "f4"))
    results = set()
    for threads in 1, 2, 5:
        with fastops.use_threads(threads):
            results.add(ndimage.minimum_filter(zeros, size).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(1,), (2,), (3, 1), (2, 5)])
def test_windows_far_longer_than_the_array(tier, method, mode, shape):
    array, footprint = noise(shape, "i2"), np.ones((15,) * len(shape))
    for rank in 0, 4, footprint.size // 2, -1:
        expected = ranked(array, footprint, rank, mode, 5)
        assert_same(ndimage.rank_filter(array, rank, 15, mode=mode, cval=5), expected)
    assert_same(ndimage.maximum_filter(array, 10**15, mode=mode, cval=5), expected)


def test_hard_cases(tier):
    assert ndimage.median_filter([3.0], 3, mode="mirror").tolist() == [3]
    assert ndimage.median_filter(np.array([5, 1, 7, 2, 9], ">f4"), 3).tolist() == [5, 5, 2, 7, 9]
    assert ndimage.median_filter([1, 9, 2, 8, 3], footprint=[1, 1, 0, 0, 1]).tolist() == [2, 1, 3, 3, 8]
    assert ndimage.maximum_filter([0, 0, 1, 0, 0], 2).tolist() == [0, 0, 1, 1, 0]
    assert ndimage.grey_dilation([0, 0, 1, 0, 0], 2).tolist() == [0, 1, 1, 0, 0]
    assert_same(ndimage.maximum_filter([1, np.nan, 3, 2, 0], 3), np.array([np.nan] * 3 + [3, 2]))
    pit = np.array([5, 1, 5])
    assert ndimage.black_tophat(pit, 3, output=pit).tolist() == [0, 4, 0]
    odd = np.full((4, 4), 2**53 + 1)
    for function in ndimage.maximum_filter, ndimage.median_filter, ndimage.grey_opening:
        assert_same(function(odd, 3, mode="constant", cval=2**53 + 1), odd)
        assert function(np.zeros((0, 5)), 3).shape == (0, 5)
        assert function(7, 3) == 7


@pytest.mark.parametrize(("dtype", "cval"), [("u1", np.inf), ("i8", 2**63 - 1), ("i8", 2.0**63)])
def test_a_cval_beyond_every_value_never_wins(dtype, cval):
    pixels = noise((6, 7), dtype)
    for footprint in np.ones((3, 3)), ball(1):
        result = ndimage.minimum_filter(pixels, footprint=footprint, mode="constant", cval=cval)
        assert_same(result, ndimage.minimum_filter(pixels, footprint=footprint, mode="nearest"))


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i4", "i8", "u8"])
@pytest.mark.parametrize("footprint", [np.ones((3, 3)), ball(1)])
@pytest.mark.parametrize("cval", [np.inf, 1e30])
def test_a_cval_beyond_every_value_wins_as_the_types_nearest(dtype, footprint, cval):
    least, most = (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    arguments = {"input": noise((2, 7), dtype), "footprint": footprint, "mode": "constant"}
    for function, sign, nearest in (ndimage.minimum_filter, -1, least), (ndimage.maximum_filter, 1, most):
        assert function(cval=sign * cval, **arguments).tobytes() == np.full(14, nearest, dtype).tobytes()


def test_an_infinite_cval_fills_a_wider_output_with_its_largest_value():
    result = ndimage.maximum_filter(noise((2, 7), "u1"), 3, output="i8", mode="constant", cval=np.inf)
    assert (result == 2**63 - 1).all()


def test_a_window_of_one_casts_like_any_other():
    signal = np.array([0.5, 1.0, 0.0])
    assert_same(
        ndimage.maximum_filter1d(signal, 1, output=bool),
        scipy.ndimage.maximum_filter1d(signal, 1, output=bool),
    )


def test_a_float32_percentile_is_rounded_as_in_scipy():
    pixels, third = noise((9, 9), "u1"), np.float32(100 / 3)
    for share in third, np.array(third), -2 * third:
        expected = scipy.ndimage.percentile_filter(pixels, share.copy(), 3)
        assert_same(ndimage.percentile_filter(pixels, share, 3), expected)


def test_signals_take_what_scipy_takes_only_there():
    for signal, cval in (noise(30, "f2"), 0), (noise(30, "u1"), 300), (noise(30, "u1"), -1):
        arguments = {"size": 5, "mode": "constant", "cval": cval}
        assert_same(
            ndimage.median_filter(signal, **arguments), scipy.ndimage.median_filter(signal, **arguments)
        )


@pytest.mark.native
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_memory_does_not_grow_with_the_square_of_the_footprint(dtype):
    pixels = noise((160, 160), dtype)
    with fastops.use_threads(1):
        assert peak_memory(lambda: ndimage.median_filter(pixels, 151)) < 4e6
        assert peak_memory(lambda: ndimage.grey_erosion(pixels, footprint=ball(75))) < 1e6


@pytest.mark.native
def test_a_cval_that_wraps_takes_one_wide_copy():
    pixels = noise((1000, 1000), "u1")
    with fastops.use_threads(1):
        assert peak_memory(lambda: ndimage.minimum_filter(pixels, 3, mode="constant", cval=-1)) < 11e6


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("minimum_filter", {}, RuntimeError, "give size or footprint"),
        ("minimum_filter", {"size": np.inf}, ValueError, "size must be"),
        ("minimum_filter", {"size": "3"}, TypeError, "size must be"),
        ("minimum_filter", {"size": 3, "origin": (0, 2)}, ValueError, "invalid origin 2"),
        ("minimum_filter", {"size": 3, "cval": None}, TypeError, "cval must be"),
        (
            "minimum_filter",
            {"size": 3, "input": np.ones((4, 5), complex)},
            TypeError,
            "input has dtype complex",
        ),
        ("maximum_filter", {"footprint": np.zeros((3, 3))}, ValueError, "footprint must have a true"),
        ("maximum_filter", {"footprint": [[1], [1, 1]]}, ValueError, "footprint must be an array"),
        ("maximum_filter", {"footprint": ball(1), "mode": ["wrap"] * 2}, RuntimeError, "one mode"),
        ("maximum_filter1d", {"size": 0}, RuntimeError, "size must be at least 1"),
        ("median_filter", {"size": 10**5}, ValueError, "size spans"),
        ("median_filter", {"size": -1}, ValueError, "size must not be negative"),
        ("median_filter", {"size": 2.5}, TypeError, "size is 2.5"),
        ("median_filter", {"footprint": np.broadcast_to(1, (10**5,) * 2)}, ValueError, "footprint spans"),
        ("median_filter", {"footprint": np.zeros((3, 3))}, RuntimeError, "of 0 neighbours"),
        ("rank_filter", {"rank": 9, "size": 3}, RuntimeError, "rank is 9, of 9"),
        ("percentile_filter", {"percentile": np.nan, "size": 3}, RuntimeError, "invalid percentile"),
        ("grey_opening", {}, ValueError, "size, footprint, or structure"),
        ("grey_erosion", {"structure": [[1, 2]], "footprint": ball(1)}, RuntimeError, "structure has shape"),
        ("grey_erosion", {"structure": [["a"]]}, ValueError, "structure must be an array"),
        ("white_tophat", {"size": 3, "output": np.full((4, 5), 77)}, TypeError, "output of int64"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(name, arguments, error, message):
    arguments = {"input": np.ones((4, 5)), "output": np.full((4, 5), 77.0)} | arguments
    with pytest.raises(error, match=message):
        getattr(ndimage, name)(**arguments)
    assert (arguments["output"] == 77).all()


@pytest.mark.parametrize("name", ["minimum_filter", "median_filter", "grey_opening"])
def test_a_size_beside_a_footprint_is_pointed_out_to_the_caller(name):
    with pytest.warns(UserWarning, match="ignoring size") as caught:
        getattr(ndimage, name)([1, 2], 3, [1, 1])
    assert [one.filename for one in caught] == [__file__]
