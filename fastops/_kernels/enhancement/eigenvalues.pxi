"""Eigenvalues of fields of symmetric 3x3 matrices, computed in float64."""

cimport numpy as cnp
from cython cimport floating

from fastops._kernels.core.context cimport divide_up
from fastops._kernels.enhancement.micro.eigenvalues cimport MATRICES, Eigenvalues


cdef double MATRIX_NS = 12  # an estimate

cdef struct EigenvalueJob:
    Eigenvalues kernel
    char* arrays[9]  # six elements, then three eigenvalues
    Py_ssize_t count
    bint single


cdef void solve_piece(EigenvalueJob* job, floating** arrays, Py_ssize_t first, double* rows) noexcept nogil:
    cdef Py_ssize_t count = min(<Py_ssize_t> MATRICES, job.count - first), k, x
    for k in range(6):
        for x in range(count):
            rows[k * MATRICES + x] = arrays[k][first + x]
    job.kernel(rows)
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


def eigenvalues_3x3(list arrays not None):
    """Fill the last three of nine float arrays with the eigenvalues of the upper triangles in the first six.

    The largest comes first. An output may be one of the inputs.
    """
    cdef EigenvalueJob job
    cdef cnp.ndarray first = <cnp.ndarray?> arrays[0]
    cdef int k
    job.kernel = enhancement_kernels().eigenvalues
    job.count, job.single = cnp.PyArray_SIZE(first), is_single(first)
    for k in range(9):
        job.arrays[k] = data_of(arrays[k], float_number(job.single), job.count)
    share_items(solve_pieces, &job, divide_up(job.count, MATRICES), MATRICES * MATRIX_NS, 6 * 8 * MATRICES)
