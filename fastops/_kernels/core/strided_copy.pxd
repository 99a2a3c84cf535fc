from fastops._kernels.core.context cimport MOST_AXES, View


cdef struct Held:  # a view with its own shape and strides, which must not be moved
    View view
    Py_ssize_t shape[<int> MOST_AXES]
    Py_ssize_t strides[<int> MOST_AXES]
    char* memory  # to release; NULL if the values are another's
