// The dot-product instruction of each tier and variant, as the struct `Dot` that dot_product.hpp builds on.
//
// Sum        a register of sums: ROWS rows by LANES columns
// VECTORS    how many of them lie side by side in a tile
// left       loads KR values of a row, or of two, for every column
// right      loads KR values of each of LANES columns
// add        adds their products to the sums
// store      writes the sums of a row, or of two
// convert    packs CHUNK values of the left matrix
//
// No xsimd, which has none of these instructions and takes seconds to compile.
#pragma once

#include <cstdint>
#include <cstring>

#include "dot_kernel.hpp"

#if defined(FASTOPS_NEON)
#include <arm_neon.h>
#elif !defined(FASTOPS_SCALAR)
#include <immintrin.h>
#endif
#ifdef _MSC_VER
#define FASTOPS_INLINE __forceinline
#else
#define FASTOPS_INLINE inline __attribute__((always_inline))
#endif

namespace fastops::FASTOPS_TIER {

template <class T> FASTOPS_INLINE T load_bytes(const char* p) {
    T value;
    std::memcpy(&value, p, sizeof value);
    return value;
}

// Most instructions make one row of sums from registers of one type.
template <class Register, int Vectors> struct OneRow {
    using Sum = Register;
    static constexpr int ROWS = 1, LANES = sizeof(Register) / 4, VECTORS = Vectors;
    static FASTOPS_INLINE void store(char* row, char*, Sum sums) { std::memcpy(row, &sums, sizeof sums); }
};

template <LeftType Type> struct Bytes {
    static constexpr LeftType LEFT = Type;
    static constexpr int SOURCE_SIZE = 1, LEFT_SIZE = 1, RIGHT_SIZE = 1, CHUNK = 32;
    static FASTOPS_INLINE void convert(const char* source, char* target, int flip) {
#if defined(FASTOPS_AVX2) || defined(FASTOPS_AVX512)
        const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source));
        _mm256_storeu_si256(
            reinterpret_cast<__m256i*>(target), _mm256_xor_si256(bytes, _mm256_set1_epi8(static_cast<char>(flip))));
#elif defined(FASTOPS_NEON)
        for (int i = 0; i < CHUNK; i += 16) {
            const uint8x16_t bytes = veorq_u8(load_bytes<uint8x16_t>(source + i), vdupq_n_u8(flip));
            vst1q_u8(reinterpret_cast<std::uint8_t*>(target + i), bytes);
        }
#else
        for (int i = 0; i < CHUNK; ++i) target[i] = static_cast<char>(source[i] ^ flip);
#endif
    }
};

struct Bfloat16 {
    static constexpr LeftType LEFT = LEFT_BFLOAT16;
    static constexpr int SOURCE_SIZE = 4, LEFT_SIZE = 2, RIGHT_SIZE = 2;
};

// The plain x86 kernels multiply 16-bit words. PMADDUBSW takes bytes, but saturates the sum of two products.
struct Words {
    static constexpr LeftType LEFT = LEFT_WIDENED;
    static constexpr int SOURCE_SIZE = 1, LEFT_SIZE = 2, RIGHT_SIZE = 1, CHUNK = 16, KR = 2;
#if defined(FASTOPS_AVX2) || defined(FASTOPS_AVX512)
    static FASTOPS_INLINE void convert(const char* source, char* target, int flip) {
        const __m128i bytes = _mm_xor_si128(load_bytes<__m128i>(source), _mm_set1_epi8(static_cast<char>(flip)));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(target), _mm256_cvtepu8_epi16(bytes));
    }
#else
    static FASTOPS_INLINE void convert(const char* source, char* target, int flip) {
        std::uint16_t words[CHUNK];
        for (int i = 0; i < CHUNK; ++i) words[i] = static_cast<std::uint8_t>(source[i] ^ flip);
        std::memcpy(target, words, sizeof words);
    }
#endif
};

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wignored-attributes"  // `may_alias`, of vectors that are templates' arguments
#endif

#if defined(FASTOPS_AVX512_VNNI)

struct Dot : OneRow<__m512i, 4>, Bytes<LEFT_UINT8> {
    static constexpr int KR = 4;
    static FASTOPS_INLINE __m512i left(const char* row, const char*) { return _mm512_set1_epi32(load_bytes<int>(row)); }
    static FASTOPS_INLINE __m512i right(const char* p) { return _mm512_loadu_si512(p); }
    static FASTOPS_INLINE Sum add(Sum sums, __m512i a, __m512i b) { return _mm512_dpbusd_epi32(sums, a, b); }
};

#elif defined(FASTOPS_AVX_VNNI)

