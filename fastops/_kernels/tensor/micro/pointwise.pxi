"""The steps of a fused stage that need no neighbours: chains of arithmetic, choices, copies and casts."""

from cython cimport floating
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.micro.convert cimport I16, I32, I64, I8, U16, U32, U64, U8, Convert, Type
from fastops._kernels.simd.compare cimport vbelow, vchoose
from fastops._kernels.simd.order cimport vextreme
from fastops._kernels.simd.vector cimport REGISTERS, Vec, lanes, splat, vkeep_nan, vload, vsqrt, vstore
from fastops._kernels.tensor.micro.pointwise cimport (
    AT_LEAST_W, AT_MOST_W, MAX_OF_V_W, MAX_OF_W_V, MIN_OF_V_W, MIN_OF_W_V, NO_OPERAND, REPEATED_BYTES,
    ROOT_OF_V, V_MINUS_W, V_OVER_W, V_PLUS_W, V_SQUARED, V_TIMES_W, W_MINUS_V, W_OVER_V, Chain, Choose,
    CopyRow, Link, PointwiseKernels,
)


ctypedef fused any_integer:
    uint8_t
    int8_t
    uint16_t
    int16_t
    uint32_t
    int32_t
    uint64_t
    int64_t

ctypedef fused element_bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    CHAIN_VECTORS = 8 + REGISTERS // 4  # the more, the less it matters that each link's operation is chosen
    FEW_VECTORS = 4


cdef inline void link_block(int code, Vec[floating]* v, floating* row, int vectors) noexcept nogil:
    """Apply an operation, whose code is a constant, to the running values."""
    cdef Py_ssize_t width = lanes(<floating> 0), j
    cdef Vec[floating] w
    for j in range(vectors):
        w = v[j] if code == V_SQUARED or code == ROOT_OF_V else vload(row + j * width)
        if code == V_PLUS_W:
            v[j] = v[j] + w
        elif code == V_TIMES_W or code == V_SQUARED:
            v[j] = v[j] * w
        elif code == V_MINUS_W or code == W_MINUS_V:
            v[j] = v[j] - w if code == V_MINUS_W else w - v[j]
        elif code == V_OVER_W or code == W_OVER_V:
            v[j] = v[j] / w if code == V_OVER_W else w / v[j]
        elif code == ROOT_OF_V:
            v[j] = vsqrt(w)
        elif code == MAX_OF_V_W or code == MIN_OF_V_W:
            v[j] = vextreme(v[j], w, code == MAX_OF_V_W)
        elif code == MAX_OF_W_V or code == MIN_OF_W_V:
            v[j] = vextreme(w, v[j], code == MAX_OF_W_V)
        else:
            v[j] = vkeep_nan(w, vchoose(vbelow(v[j], w) if code == AT_LEAST_W else vbelow(w, v[j]), w, v[j]))


cdef inline void rare_link(int code, Vec[floating]* v, floating* row, int vectors) noexcept nogil:
    if code == V_MINUS_W:
        link_block(V_MINUS_W, v, row, vectors)
    elif code == V_SQUARED:
        link_block(V_SQUARED, v, row, vectors)
    elif code == W_MINUS_V:
        link_block(W_MINUS_V, v, row, vectors)
    elif code == V_OVER_W:
        link_block(V_OVER_W, v, row, vectors)
    elif code == W_OVER_V:
        link_block(W_OVER_V, v, row, vectors)
    elif code == ROOT_OF_V:
        link_block(ROOT_OF_V, v, row, vectors)
    elif code == MAX_OF_V_W:
        link_block(MAX_OF_V_W, v, row, vectors)
    elif code == MAX_OF_W_V:
        link_block(MAX_OF_W_V, v, row, vectors)
    elif code == MIN_OF_V_W:
        link_block(MIN_OF_V_W, v, row, vectors)
    elif code == MIN_OF_W_V:
        link_block(MIN_OF_W_V, v, row, vectors)
    elif code == AT_LEAST_W:
        link_block(AT_LEAST_W, v, row, vectors)
    else:
        link_block(AT_MOST_W, v, row, vectors)


cdef inline void chain_block(
    const Link* links, Py_ssize_t length, char** rows, const Py_ssize_t* steps, Py_ssize_t x, int vectors,
    floating zero,
) noexcept nogil:
    """Run all links on so many vectors from element `x` on, with the running value in registers.

    The commonest operations are found by comparisons, which CPUs predict faster than a jump through a table.
    Some branch after each must not load the operand, or GCC loads it ahead of the choice and spills it.
    """
    cdef Py_ssize_t width = lanes(zero), j, k
    cdef Vec[floating] v[CHAIN_VECTORS]
    cdef floating* row
    cdef Link link
    for j in range(vectors):
        v[j] = splat(zero)
    for k in range(length):
        link = links[k]
        if link.source != NO_OPERAND:
            row = <floating*> (rows[link.source] + x * steps[link.source])
            for j in range(vectors):
                v[j] = vload(row + j * width)
        row = <floating*> (rows[link.operand] + x * steps[link.operand])
        if link.code == V_TIMES_W:
            link_block(V_TIMES_W, v, row, vectors)
        elif link.code < V_MINUS_W:
            link_block(V_PLUS_W, v, row, vectors)
        else:
            rare_link(link.code, v, row, vectors)
        if link.target != NO_OPERAND:
            row = <floating*> (rows[link.target] + x * steps[link.target])
            for j in range(vectors):
                vstore(row + j * width, v[j])


