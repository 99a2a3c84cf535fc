"""Selection networks. Each lane finds one output from its own window, and shares no work with another."""

from cython cimport floating
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t

from fastops._kernels.core.micro.convert cimport F32, F64, I16, I32, I64, I8, U16, U32, U64, U8, Type
from fastops._kernels.core.micro.dtypes cimport number
from fastops._kernels.morphology.micro.rank_network cimport Network, NetworkKernels, Select
from fastops._kernels.simd.order cimport (
    Comparator, sorting_network, vany_nan, vexchange, vload_once, vmedian25, vmedian9,
)
from fastops._kernels.simd.prefetch cimport Ahead, fetch_both, prefetch
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vkeep_nan, vload, vstore


ctypedef fused common:
    uint8_t
    uint16_t
    int16_t
    float
    double


cdef bint select(
    number** rows, Network* network, number* room, number* out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """Run any network along the rows, with two vectors on each wire. Return whether a NaN was seen."""
    cdef Py_ssize_t width = lanes(<number> 0), x = 0, j, k
    cdef Py_ssize_t at[2]
    cdef uint16_t* step
    cdef uint16_t* end = network.comparators + 2 * network.length
    cdef number* low
    cdef number* high
    cdef Vec[number] a, b, watched = splat(<number> 0)
    while x < count:
        at[0], at[1] = min(x, count - width), min(x + width, count - width)
        fetch_both(&ahead, x, 2 * width * sizeof(number))
        for k in range(network.wires):
            for j in range(2):
                vstore(room + (2 * k + j) * width, vload(rows[k] + at[j]))
        step = network.comparators
        while step != end:
            low, high = room + 2 * width * step[0], room + 2 * width * step[1]
            for j in range(2):
                a, b = vload_once(low + j * width), vload_once(high + j * width)
                vexchange(&a, &b)
                vstore(low + j * width, a)
                vstore(high + j * width, b)
            step += 2
        for j in range(2):
            vstore(out + at[j], vload(room + (2 * network.result + j) * width))
            if number in floating:
                watched = vkeep_nan(vload(rows[network.wires] + at[j]), watched)
        x += 2 * width
    return vany_nan(watched)


cdef inline bint median_row(
    common** rows, int wires, common* out, Py_ssize_t count, Ahead* ahead
) noexcept nogil:
    """Run the compiled network for a median of 9 or 25 along the rows. Return whether a NaN was seen."""
    cdef Py_ssize_t width = lanes(<common> 0), last = count - width, x = 0, k
    cdef Py_ssize_t following = width - <size_t> rows[wires // 2] // sizeof(common) % width
    cdef Vec[common] values[25]
    cdef Vec[common] watched = splat(<common> 0)
    cdef common* own[25]  # a store of bytes could change `rows`, for all that the compiler knows
    for k in range(wires):
        own[k] = rows[k]
    while True:
        prefetch(<common*> ahead.source + x)
        prefetch(<common*> ahead.target + x)
        for k in range(9):
            values[k] = vload_once(own[k] + x)
        for k in range(9, wires):  # GCC unrolls no more than 16 rounds
            values[k] = vload_once(own[k] + x)
        vstore(out + x, vmedian9(&values[0]) if wires == 9 else vmedian25(&values[0]))
        if common in floating:
            watched = vkeep_nan(vload(rows[wires] + x), watched)
        if x == last:
            return vany_nan(watched)
        x = min(following, last)  # after the first vector, a box's middle column is loaded aligned
        following += width


cdef bint median9(
    common** rows, Network* _network, void* _room, common* out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """Select the median of 9 rows."""
    return median_row(rows, 9, out, count, &ahead)


cdef bint median25(
    common** rows, Network* _network, void* _room, common* out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """Select the median of 25 rows."""
    return median_row(rows, 25, out, count, &ahead)


cdef int list_comparators(int wires, uint16_t* comparators) noexcept nogil:
    """List the comparators of a network that sorts so many wires, and return their number."""
    return sorting_network(wires, <Comparator*> comparators)


cdef NetworkKernels rank_network_table


cdef void enter_networks(Type kind, number zero) noexcept:
    """Enter the kernels for one type in the table."""
    rank_network_table.select[<int> kind] = <Select> select[number]
    rank_network_table.lanes[<int> kind] = lanes(zero)
    if number in common:
        rank_network_table.median9[<int> kind] = <Select> median9[number]
        rank_network_table.median25[<int> kind] = <Select> median25[number]


enter_networks[uint8_t](U8, 0)
enter_networks[int8_t](I8, 0)
enter_networks[uint16_t](U16, 0)
enter_networks[int16_t](I16, 0)
enter_networks[uint32_t](U32, 0)
enter_networks[int32_t](I32, 0)
enter_networks[uint64_t](U64, 0)
enter_networks[int64_t](I64, 0)
enter_networks[float](F32, 0)
enter_networks[double](F64, 0)
rank_network_table.sorting_network = list_comparators
