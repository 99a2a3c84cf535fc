"""The border modes and their indices, for Python."""

cimport numpy as cnp

from fastops._kernels.core.borders cimport CONSTANT, MIRROR, NEAREST, REFLECT, WRAP, Mode, border_index

# By name, as the header that declares the enum is no module that Python could import it from.
MODES = {
    "reflect": <int> REFLECT,
    "mirror": <int> MIRROR,
    "nearest": <int> NEAREST,
    "wrap": <int> WRAP,
    "constant": <int> CONSTANT,
}


def border_indices(Py_ssize_t start, Py_ssize_t stop, Py_ssize_t length, int mode):
    """Return the index inside an axis that stands for each from `start` up to `stop`; -1 for the constant."""
    if length < 1 or not <int> REFLECT <= mode <= <int> CONSTANT:
        raise ValueError("the axis is empty, or the mode is out of range")
    cdef cnp.npy_intp count = max(stop - start, 0), i
    cdef cnp.ndarray indices = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INTP, 0)
    for i in range(count):
        (<cnp.npy_intp*> indices.data)[i] = border_index(start + i, length, <Mode> mode)
    return indices
