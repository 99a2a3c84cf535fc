"""The two halves of an iteration of Chambolle's algorithm (2004). They work in place, so tails are scalar."""

from cython cimport floating
from libc.math cimport sqrt

from fastops._kernels.enhancement.micro.total_variation cimport VariationKernels, VariationRow, VariationStep
from fastops._kernels.simd.prefetch cimport prefetch_far
from fastops._kernels.simd.vector cimport FLOATS, Vec, lanes, splat, vload, vsqrt, vstore


cdef inline double sum_of_lanes(floating* values) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(lanes(values[0])):
        total += values[i]
    return total


cdef inline double denoise_pixels(
    VariationRow* row, Py_ssize_t x, Py_ssize_t end, floating* image
) noexcept nogil:
    """Subtract the field's divergence from the image. The neighbours are the field's earlier values."""
    cdef floating** field = <floating**> row.field
    cdef floating** earlier = <floating**> row.neighbours
    cdef floating* denoised = <floating*> row.denoised
    cdef floating* terms = <floating*> row.terms
    cdef floating one
    cdef floating sums[<int> FLOATS]
    cdef Vec[floating] change, zero = splat(<floating> 0), total = zero
    cdef Py_ssize_t width = lanes(<floating> 0), axes = row.axes, k
    while x + width <= end:
        change = zero
        for k in range(axes):
            change = change - vload(field[k] + x)
        for k in range(axes):
            change = change + vload(earlier[k] + x)
        vstore(denoised + x, vload(image + x) + change)
        vstore(terms + x, change * change)
        total = total + change * change
        x += width
    vstore(&sums[0], total)
    while x < end:
        one = 0
        for k in range(axes):
            one -= field[k][x]
        for k in range(axes):
            one += earlier[k][x]
        denoised[x], terms[x] = image[x] + one, one * one
        sums[0] += terms[x]
        x += 1
    return sum_of_lanes(&sums[0])


cdef inline double project_pixels(
    VariationRow* row, Py_ssize_t x, Py_ssize_t end, floating* denoised
) noexcept nogil:
    """Move the field against the gradient of the denoised image, whose later values are the neighbours."""
    cdef floating** field = <floating**> row.field
    cdef floating** later = <floating**> row.neighbours
    cdef floating* terms = <floating*> row.terms
    cdef floating step = row.step, damping = row.damping, unit = 1, one, rise
    cdef floating sums[<int> FLOATS]
    cdef Vec[floating] here, slope, norm, zero = splat(<floating> 0), total = zero
    cdef Py_ssize_t width = lanes(<floating> 0), axes = row.axes, ahead = row.ahead, k
    while x + width <= end:
        here, norm = vload(denoised + x), zero
        prefetch_far(<void*> (<size_t> (<floating*> row.image + x) + ahead))
        prefetch_far(<void*> (<size_t> (denoised + x) + ahead))
        for k in range(axes):
            prefetch_far(<void*> (<size_t> (field[k] + x) + ahead))
            slope = vload(later[k] + x) - here
            norm = norm + slope * slope
        norm = vsqrt(norm)
        vstore(terms + x, norm)
        total = total + norm
        norm = norm * splat(damping) + splat(unit)
        for k in range(axes):
            vstore(field[k] + x, (vload(field[k] + x) - splat(step) * (vload(later[k] + x) - here)) / norm)
        x += width
    vstore(&sums[0], total)
    while x < end:
        one = 0
        for k in range(axes):
            rise = later[k][x] - denoised[x]
            one += rise * rise
        terms[x] = <floating> sqrt(one)
        sums[0] += terms[x]
        one = terms[x] * damping + unit
        for k in range(axes):
            field[k][x] = (field[k][x] - step * (later[k][x] - denoised[x])) / one
        x += 1
    return sum_of_lanes(&sums[0])


cdef double denoise_floats(VariationRow* row, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    return denoise_pixels(row, start, end, <float*> row.image)


cdef double denoise_doubles(VariationRow* row, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    return denoise_pixels(row, start, end, <double*> row.image)


cdef double project_floats(VariationRow* row, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    return project_pixels(row, start, end, <float*> row.denoised)


cdef double project_doubles(VariationRow* row, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    return project_pixels(row, start, end, <double*> row.denoised)


cdef VariationKernels total_variation_table
total_variation_table.denoise[:] = [<VariationStep> denoise_floats, <VariationStep> denoise_doubles]
total_variation_table.project[:] = [<VariationStep> project_floats, <VariationStep> project_doubles]
