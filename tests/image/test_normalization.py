"""Statistics and rescalings against NumPy in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastops import image
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, laid_out

DTYPES = ["u1", "u2", "f4", "f8"]
shapes = st.one_of(
    st.tuples(st.integers(1, 70), st.integers(1, 300)),
    st.tuples(st.integers(1, 90), st.integers(1, 90), st.integers(1, 5)),
    st.lists(st.integers(1, 7), max_size=4).map(tuple),
    st.sampled_from([(700, 801), (300, 401, 3), (9, 5000), (2, 50, 60, 3)]),
)


@st.composite
def reductions(draw):
    pixels = noise(draw(shapes), draw(st.sampled_from(DTYPES)), draw(st.integers(0, 99)))
    chosen = tuple(
        axis - pixels.ndim * draw(st.booleans()) for axis in range(pixels.ndim) if draw(st.booleans())
    )
    axis = draw(st.sampled_from([None, chosen, *chosen[:1]]))
    return laid_out(pixels, draw(st.sampled_from(["C", *LAYOUTS]))), axis


@given(reduction=reductions())
def test_statistics(tier, reduction):
    pixels, axis = reduction
    for found, reduce in zip(
        image.statistics(pixels, axis=axis), (np.min, np.max, np.mean, np.std), strict=True
    ):
        expected = reduce(pixels.astype(float), axis)
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-11)


def scaled(pixels, axis, to_range):
    values = pixels.astype(float)
    reduce = {"axis": axis, "keepdims": True}
    centre = values.min(**reduce) if to_range else values.mean(**reduce)
    spread = values.max(**reduce) - centre if to_range else values.std(**reduce)
    return np.where(spread == 0, 0.5 * to_range, (values - centre) / np.where(spread == 0, 1, spread))


@pytest.mark.parametrize("operator", [image.normalize, image.standardize])
@given(reduction=reductions(), out=st.sampled_from([None, "in place", *LAYOUTS]))
def test_rescaling(tier, operator, reduction, out):
    pixels, axis = reduction
    expected = scaled(pixels, axis, operator is image.normalize)
    dtype = np.float64 if pixels.itemsize == 8 else np.float32
    if out == "in place":
        out = pixels if pixels.dtype.kind == "f" else None
    elif out is not None:
        out = laid_out(np.full(pixels.shape, np.nan, dtype), out)
    result = operator(pixels, axis=axis, out=out)
    assert result is out or (out is None and result.dtype == dtype)
    np.testing.assert_allclose(result, expected, rtol=0, atol=2e-6 if dtype == np.float32 else 1e-9)


@pytest.mark.parametrize("dtype", DTYPES)
def test_normalize_reaches_exactly_zero_and_one(tier, dtype):
    result = image.normalize(noise((500, 7), dtype), axis=1)
    assert (result.min(axis=1) == 0).all()
    assert (result.max(axis=1) == 1).all()


@pytest.mark.parametrize(
    ("dtype", "value"), [("u1", 7), ("u2", 65535), ("f4", 0.1), ("f8", 0.1), ("f8", 1e300)]
)
def test_a_constant_image(tier, dtype, value):
    flat = np.full((37, 301), value, dtype)
    assert tuple(image.statistics(flat)) == (float(flat[0, 0]),) * 3 + (0,)
    assert (image.normalize(flat) == 0.5).all()
    assert (image.standardize(flat) == 0).all()


def test_a_large_mean_does_not_swallow_the_spread(tier):
    assert image.statistics([[1e9, 1e9 + 1, 1e9 + 2]]).std == pytest.approx(0.816496580927726, rel=1e-12)
    narrow = np.tile(np.float32([1e7, 1e7 + 1]), 500)
    np.testing.assert_allclose(image.standardize(narrow), np.tile([-1, 1], 500), atol=1e-6)


def test_an_outlier_in_the_first_pixel_costs_no_accuracy(tier):
    values = noise(300_000, float)
    values[0] = 1e7
    assert image.statistics(values).std == pytest.approx(values.std(), rel=1e-13)


@pytest.mark.parametrize(("dtype", "unit"), [("f4", 3e38), ("f4", 1e-44), ("f8", 1.7e308), ("f8", 1e-310)])
def test_values_at_the_ends_of_the_range(tier, dtype, unit):
    signs = np.tile([-1, 1], 100)
    values = (signs * unit).astype(dtype)
    assert image.statistics(values).std == pytest.approx(float(values[1]), rel=1e-6, abs=0)
    np.testing.assert_array_equal(image.normalize(values), signs > 0)
    np.testing.assert_allclose(image.standardize(values), signs, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("row", [0, 1, 63, 64, 2000, 4098])
def test_a_nan_spoils_its_own_channel_only(tier, dtype, row):
    pixels = noise((4099, 3), dtype)
    pixels[row, 1] = np.nan
    assert np.isnan(tuple(image.statistics(pixels))).all()
    assert np.isnan(tuple(image.statistics(pixels, axis=0))).tolist() == [[False, True, False]] * 4
    for operator in (image.normalize, image.standardize):
        assert (np.isnan(operator(pixels, axis=0)) == [False, True, False]).all()


def test_an_infinity_gives_what_numpy_does(tier):
    values = noise(1000, "f4")
    values[[0, 500]] = np.inf
    np.testing.assert_array_equal(tuple(image.statistics(values)), (values.min(), np.inf, np.inf, np.nan))


def test_empty_arrays():
    assert image.normalize(np.empty((0, 5))).shape == (0, 5)
    assert image.statistics(np.empty((0, 5)), axis=1).mean.shape == (0,)
    with pytest.raises(ValueError, match="no pixels"):
        image.statistics(np.empty((0, 5)))


@pytest.mark.parametrize(
    ("axis", "error", "message"),
    [
        (2, np.exceptions.AxisError, "axis 2"),
        ((0, -2), ValueError, "twice"),
        (0.5, TypeError, "axis must be"),
    ],
)
def test_a_bad_axis(axis, error, message):
    with pytest.raises(error, match=message):
        image.standardize(np.ones((3, 3)), axis=axis)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_normalizing_an_infinity_gives_what_numpy_does(tier, dtype):
    np.testing.assert_array_equal(image.normalize(np.array([1, np.inf, 2], dtype)), [0, np.nan, 0])
    assert np.isnan(image.normalize(np.array([1, -np.inf, 2], dtype))).all()


def test_standardize_centres_on_a_mean_that_no_float64_holds(tier):
    np.testing.assert_allclose(image.standardize([1e15, 1e15 + 1, 1e15 + 1]), np.array([-2, 1, 1]) / 2**0.5)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("late", [0, -1])
def test_the_search_for_extremes_ends_only_at_both_ends_of_the_type(tier, dtype, late):
    top = np.iinfo(dtype).max
    pixels = noise((2, 700_000), dtype).clip(1, top - 1)
    pixels[0, :2] = (top, 1) if late == 0 else (0, 1)
    pixels[0, -1] = 0 if late == 0 else top
    for axis in (None, 1):
        np.testing.assert_allclose(image.normalize(pixels, axis=axis), scaled(pixels, axis, True), atol=2e-7)
    pixels[0, :2] = 0, top
    for axis in (None, 1):
        np.testing.assert_allclose(image.normalize(pixels, axis=axis), scaled(pixels, axis, True), atol=2e-7)
