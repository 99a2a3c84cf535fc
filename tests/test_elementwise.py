import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import fastops
from fastops import elementwise
from tests.memory_layouts import fenced

SPECIAL = [0.0, -0.0, 1, -1, 2, 0.5, -2.5, np.inf, -np.inf, np.nan, 1e-40, 3e38]
OPERATORS = ["add", "subtract", "multiply", "divide", "power", "equal", "not_equal"]
names = st.sampled_from(OPERATORS)


def values(shape, dtype, seed=0):
    return fenced(np.asarray(np.random.default_rng(seed).integers(-8, 9, shape) / 4).astype(dtype))


def check(name, a, b, **options):
    with np.errstate(all="ignore"):
        right = np.asarray(getattr(np, name)(a, b))
    found = getattr(elementwise, name)(a, b, **options)
    assert (found.shape, found.dtype.char) == (right.shape, right.dtype.char)
    if name == "power":  # neither is correctly rounded
        np.testing.assert_allclose(found, right, rtol=2 * np.finfo(right.dtype).eps)
    else:
        np.testing.assert_array_equal(found, right)
        assert np.array_equal(np.signbit(found[right == 0]), np.signbit(right[right == 0]))
    return found


@given(
    names,
    mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=9, max_dims=4),
    st.sampled_from(["f4", "f8", ">f4"]),
    st.sampled_from(["f4", "f8", "i2", "i8", "?"]),
    st.sampled_from([lambda x: x, np.asfortranarray, lambda x: np.flip(np.flip(x).copy())]),
)
def test_broadcasting_and_promotion(tier, name, shapes, first, second, view):
    a, b = shapes.input_shapes
    check(name, view(values(a, first)), values(b, second, 1))


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_special_values_lengths_and_numbers(tier, name, dtype):
    special = np.array(SPECIAL, dtype)
    check(name, special.repeat(len(special)), np.tile(special, len(special)))
    for length in (*range(20), 63, 64, 65, 129):
        a = values(length, dtype)
        for b in (values(length, dtype, 1), 0.1, 2, np.float64(0.1)):
            check(name, a, b)
            check(name, b, a)


@pytest.mark.parametrize("name", ["subtract", "power", "not_equal"])
@pytest.mark.parametrize("other", [(301, 1003), (1003,), (301, 1), ()])
def test_threads(tier, name, other):
    with fastops.use_threads(3):
        check(name, values((301, 1003), "f4"), values(other, "f4", 1))
        check(name, values((1003, 301), "f8").T, values(other, "i2", 1))


def test_outputs():
    a = values((40, 40), "f4")
    for make in (lambda x: (x, x, x), lambda x: (x, x.T, x), lambda x: (x[1:], x[0], x[:-1])):
        left, right, out = make(a.copy())
        assert check("subtract", left, right, out=out) is out
    check("add", a, 1, out=np.zeros((40, 80), ">f4")[:, ::2])
    check("equal", a, a.T, out=np.zeros((40, 40), bool))
    assert elementwise.add(a.T, a.T).flags.f_contiguous


@pytest.mark.parametrize(
    ("a", "b", "out", "error", "message"),
    [
        (np.arange(3), 1, None, TypeError, "a has dtype int64.*astype"),
        (np.ones(3, complex), 1.0, None, TypeError, "complex128"),
        (np.ones(3), "1", None, TypeError, "b has dtype <U1"),
        (np.ones(3), np.ones(2), None, ValueError, r"a has shape \(3,\) and b has shape \(2,\)"),
        (np.ones(3), 1, np.ones(4), ValueError, "out has shape"),
        (np.ones(3), 1, np.ones(3, "f4"), TypeError, "out has dtype float32"),
    ],
)
def test_errors(a, b, out, error, message):
    with pytest.raises(error, match=message):
        elementwise.add(a, b, out=out)


def test_a_number_beyond_float32_is_infinite_without_a_warning():
    assert elementwise.add(np.float32([1]), 1e300) == np.inf
