"""Compares results bit for bit."""

import numpy as np


def assert_same_bits(result, expected):
    """Zeros must have the same sign too. One NaN is as good as another."""
    result, expected = (np.asarray(a, a.dtype.newbyteorder("=")) for a in (result, expected))
    assert result.dtype == expected.dtype
    if result.dtype == bool:
        result, expected = result.view("u1"), expected.view("u1")
    np.testing.assert_array_equal(result, expected, strict=True)
    for part in (np.real, np.imag) if result.dtype.kind in "fc" else ():
        zeros = part(expected) == 0
        np.testing.assert_array_equal(np.signbit(part(result))[zeros], np.signbit(part(expected))[zeros])
