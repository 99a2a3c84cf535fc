"""Vectors for the micro-kernels. Only this folder knows an instruction set.

Each `.pxd` documents its functions, and the `.hpp` of the same name has them for every tier.

vector     types, loads, stores, arithmetic and conversions; its header is `simd.hpp`, which builds on xsimd,
           or on Arm on `neon.hpp`
masked     vectors of which only the first lanes exist
compare    comparisons, and the select that takes their masks
casts      floats to integers and to narrower floats; `schraudolph` makes one from its upper word
math       exp, sigmoid, tanh and GELU in float32, as accurate as a network needs
twin       two vectors side by side, with operators
elementary functions of twins within 2 ulp, in `exponential.hpp`, `roots.hpp` and `trigonometry.hpp`, which
           are made of `floats.hpp` and `coefficients.hpp`
gather     loads from scattered places, and shuffles by a table; `widening_gather` also converts to float64
wide_shuffle  a shuffle of two neighbouring vectors
word_pairs eight bytes from each of many places
pixels     interleaved channels as vectors, fixed-point coordinates, and float16
transpose  squares transposed in registers
byte_lut   bytes looked up in a table, and their bits counted
order      minima, maxima and median networks of every type
tallies    counters for sliding ranks
bitmaps    booleans as bits
regions    labels spread over their runs
plateaus   weighted means that keep a constant exactly
vision     what the FFT, the bilateral filter and Canny's detector need besides
levels     rounding and depthwise products of quantized values
dot_kernel the descriptor of a product's micro-kernel for int8 or bfloat16; `dot_product` fills it in, from
           the instruction of each tier and variant in `dot_instructions.hpp`
block_levels  the register tile for float32 times weights of 4 or 8 bits
registers  hints for the compiler in those two tiles
prefetch   hints for the rows that the next step will read
"""
