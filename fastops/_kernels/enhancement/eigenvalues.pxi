"""Eigenvalues of fields of symmetric 3x3 matrices, computed in float64."""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport fabs
from libc.stdint cimport uint8_t

from fastops._kernels.core.context cimport divide_up
from fastops._kernels.enhancement.micro.eigenvalues cimport MATRICES, Eigenvalues


cdef double MATRIX_NS = 12  # an estimate

# Shares of the largest eigenvalue. Below them, the ridge filters' roots and ratios magnify the rounding of
# float64 beyond 1e-12, or beyond 1e-6 in float32, and rounding decides which of two opposites is the larger.
cdef double SMALL_IN_FLOAT64 = 1e-3, SMALL_IN_FLOAT32 = 1e-9, NEARLY_OPPOSITE = 1e-13

cdef struct EigenvalueJob:
    Eigenvalues kernel
    char* arrays[9]  # six elements, then three eigenvalues
    uint8_t* skipped
    Py_ssize_t count
    bint single


cdef inline bint hangs_on_rounding(double high, double middle, double low, double small) noexcept nogil:
    """Whether an eigenvalue is nearly 0, or two are nearly opposite."""
    cdef double largest = max(high, -low), least = min(fabs(high), min(fabs(middle), fabs(low)))
    cdef double balance = min(fabs(high + low), min(fabs(high + middle), fabs(middle + low)))
    return (least < small * largest) | (balance < NEARLY_OPPOSITE * largest)


cdef bint skip_delicate(EigenvalueJob* job, double* rows, uint8_t* skipped, Py_ssize_t count) noexcept nogil:
    cdef double small = SMALL_IN_FLOAT32 if job.single else SMALL_IN_FLOAT64
    cdef uint8_t found = False
    cdef Py_ssize_t x
    for x in range(count):
        skipped[x] = hangs_on_rounding(rows[x], rows[MATRICES + x], rows[2 * MATRICES + x], small)
        found |= skipped[x]
    return found


cdef void solve_piece(EigenvalueJob* job, floating** arrays, Py_ssize_t first, double* rows) noexcept nogil:
    cdef Py_ssize_t count = min(<Py_ssize_t> MATRICES, job.count - first), k, x
    for k in range(6):
        for x in range(count):
            rows[k * MATRICES + x] = arrays[k][first + x]
    job.kernel(rows)
    if job.skipped != NULL and skip_delicate(job, rows, job.skipped + first, count):
        for x in range(count):
            for k in range(0 if job.skipped[first + x] else 3, 3):
                rows[k * MATRICES + x] = arrays[6 + k][first + x]
    for k in range(3):
        for x in range(count):
            arrays[6 + k][first + x] = <floating> rows[k * MATRICES + x]


cdef void solve_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, Worker* worker) noexcept nogil:
    cdef EigenvalueJob* job = <EigenvalueJob*> argument
    cdef Py_ssize_t piece
    for piece in range(start, end):
        if job.single:
            solve_piece(job, <float**> job.arrays, piece * MATRICES, <double*> worker.scratch)
        else:
            solve_piece(job, <double**> job.arrays, piece * MATRICES, <double*> worker.scratch)


def eigenvalues_3x3(list arrays not None, skipped=None):
    """Fill the last three of nine float arrays with the eigenvalues of the upper triangles in the first six.

    The largest comes first. An output may be one of the inputs. With boolean `skipped`, a matrix with an
    eigenvalue near 0 or two opposite ones is marked there, and its outputs keep their values.
    """
    cdef EigenvalueJob job
    cdef cnp.ndarray first = <cnp.ndarray?> arrays[0]
    cdef int k
    job.kernel = enhancement_kernels().eigenvalues
    job.count, job.single = cnp.PyArray_SIZE(first), is_single(first)
    for k in range(9):
        job.arrays[k] = data_of(arrays[k], float_number(job.single), job.count)
    job.skipped = <uint8_t*> NULL if skipped is None else <uint8_t*> data_of(skipped, cnp.NPY_BOOL, job.count)
    share_items(solve_pieces, &job, divide_up(job.count, MATRICES), MATRICES * MATRIX_NS, 6 * 8 * MATRICES)