struct Dot : OneRow<__m256i, 2>, Bytes<LEFT_UINT8> {
    static constexpr int KR = 4;
    static FASTOPS_INLINE __m256i left(const char* row, const char*) { return _mm256_set1_epi32(load_bytes<int>(row)); }
    static FASTOPS_INLINE __m256i right(const char* p) {
        return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(p));
    }
    static FASTOPS_INLINE Sum add(Sum sums, __m256i a, __m256i b) { return _mm256_dpbusd_avx_epi32(sums, a, b); }
};

#elif defined(FASTOPS_AVX512_BF16)

struct Dot : OneRow<__m512, 4>, Bfloat16 {
    static constexpr int KR = 2, CHUNK = 16;
    static FASTOPS_INLINE __m512bh left(const char* row, const char*) {
        const __m512i pairs = _mm512_set1_epi32(load_bytes<int>(row));
        return load_bytes<__m512bh>(reinterpret_cast<const char*>(&pairs));
    }
    static FASTOPS_INLINE __m512bh right(const char* p) { return load_bytes<__m512bh>(p); }
    static FASTOPS_INLINE Sum add(Sum sums, __m512bh a, __m512bh b) { return _mm512_dpbf16_ps(sums, a, b); }
    static FASTOPS_INLINE void convert(const char* source, char* target, int) {
        const __m256bh rounded = _mm512_cvtneps_pbh(load_bytes<__m512>(source));
        std::memcpy(target, &rounded, sizeof rounded);
    }
};

#elif defined(FASTOPS_AVX512)

struct Dot : OneRow<__m512i, 4>, Words {
    static FASTOPS_INLINE __m512i left(const char* row, const char*) { return _mm512_set1_epi32(load_bytes<int>(row)); }
    static FASTOPS_INLINE __m512i right(const char* p) {
        return _mm512_cvtepi8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(p)));
    }
    static FASTOPS_INLINE Sum add(Sum sums, __m512i a, __m512i b) {
        return _mm512_add_epi32(sums, _mm512_madd_epi16(a, b));
    }
};

#elif defined(FASTOPS_AVX2)

struct Dot : OneRow<__m256i, 2>, Words {
    static FASTOPS_INLINE __m256i left(const char* row, const char*) { return _mm256_set1_epi32(load_bytes<int>(row)); }
    static FASTOPS_INLINE __m256i right(const char* p) { return _mm256_cvtepi8_epi16(load_bytes<__m128i>(p)); }
    static FASTOPS_INLINE Sum add(Sum sums, __m256i a, __m256i b) {
        return _mm256_add_epi32(sums, _mm256_madd_epi16(a, b));
    }
};

#elif defined(FASTOPS_SSE2)

struct Dot : OneRow<__m128i, 2>, Words {
    static FASTOPS_INLINE __m128i left(const char* row, const char*) { return _mm_set1_epi32(load_bytes<int>(row)); }
    static FASTOPS_INLINE __m128i right(const char* p) {
        const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(p));
        return _mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
    }
    static FASTOPS_INLINE Sum add(Sum sums, __m128i a, __m128i b) { return _mm_add_epi32(sums, _mm_madd_epi16(a, b)); }
};

#elif defined(FASTOPS_I8MM) || defined(FASTOPS_BF16)

// A matrix instruction multiplies two rows by two columns, each of eight bytes. Its sums lie row by row.
template <class Register> struct TwoRows {
    using Sum = Register;
    static constexpr int ROWS = 2, LANES = 2, VECTORS = 6;
    static FASTOPS_INLINE int8x16_t both(const char* row, const char* next) {
        return vcombine_s8(load_bytes<int8x8_t>(row), load_bytes<int8x8_t>(next));
    }
    static FASTOPS_INLINE void store_both(char* row, char* next, int8x16_t sums) {
        vst1_s8(reinterpret_cast<std::int8_t*>(next), vget_high_s8(sums));
        vst1_s8(reinterpret_cast<std::int8_t*>(row), vget_low_s8(sums));
    }
};

