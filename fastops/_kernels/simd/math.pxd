# exp and the functions built on it, for float32. tools/fit_polynomials.py gives the coefficients.

from fastops._kernels.simd.compare cimport vbelow, vchoose
from fastops._kernels.simd.masked cimport splatf
from fastops._kernels.simd.vector cimport Vec, max_nan, vabs, vcopysign, vexponent, vfma


cdef inline Vec[float] reduce(Vec[float] x, Vec[float]* power) noexcept nogil:
    """For x <= 0, exp(x) = power * (1 + result). `power` is a power of two, or 0 below about -87.7."""
    # Adding 1.5 * 2**23 rounds to a whole number and leaves it in the lowest bits; 127 is the exponent's
    # bias.
    cdef Vec[float] magic = splatf(12582912 + 127), r = max_nan(x, splatf(-88))
    cdef Vec[float] shifted = vfma(r, splatf(1.44269504), magic), n = shifted - magic
    power[0] = vexponent(shifted)
    # log(2) in two parts, of which the first has 9 bits
    r = vfma(n, splatf(2.12194440e-4), vfma(n, splatf(-0.693359375), r))
    cdef Vec[float] p = vfma(splatf(0.00138825308), r, splatf(0.00836651722))
    p = vfma(vfma(vfma(p, r, splatf(0.0416671997)), r, splatf(0.166665436)), r, splatf(0.499999982))
    return vfma(p, r * r, r)


cdef inline Vec[float] exp_of_negative(Vec[float] x) noexcept nogil:
    cdef Vec[float] power
    cdef Vec[float] rest = reduce(x, &power)
    return vfma(rest, power, power)


cdef inline Vec[float] sigmoid(Vec[float] x) noexcept nogil:
    cdef Vec[float] small = exp_of_negative(splatf(0) - vabs(x))
    return vchoose(vbelow(x, splatf(0)), small, splatf(1)) / (splatf(1) + small)


cdef inline Vec[float] tanh(Vec[float] x) noexcept nogil:
    """Return tanh(x), from exp(-2|x|) - 1, which keeps its precision near 0."""
    cdef Vec[float] power
    cdef Vec[float] rest = reduce(splatf(-2) * vabs(x), &power)
    rest = vfma(rest, power, power - splatf(1))
    return vcopysign(rest / (splatf(2) + rest), x)


cdef inline Vec[float] gelu(Vec[float] x) noexcept nogil:
    """Return GELU as max(x, 0) - |x| * erfc(|x| / sqrt(2)) / 2.

    The eighth root of that tail is nearly a polynomial.
    """
    cdef Vec[float] t = vabs(x)
    cdef Vec[float] p = vfma(
        vfma(splatf(3.59896767e-06), t, splatf(-4.01217852e-05)), t, splatf(-1.86218591e-05)
    )
    p = vfma(vfma(vfma(p, t, splatf(0.00157919909)), t, splatf(-0.000727748269)), t, splatf(-0.0319081829))
    p = vfma(vfma(p, t, splatf(-0.0914601204)), t, splatf(0.917004086))
    p = p * p
    p = p * p
    return max_nan(x, splatf(0)) - vchoose(vbelow(t, splatf(6)), p * p * t, splatf(0))


cdef inline Vec[float] gelu_by_tanh(Vec[float] x) noexcept nogil:
    """Return GELU's tanh form as x * sigmoid(2u), with u = sqrt(2 / pi) * (x + 0.044715 * x**3)."""
    return x * sigmoid(x * vfma(x * x, splatf(0.0713548163), splatf(1.59576912)))
