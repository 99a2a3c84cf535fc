"""Prints the kernels' polynomials, lowest power first, and their errors.

First come those of simd/math.pxd, then the contents of simd/coefficients.hpp. The latter are computed
with mpmath, so every machine prints the same digits.
"""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp
from numpy.typing import NDArray

Values = NDArray[np.float64]
Real = Any  # mpmath's number, which has no annotations
PRECISIONS = (24, 53)
POINTS = 160
mp.dps = 80


def print_quick_fit(name: str, x: Values, y: Values, weight: Values, degree: int) -> None:
    """Fit a polynomial by Lawson's iteration: least squares, with growing emphasis on the largest errors."""
    basis, emphasis = np.vander(x, degree + 1, increasing=True) * weight[:, None], np.ones_like(x)
    for _ in range(300):
        root = np.sqrt(emphasis)
        coefficients = np.linalg.lstsq(basis * root[:, None], y * weight * root)[0]
        error = np.abs(basis @ coefficients - y * weight)
        emphasis *= error / (emphasis @ error)
    print(f"{name}, error {error.max():.1e}:", ", ".join(f"{one:.9g}" for one in coefficients))


def print_network_fits() -> None:
    r = np.linspace(-0.5, 0.5, 400) * math.log(2)
    print_quick_fit("(exp(r) - 1 - r) / r**2", r, (np.expm1(r) - r) / r**2, r**2 / np.abs(np.expm1(r)), 4)
    t = np.linspace(0, 6, 400)
    root = np.array([math.erfc(one / math.sqrt(2)) / 2 for one in t]) ** (1 / 8)
    print_quick_fit("the eighth root of the normal tail", t, root, 8 * root**7 * np.maximum(t, 1), 7)


@dataclass(frozen=True)
class Fit:
    """A function to fit, and by how much its error changes the relative error of the kernel's result."""

    name: str
    meaning: str
    start: float
    ends: tuple[float, float]  # in float32 and float64, as are the terms
    terms: tuple[int, int]
    function: Callable[[Real], Real]
    weight: Callable[[Real], Real]


