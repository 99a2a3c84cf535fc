"""Promotion, the elementary functions and the reductions."""

import itertools
import math
import operator

import numpy as np
import pytest
import scipy.special

import fastops
import fastops.ndimage as ndi
from fastops import elementwise
from tests.bitwise import assert_same_bits
from tests.fusion.checks import needs_numpy_2, picture, same

pytestmark = needs_numpy_2

DTYPES = "?bBhHiIlLfd"
SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.5, np.inf, -np.inf, np.nan, 1e-40, 3e38]


def outcome(function, *arguments):
    try:
        with np.errstate(all="ignore"):
            result = function(*arguments)
    except (TypeError, ValueError, OverflowError) as error:
        return type(error), str(error)
    return result.dtype, result.tobytes() if result.dtype.kind != "f" else (result + 0).astype(str).tolist()


@pytest.mark.parametrize("dtype", DTYPES)
def test_numbers_promote_and_fail_as_in_numpy(small_scale, dtype):
    a = (np.arange(70) % 5).astype(dtype)
    numbers = [True, 2, -1, 300, 2**70, 0.5, 1e300, 1j, np.uint8(3), np.int64(-2), np.float32(2), None]
    functions = [operator.add, operator.floordiv, operator.lt, operator.eq, operator.and_, np.maximum]
    functions += [lambda a, b: np.where(a > 2, a, b), lambda a, b: a.clip(b, 3), lambda a, b: b - a]
    for function, number in [*itertools.product(functions, numbers), (operator.pow, 2), (operator.pow, -1)]:
        if not (number is None and function not in (operator.eq, operator.add)):
            assert outcome(fastops.fuse(function), a, number) == outcome(function, a, number), (
                function,
                number,
            )


@pytest.mark.parametrize("source", DTYPES)
def test_every_cast(tier, small_scale, source):
    values = np.arange(-100, 127) * 1.01 if source in "fd" else np.arange(-100, 127) * 0x0123_4567_89AB_CDEF
    for target in DTYPES:
        a = (abs(values) if source in "fd" and target in "BHIL" else values).astype(source)
        same(lambda a: a.astype(target), a, stages=1, breaks=0)  # noqa: B023


def test_any_byte_but_zero_is_true(small_scale):
    mask = np.resize(np.uint8([0, 255, 2, 1]), 100).view(bool)
    same(lambda mask: (mask * 1.5, mask.astype(np.uint8), np.where(mask, 1, 2), mask.sum()), mask)


@pytest.mark.parametrize("dtype", "fd")
def test_correctly_rounded_operations_keep_their_bits_on_special_values(tier, small_scale, dtype):
    a, b = (np.array(column, dtype) for column in zip(*itertools.product(SPECIAL, repeat=2), strict=True))

    def program(a, b):
        with np.errstate(all="ignore"):
            exact = a + b, b - a, a * b, 1 / a, a / b, a**2, a**0.5, a**-1, -a, abs(a), np.sqrt(a), a * b + a
            return *exact, np.maximum(a, b) + 0, np.minimum(1, a) + 0, a.clip(-1, 2), a.clip(np.nan, 2)

    same(program, a, b, stages=1, breaks=0)


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize(
    "name",
    [
        "exp",
        "log",
        "cbrt",
        "sin",
        "cos",
        "tan",
        "arcsin",
        "arccos",
        "arctan",
        "tanh",
        "erf",
        "power",
        "hypot",
        "arctan2",
    ],
)
def test_elementary_functions_are_those_of_elementwise(tier, small_scale, name, dtype):
    """`tests/test_elementary.py` holds those within 2 ulp of the true value."""
    ufunc, own = getattr(scipy.special if name == "erf" else np, name), getattr(elementwise, name)
    a = np.concatenate([picture(3000, dtype=dtype), np.array(SPECIAL, dtype)])
    for others in [(a[::-1],), (1.7,)] if ufunc.nin == 2 else [()]:
        assert_same_bits(fastops.fuse(ufunc)(a, *others), own(a, *others))


