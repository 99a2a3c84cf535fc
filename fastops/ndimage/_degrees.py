"""The sine and cosine of an angle in degrees, to the last bit as SciPy has them.

That bit decides which sample order 0 picks halfway between two, as along the diagonals at 45 degrees.
"""

import math
from functools import reduce

# The coefficients of Moshier's approximations for an eighth of a turn, in the square of the angle.
_SINE = (
    1.58962301572218447952e-10,
    -2.50507477628503540135e-8,
    2.75573136213856773549e-6,
    -1.98412698295895384658e-4,
    8.33333333332211858862e-3,
    -1.66666666666666307295e-1,
)
_COSINE = (
    1.13678171382044553091e-11,
    -2.08758833757683644217e-9,
    2.75573155429816611547e-7,
    -2.48015872936186303776e-5,
    1.38888888888806666760e-3,
    -4.16666666666666348141e-2,
    4.99999999999999999798e-1,
)


def cosine_and_sine(degrees: float) -> tuple[float, float]:
    turned = math.fmod(abs(degrees), 360)
    quarters = (math.floor(turned / 45) + 1) // 2
    angle = math.radians(turned - 90 * quarters)
    square = angle * angle
    odd, even = (reduce(lambda total, term: total * square + term, terms) for terms in (_SINE, _COSINE))
    cosine, sine = 1 - square * even, angle + angle * (square * odd)
    for _ in range(quarters):
        cosine, sine = -sine, cosine
    return cosine, -sine if degrees < 0 else sine
