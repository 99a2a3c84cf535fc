// The register tile for float32 times weights of 4 or 8 bits. It is a template rather than Cython, because GCC
// keeps its sums in registers only if the loops are unrolled early. block_levels.pxd has the contract.
#pragma once

#include "registers.hpp"
#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

constexpr int LEVELS_PANEL = 32, FETCHED_AHEAD = 2048;  // columns; bytes of weights
#ifdef FASTOPS_SCALAR
using FloatRegister = float;
#else
using FloatRegister = Vec<float>::register_type;
#endif

FASTOPS_INLINE void fetch_two_lines(const void* p, int ahead) {
    FASTOPS_FETCH(reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(p) + ahead), 3);
    FASTOPS_FETCH(reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(p) + ahead + 64), 3);
}

// Adds the products of one word of each column. A level is masked, but keeps its place within 16 bits. A single
// row alternates between two rows of sums.
template <int Rows, int Vectors, int Bits, class Sums>
FASTOPS_INLINE void add_word(const i32* words, const float* values, std::ptrdiff_t step, Sums& sums) {
    constexpr int PLACES = 16 / Bits;
    Vec<i32> halves[Vectors];
    FASTOPS_UNROLL
    for (int k = 0; k < 2 * PLACES; ++k) {
        Vec<float> factors[Rows];
        FASTOPS_UNROLL
        for (int r = 0; r < Rows; ++r) factors[r] = splat(values[r * step + k]);
        FASTOPS_UNROLL
        for (int v = 0; v < Vectors; ++v) {
            if (k == 0) halves[v] = vload(words + v * FLOATS);
            if (k == PLACES) halves[v] = halves[v] >> 16;
            const Vec<float> levels = vfloat(vand(halves[v], splat(((1 << Bits) - 1) << k % PLACES * Bits)));
            FASTOPS_UNROLL
            for (int r = 0; r < Rows; ++r) {
                FloatRegister sum = vfma(levels, factors[r], Vec<float>(sums[Rows == 1 ? k % 2 : r][v]));
                FASTOPS_IN_REGISTER(sum);
                sums[Rows == 1 ? k % 2 : r][v] = sum;
            }
        }
    }
}

template <class Matrix> FASTOPS_INLINE Vec<float> zero_points(const Matrix& matrix, std::ptrdiff_t at) {
    if (matrix.zero_levels) return vload_as(matrix.zero_levels + at, 0.0f);
    return matrix.zero_reals ? vload(matrix.zero_reals + at) : splat(static_cast<float>(1 << (matrix.bits - 1)));
}

template <int Rows, int Vectors, int Bits, class Matrix>
void multiply_level_panel(
    const Matrix matrix, const float* prepared, std::ptrdiff_t step, std::ptrdiff_t panel, float* out
) {
    constexpr int PER_WORD = 32 / Bits;
    const float* negated_sums = prepared + matrix.blocks * matrix.block_size;
    for (int column = 0; column < LEVELS_PANEL; column += Vectors * FLOATS) {
        const i32* words =
            matrix.words + panel * matrix.blocks * (matrix.block_size / PER_WORD) * LEVELS_PANEL + column;
        const float* values = prepared;
        for (std::ptrdiff_t block = 0; block < matrix.blocks; ++block) {
            const std::ptrdiff_t at = (panel * matrix.blocks + block) * LEVELS_PANEL + column;
            FloatRegister sums[Rows == 1 ? 2 : Rows][Vectors];
            FASTOPS_UNROLL
            for (int v = 0; v < Vectors; ++v) {
                const Vec<float> zero = zero_points(matrix, at + v * FLOATS);
                sums[1][v] = splat(0.0f);
                FASTOPS_UNROLL
                for (int r = 0; r < Rows; ++r) sums[r][v] = zero * splat(negated_sums[r * step + block]);
            }
            const float* end = values + matrix.block_size;
            do {
                fetch_two_lines(words, FETCHED_AHEAD);
                add_word<Rows, Vectors, Bits>(words, values, step, sums);
                words += LEVELS_PANEL, values += PER_WORD;
            } while (values != end);
            fetch_two_lines(matrix.scales + at, FETCHED_AHEAD / 4);
            FASTOPS_UNROLL
            for (int v = 0; v < Vectors; ++v) {
                const Vec<float> scale = vload(matrix.scales + at + v * FLOATS);
                if (Rows == 1) sums[0][v] = Vec<float>(sums[0][v]) + Vec<float>(sums[1][v]);
                FASTOPS_UNROLL
                for (int r = 0; r < Rows; ++r) {
                    float* total = out + r * LEVELS_PANEL + column + v * FLOATS;
                    vstore(total, vfma(Vec<float>(sums[r][v]), scale, vload(total)));
                }
            }
        }
    }
}

template <class Matrix, int Rows = 4>
std::ptrdiff_t multiply_by_levels(
    Matrix* matrix, float* prepared, std::ptrdiff_t step, std::ptrdiff_t rows, std::ptrdiff_t panel, float* out
) {
    if constexpr (Rows > 1)
        if (rows < Rows) return multiply_by_levels<Matrix, Rows / 2>(matrix, prepared, step, rows, panel, out);
    constexpr int VECTORS = Rows == 4 || FLOATS == 16 ? 2 : 4;
    if (matrix->bits == 4) multiply_level_panel<Rows, VECTORS, 4>(*matrix, prepared, step, panel, out);
    else multiply_level_panel<Rows, VECTORS, 8>(*matrix, prepared, step, panel, out);
    return Rows;
}

}  // namespace fastops::FASTOPS_TIER
