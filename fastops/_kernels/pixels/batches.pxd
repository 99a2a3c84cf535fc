cdef struct Batch:  # images whose rows are each contiguous
    char* data
    Py_ssize_t count, height, width, channels
    Py_ssize_t image_step, step, pixel, size  # bytes from one image, row, pixel and value to the next
