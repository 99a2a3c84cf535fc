from fastops._kernels.micro.activation cimport Clamp


cdef struct WinogradKernels:  # `side` is that of an output tile, 2 or 4
    double near, far  # besides 0 and infinity, side 4 interpolates at ±near and ±far, and side 2 at ±1
    void (*to_points)(
        int side, float** pixels, Py_ssize_t channels, float* out, Py_ssize_t step
    ) noexcept nogil
    float (*from_points)(
        int side, float* points, Py_ssize_t step, Py_ssize_t channels, float* bias, Clamp clamp,
        float** pixels,
    ) noexcept nogil
