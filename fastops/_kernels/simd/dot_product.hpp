// The register tile and the packing loop that every `Dot` shares. dot_kernel.pxd has their contracts.
#pragma once

#include "dot_instructions.hpp"
#include "registers.hpp"

namespace fastops::FASTOPS_TIER {

// Multiplies `panels` panels of `Vectors` registers each by `Down` registers of rows.
template <class Dot, int Down, int Vectors>
void multiply_panels(const DotArgs& args, const char* right, char* sums, std::ptrdiff_t panels) {
    constexpr int LEFT_BYTES = Dot::KR * Dot::LEFT_SIZE, RIGHT_BYTES = Dot::KR * Dot::RIGHT_SIZE * Dot::LANES;
    const std::ptrdiff_t length = args.steps * LEFT_BYTES, pace = args.pace, sums_step = args.sums_step;
    std::uintptr_t fetch = reinterpret_cast<std::uintptr_t>(args.fetch);
    const char* rows[Down * Dot::ROWS];  // an odd last row is paired with itself
    FASTOPS_UNROLL
    for (int r =
        0; r < Down * Dot::ROWS; ++r) rows[r] = args.left + (r < args.rows ? r : r - 1) * args.left_step + length;
    for (; panels > 0; --panels, sums += 4 * Dot::LANES * Dot::VECTORS) {
        typename Dot::Sum tile[Down][Vectors];
        FASTOPS_UNROLL
        for (int r = 0; r < Down; ++r) {
            FASTOPS_UNROLL
            for (int v = 0; v < Vectors; ++v) tile[r][v] = typename Dot::Sum{};
        }
        std::ptrdiff_t k = -length;
        do {
            decltype(Dot::right(right)) columns[Vectors];
            FASTOPS_UNROLL
            for (int v = 0; v < Vectors; ++v) columns[v] = Dot::right(right + v * RIGHT_BYTES);
            FASTOPS_FETCH(reinterpret_cast<const char*>(fetch), 2);
            FASTOPS_UNROLL
            for (int r = 0; r < Down; ++r) {
                const auto row = Dot::left(rows[r * Dot::ROWS] + k, rows[(r + 1) * Dot::ROWS - 1] + k);
                FASTOPS_UNROLL
                for (int v = 0; v < Vectors; ++v) {
                    auto sum = Dot::add(tile[r][v], row, columns[v]);
                    FASTOPS_IN_REGISTER(sum);
                    tile[r][v] = sum;
                }
            }
            right += Vectors * RIGHT_BYTES, fetch += pace;
        } while (k += LEFT_BYTES);
        FASTOPS_UNROLL
        for (int r = 0; r < Down; ++r) {
            char* row = sums + r * Dot::ROWS * sums_step;
            FASTOPS_UNROLL
            for (int v = 0; v < Vectors; ++v)
                Dot::store(row + 4 * Dot::LANES * v, row + sums_step + 4 * Dot::LANES * v, tile[r][v]);
        }
    }
}

// Calls the smallest tile that holds the rows and `vectors` registers.
template <class Dot, int Down = DOT_ROWS / Dot::ROWS, int Vectors = Dot::VECTORS>
FASTOPS_INLINE void choose_tile(
    const DotArgs& args, const char* right, char* sums, std::ptrdiff_t panels, std::ptrdiff_t vectors
) {
    if constexpr (Down > 1 && Vectors == Dot::VECTORS)
        if (args.rows <= (Down - 1) * Dot::ROWS)
            return choose_tile<Dot, Down - 1, Vectors>(args, right, sums, panels, vectors);
    if constexpr (Vectors > 1)
        if (vectors < Vectors) return choose_tile<Dot, Down, Vectors - 1>(args, right, sums, panels, vectors);
    multiply_panels<Dot, Down, Vectors>(args, right, sums, panels);
}

template <class Dot> void multiply_sliver(const DotArgs* args) {
    const std::ptrdiff_t vectors = (args->columns + Dot::LANES - 1) / Dot::LANES;
    const std::ptrdiff_t panels =
        vectors / Dot::VECTORS, rest = vectors % Dot::VECTORS, done = panels * Dot::LANES * Dot::VECTORS;
    if (panels) choose_tile<Dot>(*args, args->right, args->sums, panels, Dot::VECTORS);
    const char* last = args->right + done * args->steps * Dot::KR * Dot::RIGHT_SIZE;
    if (rest) choose_tile<Dot>(*args, last, args->sums + 4 * done, 1, rest);
}

template <class Dot> void pack_pieces(const PackArgs* arguments) {
    static_assert(Dot::CHUNK <= PACK_SLACK);
    constexpr int READ = Dot::CHUNK * Dot::SOURCE_SIZE, WRITTEN = Dot::CHUNK * Dot::LEFT_SIZE;
    const PackArgs args = *arguments;
    const std::ptrdiff_t length = args.count * Dot::SOURCE_SIZE;
    for (std::ptrdiff_t r = 0; r < args.rows; ++r) {
        const char* source = args.source + r * args.source_step;
        char* target = args.target + r * args.target_step;
        const std::ptrdiff_t room = args.limit - source - READ + 1, safe = room < length ? room : length;
        std::ptrdiff_t x = 0;
        for (; x < safe; x += READ, target += WRITTEN) Dot::convert(source + x, target, args.flip);
        if (x < length) {
            char last[READ] = {};
            std::memcpy(last, source + x, length - x);
            Dot::convert(last, target, args.flip);
        }
    }
}

template <class Dot> DotKernel describe() {
    return {Dot::LEFT, Dot::LEFT_SIZE, Dot::RIGHT_SIZE, Dot::LANES, Dot::LANES * Dot::VECTORS, Dot::KR,
            pack_pieces<Dot>, multiply_sliver<Dot>};
}

inline DotKernel describe_dot_kernel() { return describe<Dot>(); }
inline DotKernel describe_7_bit_kernel() { return describe<SevenBitDot>(); }

}  // namespace fastops::FASTOPS_TIER
