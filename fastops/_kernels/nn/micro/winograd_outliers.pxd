cdef struct OutlierKernels:
    void (*weight_peaks)(float* taps, Py_ssize_t channels, Py_ssize_t vectors, float* peaks) noexcept nogil
    bint (*has_outlier)(
        float** pixels, float* weight_peaks, Py_ssize_t channels, Py_ssize_t rows, Py_ssize_t columns
    ) noexcept nogil