cdef inline void chain_row(
    const Link* links, Py_ssize_t length, char** rows, const Py_ssize_t* steps, Py_ssize_t count,
    floating zero,
) noexcept nogil:
    """Run the links over `count` elements, which is at least one vector.

    The last block overlaps its neighbour, so no link may overwrite a row that the chain starts from.
    """
    cdef Py_ssize_t width = lanes(zero), x = 0
    while x + CHAIN_VECTORS * width <= count:
        chain_block(links, length, rows, steps, x, CHAIN_VECTORS, zero)
        x += CHAIN_VECTORS * width
    while x < count and count >= FEW_VECTORS * width:
        chain_block(links, length, rows, steps, min(x, count - FEW_VECTORS * width), FEW_VECTORS, zero)
        x += FEW_VECTORS * width
    while x < count:
        chain_block(links, length, rows, steps, min(x, count - width), 1, zero)
        x += width


cdef void chain_float32(
    const Link* links, Py_ssize_t length, char** rows, const Py_ssize_t* steps, Py_ssize_t count
) noexcept nogil:
    chain_row(links, length, rows, steps, count, <float> 0)


cdef void chain_float64(
    const Link* links, Py_ssize_t length, char** rows, const Py_ssize_t* steps, Py_ssize_t count
) noexcept nogil:
    chain_row(links, length, rows, steps, count, <double> 0)


cdef void choose_row(element_bits** rows, const Py_ssize_t* steps, Py_ssize_t count) noexcept nogil:
    """Set rows[3] to rows[1] where the byte of rows[0] is not 0, and elsewhere to rows[2]."""
    cdef uint8_t* condition = <uint8_t*> rows[0]
    cdef element_bits* yes = rows[1]
    cdef element_bits* no = rows[2]
    cdef element_bits* out = rows[3]
    cdef element_bits a, b
    cdef Py_ssize_t length, x
    while count:
        length = min(count, <Py_ssize_t> (REPEATED_BYTES // sizeof(element_bits)))
        for x in range(length):
            a, b = yes[x], no[x]  # with both loaded, the compiler makes a blend and not a branch
            out[x] = a if condition[x] else b
        condition += length if steps[0] else 0
        yes += length if steps[1] else 0
        no += length if steps[2] else 0
        out, count = out + length, count - length


cdef void copy_row(element_bits** rows, const Py_ssize_t* steps, Py_ssize_t count) noexcept nogil:
    """Copy rows[0] to rows[1]. Here the steps may be any multiples of an element."""
    cdef Py_ssize_t size = sizeof(element_bits), read = steps[0] // size, write = steps[1] // size, x
    cdef element_bits* source = rows[0]
    cdef element_bits* out = rows[1]
    cdef element_bits first = source[0]
    if read == 1 and write == 1:
        memcpy(out, source, count * size)
    elif read == 0 and write == 1:
        for x in range(count):
            out[x] = first
    elif read == 3 and write == 1:  # a constant stride lets the compiler use shuffles or structure loads
        for x in range(count):
            out[x] = source[3 * x]
    else:
        for x in range(count):
            out[x * write] = source[x * read]


cdef void resize_integers(any_integer* source, element_bits* out, Py_ssize_t count) noexcept nogil:
    """Extend integers by their sign or by zeros, or keep their lowest bits."""
    cdef Py_ssize_t x
    for x in range(count):
        out[x] = <element_bits> source[x]


cdef void spread_nan(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    """Copy only the NaNs."""
    cdef floating value, kept
    cdef Py_ssize_t x
    for x in range(count):
        value, kept = source[x], out[x]
        out[x] = kept if value == value else value


cdef PointwiseKernels pointwise_table


cdef void enter_resizes(Type kind, any_integer _zero) noexcept:
    """Enter the casts from one integer type in the table."""
    pointwise_table.resize[<int> kind][0] = <Convert> resize_integers[any_integer, uint8_t]
    pointwise_table.resize[<int> kind][1] = <Convert> resize_integers[any_integer, uint16_t]
    pointwise_table.resize[<int> kind][2] = <Convert> resize_integers[any_integer, uint32_t]
    pointwise_table.resize[<int> kind][3] = <Convert> resize_integers[any_integer, uint64_t]


cdef void enter_moves(int index, element_bits _zero) noexcept:
    """Enter the kernels that only move elements of one size."""
    pointwise_table.choose[index] = <Choose> choose_row[element_bits]
    pointwise_table.copy[index] = <CopyRow> copy_row[element_bits]


enter_resizes[uint8_t](U8, 0)
enter_resizes[int8_t](I8, 0)
enter_resizes[uint16_t](U16, 0)
enter_resizes[int16_t](I16, 0)
enter_resizes[uint32_t](U32, 0)
enter_resizes[int32_t](I32, 0)
enter_resizes[uint64_t](U64, 0)
enter_resizes[int64_t](I64, 0)
enter_moves[uint8_t](0, 0)
enter_moves[uint16_t](1, 0)
enter_moves[uint32_t](2, 0)
enter_moves[uint64_t](3, 0)
pointwise_table.chain[:] = [<Chain> chain_float32, <Chain> chain_float64]
pointwise_table.spread_nan[:] = [<Convert> spread_nan[float], <Convert> spread_nan[double]]
