# The elementary functions of float32 and float64, each within 2 ulp and with the special values of C99.
# No lane's result depends on another lane: a path for rare values gives ordinary lanes the same bits.

from fastops._kernels.simd.twin cimport Twin


# Named here so that a change to them rebuilds the module.
cdef extern from "floats.hpp":
    pass

cdef extern from "coefficients.hpp":
    pass

cdef extern from "exponential.hpp" namespace "simd" nogil:
    Twin[T] vexp[T](Twin[T] x)
    Twin[T] vlog[T](Twin[T] x)
    Twin[T] vpow[T](Twin[T] x, Twin[T] y)
    Twin[T] vtanh[T](Twin[T] x)
    Twin[T] verf[T](Twin[T] x)

cdef extern from "roots.hpp" namespace "simd" nogil:
    Twin[T] vcbrt[T](Twin[T] x)
    Twin[T] vhypot[T](Twin[T] a, Twin[T] b)

cdef extern from "trigonometry.hpp" namespace "simd" nogil:
    Twin[T] vsin[T](Twin[T] x)
    Twin[T] vcos[T](Twin[T] x)
    Twin[T] vtan[T](Twin[T] x)
    Twin[T] varcsin[T](Twin[T] x)
    Twin[T] varccos[T](Twin[T] x)
    Twin[T] varctan[T](Twin[T] x)
    Twin[T] varctan2[T](Twin[T] y, Twin[T] x)
