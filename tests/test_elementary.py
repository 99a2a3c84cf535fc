"""The elementary functions of `fastops.elementwise`: their accuracy, special values and interface."""

import math
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from scipy import special

import fastops
from fastops import elementwise
from tests.bitwise import assert_same_bits
from tests.memory_layouts import LAYOUTS, fenced, laid_out
from tests.processes import ROOT
from tests.ulps import BINARY, UNARY, hard_arguments, true_values, ulps

every_function = pytest.mark.parametrize("name", [*UNARY, "sqrt", *BINARY])
both_dtypes = pytest.mark.parametrize("dtype", ["f4", "f8"])


def peer(name, *arguments):
    with np.errstate(all="ignore"):
        return np.asarray((special.erf if name == "erf" else getattr(np, name))(*arguments))


def special_arguments(name, dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 2, 2.5, 3, 1000, 1001, info.max, np.inf, np.nan]
    sizes += [2.0**info.nmant - 0.5, 2.0**info.nmant + 1, 2.0 ** (info.nmant + 1) + 2]
    values = np.array([*sizes, *(-size for size in sizes)], dtype)
    return [values.repeat(len(values)), np.tile(values, len(values))] if name in BINARY else [values]


@cache
def sample(name, dtype):
    arguments = hard_arguments(name, dtype, 1000 if dtype == "f8" else 20_000)
    return arguments, true_values(name, *arguments)


@pytest.mark.parametrize("name", UNARY + BINARY)
@both_dtypes
def test_the_error_is_below_2_ulp(tier, name, dtype):
    arguments, truth = sample(name, dtype)
    errors = ulps(getattr(elementwise, name)(*arguments), truth)
    assert errors.max() < 2, [one[errors.argmax()] for one in arguments]


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_the_true_values_agree_with_mpmath(name):
    mp = pytest.importorskip("mpmath").mp
    function = getattr(mp, name.replace("arc", "a"))
    function = (lambda x: mp.sign(x) * mp.cbrt(abs(x))) if name == "cbrt" else function
    arguments = hard_arguments(name, "f8", 20)
    with mp.workprec(100):
        for truth, *values in zip(true_values(name, *arguments), *arguments, strict=True):
            if 1e-290 < abs(truth) < 1e300:
                found = mp.mpf(float(truth)) + float(truth - float(truth))
                assert abs(found / function(*map(float, values)) - 1) < 2**-57


@pytest.mark.slow
def test_the_coefficients_are_those_that_the_tool_prints():
    printed = subprocess.check_output([sys.executable, ROOT / "tools/fit_polynomials.py"], text=True)
    header = (ROOT / "fastops/_kernels/simd/coefficients.hpp").read_text()
    assert printed.partition("\n\n")[2] in header


@every_function
@both_dtypes
def test_special_values_are_numpys(tier, name, dtype):
    arguments = special_arguments(name, dtype)
    found = getattr(elementwise, name)(*arguments)
    with np.errstate(over="ignore"):
        right = peer(name, *(one.astype("f8") for one in arguments)).astype(dtype)
    exact = ~np.isfinite(right) | (right == 0) | (name == "sqrt")
    assert_same_bits(found[exact], right[exact])
    np.testing.assert_array_max_ulp(found[~exact], right[~exact], 4)


@both_dtypes
def test_results_that_are_floats_are_exact(tier, dtype):
    def check(name, right, *arguments):
        found = getattr(elementwise, name)(*(np.array(one, dtype) for one in arguments))
        assert_same_bits(found, np.array(right, dtype))

    info = np.finfo(dtype)
    for name, x, right in [("exp", 0, 1), ("log", 1, 0), ("cos", 0, 1), ("arccos", 1, 0), ("tanh", 30, 1)]:
        check(name, right, x)
    check("erf", [-1, 1], [-6, 6])
    check("sin", 1, np.pi / 2)
    check("arcsin", np.pi / 2, 1)
    check("arccos", [np.pi / 2, np.pi], [0, -1])
    check("arctan2", np.pi / 4 * np.arange(5), [0, 1, 1, 1, 0], [1, 1, 0, -1, -1])
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    check("power", np.ldexp(1.0, exponents), 2, exponents)
    whole = [(a, k) for a in range(-300, 300) for k in range(40) if abs(a) ** k < 2**info.nmant]
    check("power", [a**k for a, k in whole], *zip(*whole, strict=True))
    n = np.arange(1.0, 250)
    check("power", n, n**2, np.full(len(n), 0.5))
    check("cbrt", n, n**3)
    check("hypot", 5 * n, 3 * n, 4 * n)
    (x,) = hard_arguments("cbrt", dtype, 5000)
    check("power", x, x, np.ones_like(x))
    check("hypot", abs(x), x, 0)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf"])
@both_dtypes
def test_bounded_functions_stay_within_1(tier, name, dtype):
    near_peaks = np.arange(200)[:, None] * np.pi / 2 + np.linspace(-1, 1, 51) ** 9 / 100
    x = np.append(near_peaks, np.linspace(3, 21, 10_000)).astype(dtype)
    assert abs(getattr(elementwise, name)(x)).max() == 1


