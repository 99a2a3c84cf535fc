"""Boolean images as bits: packing, unions of shifted copies, and floods."""

from libc.stdint cimport uint64_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.morphology.micro.binary_morphology cimport BitKernels, Flood, Move
from fastops._kernels.simd.bitmaps cimport pack_word, unpack_word, vdiffer, veither, vload_bits
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vand, vload, vstore

cdef enum:
    BIT_UNROLL = 4


cdef void pack(uint8_t* source, uint64_t* target, Py_ssize_t count, uint64_t flip) noexcept nogil:
    """Set bit x of `target` to (source[x] != 0) ^ flip. The rest of the last word stays as it is."""
    cdef Py_ssize_t whole = count >> 6, rest = count & 63, i
    cdef uint8_t few[64]
    cdef uint64_t last
    for i in range(whole):
        target[i] = pack_word(source + 64 * i) ^ flip
    if rest:
        if whole:
            last = pack_word(source + count - 64) >> (64 - rest)
        else:
            memset(few, 0, 64)
            memcpy(few, source, rest)
            last = pack_word(few)
        target[whole] ^= (target[whole] ^ last ^ flip) & ((<uint64_t> 1 << rest) - 1)


cdef void unpack(uint64_t* source, uint8_t* target, Py_ssize_t count, uint64_t flip) noexcept nogil:
    """Set target[x] to bit x of `source` ^ flip."""
    cdef Py_ssize_t whole = count >> 6, rest = count & 63, i
    cdef uint8_t few[64]
    for i in range(whole):
        unpack_word(target + 64 * i, source[i] ^ flip)
    if rest and whole:
        unpack_word(target + count - 64, (source[whole - 1] >> rest | source[whole] << (64 - rest)) ^ flip)
    elif rest:
        unpack_word(few, source[0] ^ flip)
        memcpy(target, few, rest)


cdef void gather(
    uint64_t* source, Py_ssize_t* offsets, Py_ssize_t terms, uint64_t* target, Py_ssize_t count, bint add
) noexcept nogil:
    """Set bit x of `target` to the union of the bits x + offsets[k] of `source`, and with `add` of itself.

    `count` is in words, and a multiple of WORDS_PER_BLOCK. The two do not overlap.
    """
    cdef uint64_t zero = 0
    cdef Py_ssize_t width = lanes(zero), x = 0, j, k
    cdef Vec[uint64_t] total[BIT_UNROLL]
    cdef uint64_t* words
    cdef int shift
    while x < count:
        for j in range(BIT_UNROLL):
            total[j] = vload(target + x + j * width) if add else splat(zero)
        for k in range(terms):
            words, shift = source + x + (offsets[k] >> 6), offsets[k] & 63
            if shift:
                for j in range(BIT_UNROLL):
                    total[j] = veither(total[j], vload_bits(words + j * width, shift))
            else:
                for j in range(BIT_UNROLL):
                    total[j] = veither(total[j], vload(words + j * width))
        for j in range(BIT_UNROLL):
            vstore(target + x + j * width, total[j])
        x += BIT_UNROLL * width


cdef bint blend(uint64_t* source, uint64_t* free, uint64_t* target, Py_ssize_t count) noexcept nogil:
    """Give `target` the bits of `source` that are not `free`. Return whether the two then differ.

    `count` is a multiple of WORDS_PER_BLOCK.
    """
    cdef uint64_t zero = 0, found = 0
    cdef uint64_t each[8]
    cdef Py_ssize_t width = lanes(zero), x = 0
    cdef Vec[uint64_t] old, change, changes = splat(zero)
    while x < count:
        old = vload(source + x)
        change = vand(vdiffer(old, vload(target + x)), vload(free + x))
        vstore(target + x, vdiffer(old, change))
        changes = veither(changes, change)
        x += width
    vstore(&each[0], changes)
    for x in range(width):
        found |= each[x]
    return found != 0


cdef inline uint64_t smeared(uint64_t bits, Py_ssize_t places, bint up) noexcept nogil:
    """Return the union of `bits` shifted up, or else down, by 0 to so many places."""
    cdef Py_ssize_t done = 0, shift
    while done < places:
        shift = min(done + 1, places - done)
        bits |= bits << shift if up else bits >> shift
        done += shift
    return bits


cdef inline uint64_t filled(uint64_t bits, uint64_t dry, bint up, bint down) noexcept nogil:
    """Return `bits` with the runs of `dry` that they touch, upwards and downwards as asked."""
    cdef uint64_t found = bits
    cdef int i
    if up:  # a carry runs along the ones
        found |= dry & ~((dry | bits) + bits)
    if down and dry & bits >> 1:
        for i in range(6):
            bits |= dry & bits >> (1 << i)
            dry &= dry >> (1 << i)
    return found | bits


cdef bint advance(Flood* flood, Py_ssize_t visits) noexcept nogil:
    """Go on with `flood` for at most so many words. Returns whether there is more to do.

    Both lists have room for every word and one more, and every move from a dry bit stays in the arrays.
    """
    cdef Flood now = flood[0]
    cdef Move* move
    cdef Py_ssize_t word, other, k
    cdef uint64_t bits, moved, waiting
    while visits and now.count and now.rounds:
        word = now.words[now.done]
        bits = filled(now.fresh[word], now.dry[word], now.fill_up, now.fill_down)
        now.fresh[word] = 0
        now.dry[word] &= ~bits
        for k in range(now.move_count):
            move = now.moves + k
            if bits & move.arriving:
                other, moved = word + move.step, bits << move.left >> move.right
                if move.up == 1 and move.down == 1:
                    moved |= moved << 1 | moved >> 1
                elif move.up | move.down:
                    moved = smeared(moved, move.up, True) | smeared(moved, move.down, False)
                moved &= now.dry[other]
                now.dry[other] ^= moved
                waiting = now.next_fresh[other]
                now.next_fresh[other] = waiting | moved
                now.next_words[now.next_count] = other  # without a branch, which noise would defeat
                now.next_count += (moved != 0) & (waiting == 0)
        now.done += 1
        visits -= 1
        if now.done == now.count:
            now.words, now.next_words = now.next_words, now.words
            now.fresh, now.next_fresh = now.next_fresh, now.fresh
            now.done, now.count, now.next_count, now.rounds = 0, now.next_count, 0, now.rounds - 1
    flood[0] = now
    return now.count and now.rounds


cdef BitKernels binary_morphology_table = BitKernels(
    pack=pack, unpack=unpack, gather=gather, blend=blend, advance=advance
)
