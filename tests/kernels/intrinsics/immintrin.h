// Plain C++ for the x86 intrinsics of simd/dot_instructions.hpp, so that any CPU can run those kernels.
// Each does lane by lane what its instruction is documented to do.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#define FASTOPS_IN_REGISTER(value) ((void) 0)

template <int Bytes, char Kind> struct Register {
    unsigned char bytes[Bytes];
    template <class T> T get(int lane) const {
        T value;
        std::memcpy(&value, bytes + lane * sizeof(T), sizeof(T));
        return value;
    }
    template <class T> void set(int lane, T value) { std::memcpy(bytes + lane * sizeof(T), &value, sizeof(T)); }
};
using __m128i = Register<16, 'i'>;
using __m256i = Register<32, 'i'>;
using __m512i = Register<64, 'i'>;
using __m512 = Register<64, 'f'>;
using __m256bh = Register<32, 'b'>;
using __m512bh = Register<64, 'b'>;

template <class R, class T, class Function> R by_lane(Function lane) {
    R result;
    for (int i = 0; i < int(sizeof(R) / sizeof(T)); ++i) result.template set<T>(i, static_cast<T>(lane(i)));
    return result;
}

inline __m128i _mm_set1_epi8(char x) { return by_lane<__m128i, char>([=](int) { return x; }); }
inline __m256i _mm256_set1_epi8(char x) { return by_lane<__m256i, char>([=](int) { return x; }); }
inline __m256i _mm256_set1_epi32(int x) { return by_lane<__m256i, int>([=](int) { return x; }); }
inline __m512i _mm512_set1_epi32(int x) { return by_lane<__m512i, int>([=](int) { return x; }); }
inline __m256i _mm256_loadu_si256(const __m256i* p) { return *p; }
inline __m512i _mm512_loadu_si512(const void* p) { return *static_cast<const __m512i*>(p); }
inline void _mm256_storeu_si256(__m256i* p, __m256i a) { *p = a; }
inline __m128i _mm_xor_si128(__m128i a, __m128i b) {
    return by_lane<__m128i, unsigned>([&](int i) { return a.get<unsigned>(i) ^ b.get<unsigned>(i); });
}
inline __m256i _mm256_xor_si256(__m256i a, __m256i b) {
    return by_lane<__m256i, unsigned>([&](int i) { return a.get<unsigned>(i) ^ b.get<unsigned>(i); });
}
inline __m256i _mm256_cvtepu8_epi16(__m128i a) {
    return by_lane<__m256i, std::int16_t>([&](int i) { return a.get<std::uint8_t>(i); });
}
inline __m512i _mm512_cvtepi8_epi16(__m256i a) {
    return by_lane<__m512i, std::int16_t>([&](int i) { return a.get<std::int8_t>(i); });
}
inline __m512i _mm512_add_epi32(__m512i a, __m512i b) {
    return by_lane<__m512i, unsigned>([&](int i) { return a.get<unsigned>(i) + b.get<unsigned>(i); });
}

// Adds to each 32-bit lane the products of the narrower lanes of `a` and `b` that lie in it. Nothing saturates.
template <class A, class B, class R> R add_products(R sums, R a, R b) {
    constexpr int COUNT = 4 / sizeof(A);
    return by_lane<R, unsigned>([&](int i) {
        unsigned sum = sums.template get<unsigned>(i);
        for (int k = COUNT * i; k < COUNT * (i + 1); ++k) sum += a.template get<A>(k) * b.template get<B>(k);
        return sum;
    });
}
inline __m512i _mm512_madd_epi16(__m512i a, __m512i b) { return add_products<std::int16_t, std::int16_t>({}, a, b); }
inline __m512i _mm512_maddubs_epi16(__m512i a, __m512i b) {
    return by_lane<__m512i, std::int16_t>([&](int i) {
        const auto product = [&](int k) { return a.get<std::uint8_t>(k) * b.get<std::int8_t>(k); };
        return std::clamp(product(2 * i) + product(2 * i + 1), -32768, 32767);
    });
}
// VPDPBUSD: the first factor is unsigned, and the second signed.
inline __m256i _mm256_dpbusd_avx_epi32(__m256i sums, __m256i a, __m256i b) {
    return add_products<std::uint8_t, std::int8_t>(sums, a, b);
}
inline __m512i _mm512_dpbusd_epi32(__m512i sums, __m512i a, __m512i b) {
    return add_products<std::uint8_t, std::int8_t>(sums, a, b);
}

// VDPBF16PS adds the odd product first. It and VCVTNEPS2BF16 take subnormal values as zeros.
inline __m512 _mm512_dpbf16_ps(__m512 sums, __m512bh a, __m512bh b) {
    const auto widened = [](const __m512bh& v, int lane) {
        const unsigned bits = unsigned{v.get<std::uint16_t>(lane)} << 16;
        float value = 0;
        if (bits & 0x7F800000) std::memcpy(&value, &bits, 4);
        return value;
    };
    return by_lane<__m512, float>([&](int i) {
        const float odd = sums.get<float>(i) + widened(a, 2 * i + 1) * widened(b, 2 * i + 1);
        return odd + widened(a, 2 * i) * widened(b, 2 * i);
    });
}
inline __m256bh _mm512_cvtneps_pbh(__m512 a) {
    return by_lane<__m256bh, std::uint16_t>([&](int i) {
        const unsigned bits = a.get<unsigned>(i);
        if (std::isnan(a.get<float>(i))) return bits >> 16 | 0x40;
        return bits & 0x7F800000 ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : bits >> 16 & 0x8000;
    });
}
