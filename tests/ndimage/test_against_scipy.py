"""Random calls, at odd and realistic sizes, give SciPy's results, to the bit but for the sums of boxes."""

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import _nd_image

import fastops
from fastops import ndimage
from fastops.runner.references.borders import MODES
from tests import portable_scipy
from tests.bitwise import assert_same_bits
from tests.inputs import SCENES, noise, scene
from tests.memory_layouts import LAYOUTS, laid_out
from tests.portable_scipy import X86

pytestmark = pytest.mark.usefixtures("tier", "portable_scipy")

REAL = ["f4", "f8", "u1", "u2", "i2", "i1", "i4", "u4", "i8", *["u8"] * X86]
modes = st.sampled_from([*MODES, "grid-mirror", "grid-wrap", "grid-constant"])
short, medium = st.integers(1, 9), st.integers(1, 70)
shapes = st.one_of(
    st.tuples(medium, st.integers(1, 300)),
    st.tuples(st.integers(1, 300), medium, st.integers(1, 4)),
    st.tuples(short, medium, medium),
    st.tuples(st.integers(1, 6000)),
    st.tuples(short, short, short, short),
    st.sampled_from([(240, 321), (130, 1031, 3), (37, 4500), (3000, 3)]),
)


def one_or_each(values, count):
    return st.one_of(values, st.tuples(*[values] * count))


