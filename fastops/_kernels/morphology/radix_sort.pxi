"""The order of up to 2**32 values of any type, by radix sort."""

from libc.stdint cimport uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memset

from fastops._kernels.core.context cimport bit_length
from fastops._kernels.core.micro.convert cimport F32, F64, I16, I32, I64, I8, Type, size_of
from fastops._kernels.core.parallel cimport Pieces, another


ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    DIGIT_BITS = 11  # an estimate: more buckets than that and their cache lines no longer stay near
    FEW_KEYS = 24  # an estimate of how many are sorted quicker by insertion
    MANY_KEYS = 1 << 17  # an estimate of where two digits leave so many ties that a third pays


cdef bint keys_of(
    bits* values, bint has_sign, bits infinity, Py_ssize_t count, uint64_t* keys
) noexcept nogil:
    """Do the work of `make_keys` for values of one size. `infinity` has its bits, or is 0 for integers."""
    cdef int top = 8 * sizeof(bits) - 1
    cdef bits sign = (<bits> 1) << top, flip = sign if has_sign else 0, magnitude = 0
    cdef Py_ssize_t i
    if infinity == 0:
        for i in range(count):
            keys[i] = <bits> (values[i] ^ flip)
        return False
    for i in range(count):
        keys[i] = <bits> (values[i] ^ (sign | <bits> -(values[i] >> top)))
        magnitude |= infinity - (values[i] & ~sign)
    return magnitude >> top


cdef bint make_keys(char* values, Type kind, Py_ssize_t count, uint64_t* keys) noexcept nogil:
    """Fill `keys` with integers that are in the same order as the values. Return whether a value is NaN."""
    cdef uint64_t infinity = 0x7F800000 if kind == F32 else (<uint64_t> 0x7FF) << 52 if kind == F64 else 0
    if size_of(kind) == 1:
        return keys_of[uint8_t](<uint8_t*> values, kind == I8, 0, count, keys)
    if size_of(kind) == 2:
        return keys_of[uint16_t](<uint16_t*> values, kind == I16, 0, count, keys)
    if size_of(kind) == 4:
        return keys_of[uint32_t](<uint32_t*> values, kind == I32, <uint32_t> infinity, count, keys)
    return keys_of[uint64_t](<uint64_t*> values, kind == I64, infinity, count, keys)


cdef inline void insertion_sort(uint64_t* keys, uint32_t* order, Py_ssize_t count) noexcept nogil:
    """Sort a few indices by their keys, keeping equal ones in their order."""
    cdef Py_ssize_t i, j
    cdef uint32_t index
    for i in range(1, count):
        index, j = order[i], i
        while j > 0 and keys[order[j - 1]] > keys[index]:
            order[j] = order[j - 1]
            j -= 1
        order[j] = index


cdef void distribute(uint64_t* items, uint64_t* out, Pieces whole, int shift, int width) noexcept nogil:
    """Copy the items to `out` in the stable order of their `width` bits from `shift` on."""
    cdef uint32_t places[1 << DIGIT_BITS]
    cdef uint32_t mask = (1 << width) - 1, total = 0, digit
    cdef Py_ssize_t i
    memset(places, 0, sizeof(uint32_t) << width)
    while another(&whole):
        for i in range(whole.start, whole.end):
            places[items[i] >> shift & mask] += 1
    for digit in range(mask + 1):
        places[digit], total = total, total + places[digit]
    while another(&whole):
        for i in range(whole.start, whole.end):
            digit = items[i] >> shift & mask
            out[places[digit]] = items[i]
            places[digit] += 1


cdef void reorder(
    uint64_t* keys, uint32_t* order, Pieces whole, uint64_t* items, uint64_t* other
) noexcept nogil:
    """Sort `order` by the leading bits of its keys' range, and then each run that those leave tied.

    An item is those bits above its index.
    """
    cdef uint64_t least = keys[order[0]], most = least
    cdef Py_ssize_t count = whole.count, i, start = 0
    cdef Pieces tied = whole
    while another(&whole):
        for i in range(whole.start, whole.end):
            least, most = min(least, keys[order[i]]), max(most, keys[order[i]])
    if least == most:
        return
    cdef int width = min(bit_length(count), DIGIT_BITS), span = bit_length(most - least)
    cdef int taken = min(span, (2 if count < MANY_KEYS else 3) * width, 32)
    cdef int passes = (taken - 1) // width + 1, k
    width = (taken - 1) // passes + 1
    while another(&whole):
        for i in range(whole.start, whole.end):
            items[i] = (keys[order[i]] - least) >> (span - taken) << 32 | order[i]
    for k in range(passes):
        distribute(items, other, whole, 32 + k * width, width)
        items, other = other, items
    while another(&whole):
        for i in range(whole.start, whole.end):
            order[i] = <uint32_t> items[i]
    while taken < span and another(&whole):
        for i in range(whole.start + 1, whole.end + 1):
            if i == count or (items[i] ^ items[i - 1]) >> 32:
                if i - start > FEW_KEYS:  # the items before i are needed no more
                    tied.count = i - start
                    reorder(keys, order + start, tied, items + start, other + start)
                else:
                    insertion_sort(keys, order + start, i - start)
                start = i


cdef void sort_keys(uint64_t* keys, Pieces whole, uint32_t* order, uint64_t* room) noexcept nogil:
    """List the keys' indices from the least key on, unless the call is cancelled.

    There are whole.count keys, and `room` is twice as long.
    """
    cdef Py_ssize_t i
    order[0] = 0
    while another(&whole):
        for i in range(whole.start, whole.end):
            order[i] = i
    reorder(keys, order, whole, room, room + whole.count)
