// The register tile and the packing loop that every `Dot` shares. dot_kernel.pxd has their contracts.
#pragma once

#include "dot_instructions.hpp"
#include "registers.hpp"

namespace fastops::FASTOPS_TIER {

// Multiplies `Down` registers of rows by a panel of `Vectors` registers, and moves `right` and `fetch` on.
template <class Dot, int Down, int Vectors>
FASTOPS_INLINE void multiply_tile(
    const DotArgs& args, const char* const* rows, const char*& right, std::uintptr_t& fetch, char* sums
) {
    constexpr int LEFT_BYTES = Dot::KR * Dot::LEFT_SIZE, RIGHT_BYTES = Dot::KR * Dot::RIGHT_SIZE * Dot::LANES;
    const std::ptrdiff_t pace = args.pace, sums_step = args.sums_step;
    const std::ptrdiff_t length = args.steps * LEFT_BYTES, last_end = (args.runs - 1) * args.run_step + length;
    typename Dot::Sum tile[Down][Vectors];
    FASTOPS_UNROLL
    for (int r = 0; r < Down; ++r) {
        FASTOPS_UNROLL
        for (int v = 0; v < Vectors; ++v) tile[r][v] = typename Dot::Sum{};
    }
    std::ptrdiff_t k = 0, end = length;
    for (;;) {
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
        if ((k += LEFT_BYTES) != end) continue;
        if (end == last_end) break;
        end += args.run_step, k = end - length;
    }
    FASTOPS_UNROLL
    for (int r = 0; r < Down; ++r, sums += Dot::ROWS * sums_step) {
        FASTOPS_UNROLL
        for (int v = 0; v < Vectors; ++v)
            Dot::store(sums + 4 * Dot::LANES * v, sums + sums_step + 4 * Dot::LANES * v, tile[r][v]);
    }
}

// Some panels of one width from `column` on, and the slivers of one height from `row` on that meet them.
struct Tiles {
    std::ptrdiff_t row, column, slivers, rows, panels, vectors;
};

// Returns where the fetching has got to.
template <class Dot, int Down, int Vectors>
std::uintptr_t multiply_tiles(const DotArgs& args, const Tiles& tiles, std::uintptr_t fetch) {
    constexpr int WIDTH = Dot::LANES * Vectors;
    for (std::ptrdiff_t y = tiles.row; y < tiles.row + tiles.slivers * DOT_ROWS; y += DOT_ROWS) {
        const char* rows[Down * Dot::ROWS];  // an odd last row is paired with itself
        FASTOPS_UNROLL
        for (int r = 0; r < Down * Dot::ROWS; ++r)
            rows[r] = args.left + args.starts[y + (r <= (Down - 1) * Dot::ROWS || r < tiles.rows ? r : r - 1)];
        const char* right = args.right + tiles.column * args.runs * args.steps * Dot::KR * Dot::RIGHT_SIZE;
        for (std::ptrdiff_t x = tiles.column; x < tiles.column + tiles.panels * WIDTH; x += WIDTH) {
            std::uintptr_t output = reinterpret_cast<std::uintptr_t>(args.outputs) + x * args.output_size;
            output += y * args.output_step;
            for (int r = 0; r < Down * Dot::ROWS; ++r, output += args.output_step) {
                FASTOPS_FETCH(reinterpret_cast<const char*>(output), 3);
                if (args.output_size == 1) continue;
                for (int line = 64; line < 4 * WIDTH; line += 64)
                    FASTOPS_FETCH(reinterpret_cast<const char*>(output + line), 3);
            }
            multiply_tile<Dot, Down, Vectors>(args, rows, right, fetch, args.sums + y * args.sums_step + 4 * x);
        }
    }
    return fetch;
}

// Calls the smallest tile that holds the rows and vectors.
template <class Dot, int Down = DOT_ROWS / Dot::ROWS, int Vectors = Dot::VECTORS>
FASTOPS_INLINE std::uintptr_t choose_tile(const DotArgs& args, const Tiles& tiles, std::uintptr_t fetch) {
    if constexpr (Down > 1 && Vectors == Dot::VECTORS)
        if (tiles.rows <= (Down - 1) * Dot::ROWS) return choose_tile<Dot, Down - 1, Vectors>(args, tiles, fetch);
    if constexpr (Vectors > 1)
        if (tiles.vectors < Vectors) return choose_tile<Dot, Down, Vectors - 1>(args, tiles, fetch);
    return multiply_tiles<Dot, Down, Vectors>(args, tiles, fetch);
}

// The narrow last panel comes first and the rows come in order, since a row's spare lanes may lie in the next.
template <class Dot> void multiply_slivers(const DotArgs* args) {
    constexpr int NR = Dot::LANES * Dot::VECTORS;
    const std::ptrdiff_t panels = args->columns / NR, done = panels * NR;
    const std::ptrdiff_t rest = (args->columns - done + Dot::LANES - 1) / Dot::LANES;
    std::uintptr_t fetch = reinterpret_cast<std::uintptr_t>(args->fetch);
    for (std::ptrdiff_t y = 0, rows, slivers; y < args->rows; y += slivers * rows) {
        rows = args->rows - y < DOT_ROWS ? args->rows - y : DOT_ROWS;
        slivers = rows < DOT_ROWS ? 1 : args->rows / DOT_ROWS;
        if (rest) fetch = choose_tile<Dot>(*args, {y, done, slivers, rows, 1, rest}, fetch);
        if (panels) fetch = choose_tile<Dot>(*args, {y, 0, slivers, rows, panels, Dot::VECTORS}, fetch);
    }
}

template <class Dot> void pack_pieces(const PackArgs* arguments) {
    static_assert(Dot::CHUNK <= PACK_SLACK);
    constexpr int READ = Dot::CHUNK * Dot::SOURCE_SIZE, WRITTEN = Dot::CHUNK * Dot::LEFT_SIZE;
    const PackArgs args = *arguments;
    const std::ptrdiff_t length = args.count * Dot::SOURCE_SIZE;
    if (length <= 2 * READ && (args.rows - 1) * args.source_step + 2 * READ <= args.limit - args.source) {
        for (std::ptrdiff_t r = 0; r < args.rows; ++r) {  // the short pieces of a layer with few channels
            const char* source = args.source + r * args.source_step;
            char* target = args.target + r * args.target_step;
            Dot::convert(source, target, args.flip);
            if (length > READ) Dot::convert(source + READ, target + WRITTEN, args.flip);
        }
        return;
    }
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
            pack_pieces<Dot>, multiply_slivers<Dot>};
}

inline DotKernel describe_dot_kernel() { return describe<Dot>(); }
inline DotKernel describe_7_bit_kernel() { return describe<SevenBitDot>(); }

}  // namespace fastops::FASTOPS_TIER