def origins(size):
    return st.integers(-(size // 2), (size - 1) // 2)


def some_axes(draw, ndim):
    if draw(st.booleans()):
        return None, list(range(ndim))
    axes = draw(st.lists(st.integers(0, ndim - 1), min_size=1, unique=True))
    return axes, axes


def weights_of(draw, shape, is_complex):
    weights = noise(shape, complex if is_complex else float, draw(st.integers(0, 99))) / 50 / np.prod(shape)
    kind = draw(st.sampled_from(["any", "even", "odd", "sparse", "whole"]))
    return {
        "any": weights,
        "even": weights + np.flip(weights),
        "odd": weights - np.flip(weights),
        "sparse": weights * (weights.real > 0),
        "whole": np.round(weights * np.prod(shape)),
    }[kind]


def compare(draw, name, shape, arguments, gain, complex_weights=False, dtypes=(*REAL, "?", "c8", "c16")):
    """`gain` bounds the sum of the weights' magnitudes."""
    given, kind = np.dtype(draw(st.sampled_from(dtypes))), draw(st.sampled_from(SCENES))
    is_complex, is_box = complex_weights or given.kind == "c", name.startswith("uniform")
    cvals = [0.0, 3.0, -7.25] + [2 - 5j] * (given.kind == "c")
    arguments["cval"] = draw(st.sampled_from(cvals))
    outputs = ["c8", "c16"] if is_complex else REAL
    # Where SciPy's running sum rounds, its residue decides how a whole number is truncated, and wraps.
    sums_round = is_box and (given.kind in "fc" or (given.itemsize == 8 and kind != "noise"))
    if sums_round and not is_complex:
        outputs = ["f4", "f8"]
    elif is_box and not is_complex and (given.kind == "i" or arguments["cval"] < 0):
        outputs = [one for one in outputs if one != "u8"]  # negative means would wrap to nearly 2**64
    dtype = draw(st.one_of(st.none(), st.sampled_from(outputs)))
    if (
        is_box
        and given.kind in "iu"
        and given.itemsize == 8
        and dtype is None
        and given.str[1:] not in outputs
    ):
        dtype = "f8"
    if not X86 and np.dtype(dtype or given).str[1:] not in ("f4", "f8", "c8", "c16", "i8"):
        kind = "noise"  # SciPy's cast from beyond 32 bits differs between its vector loop and the loop's tail
    # Without a pass it is one of NumPy's casts, which outside the type's range depend on the layout.
    only_casts = not np.any(arguments.get("sigma", 1)) and given.kind == "f" and dtype == "u4"
    kind = "noise" if only_casts else kind
    array = scene(kind, shape, given, draw(st.integers(0, 99)))
    if (only_casts or not X86) and array.dtype.kind == "f" and dtype in ("u1", "u2", "u4"):
        array = np.asarray(np.abs(array))  # a filter of no axes is one of NumPy's casts
    with np.errstate(all="ignore"):
        expected = getattr(scipy.ndimage, name)(array, output=dtype, **arguments)
    source = laid_out(array, draw(st.sampled_from(list(LAYOUTS))))
    output = draw(st.sampled_from(["new", "in place", *LAYOUTS]))
    if output == "in place" and expected.dtype == array.dtype:
        output = source
    else:
        output = laid_out(np.full_like(expected, 77), output) if output in LAYOUTS else dtype
    precision = draw(st.sampled_from(["exact", "exact", "fast"])) if kind == "noise" else "exact"
    threads = draw(st.sampled_from([1, 3]))
    with fastops.use_threads(threads), fastops.use_precision(precision), np.errstate(all="ignore"):
        result = getattr(ndimage, name)(source, output=output, **arguments)

    if isinstance(output, np.ndarray):
        assert result is output
    else:
        assert result.dtype == expected.dtype
    if output is not source:
        np.testing.assert_array_equal(source, array)
    floats = given.kind in "fc" and expected.dtype.kind in "fc"
    if (precision == "fast" and floats) or (is_box and expected.dtype.kind in "fc"):
        narrow = expected.dtype.char in "fF" or given.char == "F" or (given.char == "f" and not is_box)
        bound = 1e-13 if not narrow else 1e-5 if precision == "fast" else 2e-7
        largest = max(np.abs(array.astype(complex)).max(), 8)
        np.testing.assert_allclose(result, expected, rtol=0, atol=bound * gain * largest)
    else:
        assert_same_bits(result, expected)


@pytest.mark.skipif(portable_scipy.FUSES, reason="this SciPy is not the one to imitate")
@given(data=st.data(), shape=shapes, size=st.integers(1, 9), mode=st.integers(0, 4))
def test_the_stand_ins_for_a_scipy_that_fuses_are_right(data, shape, size, mode):
    draw = data.draw
    array = scene(draw(st.sampled_from(SCENES)), shape, draw(st.sampled_from(["f4", "f8", "i2", "i8"])))
    weights, origin = weights_of(draw, (size,), False), draw(origins(size))
    cube = weights_of(draw, (min(2, *shape),) * len(shape), False)
    for name, before, after in (
        ("correlate1d", (weights, 0), origin),
        ("correlate", (cube,), [0] * len(shape)),
    ):
        ours, theirs = np.empty_like(array), np.empty_like(array)
        getattr(portable_scipy, f"unfused_{name}")(array, *before, ours, mode, 3.5, after)
        getattr(_nd_image, name)(array, *before, theirs, mode, 3.5, after)
        assert_same_bits(ours, theirs)


@pytest.mark.parametrize("name", ["correlate1d", "convolve1d"])
@given(data=st.data(), shape=shapes, size=st.integers(1, 24), mode=modes)
def test_weights_along_an_axis(name, data, shape, size, mode):
    draw = data.draw
    is_complex = draw(st.integers(0, 5)) == 5
    weights = weights_of(draw, (size,), is_complex)
    axis = draw(st.integers(-len(shape), len(shape) - 1))
    arguments = {"weights": weights, "axis": axis, "mode": mode, "origin": draw(origins(size))}
    compare(draw, name, shape, arguments, np.abs(weights).sum(), is_complex)


@pytest.mark.parametrize("name", ["correlate", "convolve"])
@given(data=st.data(), shape=shapes, mode=modes)
def test_weights_over_axes(name, data, shape, mode):
    draw = data.draw
    axes, chosen = some_axes(draw, len(shape))
    # SciPy reads outside the array under a window several times longer than it.
    longest = {1: 40, 2: 9, 3: 4, 4: 3}[len(chosen)]
    sizes = {axis: draw(st.integers(1, min(longest, 2 * shape[axis]))) for axis in sorted(chosen)}
    is_complex = draw(st.integers(0, 5)) == 5
    weights = weights_of(draw, tuple(sizes.values()), is_complex)
    origin = [draw(origins(sizes[axis])) for axis in (chosen if len(chosen) < len(shape) else sizes)]
    arguments = {"weights": weights, "axes": axes, "mode": mode, "origin": origin}
    compare(draw, name, shape, arguments, np.abs(weights).sum(), is_complex)


@given(data=st.data(), shape=shapes)
def test_gaussian_filter(data, shape):
    draw = data.draw
    axes, chosen = some_axes(draw, len(shape))
    arguments = {
        "sigma": draw(one_or_each(st.sampled_from([1, 2.0, 0, 0.7, np.float32(1.3), 5.5]), len(chosen))),
        "order": draw(one_or_each(st.sampled_from([0, 0, 1, 2, 3]), len(chosen))),
        "mode": draw(one_or_each(modes, len(chosen))),
        "truncate": draw(st.sampled_from([4.0, 2.5])),
        "radius": draw(one_or_each(st.sampled_from([None, None, 0, 3]), len(chosen))),
        "axes": axes,
    }
    compare(draw, "gaussian_filter", shape, arguments, 4 if np.any(arguments["order"]) else 1)


@given(data=st.data(), shape=shapes, sigma=st.floats(0.5, 45), order=st.integers(0, 4), mode=modes)
def test_gaussian_filter1d(data, shape, sigma, order, mode):
    axis = data.draw(st.integers(0, len(shape) - 1))
    arguments = {"sigma": sigma, "order": order, "axis": axis, "mode": mode}
    compare(data.draw, "gaussian_filter1d", shape, arguments, 30 if order else 1)


@given(data=st.data(), shape=shapes)
def test_uniform_filter(data, shape):
    draw = data.draw
    axes, chosen = some_axes(draw, len(shape))
    sizes = [draw(st.one_of(st.integers(1, 12), st.integers(1, 200))) for _ in chosen]
    arguments = {
        "size": sizes,
        "origin": [draw(origins(size)) for size in sizes],
        "mode": draw(one_or_each(modes, len(chosen))),
        "axes": axes,
    }
    compare(draw, "uniform_filter", shape, arguments, 1)


@given(data=st.data(), shape=shapes, size=st.one_of(medium, st.integers(1, 5000)), mode=modes)
def test_uniform_filter1d(data, shape, size, mode):
    axis = data.draw(st.integers(0, len(shape) - 1))
    arguments = {"size": size, "axis": axis, "mode": mode, "origin": data.draw(origins(size))}
    compare(data.draw, "uniform_filter1d", shape, arguments, 1)


@pytest.mark.parametrize("name", ["sobel", "prewitt"])
@given(data=st.data(), shape=shapes)
def test_edges(name, data, shape):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    arguments = {"axis": axis, "mode": data.draw(one_or_each(modes, len(shape)))}
    compare(data.draw, name, shape, arguments, 4 ** len(shape) / 2, dtypes=[*REAL, "c8"])


@given(data=st.data(), shape=shapes)
def test_laplace(data, shape):
    axes, chosen = some_axes(data.draw, len(shape))
    arguments = {"axes": axes, "mode": data.draw(one_or_each(modes, len(chosen)))}
    compare(data.draw, "laplace", shape, arguments, 4 * len(chosen), dtypes=[*REAL, "c16"])


@pytest.mark.parametrize("name", ["gaussian_laplace", "gaussian_gradient_magnitude"])
@given(data=st.data(), shape=shapes)
def test_gaussian_derivatives(name, data, shape):
    draw = data.draw
    axes, chosen = some_axes(draw, len(shape))
    count = len(chosen) if name == "gaussian_laplace" else len(shape)
    arguments = {
        "sigma": draw(one_or_each(st.sampled_from([1, 0.8, 2.5, 0]), count)),
        "mode": draw(one_or_each(modes, len(chosen))),
        "truncate": draw(st.sampled_from([4.0, 3.0])),
        "axes": axes,
    }
    compare(draw, name, shape, arguments, 2 * len(chosen), dtypes=REAL)


@pytest.mark.parametrize("name", ["generic_laplace", "generic_gradient_magnitude"])
@given(data=st.data(), shape=shapes)
def test_generic_derivatives(name, data, shape):
    def derivative(array, axis, output, mode, cval, scale, *, offset):
        return scipy.ndimage.correlate1d(array, [-scale, offset, scale], axis, output, mode, cval)

    axes, chosen = some_axes(data.draw, len(shape))
    arguments = {
        "derivative2" if name == "generic_laplace" else "derivative": derivative,
        "extra_arguments": (0.25,),
        "extra_keywords": {"offset": 0.125},
        "mode": data.draw(one_or_each(modes, len(chosen))),
        "axes": axes,
    }
    compare(data.draw, name, shape, arguments, len(chosen), dtypes=REAL)
