"""The weights and sums of the bilateral filter. Computing weights beats gathering them from a table."""

from cython cimport floating

from fastops._kernels.simd.vector cimport Vec, lanes, splat, vfma, vload, vstore
from fastops._kernels.simd.vision cimport vexp2_negative, vfnma, vmagnitude
from fastops._kernels.vision.micro.bilateral cimport (
    SUMMED_VECTORS, WEIGHED_VECTORS, BilateralKernels, Chord, FinishMeans, SumChord, WeighChord,
)


cdef void weigh_chord(
    Chord* chord, floating* centres, floating* others, double* nearness, double steepness, Py_ssize_t count
) noexcept nogil:
    """Store 2**(nearness[tap] - (steepness * distance)**2), for the L1 distance between the two colours."""
    cdef Py_ssize_t width = lanes(<floating> 0), plane = chord.plane, end = chord.channels * plane, tap, x, at
    cdef floating* weights = <floating*> chord.weights
    cdef Vec[floating] values[<int> WEIGHED_VECTORS]
    cdef Vec[floating] scale = splat(<floating> steepness), near
    cdef int k
    for tap in range(chord.taps):
        near, x = splat(<floating> nearness[tap]), 0
        while x < count:
            for k in range(<int> WEIGHED_VECTORS):
                values[k] = vmagnitude(vload(others + x + k * width) - vload(centres + x + k * width))
            at = x + plane
            while at < x + end:
                for k in range(<int> WEIGHED_VECTORS):
                    values[k] = values[k] + vmagnitude(
                        vload(others + at + k * width) - vload(centres + at + k * width)
                    )
                at += plane
            for k in range(<int> WEIGHED_VECTORS):
                values[k] = values[k] * scale
                values[k] = vfnma(values[k], values[k], near)
            vexp2_negative(&values[0], <int> WEIGHED_VECTORS)
            for k in range(<int> WEIGHED_VECTORS):
                vstore(weights + x + k * width, values[k])
            x += <int> WEIGHED_VECTORS * width
        others, weights = others + chord.step, weights + chord.weight_step


cdef inline void add_planes(
    Chord chord, floating* centres, floating* others, floating* sums, floating* totals, Py_ssize_t count,
    int channels, int vectors,
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0, _
    cdef Vec[floating] own[3]
    cdef Vec[floating] sum[3]
    cdef Vec[floating] total[2]
    cdef Vec[floating] weight
    cdef floating* weights
    cdef floating* other
    cdef int c, k
    while x < count:
        weights, other = <floating*> chord.weights + x, others + x
        for k in range(vectors):
            total[k] = vload(totals + x + k * width)
            for c in range(channels):
                own[k + c] = vload(centres + x + k * width + c * chord.plane)
                sum[k + c] = vload(sums + x + k * width + c * chord.plane)
        for _ in range(chord.taps):
            for k in range(vectors):
                weight = vload(weights + k * width)
                total[k] = total[k] + weight
                for c in range(channels):
                    sum[k + c] = vfma(
                        weight, vload(other + k * width + c * chord.plane) - own[k + c], sum[k + c]
                    )
            weights, other = weights + chord.weight_step, other + chord.step
        for k in range(vectors):
            vstore(totals + x + k * width, total[k])
            for c in range(channels):
                vstore(sums + x + k * width + c * chord.plane, sum[k + c])
        x += vectors * width


cdef void add_chord(
    Chord* chord, floating* centres, floating* others, floating* sums, Py_ssize_t count
) noexcept nogil:
    """Add the weights, and the weighted differences from the centres, which keep a plateau exact."""
    cdef Py_ssize_t plane = chord.plane, c
    if floating is float and chord.channels == 3:
        add_planes(chord[0], centres, others, sums + 2 * plane, sums, count, 3, 1)
        return
    for c in range(chord.channels):
        add_planes(
            chord[0], centres + c * plane, others + c * plane, sums + (c + 2) * plane, sums + (c > 0) * plane,
            count, 1, <int> SUMMED_VECTORS,
        )


cdef void finish_means(Chord* chord, floating* centres, floating* sums, Py_ssize_t count) noexcept nogil:
    """Replace each channel's sums by the weighted means, in which the centre has a weight of 1."""
    cdef Py_ssize_t plane = chord.plane, channels = chord.channels, x = 0, c
    cdef Vec[floating] one = splat(<floating> 1), share
    cdef floating* sum
    while x < count:
        share = one / (vload(sums + x) + one)
        for c in range(channels):
            sum = sums + (c + 2) * plane + x
            vstore(sum, vfma(vload(sum), share, vload(centres + c * plane + x)))
        x += lanes(<floating> 0)


cdef BilateralKernels bilateral_table
bilateral_table.weigh[:] = [<WeighChord> weigh_chord[float], <WeighChord> weigh_chord[double]]
bilateral_table.add[:] = [<SumChord> add_chord[float], <SumChord> add_chord[double]]
bilateral_table.finish[:] = [<FinishMeans> finish_means[float], <FinishMeans> finish_means[double]]
