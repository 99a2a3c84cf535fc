// In-register transposes of elements of 1, 2, 4 or 8 bytes.
//
// Shuffles are cheap only within 128 bits. So a wide register is loaded in 128-bit pieces from rows that
// lie a square apart, and all its squares are then transposed at once, by rounds of interleaving.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

#ifdef FASTOPS_SCALAR

constexpr int SQUARES = 1;
template <class T> constexpr int square_side(const T*) { return 1; }
template <class T> FASTOPS_INLINE void transpose_square(const T* from, std::ptrdiff_t, T* to, std::ptrdiff_t) {
    *to = *from;
}
template <class T> FASTOPS_INLINE void transpose_squares(const T* from, std::ptrdiff_t, T* to, std::ptrdiff_t) {
    *to = *from;
}

#else

constexpr int SQUARES = FLOATS / 4;
template <class T> constexpr int square_side(const T*) { return 16 / sizeof(T); }

template <int Squares> struct Stacked;

#ifdef FASTOPS_NEON

template <> struct Stacked<1> {
    uint8x16_t bits;
    FASTOPS_INLINE void load(const void* p, std::ptrdiff_t) { bits = vld1q_u8(static_cast<const u8*>(p)); }
    template <int Size> static FASTOPS_INLINE void zip(Stacked a, Stacked b, Stacked* out) {
#define FASTOPS_ZIP(size, type, suffix)                                                       \
    if constexpr (Size == size) {                                                             \
        out[0].bits = uint8x16_t(vzip1q_##suffix(type(a.bits), type(b.bits)));                \
        out[1].bits = uint8x16_t(vzip2q_##suffix(type(a.bits), type(b.bits)));                \
    }
        FASTOPS_ZIP(1, uint8x16_t, u8) FASTOPS_ZIP(2, uint16x8_t, u16)
        FASTOPS_ZIP(4, uint32x4_t, u32) FASTOPS_ZIP(8, uint64x2_t, u64)
    }
};

#else

#define FASTOPS_ZIP_AS(prefix, size, suffix)                                                  \
    if constexpr (Size == size) {                                                             \
        out[0].bits = prefix##_unpacklo_##suffix(a.bits, b.bits);                             \
        out[1].bits = prefix##_unpackhi_##suffix(a.bits, b.bits);                             \
    }
#define FASTOPS_ZIP(prefix)                                                                   \
    template <int Size> static FASTOPS_INLINE void zip(Stacked a, Stacked b, Stacked* out) {  \
        FASTOPS_ZIP_AS(prefix, 1, epi8) FASTOPS_ZIP_AS(prefix, 2, epi16)                      \
        FASTOPS_ZIP_AS(prefix, 4, epi32) FASTOPS_ZIP_AS(prefix, 8, epi64)                     \
    }

template <> struct Stacked<1> {
    __m128i bits;
    FASTOPS_INLINE void load(const char* p, std::ptrdiff_t) { bits = load_low<16>(p); }
    FASTOPS_ZIP(_mm)
};
#if defined(FASTOPS_AVX2)
template <> struct Stacked<2> {
    __m256i bits;
    FASTOPS_INLINE void load(const char* p, std::ptrdiff_t step) {
        bits = _mm256_inserti128_si256(_mm256_castsi128_si256(load_low<16>(p)), load_low<16>(p + step), 1);
    }
    FASTOPS_ZIP(_mm256)
};
#elif defined(FASTOPS_AVX512)
template <> struct Stacked<4> {
    __m512i bits;
    FASTOPS_INLINE void load(const char* p, std::ptrdiff_t step) {
        bits = _mm512_inserti32x4(_mm512_castsi128_si512(load_low<16>(p)), load_low<16>(p + step), 1);
        bits = _mm512_inserti32x4(bits, load_low<16>(p + 2 * step), 2);
        bits = _mm512_inserti32x4(bits, load_low<16>(p + 3 * step), 3);
    }
    FASTOPS_ZIP(_mm512)
};
#endif

#endif  // x86-64

template <int Squares, class T>
FASTOPS_INLINE void transpose_stack(const T* from, std::ptrdiff_t from_step, T* to, std::ptrdiff_t to_step) {
    constexpr int side = 16 / sizeof(T);
    Stacked<Squares> rows[side], zipped[side];
#pragma GCC unroll 16
    for (int i = 0; i < side; ++i) rows[i].load(reinterpret_cast<const char*>(from + i * from_step), 16 * from_step);
#pragma GCC unroll 4
    for (int round = 1; round < side; round *= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < side / 2; ++i)
            Stacked<Squares>::template zip<sizeof(T)>(rows[i], rows[i + side / 2], zipped + 2 * i);
#pragma GCC unroll 16
        for (int i = 0; i < side; ++i) rows[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; ++i) std::memcpy(to + i * to_step, &rows[i].bits, sizeof rows[i].bits);
}

template <class T>
FASTOPS_INLINE void transpose_square(const T* from, std::ptrdiff_t from_step, T* to, std::ptrdiff_t to_step) {
    transpose_stack<1>(from, from_step, to, to_step);
}
template <class T>
FASTOPS_INLINE void transpose_squares(const T* from, std::ptrdiff_t from_step, T* to, std::ptrdiff_t to_step) {
    transpose_stack<SQUARES>(from, from_step, to, to_step);
}

#endif  // FASTOPS_SCALAR

}  // namespace fastops::FASTOPS_TIER
