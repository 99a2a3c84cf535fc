"""The elementary functions of `simd/elementary.pxd` over rows. `math.pxd` has their contract."""

from cython cimport floating

from fastops._kernels.simd.elementary cimport (
    varccos, varcsin, varctan, varctan2, vcbrt, vcos, verf, vexp, vhypot, vlog, vpow, vsin, vtan, vtanh,
)
from fastops._kernels.simd.twin cimport Twin, twin_load, twin_splat, twin_store
from fastops._kernels.tensor.micro.math cimport (
    ARCCOS, ARCSIN, ARCTAN, ARCTAN2, CBRT, COS, ERF, EXP, HYPOT, LOG, POW, SIN, TAN, TANH, BinaryFunction,
    BinaryRow, MathKernels, UnaryFunction, UnaryRow,
)


cdef void exp_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, vexp(twin_load(source + x, count - x)), count - x)


cdef void log_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, vlog(twin_load(source + x, count - x)), count - x)


cdef void cbrt_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, vcbrt(twin_load(source + x, count - x)), count - x)


cdef void sin_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, vsin(twin_load(source + x, count - x)), count - x)


cdef void cos_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, vcos(twin_load(source + x, count - x)), count - x)


cdef void tan_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, vtan(twin_load(source + x, count - x)), count - x)


cdef void arcsin_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, varcsin(twin_load(source + x, count - x)), count - x)


cdef void arccos_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, varccos(twin_load(source + x, count - x)), count - x)


cdef void arctan_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, varctan(twin_load(source + x, count - x)), count - x)


cdef void tanh_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, vtanh(twin_load(source + x, count - x)), count - x)


cdef void erf_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, verf(twin_load(source + x, count - x)), count - x)


cdef inline void binary_row(
    BinaryFunction function, floating* a, Py_ssize_t a_step, floating* b, Py_ssize_t b_step, floating* out,
    Py_ssize_t count,
) noexcept nogil:
    if count == 0:
        return
    cdef floating a_first = a[0], b_first = b[0]  # `out` may overwrite a scalar
    cdef Twin[floating] left, right
    cdef Py_ssize_t x = 0
    while x < count:
        left = twin_load(a + x, count - x) if a_step else twin_splat(a_first)
        right = twin_load(b + x, count - x) if b_step else twin_splat(b_first)
        if function == POW:
            x += twin_store(out + x, vpow(left, right), count - x)
        elif function == HYPOT:
            x += twin_store(out + x, vhypot(left, right), count - x)
        else:
            x += twin_store(out + x, varctan2(left, right), count - x)


cdef void pow_row(
    floating* a, Py_ssize_t a_step, floating* b, Py_ssize_t b_step, floating* out, Py_ssize_t count
) noexcept nogil:
    binary_row(POW, a, a_step, b, b_step, out, count)


cdef void hypot_row(
    floating* a, Py_ssize_t a_step, floating* b, Py_ssize_t b_step, floating* out, Py_ssize_t count
) noexcept nogil:
    binary_row(HYPOT, a, a_step, b, b_step, out, count)


cdef void arctan2_row(
    floating* a, Py_ssize_t a_step, floating* b, Py_ssize_t b_step, floating* out, Py_ssize_t count
) noexcept nogil:
    binary_row(ARCTAN2, a, a_step, b, b_step, out, count)


cdef MathKernels math_table


cdef void set_unary(UnaryFunction function, UnaryRow of_floats, UnaryRow of_doubles) noexcept:
    math_table.unary[<int> function][0], math_table.unary[<int> function][1] = of_floats, of_doubles


cdef void set_binary(BinaryFunction function, BinaryRow of_floats, BinaryRow of_doubles) noexcept:
    math_table.binary[<int> function][0], math_table.binary[<int> function][1] = of_floats, of_doubles


set_unary(EXP, <UnaryRow> exp_row[float], <UnaryRow> exp_row[double])
set_unary(LOG, <UnaryRow> log_row[float], <UnaryRow> log_row[double])
set_unary(CBRT, <UnaryRow> cbrt_row[float], <UnaryRow> cbrt_row[double])
set_unary(SIN, <UnaryRow> sin_row[float], <UnaryRow> sin_row[double])
set_unary(COS, <UnaryRow> cos_row[float], <UnaryRow> cos_row[double])
set_unary(TAN, <UnaryRow> tan_row[float], <UnaryRow> tan_row[double])
set_unary(ARCSIN, <UnaryRow> arcsin_row[float], <UnaryRow> arcsin_row[double])
set_unary(ARCCOS, <UnaryRow> arccos_row[float], <UnaryRow> arccos_row[double])
set_unary(ARCTAN, <UnaryRow> arctan_row[float], <UnaryRow> arctan_row[double])
set_unary(TANH, <UnaryRow> tanh_row[float], <UnaryRow> tanh_row[double])
set_unary(ERF, <UnaryRow> erf_row[float], <UnaryRow> erf_row[double])
set_binary(POW, <BinaryRow> pow_row[float], <BinaryRow> pow_row[double])
set_binary(HYPOT, <BinaryRow> hypot_row[float], <BinaryRow> hypot_row[double])
set_binary(ARCTAN2, <BinaryRow> arctan2_row[float], <BinaryRow> arctan2_row[double])
