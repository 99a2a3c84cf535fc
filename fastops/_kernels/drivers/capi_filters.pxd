cimport fastops.capi as c


ctypedef const c.fastops_array* Array
ctypedef const c.fastops_options* Options

cdef int gaussian(
    Array source, Array target, const double* sigma, double truncate, int mode, double cval, Options options
) noexcept nogil
cdef int box(
    Array source, Array target, const Py_ssize_t* size, const Py_ssize_t* origin, int mode, double cval,
    Options options,
) noexcept nogil
cdef int correlate1d(
    Array source, Array target, const double* weights, Py_ssize_t size, int axis, Py_ssize_t origin,
    int mode, double cval, Options options,
) noexcept nogil
cdef int correlate(
    Array source, Array target, const double* weights, const Py_ssize_t* size, const Py_ssize_t* origin,
    int mode, double cval, Options options,
) noexcept nogil
cdef int sobel(Array source, Array target, int axis, int mode, double cval, Options options) noexcept nogil
