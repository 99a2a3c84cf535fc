"""Prints the coefficients in simd/math.pxd and of ONNX's Erf, lowest power first, and their errors."""

import math

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


def minimax(name: str, x: Values, y: Values, weight: Values, degree: int) -> None:
    """Fit a polynomial by Lawson's iteration: least squares, with growing emphasis on the largest errors."""
    basis, emphasis = np.vander(x, degree + 1, increasing=True) * weight[:, None], np.ones_like(x)
    for _ in range(300):
        root = np.sqrt(emphasis)
        coefficients = np.linalg.lstsq(basis * root[:, None], y * weight * root)[0]
        error = np.abs(basis @ coefficients - y * weight)
        emphasis *= error / (emphasis @ error)
    print(f"{name}, error {error.max():.1e}:", ", ".join(f"{one:.9g}" for one in coefficients))


def main() -> None:
    r = np.linspace(-0.5, 0.5, 400) * math.log(2)
    minimax("(exp(r) - 1 - r) / r**2", r, (np.expm1(r) - r) / r**2, r**2 / np.abs(np.expm1(r)), 4)
    t = np.linspace(0, 6, 400)
    root = np.array([math.erfc(one / math.sqrt(2)) / 2 for one in t]) ** (1 / 8)
    minimax("the eighth root of the normal tail", t, root, 8 * root**7 * np.maximum(t, 1), 7)
    x = np.linspace(0.01, 4, 400)
    tail = np.array([math.erfc(one) for one in x])
    minimax("atanh(erf(x)) / x", x**2, np.log(2 / tail - 1) / (2 * x), x * tail * (2 - tail) / (1 - tail), 6)


if __name__ == "__main__":
    main()
