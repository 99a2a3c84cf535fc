"""Finds the nearest neighbours between two blocks of descriptors.

Squared distances are sums of squared differences. A matrix product would need half the arithmetic, but
|a|**2 + |b|**2 - 2ab cancels just where it matters: between descriptors that are close.
"""

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastops._kernels.core.micro.convert cimport F32, F64, I32
from fastops._kernels.measure.micro.descriptor_match cimport (
    MOST_COLUMNS, MR, PANEL, DescriptorKernels, PanelSearch,
)
from fastops._kernels.simd.byte_lut cimport vdiffering_bits, vsum_bytes
from fastops._kernels.simd.compare cimport Mask, vany_within, vbelow, vchoose
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vfloat, vfma, vload, vstore


cdef enum:
    WORDS = 15  # whose counts of bits are added as bytes


cdef inline void squared_distances(
    void** a, floating* panel, Py_ssize_t depth, floating* out
) noexcept nogil:
    cdef floating zero = 0
    cdef Py_ssize_t width = lanes(zero), columns = PANEL // sizeof(floating), k, r, j
    cdef Vec[floating] total[MR][2]
    cdef Vec[floating] difference
    for r in range(MR):
        for j in range(2):
            total[r][j] = splat(zero)
    for k in range(depth):
        for r in range(MR):
            for j in range(2):
                difference = splat((<floating*> a[r])[k]) - vload(panel + k * columns + j * width)
                total[r][j] = vfma(difference, difference, total[r][j])
    for r in range(MR):
        for j in range(2):
            vstore(out + r * columns + j * width, total[r][j])


cdef inline void hamming_distances(void** a, int32_t* panel, Py_ssize_t depth, float* out) noexcept nogil:
    cdef int32_t zero = 0
    cdef Py_ssize_t width = lanes(zero), start, k, r, j
    cdef Vec[int32_t] total[2]
    cdef Vec[int32_t] part[2]
    for r in range(MR):
        total[0], total[1], start = splat(zero), splat(zero), 0
        while start < depth:
            part[0], part[1] = splat(zero), splat(zero)
            for k in range(start, min(start + WORDS, depth)):
                for j in range(2):
                    part[j] = part[j] + vdiffering_bits(
                        splat((<int32_t*> a[r])[k]), vload(panel + k * MOST_COLUMNS + j * width)
                    )
            for j in range(2):
                total[j] = total[j] + vsum_bytes(part[j])
            start += WORDS
        for j in range(2):
            vstore(out + r * MOST_COLUMNS + j * width, vfloat(total[j]))


cdef inline void keep_nearest(
    PanelSearch* search, Py_ssize_t row, floating* distances, floating* least, floating* where
) noexcept nogil:
    """Take one row's distances into its best match, and into each column's: `least`, in the row `where`."""
    cdef Py_ssize_t width = lanes(least[0]), columns = PANEL // sizeof(floating), j, x
    cdef floating best = <floating> search.row_distance[row], number = <floating> row
    cdef Vec[floating] found
    cdef Mask[floating] nearer
    cdef bint rivals = False
    for j in range(columns // width):
        found = vload(distances + j * width)
        nearer = vbelow(found, vload(least + j * width))
        vstore(least + j * width, vchoose(nearer, found, vload(least + j * width)))
        vstore(where + j * width, vchoose(nearer, splat(number), vload(where + j * width)))
        rivals |= vany_within(found, splat(best))
    if rivals:
        for x in range(columns):
            j = search.first_column + x
            if distances[x] < best or (distances[x] == best and j < search.row_index[row]):
                best = distances[x]
                search.row_distance[row], search.row_index[row] = best, j


cdef inline void search_panel(PanelSearch* search, bint bits, floating* _) noexcept nogil:
    """Find the best match of each row and column, a tile of distances at a time. A NaN is never nearest.

    Rows and Hamming distances are counted in floats, so neither may pass 2**24.
    """
    cdef floating distances[MR * MOST_COLUMNS]
    cdef floating least[MOST_COLUMNS]
    cdef floating where[MOST_COLUMNS]
    cdef void* a[MR]
    cdef floating* panel = <floating*> search.panel
    cdef Py_ssize_t width = lanes(panel[0]), columns = PANEL // sizeof(floating), top = 0, x, r
    for x in range(columns):
        least[x], where[x] = INFINITY, -1
    while top < search.rows:
        for r in range(MR):
            a[r] = <floating*> search.a + min(top + r, search.rows - 1) * search.depth
        x = 0
        while x < columns:
            if bits:
                hamming_distances(a, <int32_t*> (panel + x), search.depth, <float*> &distances[x])
            else:
                squared_distances(a, panel + x, search.depth, &distances[x])
            x += 2 * width
        for r in range(min(<Py_ssize_t> MR, search.rows - top)):
            keep_nearest(search, top + r, &distances[r * columns], &least[0], &where[0])
        top += MR
    for x in range(columns):
        search.column_distance[x], search.column_index[x] = least[x], <Py_ssize_t> where[x]


cdef void nearest_f32(PanelSearch* search) noexcept nogil:
    search_panel(search, False, <float*> NULL)


cdef void nearest_f64(PanelSearch* search) noexcept nogil:
    search_panel(search, False, <double*> NULL)


cdef void nearest_bits(PanelSearch* search) noexcept nogil:
    search_panel(search, True, <float*> NULL)


cdef DescriptorKernels descriptor_match_table
descriptor_match_table.nearest[<int> F32] = nearest_f32
descriptor_match_table.nearest[<int> F64] = nearest_f64
descriptor_match_table.nearest[<int> I32] = nearest_bits