def odd_rest(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    """Return (function(x) - x) / x**3 as a function of x**2."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def odd_fit(name: str, function: Callable[[Real], Real], end: float, terms: tuple[int, int]) -> Fit:
    rest, meaning = odd_rest(function), f"({name}(x) - x) / x^3 in z = x^2"
    return Fit(f"{name.upper()}_SERIES", meaning, 0, (end, end), terms, rest, lambda z: z / (1 + z * rest(z)))


log_rest = odd_rest(lambda u: 2 * mp.atanh(u / 2))
FITS = (
    Fit(
        "EXP_SERIES",
        "(exp(r) - 1 - r) / r^2",
        -0.347,
        (0.347, 0.347),
        (5, 10),
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.exp(r),
    ),
    Fit("LOG_SERIES", "(2 atanh(u / 2) - u) / u^3 in z = u^2", 0, (0.118, 0.118), (3, 7), log_rest, abs),
    Fit(
        "LONG_LOG_SERIES",
        "(that - 1 / 12) / z",
        0,
        (0.118, 0.118),
        (3, 7),
        lambda z: (log_rest(z) - mp.mpf(1) / 12) / z,
        lambda z: z**2,
    ),
    odd_fit("tanh", mp.tanh, 0.391, (5, 11)),
    Fit(
        "ERF_SERIES",
        "erf(x) / x - 1 in z = x^2",
        0,
        (1, 1),
        (7, 12),
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
    ),
    Fit(
        "LOG_ERFC",
        "log(erfc(1 + t))",
        0,
        (3, 5),
        (7, 17),
        lambda t: mp.log(mp.erfc(1 + t)),
        lambda t: mp.erfc(1 + t) + 1e-15,  # the floor keeps the error small enough to act linearly
    ),
    Fit(
        "CBRT_ESTIMATE", "cbrt(1 + f)", -0.293, (0.415, 0.415), (4, 7), lambda f: mp.cbrt(1 + f), lambda _: 1
    ),
    odd_fit("sin", mp.sin, 0.64, (3, 6)),
    Fit(
        "COS_SERIES",
        "(cos(x) - 1 + z / 2) / z^2 in z = x^2",
        0,
        (0.64, 0.64),
        (3, 6),
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
        lambda z: z**2 / mp.cos(mp.sqrt(z)),
    ),
    odd_fit("arcsin", mp.asin, 0.25, (5, 12)),
    odd_fit("arctan", mp.atan, 0.25, (5, 12)),
)


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def least_squares(
    x: list[Real], y: list[Real], weights: list[Real], known: list[Real], terms: int
) -> list[Real]:
    """Return the coefficients of the best polynomial that begins with the `known` ones."""
    rest = [value - mp.polyval(known[::-1], at) for at, value in zip(x, y, strict=True)]
    powers = [[at**k for at in x] for k in range(2 * terms - 1)]
    moments, free = [mp.fdot(weights, row) for row in powers], range(len(known), terms)
    weighted = [weight * value for weight, value in zip(weights, rest, strict=True)]
    gram = mp.matrix([[moments[i + j] for j in free] for i in free])
    return [*known, *mp.lu_solve(gram, [mp.fdot(weighted, powers[i]) for i in free])]


def minimax(fit: Fit, end: float, terms: int, bits: int) -> tuple[list[Real], float]:
    """Return coefficients of so many bits, and the binary logarithm of their largest weighted error.

    Lawson's iteration finds the emphasis that levels the errors. Then the coefficients are rounded one at a
    time, so that the later ones make up for it.
    """
    x = [fit.start + (end - fit.start) * mp.sin(mp.pi * (i + 0.5) / POINTS / 2) ** 2 for i in range(POINTS)]
    y, weights = [fit.function(at) for at in x], [fit.weight(at) for at in x]

    def errors(found: list[Real]) -> list[Real]:
        return [abs(mp.polyval(found[::-1], at) - v) * w for at, v, w in zip(x, y, weights, strict=True)]

    emphasis = [mp.mpf(weight) ** 2 for weight in weights]
    for _ in range(12):
        found = errors(least_squares(x, y, emphasis, [], terms))
        total = mp.fsum(found)
        emphasis = [one * error / total for one, error in zip(emphasis, found, strict=True)]
    known: list[Real] = []
    for k in range(terms):
        known.append(rounded(least_squares(x, y, emphasis, known, terms)[k], bits))
    return known, float(mp.log(max(errors(known)), 2))


def literal(value: Real, bits: int) -> str:
    return f"{np.float32(float(value))!s}f" if bits == 24 else repr(float(value))


def print_parts(name: str, meaning: str, value: Real, parts: tuple[str, ...], spare: tuple[int, int]) -> None:
    """Print a constant as a sum of floats, the first of which ends in `spare` zero bits."""
    print(f"\n// {meaning}")
    rests = [value, value]
    for part in parts:
        pieces = [
            rounded(rest, bits - less) for rest, bits, less in zip(rests, PRECISIONS, spare, strict=True)
        ]
        print(f"constexpr Constant {name}_{part}{{{', '.join(map(literal, pieces, PRECISIONS))}}};")
        rests, spare = [rest - piece for rest, piece in zip(rests, pieces, strict=True)], (0, 0)


def print_polynomial(fit: Fit) -> None:
    results = [minimax(fit, *each) for each in zip(fit.ends, fit.terms, PRECISIONS, strict=True)]
    print(f"\n// {fit.meaning}; errors {' and '.join(f'2^{error:.1f}' for _, error in results)}")
    print(f"constexpr Polynomial<{fit.terms[0]}, {fit.terms[1]}> {fit.name}{{")
    for (coefficients, _), bits in zip(results, PRECISIONS, strict=True):
        row = ", ".join(literal(one, bits) for one in coefficients)
        print(textwrap.fill(f"{{{row}}},", 110, initial_indent=" " * 4, subsequent_indent=" " * 5))
    print("};")


def print_elementary_fits() -> None:
    two = ("HIGH", "LOW")
    print_parts("LN2", "log(2); the high part times any exponent is exact", mp.log(2), two, (8, 11))
    print_parts("TWELFTH", "1 / 12", mp.mpf(1) / 12, two, (0, 0))
    print_parts("HALF_PI", "pi / 2", mp.pi / 2, ("HIGH", "MIDDLE", "LOW"), (0, 0))
    print_parts("QUARTER_PI", "pi / 4; the high part times 3 is exact", mp.pi / 4, two, (2, 2))
    for fit in FITS:
        print_polynomial(fit)


if __name__ == "__main__":
    print_network_fits()
    print_elementary_fits()
