# cython: language_level=3, boundscheck=False

cimport fastops.capi as fo

import numpy as np

fo.fastops_import()


cdef inline fo.fastops_array floats(
    const float* data, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides
) noexcept nogil:
    return fo.fastops_array(<void*> data, fo.FASTOPS_FLOAT32, ndim, shape, strides)


cdef int blur(
    const float[:, :] image, float[:, ::1] out, double sigma, fo.fastops_options* options
) noexcept nogil:
    cdef fo.fastops_array source = floats(&image[0, 0], 2, image.shape, image.strides)
    cdef fo.fastops_array target = floats(&out[0, 0], 2, out.shape, NULL)
    cdef double[2] sigmas = [sigma, sigma]
    return fo.fastops_gaussian(&source, &target, sigmas, 4, fo.FASTOPS_REFLECT, 0, options)


def difference_of_gaussians(const float[:, :] image not None, double narrow, double wide):
    """A narrow blur less a wide one, which is largest at bright blobs of about that size."""
    result = np.empty((image.shape[0], image.shape[1]), np.float32)
    cdef float[:, ::1] out = result, surround = np.empty_like(result)
    cdef fo.fastops_options options
    cdef Py_ssize_t y, x
    cdef int status
    fo.fastops_python_options(&options)  # the caller's use_tier and use_threads, and Ctrl-C
    with nogil:
        status = blur(image, out, narrow, &options) or blur(image, surround, wide, &options)
        for y in range(0 if status else out.shape[0]):
            for x in range(out.shape[1]):
                out[y, x] -= surround[y, x]
    fo.fastops_check(status)
    return result


def mix_channels(const float[:, :, :, :] images not None, const float[:, :] matrix not None):
    """NHWC images in which each pixel is the NCHW images' pixel times `matrix`."""
    cdef Py_ssize_t n = images.shape[0], height = images.shape[2], width = images.shape[3]
    result = np.empty((n, height, width, matrix.shape[1]), np.float32)
    cdef float[:, :, :, ::1] out = result, last = np.empty((n, height, width, images.shape[1]), np.float32)
    cdef Py_ssize_t[2] pixels_shape = [n * height * width, images.shape[1]]
    cdef Py_ssize_t[2] mixed_shape = [n * height * width, matrix.shape[1]]
    cdef fo.fastops_array source = floats(&images[0, 0, 0, 0], 4, images.shape, images.strides)
    cdef fo.fastops_array moved = floats(&last[0, 0, 0, 0], 4, last.shape, NULL)
    cdef fo.fastops_array pixels = floats(&last[0, 0, 0, 0], 2, pixels_shape, NULL)
    cdef fo.fastops_array weights = floats(&matrix[0, 0], 2, matrix.shape, matrix.strides)
    cdef fo.fastops_array mixed = floats(&out[0, 0, 0, 0], 2, mixed_shape, NULL)
    cdef int status
    with nogil:
        status = fo.fastops_convert_layout(
            &source, &moved, fo.FASTOPS_CHANNELS_FIRST, fo.FASTOPS_CHANNELS_LAST, NULL
        ) or fo.fastops_matmul(&pixels, &weights, &mixed, NULL)
    fo.fastops_check(status)
    return result
