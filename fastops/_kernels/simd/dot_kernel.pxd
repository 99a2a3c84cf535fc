# The descriptor of a micro-kernel for products of bytes or bfloat16, and the arguments of its two functions.
#
# The right matrix is packed ahead into panels of `nr` columns, of which the last has only as many multiples
# of `lanes` as it needs. A panel is laid out as [step][column][kr values of the depth], padded with zeros.
# Its values are int8 or bfloat16. Sums are int32, which wrap, or float32. All steps are in bytes.

cdef extern from "dot_kernel.hpp" namespace "fastops" nogil:
    enum LeftType:  # what `pack` makes of the left matrix
        LEFT_UINT8
        LEFT_INT8
        LEFT_WIDENED  # uint8, each in 16 bits
        LEFT_BFLOAT16  # from float32, to nearest with ties to even

    enum:
        DOT_ROWS  # MR
        PACK_SLACK  # values after each row of the target, which `pack` may overwrite

    struct DotArgs:  # sums = left @ right, in slivers of DOT_ROWS rows, for the panels that hold `columns`
        const char* left
        const char* right
        const char* fetch  # any memory, of which `pace` bytes are fetched at each step of each tile
        const char* outputs  # any memory, laid out as a matrix, of which each tile fetches its own part
        char* sums  # a row is filled up to a multiple of `lanes`; if `columns` is even, rows may abut
        const Py_ssize_t* starts  # of each row in `left`
        Py_ssize_t runs, run_step, steps  # a row lies in `runs` pieces of `steps` steps, which do not overlap
        Py_ssize_t sums_step, rows, columns, pace
        Py_ssize_t output_step, output_size  # bytes in a row of `outputs`, and in a value: 1 or 4

    struct PackArgs:  # copies `rows` pieces of `count` values
        const char* source
        const char* limit  # the end of the source's array, up to which more than a piece may be read
        char* target
        Py_ssize_t source_step, target_step, rows, count
        int flip  # 0x80 to change bytes between signed and unsigned, or 0

    struct DotKernel:
        LeftType left_type
        Py_ssize_t left_size, right_size  # bytes in a packed value
        Py_ssize_t lanes, nr, kr
        void (*pack)(const PackArgs* args) noexcept nogil
        void (*multiply)(const DotArgs* args) noexcept nogil
