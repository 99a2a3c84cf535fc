from libc.stdint cimport uint64_t, uint8_t


cdef enum:
    WORDS_PER_BLOCK = 32

# What the new bits of a word reach in the word `step` further on: they are shifted `left` and then `right`,
# and smeared `up` and `down` by so many places. Only the bits in `arriving` get there.
cdef struct Move:
    uint64_t arriving
    Py_ssize_t step, left, right, up, down

# A flood goes in rounds. Each takes the words of one list and makes the list for the next.
cdef struct Flood:
    uint64_t* dry  # the bits that may yet be reached
    uint64_t* fresh  # those that were reached but have not moved on
    uint64_t* next_fresh  # the same as `fresh`, unless a round must be exactly one step
    Py_ssize_t* words
    Py_ssize_t* next_words
    Py_ssize_t done, count, next_count, rounds
    Move* moves
    Py_ssize_t move_count
    bint fill_up, fill_down  # whether fresh bits run along their word at once

cdef struct BitKernels:
    void (*pack)(uint8_t* source, uint64_t* target, Py_ssize_t count, uint64_t flip) noexcept nogil
    void (*unpack)(uint64_t* source, uint8_t* target, Py_ssize_t count, uint64_t flip) noexcept nogil
    void (*gather)(
        uint64_t* source, Py_ssize_t* offsets, Py_ssize_t terms, uint64_t* target, Py_ssize_t count, bint add
    ) noexcept nogil
    bint (*blend)(uint64_t* source, uint64_t* free, uint64_t* target, Py_ssize_t count) noexcept nogil
    bint (*advance)(Flood* flood, Py_ssize_t visits) noexcept nogil
