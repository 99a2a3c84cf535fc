// What byte shuffles can do: look bytes up in a table, and count their bits. See byte_lut.pxd.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

#if defined(FASTOPS_AVX512) || defined(FASTOPS_AVX2)

// A shuffle looks up 16 entries by the low four bits, and gives 0 where the top bit is set.
#ifdef FASTOPS_AVX512
FASTOPS_INLINE Vec<u8> in_each_block(__m128i entries) { return _mm512_broadcast_i32x4(entries); }
FASTOPS_INLINE Vec<u8> shuffled(Vec<u8> entries, Vec<u8> index) { return _mm512_shuffle_epi8(entries, index); }
#else
FASTOPS_INLINE Vec<u8> in_each_block(__m128i entries) { return _mm256_broadcastsi128_si256(entries); }
FASTOPS_INLINE Vec<u8> shuffled(Vec<u8> entries, Vec<u8> index) { return _mm256_shuffle_epi8(entries, index); }
#endif

constexpr int LOOKED_UP = lanes(u8{});

// Each half of the table is kept as the differences between its rows of 16. An index that has 16 taken off
// at every row turns negative after its own, so the differences up to there add up to its entry.
struct ByteTable {
    Vec<u8> differences[2][8];
    FASTOPS_INLINE void load(const u8* entries) {
        for (int row = 0; row < 16; ++row) {
            const __m128i before = row % 8 ? load_low<16>(entries + 16 * (row - 1)) : _mm_setzero_si128();
            differences[row / 8][row % 8] = in_each_block(_mm_xor_si128(load_low<16>(entries + 16 * row), before));
        }
    }
    FASTOPS_INLINE void look_up(const u8* source, u8* out) const {
        const Vec<u8> bytes = vload(source);
        Vec<u8> index = bytes & splat(u8{127}), low = splat(u8{0}), high = low;
        const auto is_low = index == bytes;
        for (int row = 0; row < 8; ++row) {
            low ^= shuffled(differences[0][row], index);
            high ^= shuffled(differences[1][row], index);
            index -= splat(u8{16});
        }
        vstore(out, xsimd::select(is_low, low, high));
    }
};

FASTOPS_INLINE Vec<i32> bits_per_byte(Vec<i32> v) {
    const Vec<u8> counts = in_each_block(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const Vec<u8> low = xsimd::bitwise_cast<u8>(v & 0x0F0F0F0F), high = xsimd::bitwise_cast<u8>(v >> 4 & 0x0F0F0F0F);
    return xsimd::bitwise_cast<i32>(shuffled(counts, low) + shuffled(counts, high));
}

#elif defined(FASTOPS_NEON)

constexpr int LOOKED_UP = 16;

struct ByteTable {
    uint8x16x4_t quarters[4];
    FASTOPS_INLINE void load(const u8* entries) {
        for (int row = 0; row < 16; ++row) quarters[row / 4].val[row % 4] = vld1q_u8(entries + 16 * row);
    }
    FASTOPS_INLINE void look_up(const u8* source, u8* out) const {
        uint8x16_t index = vld1q_u8(source), found = vqtbl4q_u8(quarters[0], index);
        for (int quarter = 1; quarter < 4; ++quarter) {  // an index out of range keeps what was found
            index = vsubq_u8(index, vdupq_n_u8(64));
            found = vqtbx4q_u8(found, quarters[quarter], index);
        }
        vst1q_u8(out, found);
    }
};

FASTOPS_INLINE Vec<i32> bits_per_byte(Vec<i32> v) { return vreinterpretq_s32_u8(vcntq_u8(vreinterpretq_u8_s32(v))); }

#else  // no byte shuffle

constexpr int LOOKED_UP = 8;

struct ByteTable {
    const u8* entries;
    FASTOPS_INLINE void load(const u8* given) { entries = given; }
    FASTOPS_INLINE void look_up(const u8* source, u8* out) const {
        for (int i = 0; i < LOOKED_UP; ++i) out[i] = entries[source[i]];
    }
};

FASTOPS_INLINE Vec<i32> bits_per_byte(Vec<i32> v) {
#ifdef FASTOPS_SCALAR
    auto bits = static_cast<std::uint32_t>(v);
#else
    auto bits = xsimd::bitwise_cast<std::uint32_t>(v);
#endif
    bits = bits - (bits >> 1 & 0x55555555u);
    bits = (bits & 0x33333333u) + (bits >> 2 & 0x33333333u);
    bits = (bits + (bits >> 4)) & 0x0F0F0F0Fu;
#ifdef FASTOPS_SCALAR
    return static_cast<i32>(bits);
#else
    return xsimd::bitwise_cast<i32>(bits);
#endif
}

#endif

FASTOPS_INLINE Vec<i32> vdiffering_bits(Vec<i32> a, Vec<i32> b) { return bits_per_byte(a ^ b); }
FASTOPS_INLINE Vec<i32> vsum_bytes(Vec<i32> v) {
    v = (v & 0x00FF00FF) + (v >> 8 & 0x00FF00FF);
    return (v & 0xFFFF) + (v >> 16);
}

}  // namespace fastops::FASTOPS_TIER
