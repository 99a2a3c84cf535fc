# The two steps at which a weighted sum rounds.

from cython cimport floating

from fastops._kernels.core.micro.convert cimport NARROWED, ROUNDED, Store
from fastops._kernels.simd.casts cimport vround_to_float, vstore_floats
from fastops._kernels.simd.vector cimport Vec, vfma, vstore


cdef inline void accumulate(
    Vec[floating]* total, Vec[floating] weight, Vec[floating] value, bint exact
) noexcept nogil:
    """Add a product to `total`. If `exact`, the product is rounded first, as in SciPy's loops."""
    if exact:
        total[0] = total[0] + weight * value
    else:
        total[0] = vfma(weight, value, total[0])


cdef inline void store_sum(floating* row, Py_ssize_t x, Vec[floating] total, Store store) noexcept nogil:
    """Store a vector from element `x` of the row on. A NARROWED row really holds float32."""
    if floating is float:
        vstore(row + x, total)
    elif store == NARROWED:
        vstore_floats(<float*> row + x, total)
    elif store == ROUNDED:
        vstore(row + x, vround_to_float(total))
    else:
        vstore(row + x, total)
