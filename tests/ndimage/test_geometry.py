"""Interpolation and the spline prefilter: SciPy's results, at sizes that cross every tile and batch."""

import platform
import warnings
from itertools import product

import numpy as np
import pytest
import scipy.ndimage
import scipy.special
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import fastops
from fastops import ndimage
from fastops.ndimage import _resampling
from fastops.ndimage._degrees import cosine_and_sine
from fastops.runner.references.geometry import spline_coefficients
from tests.allocations import peak_memory
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, laid_out
from tests.ndimage.splines import alternatives, reference

MODES = ["constant", "mirror", "nearest", "reflect", "wrap", "grid-wrap", "grid-constant"]
DTYPES = ["f8", "f4", "u1", "u2", "i2", "i1", "i4", "u4", "i8", "u8", "c8"]
fewer = settings(max_examples=settings.default.max_examples // 2)
short, medium = st.integers(1, 7), st.integers(1, 45)
planes = st.one_of(
    st.tuples(medium, st.integers(1, 150)),
    st.tuples(medium, medium, st.integers(1, 4)),
    st.tuples(short, short, st.integers(1, 70)),
    st.tuples(*[st.integers(1, 4)] * 4),
    st.sampled_from([(70, 300), (2, 4200), (3, 1400, 3), (1000, 3)]),
)
shapes = planes | st.tuples(st.integers(1, 5000))
splines = st.fixed_dictionaries(
    {
        "order": st.sampled_from([1, 3, 0, 2, 4, 5]),
        "mode": st.sampled_from(MODES),
        "cval": st.sampled_from([0.0, 7.25, -100.0]),
        "prefilter": st.sampled_from([True, True, False]),
    }
)
distances = st.floats(-9, 9) | st.sampled_from([0, 0, 0.5, 1, -2, -0.25, 130.5, -1e4])
factors = st.floats(0.3, 1.7) | st.sampled_from([1, 1, 0.5, 2, 0.1])
CONTENTS = ["noise", "noise", "whole range", "offset", "plateaus", "constant"]


def filled(shape, dtype, content):
    rng, array = np.random.default_rng(1), noise(shape, dtype)
    if content != "noise" and array.dtype.kind in "iu":
        limits = np.iinfo(dtype)
        array = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        array = limits.max - array % 100 if content == "offset" else array
    elif content == "offset":
        array = array / 1000 + (1e11 if dtype == "f8" else 4000)
    if content == "plateaus":
        return array[np.ix_(*(np.arange(n) // 9 for n in shape))]
    return np.full_like(array, array.flat[0]) if content == "constant" else array


def is_close(result, expected, error):
    """Whether each value is one within `error` of the float64 `expected`, rounded to the result's dtype."""
    if result.dtype.kind in "iu":
        limits = np.iinfo(result.dtype)
        return np.abs(result - expected.clip(float(limits.min), float(limits.max))) <= 0.5 + error
    if result.dtype.kind == "b":
        return result == (np.abs(expected) >= 1 - error)
    return np.isclose(result, expected, 1e-7 * (np.finfo(result.dtype).bits == 32), error, equal_nan=True)


def assert_agrees(name, array, *arguments, output=None, layout="C", **keywords):
    expected = reference(name, array, *arguments, **keywords)
    target = laid_out(np.full(expected.shape, 99, output or array.dtype), layout)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "It is recommended")
        assert getattr(ndimage, name)(array, *arguments, output=target, **keywords) is target
    scale = np.abs(array[np.isfinite(array)] * 1.0).max(initial=100) * (keywords.get("order") != 0)
    differs = ~is_close(target, expected, 1e-12 * scale)
    if differs.any():
        found, explained = target[differs], False
        for values, doubtful in alternatives(
            name, array, target.shape, np.argwhere(differs).T, *arguments, **keywords
        ):
            if np.all(explained := explained | doubtful & is_close(found, values, 1e-9 * scale)):
                return
        pytest.fail(f"{found[~explained]} should be {expected[differs][~explained]}")


def drawn_array(draw, shape, dtypes, layouts):
    array = filled(shape, draw(st.sampled_from(dtypes)), draw(st.sampled_from(CONTENTS)))
    return laid_out(array, draw(layouts))


def compare(draw, name, shape, *arguments, dtypes=DTYPES, **keywords):
    layouts = st.sampled_from(["C", "C", "C", *LAYOUTS])
    array = drawn_array(draw, shape, dtypes, layouts)
    output = None if array.dtype.kind == "c" else draw(st.none() | st.sampled_from(DTYPES[:-1]))
    output = np.dtype(output or array.dtype).newbyteorder("=")
    assert_agrees(name, array, *arguments, output=output, layout=draw(layouts), **draw(splines), **keywords)


@fewer
@given(shape=shapes, grid_mode=st.booleans(), data=st.data())
def test_zoom(tier, shape, grid_mode, data):
    zoom = [data.draw(factors) for _ in shape]
    assume(set(zoom) != {1})
    dtypes = DTYPES[:-1] if grid_mode else DTYPES  # SciPy loses grid_mode on complex input
    compare(data.draw, "zoom", shape, zoom, dtypes=dtypes, grid_mode=grid_mode)


@fewer
@given(shape=shapes, data=st.data())
def test_shift(tier, shape, data):
    compare(data.draw, "shift", shape, [data.draw(distances) for _ in shape])


@fewer
@given(shape=planes, reshape=st.booleans(), data=st.data())
def test_rotate(tier, shape, reshape, data):
    angle = data.draw(st.floats(-400, 400) | st.sampled_from([0, 30, 45, 90, 135, 180, -60]))
    axes = data.draw(st.permutations(range(len(shape))))[:2]
    compare(data.draw, "rotate", shape, angle, axes, reshape and max(shape) <= 150)


@fewer
@given(shape=shapes, form=st.sampled_from(["full", "full", "vector", "diagonal", "other"]), data=st.data())
def test_affine_transform(tier, shape, form, data):
    rng, rank = np.random.default_rng(data.draw(st.integers(0, 999))), len(shape)
    output_shape = (5, 6, 7, 3)[: rank % 3 + 2 + (rank == 3)] if form == "other" else shape
    if len(output_shape) == rank + 1:  # would be read as homogeneous
        output_shape = (*output_shape, 2)
    matrix = np.eye(rank, len(output_shape)) + rng.integers(-6, 7, (rank, len(output_shape))) / 10
    if form in ("vector", "diagonal"):
        matrix = np.diagonal(matrix) * rng.choice([1, -1, 7], rank)
        matrix = matrix if form == "vector" else np.diag(matrix)
    offset = [data.draw(distances) for _ in shape]
    compare(data.draw, "affine_transform", shape, matrix, offset, output_shape)


@fewer
@given(shape=shapes, points=st.sampled_from([(1,), (300,), (35, 131), (20, 9, 3)]), data=st.data())
def test_map_coordinates(tier, shape, points, data):
    rng, reach = np.random.default_rng(data.draw(st.integers(0, 99))), data.draw(st.sampled_from([0, 0.1, 5]))
    places = np.stack([rng.uniform(-reach * n, (1 + reach) * n, points) for n in shape])
    places = np.round(places * 2) / 2 if data.draw(st.booleans()) else places
    places = places.astype(data.draw(st.sampled_from(["f8", "f4", "i4"])))
    compare(data.draw, "map_coordinates", shape, laid_out(places, data.draw(st.sampled_from([*LAYOUTS]))))


@fewer
@given(shape=shapes, order=st.integers(2, 5), mode=st.sampled_from(MODES), data=st.data())
def test_the_prefilter(tier, shape, order, mode, data):
    array = drawn_array(data.draw, shape, DTYPES, st.sampled_from([*LAYOUTS]))
    output = "c16" if array.dtype.kind == "c" else data.draw(st.sampled_from(["f8", "f8", "f4"]))
    axis = data.draw(st.none() | st.integers(-len(shape), len(shape) - 1))
    name, along = ("spline_filter", {}) if axis is None else ("spline_filter1d", {"axis": axis})
    result = getattr(ndimage, name)(array, order, output=output, mode=mode, **along)
    axes = range(len(shape)) if axis is None else [axis]
    expected = spline_coefficients(array, order, axes, mode)
    assert result.dtype == output
    # Each axis may magnify the rounding of the one before by up to 7.5.
    error = (2e-7 if output == "f4" else 1e-14) * 7.5 ** (len(axes) - 1) * np.abs(expected).max()
    np.testing.assert_allclose(result, expected, 0, error)
    if mode not in ("reflect", "nearest") or min(shape) > 24:
        theirs = getattr(scipy.ndimage, name)(array, order, output=output, mode=mode, **along)
        np.testing.assert_allclose(result, theirs, 0, error)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", range(2, 6))
def test_a_spline_passes_through_its_samples(tier, order, mode):
    spline = {"order": order, "mode": mode}
    for length in [*range(1, 9), 23, 70]:
        line = np.array([0.0, 255]) if length == 2 else noise(length, "f8")
        np.testing.assert_allclose(ndimage.shift(line, 0, **spline), line, 0, 1e-11)
        np.testing.assert_allclose(ndimage.map_coordinates(line, [range(length)], **spline), line, 0, 1e-11)
        expected = spline_coefficients(line, order, [0], mode)
        np.testing.assert_allclose(ndimage.spline_filter(line, **spline), expected, 0, 1e-11)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", range(2, 6))
def test_the_prefilter_truncates_only_what_is_not_whole(tier, order, mode):
    for dtype in DTYPES[2:-1]:
        for value in (1, 7, min(np.iinfo(dtype).max, 2**53 - 1)):
            assert (ndimage.spline_filter(np.full((5, 37), value, dtype), order, dtype, mode) == value).all()
    ramp = np.arange(1000, 1200)
    np.testing.assert_array_equal(ndimage.spline_filter(ramp, order, int, mode)[60:-60], ramp[60:-60])
    line = noise(50, "i4")
    expected = spline_coefficients(line, order, [0], mode).astype(int)
    np.testing.assert_array_equal(ndimage.spline_filter(line, order, int, mode), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", range(6))
def test_a_constant_stays_itself(tier, order, mode):
    constants = [(0.1, "f8"), (1, "f8"), (-1.9999e300, "f8"), (0.7, "f4"), (255, "u1"), (2**53 - 1, "i8")]
    for (value, dtype), shape in product(constants, [(41,), (9, 37), (7, 8, 3), (5, 6, 11), (3, 4, 3, 5)]):
        array, rank = np.full(shape, value, dtype), len(shape)
        level = array.flat[0].item()
        spline = {"order": order, "mode": mode, "cval": level, "output": "i8" if dtype == "i8" else "f8"}
        places = np.random.default_rng(0).uniform(-2, 9, (rank, 150))
        results = [
            ndimage.zoom(array, 1.37, **spline),
            ndimage.shift(array, 0.3, **spline),
            ndimage.affine_transform(array, np.eye(rank) * 0.7 + 0.03, **spline),
            ndimage.map_coordinates(array, places, **spline),
            ndimage.rotate(np.atleast_2d(array), 17, **spline),
            ndimage.spline_filter(array, max(order, 2), mode=mode),
            ndimage.zoom(array, 0.77, **spline | {"output": dtype}),
        ]
        assert [np.unique(result).tolist() for result in results] == [[level]] * len(results), (dtype, shape)


@pytest.mark.parametrize("order", range(1, 6))
def test_a_plateau_stays_level_beside_other_values(tier, order):
    array = noise((190, 190), "f8")
    array[10:180, 10:180] = 0.3
    assert (ndimage.zoom(array, 1.3, order=order)[110:135, 110:135] == 0.3).all()
    assert (ndimage.rotate(array, 20, reshape=False, order=order)[85:105, 85:105] == 0.3).all()


def test_an_infinity_stays_infinite(tier):
    array = np.ones((4, 20))
    array[1:3, 5:7] = np.inf
    assert_agrees("shift", array, 0.25, order=1)
    assert_agrees("affine_transform", array, [[1, 0.01], [0.01, 1]], 0.25, order=1)


@pytest.mark.parametrize("mode", ["constant", "wrap"])
@pytest.mark.parametrize("order", [0, 1, 3])
def test_rounding_pushes_no_coordinate_past_an_edge(tier, order, mode):
    spline = {"order": order, "mode": mode}
    for n, m in [(8, 26), (512, 224), *product(range(2, 30), range(2, 60, 3))]:
        ramp, step = np.arange(7.0, 7 + n), (n - 1) / (m - 1)
        for result in (
            ndimage.zoom(ramp, m / n, **spline),
            ndimage.affine_transform(ramp, [step], 0, (m,), **spline),
            ndimage.affine_transform(ramp, [-step], n - 1, (m,), **spline)[::-1],
            ndimage.affine_transform([ramp], [[0, 0], [step, 0]], 0, (m, 1), **spline)[:, 0],
        ):
            np.testing.assert_allclose(result[[0, -1]], ramp[[0, -1]], err_msg=f"{n} to {m}")
    assert ndimage.shift([7.0, 8, 9], 0.1 + 0.2 - 0.3, **spline)[0] == pytest.approx(7)


@pytest.mark.parametrize("order", [0, 1, 3])
def test_turns_keep_the_pixels_on_the_edges(tier, order):
    array = noise((9, 300), "f8")
    for quarters in range(1, 5):
        expected = np.rot90(array, quarters)
        cosine, sine = np.cos(quarters * np.pi / 2), np.sin(quarters * np.pi / 2)
        matrix = np.array([[cosine, sine], [-sine, cosine]])
        offset = (np.array(array.shape) - 1) / 2 - matrix @ (np.array(expected.shape) - 1) / 2
        turned = ndimage.affine_transform(array, matrix, offset, expected.shape, order=order)
        np.testing.assert_allclose(turned, expected, 0, 1e-9)
        np.testing.assert_allclose(ndimage.rotate(array, 90 * quarters, order=order), expected, 0, 1e-9)
    for side in range(3, 40, 2):  # the ends of the middle column land on the edges of the top and bottom rows
        turned = ndimage.rotate(np.ones((side, 4 * side + 1)), 60, order=order)
        row, column = np.array(turned.shape) // 2
        if turned.shape[0] % 2 and turned.shape[1] % 2:
            assert turned[[row - side + 1, row + side - 1], column].tolist() == [1, 1]


def test_coordinates_that_are_outside_stay_outside(tier):
    line = np.full(8, 7.0)
    assert ndimage.map_coordinates(line, [[-1e-300, np.nextafter(7, 8), 7]], order=1).tolist() == [0, 0, 7]
    assert ndimage.shift(line, 1e-12, order=1)[0] == 0
    assert ndimage.affine_transform(line, [[1e17]], -0.01, order=1)[0] == 0


@pytest.mark.parametrize(("dtype", "cval"), [("u8", -100), ("u1", 7.25), ("i1", 300), ("f4", 0.1), ("?", 5)])
def test_the_prefilter_pads_with_cval_itself(tier, dtype, cval):
    array, spline = noise((70, 300), dtype), {"mode": "grid-constant", "cval": cval}
    np.testing.assert_array_equal(ndimage.rotate(array, 0, **spline), array)
    assert_agrees("shift", array, (0.5, -2.25), output="f8", **spline)
    outside = ndimage.shift(array, 3, "f8", **spline)[:3]
    np.testing.assert_allclose(outside, cval, 0, 1e-14 * max(array.max(), 100))


def test_a_zoom_of_one_rounds_and_saturates_as_any_other():
    assert ndimage.zoom([2.7, 300, -4], 1, np.uint8, grid_mode=True).tolist() == [3, 255, 0]
    assert ndimage.zoom([2**60 + 1, -4], 1, np.uint64).tolist() == [2**60 + 1, 0]


def test_the_prefilter_truncates_after_each_axis():
    array = noise((30, 40), "f8")
    expected = scipy.ndimage.spline_filter(array, output="i4")
    np.testing.assert_array_equal(ndimage.spline_filter(array, output="i4"), expected)


def test_the_prefilter_in_slabs():
    array = noise((3, 300, 500), "u1")
    expected = scipy.ndimage.spline_filter(array, output="f4")
    np.testing.assert_allclose(ndimage.spline_filter(array, output="f4"), expected, 0, 1e-3)


@pytest.mark.parametrize("order", [0, 1, 3])
def test_widths_around_every_vector_and_tile(tier, order):
    for width in [*range(1, 35), 127, 128, 129, 4095, 4096, 4097]:
        array = noise((5, width), "f4")
        assert_agrees("zoom", array, (1.4, 1.3), order=order, mode="mirror", grid_mode=True)
        assert_agrees("shift", array, (0.3, -1.6), order=order, mode="grid-wrap")
        assert_agrees("affine_transform", array, [[1, 0.001], [0.2, 1]], order=order, mode="reflect")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", range(6))
def test_every_order_and_mode(tier, order, mode):
    spline = {"order": order, "mode": mode, "cval": 7.25}
    for shape, dtype in [((13, 21), "f8"), ((9, 11, 3), "u1"), ((8, 7, 10), "f4")]:
        array, rank = noise(shape, dtype), len(shape)
        assert_agrees("zoom", array, (1.5, 0.7, 1)[:rank], grid_mode=True, **spline)
        assert_agrees("shift", array, (-2.5, 30.2, 0.4)[:rank], **spline)
        assert_agrees("rotate", array, 45, **spline)
        assert_agrees("affine_transform", array, np.eye(rank) + 0.1, -1.5, **spline)


def test_sines_are_scipys():
    angles = np.concatenate([np.arange(-720, 721, 2.5), np.random.default_rng(0).uniform(-1e4, 1e4, 999)])
    expected = np.transpose([scipy.special.cosdg(angles), scipy.special.sindg(angles)])
    np.testing.assert_allclose([cosine_and_sine(angle) for angle in angles], expected, 5e-16, 0)
    assert_agrees("rotate", noise((40, 50), "f8"), np.float32(33), order=1)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", range(6))
def test_wild_coordinates_stay_inside(tier, order, mode):
    """The array lies among values that would show in any result."""
    wild = [np.nan, np.inf, -np.inf, 1e308, -1e308, 2.0**63, -(2.0**63), 2.0**52 + 1, 2.0**31, -1e-300, 2]
    array = np.full((40, 40), 1e30)[15:20, 15:24]
    array[...] = 1
    spline = {"order": order, "mode": mode, "cval": 1, "prefilter": False}
    results = [ndimage.map_coordinates(array, np.meshgrid(wild, wild), **spline)]
    for value in wild:
        results.append(ndimage.shift(array, value, **spline))
        results.append(ndimage.affine_transform(array, [value, value], **spline))
        results.append(ndimage.affine_transform(array, [[value, 1], [0, value]], value, **spline))
    values = np.concatenate(results, axis=None)
    if order and mode in ("nearest", "grid-constant"):
        values = values[~np.isnan(values)]
    np.testing.assert_allclose(values, 1)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", [0, 1, 3])
def test_nan_spreads_as_in_scipy(tier, order, mode):
    array = noise((20, 30, 3), "f8")
    spline = {"order": order, "mode": mode, "prefilter": False}
    assert_agrees("zoom", array, (1.5, 0.7, 1), cval=np.nan, **spline)
    array[7, 9, 1] = np.nan
    assert_agrees("zoom", array, (1.5, 0.7, 1), **spline)
    assert_agrees("zoom", array, (0.8, 0.7, 1), **spline)
    assert_agrees("shift", array, (2, 0, 0), **spline)
    assert_agrees("rotate", array, 20, **spline)
    if platform.machine() in ("x86_64", "AMD64"):  # SciPy casts the NaN to an index, which elsewhere is 0
        assert_agrees("map_coordinates", array[..., 0], [[np.nan, 1], [2, np.nan]], **spline)
    assert_agrees("shift", array, 0.5, order=order, mode=mode)


@pytest.mark.parametrize(("output", "cval"), [("f8", 0), ("f8", np.nan), ("i2", 0)])
def test_a_small_patch_does_not_search_the_whole_input(monkeypatch, output, cval):
    array, search = noise((100, 100, 3), "f8"), _resampling._all_finite
    array[7, 9, 1] = np.nan if output == "f8" else 0

    def search_little(values):
        assert values.size < array.size
        return search(values)

    monkeypatch.setattr(_resampling, "_all_finite", search_little)
    patch = ([1, 1, 1], (5.5, 7.5, 0), (8, 8, 3))
    assert_agrees("affine_transform", array, *patch, output=output, order=1, cval=cval)


def test_rotating_swapped_channels_that_are_broadcast():
    array = np.broadcast_to(noise((6, 1, 3), "f8").astype(np.dtype("f8").newbyteorder()), (6, 7, 3))
    assert_agrees("rotate", array, 20, output="f8", order=1)


def test_rounding_and_saturation(tier):
    values = np.tile([-1e30, -2.5, -0.5, -0.4, 0.5, 1.5, 2.5, 1e30, np.nan], 9)
    for dtype in DTYPES[2:-1]:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        expected = [low, max(-3, low), max(-1, low), 0, 1, 2, 3, high, 0] * 9
        assert ndimage.shift(values, 0, dtype, order=0).tolist() == expected


def test_order_0_keeps_64_bit_integers(tier):
    array = np.full((9, 20), 2**53 + 1)
    assert (ndimage.zoom(array, 2, order=0) == 2**53 + 1).all()
    assert (ndimage.rotate(array, 90, order=0) == 2**53 + 1).all()


def test_booleans(tier):
    mask = noise((30, 40), "?")
    assert_agrees("zoom", mask, 1.7, order=0)
    assert_agrees("rotate", mask, 17, order=0, cval=1)
    assert_agrees("zoom", mask, 1.7, order=1, output="f8")
    for order in (1, 3):
        assert ndimage.rotate(np.ones_like(mask), 17, order=order, mode="mirror").all()
        np.testing.assert_array_equal(ndimage.rotate(mask, 90, order=order), np.rot90(mask))


def test_complex_input_keeps_grid_mode():
    array = noise((9, 11), "c16")
    result = ndimage.zoom(array, 2, mode="grid-constant", cval=1 + 2j, grid_mode=True)
    expected = scipy.ndimage.zoom(array.imag, 2, mode="grid-constant", cval=2, grid_mode=True)
    np.testing.assert_allclose(result.imag, expected, atol=1e-11)


@pytest.mark.parametrize("order", [0, 1, 3])
def test_the_output_may_be_an_input(order):
    for shape in [(40, 50), (20, 30, 3)]:
        places = np.indices(shape)[:, ::-1] * 0.9
        for name, *arguments in [
            ("shift", 1.5),
            ("shift", 0),
            ("rotate", 30, (0, 1), False),
            ("map_coordinates", places),
        ]:
            array = noise(shape, "f8")
            expected = getattr(ndimage, name)(array, *arguments, order=order)
            result = getattr(ndimage, name)(array, *arguments, output=array[::-1], order=order)
            np.testing.assert_allclose(result, expected, atol=1e-11)
        result = ndimage.map_coordinates(noise(shape, "f8"), places, places[0, ::-1], order)
        np.testing.assert_allclose(result, expected, atol=1e-11)


def test_empty_arrays():
    assert ndimage.zoom(np.ones((0, 5)), 2, mode="nearest").shape == (0, 10)
    assert ndimage.spline_filter(np.ones((0, 5)), output="f4").shape == (0, 5)
    assert ndimage.map_coordinates(np.ones((0, 5)), [[0, 1], [0, 1]], cval=3).tolist() == [3, 3]


@pytest.mark.parametrize("order", [0, 1, 3])
def test_threads_change_nothing(tier, order):
    array = noise((3, 150, 1100), "f8")

    def results():
        yield ndimage.zoom(array, (1.5, 0.8, 2), order=order)
        yield ndimage.affine_transform(array, np.eye(3) + 0.002, order=order, mode="mirror")

    with fastops.use_threads(1):
        alone = list(results())
    with fastops.use_threads(3):
        for result, expected in zip(results(), alone, strict=True):
            np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("shape", [(1000, 1000), (60, 128, 128), (10**6,)])
@pytest.mark.parametrize("order", [0, 1, 3])
def test_memory_is_the_coefficients_alone(shape, order):
    array = noise(shape, "u1")
    output, allowed = np.empty_like(array), 8 * array.size * (order > 1) + 1.5e6
    matrix = np.eye(len(shape)) + 0.01
    with fastops.use_threads(1):
        assert peak_memory(lambda: ndimage.shift(array, 1.5, output, order)) < allowed
        assert peak_memory(lambda: ndimage.zoom(array, 0.01, None, order)) < allowed
        assert peak_memory(lambda: ndimage.affine_transform(array, matrix, 0, None, output, order)) < allowed


A = np.ones((4, 5))


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("zoom", {"zoom": 1, "order": 6}, RuntimeError, "order is 6"),
        ("zoom", {"zoom": 2}, RuntimeError, "output shape not correct"),
        ("zoom", {"zoom": -1}, ValueError, "negative dimensions"),
        ("zoom", {"zoom": np.nan}, ValueError, "zoom must be finite"),
        ("zoom", {"zoom": (1, 2, 3)}, RuntimeError, "zoom has 3 values"),
        ("shift", {"shift": "1"}, TypeError, "shift must be a real number"),
        ("shift", {"shift": 1, "order": 1.5}, TypeError, "order is 1.5"),
        ("shift", {"shift": 1, "mode": "edge"}, RuntimeError, "mode is 'edge'"),
        ("shift", {"shift": 1, "cval": 1j}, TypeError, "cval must be"),
        (
            "shift",
            {"shift": 1, "input": A.astype("i1"), "cval": np.nan, "mode": "grid-constant"},
            ValueError,
            "cval is",
        ),
        ("shift", {"shift": 1, "input": 3.0}, RuntimeError, "input has 0 axes"),
        ("rotate", {"angle": 5, "axes": (0, 2)}, ValueError, "invalid rotation plane"),
        ("rotate", {"angle": 5, "axes": (0, -2)}, ValueError, "invalid rotation plane"),
        ("rotate", {"angle": 5, "axes": 1}, TypeError, "axes must be a sequence"),
        ("affine_transform", {"matrix": [1, 1], "output_shape": 5}, TypeError, "output_shape must be a"),
        ("rotate", {"angle": np.inf}, ValueError, "angle must be finite"),
        ("affine_transform", {"matrix": np.ones((3, 3))}, ValueError, "must end in the row"),
        ("affine_transform", {"matrix": [1, 2, 3]}, RuntimeError, "number of rows"),
        ("affine_transform", {"matrix": np.ones((2, 4))}, RuntimeError, "number of columns"),
        ("map_coordinates", {"coordinates": np.ones((3, 4, 5))}, RuntimeError, "coordinates is"),
        ("map_coordinates", {"coordinates": np.ones((2, 4, 5), complex)}, TypeError, "coordinates has dtype"),
        ("spline_filter", {"order": 1}, RuntimeError, "order is 1"),
        ("spline_filter1d", {"axis": 2}, np.exceptions.AxisError, "axis 2"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(name, arguments, error, message):
    output = np.full_like(A, 77)
    with pytest.raises(error, match=message):
        getattr(ndimage, name)(**{"input": A, "output": output} | arguments)
    assert (output == 77).all()


def test_a_tiny_weight_on_a_huge_constant_counts():
    options = {"order": 3, "mode": "grid-constant", "cval": 1e30, "prefilter": False}
    arguments = np.ones((6, 6)), [[1 - 1e-6], [2.5]]
    expected = scipy.ndimage.map_coordinates(*arguments, **options)
    assert expected > 1e10
    np.testing.assert_allclose(ndimage.map_coordinates(*arguments, **options), expected, rtol=1e-6)


def test_a_ragged_matrix_is_named():
    with pytest.raises(ValueError, match="matrix must be an array"):
        ndimage.affine_transform(np.ones((2, 2)), [[1, 0], [1]])
