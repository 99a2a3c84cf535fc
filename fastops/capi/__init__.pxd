# fastops.h, declared for Cython; its comments explain each name. Call fastops_import() as your module loads.

cdef extern from "fastops.h":
    enum:
        FASTOPS_API_VERSION

    enum:
        FASTOPS_OK, FASTOPS_NOT_IMPORTED, FASTOPS_NO_MEMORY, FASTOPS_INTERRUPTED, FASTOPS_NULL_POINTER
        FASTOPS_BAD_TYPE, FASTOPS_BAD_SHAPE, FASTOPS_BAD_STRIDES, FASTOPS_BAD_AXIS, FASTOPS_BAD_MODE
        FASTOPS_BAD_WINDOW, FASTOPS_BAD_ORIGIN, FASTOPS_BAD_LAYOUT, FASTOPS_BAD_OPTIONS

    enum:
        FASTOPS_UINT8, FASTOPS_INT8, FASTOPS_UINT16, FASTOPS_INT16, FASTOPS_UINT32, FASTOPS_INT32
        FASTOPS_UINT64, FASTOPS_INT64, FASTOPS_FLOAT32, FASTOPS_FLOAT64

    enum:
        FASTOPS_REFLECT, FASTOPS_MIRROR, FASTOPS_NEAREST, FASTOPS_WRAP, FASTOPS_CONSTANT

    enum:
        FASTOPS_CHANNELS_FIRST, FASTOPS_CHANNELS_LAST

    ctypedef struct fastops_array:
        void* data
        int type
        int ndim
        const Py_ssize_t* shape
        const Py_ssize_t* strides

    ctypedef struct fastops_options:
        int tier
        int threads
        int (*interrupted)() noexcept nogil

    int fastops_import() except -1
    int fastops_check(int status) except -1
    int fastops_python_options(fastops_options* options) except -1

    const char* fastops_describe(int status) noexcept nogil
    int fastops_num_threads() noexcept nogil
    int fastops_from_buffer(const Py_buffer* buffer, fastops_array* array) noexcept nogil
    int fastops_gaussian(
        const fastops_array* source, const fastops_array* target, const double* sigma, double truncate,
        int mode, double cval, const fastops_options* options,
    ) noexcept nogil
    int fastops_box(
        const fastops_array* source, const fastops_array* target, const Py_ssize_t* size,
        const Py_ssize_t* origin, int mode, double cval, const fastops_options* options,
    ) noexcept nogil
    int fastops_correlate1d(
        const fastops_array* source, const fastops_array* target, const double* weights, Py_ssize_t size,
        int axis, Py_ssize_t origin, int mode, double cval, const fastops_options* options,
    ) noexcept nogil
    int fastops_correlate(
        const fastops_array* source, const fastops_array* target, const double* weights,
        const Py_ssize_t* size, const Py_ssize_t* origin, int mode, double cval,
        const fastops_options* options,
    ) noexcept nogil
    int fastops_sobel(
        const fastops_array* source, const fastops_array* target, int axis, int mode, double cval,
        const fastops_options* options,
    ) noexcept nogil
    int fastops_matmul(
        const fastops_array* a, const fastops_array* b, const fastops_array* target,
        const fastops_options* options,
    ) noexcept nogil
    int fastops_convert_layout(
        const fastops_array* source, const fastops_array* target, int source_layout, int target_layout,
        const fastops_options* options,
    ) noexcept nogil