@pytest.mark.parametrize("dtype", "fdBl?")
@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "std", "var"])
def test_reductions_along_any_axes(tier, small_scale, name, dtype):
    for shape, axis in [((9, 33, 130), one) for one in (None, 0, 1, -1, (0, 2), (0, 1))] + [
        ((50, 70, 3), 2),
        ((50, 70, 3), (0, 1)),
    ]:

        def program(a, keepdims):
            return getattr(np, name)(np.maximum(a, a[::-1]), axis, keepdims=keepdims)  # noqa: B023

        a, fused = picture(*shape, dtype=dtype), fastops.fuse(program)
        for keepdims in False, True:
            result, expected = fused(a, keepdims), program(a, keepdims)
            assert type(result) is type(expected)
            np.testing.assert_allclose(
                result, expected, rtol=3e-5 if dtype == "f" else 1e-13, atol=1e-15, strict=True
            )
        explanation = fused.explain(a, False)
        assert explanation.events[0] in explanation.stages


@pytest.mark.parametrize("wanted", "fdh?F")
@pytest.mark.parametrize("dtype", "fB")
@pytest.mark.parametrize("name", ["sum", "mean", "var"])
def test_a_reduction_takes_a_dtype(small_scale, name, dtype, wanted):
    a, fused = (
        picture(50, 70, 3, dtype=dtype),
        fastops.fuse(lambda a, axis: getattr(a + a, name)(axis, dtype=wanted)),
    )
    for axis in None, 2:
        result, expected = fused(a, axis), fused.__wrapped__(a, axis)
        if wanted in "h?":
            assert_same_bits(np.asarray(result), np.asarray(expected))
        else:
            np.testing.assert_allclose(result, expected, 1e-12 if wanted == "d" else 1e-5, strict=True)
        assert not (wanted in "fd" and fused.explain(a, axis).breaks)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="these are new in NumPy 2.1")
def test_the_array_api_spellings_are_fused(small_scale):
    def program(a):
        xp = a.__array_namespace__()
        return xp.astype(xp.clip(xp.clip(a * 2, min=0.5), max=1.5), xp.float32)

    same(program, picture(), stages=1, breaks=0)


@pytest.mark.parametrize("dtype", "fd")
def test_long_sums_are_as_accurate_as_numpys_and_the_same_on_any_threads(dtype):
    a = picture(700, 1100, dtype=dtype) + 1e4

    def program(a):
        smooth = ndi.uniform_filter(a, 3)[1:, 1:]
        return smooth.sum(), smooth.std(), smooth.sum(0), np.full_like(a, 0.1).sum()

    results = []
    for threads in 1, 2, 5, 1:
        with fastops.use_threads(threads):
            results.append(fastops.fuse(program)(a))
        for result, first in zip(results[-1], results[0], strict=True):
            assert_same_bits(np.asarray(result), np.asarray(first))
    smooth, (total, deviation, _, tenths) = ndi.uniform_filter(a, 3)[1:, 1:].astype(float), results[0]
    assert abs(total - math.fsum(smooth.ravel())) <= 2 * np.spacing(total)
    assert abs(tenths - float(np.dtype(dtype).type(0.1)) * a.size) <= 4 * np.spacing(tenths)
    assert deviation == pytest.approx(smooth.std(), rel=4 * float(np.finfo(dtype).eps))


def test_a_nan_or_an_infinity_reaches_a_reduction(small_scale):
    for value in np.nan, np.inf, -np.inf:
        a = picture()
        a[17, 99] = value
        same(lambda a: ((a * 2).min(), (a * 2).max(0)), a)
        np.testing.assert_equal(fastops.fuse(lambda a: (a * 2).mean())(a), value)


def test_errstate_can_still_raise(small_scale):
    @fastops.fuse
    def ratio(a):
        with np.errstate(divide="raise"):
            return 1 / (a - a)

    with pytest.raises(FloatingPointError):
        ratio(picture())