#if defined(FASTOPS_I8MM)
struct Dot : TwoRows<int32x4_t>, Bytes<LEFT_INT8> {
    static constexpr int KR = 8;
    static FASTOPS_INLINE int8x16_t left(const char* row, const char* next) { return both(row, next); }
    static FASTOPS_INLINE int8x16_t right(const char* p) { return load_bytes<int8x16_t>(p); }
    static FASTOPS_INLINE Sum add(Sum sums, int8x16_t a, int8x16_t b) { return vmmlaq_s32(sums, a, b); }
    static FASTOPS_INLINE void store(char* row, char* next, Sum sums) {
        store_both(row, next, vreinterpretq_s8_s32(sums));
    }
};
#else
struct Dot : TwoRows<float32x4_t>, Bfloat16 {
    static constexpr int KR = 4, CHUNK = 8;
    static FASTOPS_INLINE bfloat16x8_t left(const char* row, const char* next) {
        return vreinterpretq_bf16_s8(both(row, next));
    }
    static FASTOPS_INLINE bfloat16x8_t right(const char* p) { return vreinterpretq_bf16_s8(load_bytes<int8x16_t>(p)); }
    static FASTOPS_INLINE Sum add(Sum sums, bfloat16x8_t a, bfloat16x8_t b) { return vbfmmlaq_f32(sums, a, b); }
    static FASTOPS_INLINE void store(char* row, char* next, Sum sums) {
        store_both(row, next, vreinterpretq_s8_f32(sums));
    }
    static FASTOPS_INLINE void convert(const char* source, char* target, int) {
        const bfloat16x8_t low = vcvtq_low_bf16_f32(load_bytes<float32x4_t>(source));
        const bfloat16x8_t all = vcvtq_high_bf16_f32(low, load_bytes<float32x4_t>(source + 16));
        vst1q_s8(reinterpret_cast<std::int8_t*>(target), vreinterpretq_s8_bf16(all));
    }
};
#endif

#elif defined(FASTOPS_DOTPROD)

struct Dot : OneRow<int32x4_t, 4>, Bytes<LEFT_INT8> {
    static constexpr int KR = 4;
    static FASTOPS_INLINE int8x8_t left(const char* row, const char*) {  // a plain load; SDOT repeats its lane
#ifdef __clang__  // which would repeat it while loading, and so take a turn of the vector units
        float32x2_t word;
        word[0] = load_bytes<float>(row);
        __asm__("" : "+w"(word));
        return vreinterpret_s8_f32(word);
#else
        return vcreate_s8(load_bytes<std::uint32_t>(row));
#endif
    }
    static FASTOPS_INLINE int8x16_t right(const char* p) { return load_bytes<int8x16_t>(p); }
    static FASTOPS_INLINE Sum add(Sum sums, int8x8_t a, int8x16_t b) { return vdotq_lane_s32(sums, b, a, 0); }
};

#elif defined(FASTOPS_NEON)

struct Dot : OneRow<int32x4_t, 4>, Bytes<LEFT_INT8> {  // one product fits 16 bits, but the sum of two may not
    static constexpr int KR = 2;
    static FASTOPS_INLINE int8x8_t left(const char* row, const char*) {
        return vreinterpret_s8_s16(vdup_n_s16(load_bytes<std::int16_t>(row)));
    }
    static FASTOPS_INLINE int8x8_t right(const char* p) { return load_bytes<int8x8_t>(p); }
    static FASTOPS_INLINE Sum add(Sum sums, int8x8_t a, int8x8_t b) { return vpadalq_s16(sums, vmull_s8(a, b)); }
};

#else

struct Dot : OneRow<std::uint32_t, 2>, Bytes<LEFT_UINT8> {
    static constexpr int KR = 1;
    static FASTOPS_INLINE int left(const char* row, const char*) { return load_bytes<std::uint8_t>(row); }
    static FASTOPS_INLINE int right(const char* p) { return load_bytes<std::int8_t>(p); }
    static FASTOPS_INLINE Sum add(Sum sums, int a, int b) { return sums + static_cast<Sum>(a * b); }
};

#endif

// For weights from -64 to 64, PMADDUBSW cannot saturate: 2 * 255 * 64 < 2^15.
#if defined(FASTOPS_AVX512) && !defined(FASTOPS_AVX512_VNNI) && !defined(FASTOPS_AVX512_BF16)
struct SevenBitDot : OneRow<__m512i, 4>, Bytes<LEFT_UINT8> {
    static constexpr int KR = 4;
    static FASTOPS_INLINE __m512i left(const char* row, const char* next) { return Dot::left(row, next); }
    static FASTOPS_INLINE __m512i right(const char* p) { return _mm512_loadu_si512(p); }
    static FASTOPS_INLINE Sum add(Sum sums, __m512i a, __m512i b) {
        return Dot::add(sums, _mm512_maddubs_epi16(a, b), _mm512_set1_epi32(0x10001));
    }
};
#elif defined(FASTOPS_AVX2) && !defined(FASTOPS_AVX_VNNI)
struct SevenBitDot : OneRow<__m256i, 2>, Bytes<LEFT_UINT8> {
    static constexpr int KR = 4;
    static FASTOPS_INLINE __m256i left(const char* row, const char* next) { return Dot::left(row, next); }
    static FASTOPS_INLINE __m256i right(const char* p) {
        return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(p));
    }
    static FASTOPS_INLINE Sum add(Sum sums, __m256i a, __m256i b) {
        return Dot::add(sums, _mm256_maddubs_epi16(a, b), _mm256_set1_epi32(0x10001));
    }
};
#else
using SevenBitDot = Dot;
#endif

}  // namespace fastops::FASTOPS_TIER