@every_function
@both_dtypes
def test_a_result_depends_on_neither_its_place_nor_its_neighbours(tier, name, dtype):
    function = getattr(elementwise, name)
    pairs = zip(hard_arguments(name, dtype, 300), special_arguments(name, dtype), strict=True)
    arguments = [np.concatenate(pair) for pair in pairs]
    order = np.random.default_rng(0).permutation(len(arguments[0]))
    arguments = [one[order] for one in arguments]
    mixed = function(*arguments)
    assert_same_bits(function(*(one.repeat(32) for one in arguments)), mixed.repeat(32))
    for length in (0, *range(2, 67)):
        parts = [fenced(one[5 : 5 + length]) for one in arguments]
        assert_same_bits(function(*parts, out=parts[length % len(parts)]), mixed[5 : 5 + length])


@pytest.mark.parametrize("name", ["log", "sqrt", "power", "arctan2"])
@pytest.mark.parametrize("layout", LAYOUTS)
@both_dtypes
def test_strides_and_threads_change_nothing(tier, name, layout, dtype):
    function = getattr(elementwise, name)
    arguments = np.random.default_rng(0).uniform(0, 9, (1 + (name in BINARY), 101, 1003)).astype(dtype)
    with fastops.use_threads(1):
        right = function(*arguments)
    with fastops.use_threads(3):
        assert_same_bits(function(*(laid_out(one, layout) for one in arguments)), right)
        out = laid_out(np.zeros_like(right), layout)
        assert function(*arguments, out=out) is out
    assert_same_bits(out, right)


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("shape", [(), (70,), (9, 1)])
def test_broadcasting_changes_nothing(tier, name, shape):
    rng, function = np.random.default_rng(0), getattr(elementwise, name)
    whole, part = rng.uniform(0, 9, (9, 70)), np.asarray(rng.uniform(0, 9, shape))
    spread = np.broadcast_to(part, whole.shape).copy()
    assert_same_bits(function(whole, part), function(whole, spread))
    assert_same_bits(function(part, whole), function(spread, whole))


@pytest.mark.parametrize("exponent", [2, 0.5, -1, 1, 0])
@both_dtypes
def test_the_simplest_powers_have_the_bits_of_numpys_operator(tier, exponent, dtype):
    x = np.append(hard_arguments("cbrt", dtype, 500), special_arguments("cbrt", dtype))
    with np.errstate(all="ignore"):
        right = x**exponent
    assert_same_bits(elementwise.power(x, exponent), right)
    assert_same_bits(elementwise.power(x[::-1], np.array([exponent], dtype)), right[::-1])
    assert elementwise.power(x, np.full((1, 1), exponent, dtype)).shape == (1, len(x))


@pytest.mark.parametrize("name", ["exp", "sqrt", "erf", "hypot"])
@pytest.mark.parametrize("first", ["?", "u1", "i2", "u2", "i4", "i8", "f2", ">f4", "f8"])
def test_dtypes_are_the_peers_and_float16_is_refused(name, first):
    x = np.arange(4).astype(first)
    others = [[2], [2.5], *([np.ones(4, dtype)] for dtype in ("i1", "i2", "f4"))] if name in BINARY else [[]]
    for other in others:
        if other and np.isscalar(other[0]) and (first == "?" or np.__version__ < "2"):
            continue
        right = peer(name, x, *other)
        if right.dtype == np.float16:
            with pytest.raises(TypeError, match=r"has dtype.*astype"):
                getattr(elementwise, name)(x, *other)
        else:
            np.testing.assert_allclose(getattr(elementwise, name)(x, *other), right, rtol=1e-6)
            assert getattr(elementwise, name)(x, *other).dtype == right.dtype


def test_numbers_and_broadcast_views():
    assert elementwise.exp(1).shape == ()
    assert elementwise.exp(1) == pytest.approx(math.e)
    assert elementwise.hypot(3, 4) == 5
    assert elementwise.sqrt(np.broadcast_to(4.0, (3, 700))).tolist() == [[2] * 700] * 3


def test_an_output_may_overlap_the_input():
    x = np.arange(100.0)
    elementwise.sqrt(x[:-1], out=x[1:])
    assert_same_bits(x[1:], np.sqrt(np.arange(99.0)))


@pytest.mark.parametrize(
    ("x", "out", "error", "message"),
    [
        (np.ones(3, complex), None, TypeError, "x has dtype complex128"),
        ("1", None, TypeError, "x has dtype <U1"),
        (np.ones(3), np.ones(4), ValueError, "out has shape"),
        (np.ones(3), np.ones(3, "f4"), TypeError, "out has dtype float32"),
    ],
)
def test_errors(x, out, error, message):
    with pytest.raises(error, match=message):
        elementwise.exp(x, out=out)
