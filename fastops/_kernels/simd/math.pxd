# exp and the functions built on it, for float32. tools/fit_polynomials.py gives the coefficients.

from fastops._kernels.simd.masked cimport every
from fastops._kernels.simd.vector cimport Vec, max_nan, vabs, vcopysign, vexponent, vfma, vif_below


cdef inline Vec[float] reduce(Vec[float] x, Vec[float]* power) noexcept nogil:
    """For x <= 0, exp(x) = power * (1 + result). `power` is a power of two, or 0 below about -87.7."""
    # Adding 1.5 * 2**23 rounds to a whole number and leaves it in the lowest bits; 127 is the exponent's
    # bias.
    cdef Vec[float] magic = every(12582912 + 127), r = max_nan(x, every(-88))
    cdef Vec[float] shifted = vfma(r, every(1.44269504), magic), n = shifted - magic
    power[0] = vexponent(shifted)
    r = vfma(n, every(2.12194440e-4), vfma(n, every(-0.693359375), r))  # log(2), whose first part has 9 bits
    cdef Vec[float] p = vfma(every(0.00138825308), r, every(0.00836651722))
    p = vfma(vfma(vfma(p, r, every(0.0416671997)), r, every(0.166665436)), r, every(0.499999982))
    return vfma(p, r * r, r)


cdef inline Vec[float] exp_of_negative(Vec[float] x) noexcept nogil:
    cdef Vec[float] power
    cdef Vec[float] rest = reduce(x, &power)
    return vfma(rest, power, power)


cdef inline Vec[float] sigmoid(Vec[float] x) noexcept nogil:
    cdef Vec[float] small = exp_of_negative(every(0) - vabs(x))
    return vif_below(x, every(0), small, every(1)) / (every(1) + small)


cdef inline Vec[float] tanh(Vec[float] x) noexcept nogil:
    """From exp(-2|x|) - 1, which keeps its precision near 0."""
    cdef Vec[float] power
    cdef Vec[float] rest = reduce(every(-2) * vabs(x), &power)
    rest = vfma(rest, power, power - every(1))
    return vcopysign(rest / (every(2) + rest), x)


cdef inline Vec[float] gelu(Vec[float] x) noexcept nogil:
    """max(x, 0) - |x| * erfc(|x| / sqrt(2)) / 2. The eighth root of that tail is nearly a polynomial."""
    cdef Vec[float] t = vabs(x)
    cdef Vec[float] p = vfma(
        vfma(every(3.59896767e-06), t, every(-4.01217852e-05)), t, every(-1.86218591e-05)
    )
    p = vfma(vfma(vfma(p, t, every(0.00157919909)), t, every(-0.000727748269)), t, every(-0.0319081829))
    p = vfma(vfma(p, t, every(-0.0914601204)), t, every(0.917004086))
    p = p * p
    p = p * p
    return max_nan(x, every(0)) - vif_below(t, every(6), p * p * t, every(0))


cdef inline Vec[float] gelu_by_tanh(Vec[float] x) noexcept nogil:
    """(1 + tanh(u)) / 2 is sigmoid(2u), with u = sqrt(2 / pi) * (x + 0.044715 * x**3)."""
    return x * sigmoid(x * vfma(x * x, every(0.0713548163), every(1.59576912)))
