// Stands in for those of Clang's AVX-512 built-ins that do not become portable LLVM code.
// Where AVX2 has the instruction, the CPU runs it on each half. The rest follow Intel's pseudocode.
#pragma once

namespace lowered {

#define LOWERED inline __attribute__((always_inline))
template <class T, int Bytes = 64> using Vector [[gnu::vector_size(Bytes)]] = T;

template <class T, int Bytes = 64> LOWERED Vector<T, Bytes> bits(auto v) {
    return __builtin_bit_cast(Vector<T, Bytes>, v);
}
template <class T> struct Halves { Vector<T, 32> of[2]; };
template <class T> LOWERED Vector<T, 32> half(auto v, int i) { return __builtin_bit_cast(Halves<T>, v).of[i]; }
template <class T> LOWERED Vector<T> join(Vector<T, 32> low, Vector<T, 32> high) {
    return bits<T>(Halves<T>{low, high});
}

// Lanes whose bit is clear keep `rest`.
template <class V> LOWERED V masked(V v, V rest, unsigned mask) {
    if (mask == (1u << sizeof v / sizeof v[0]) - 1) return v;
    for (unsigned i = 0; i < sizeof v / sizeof v[0]; ++i) v[i] = mask >> i & 1 ? v[i] : rest[i];
    return v;
}

// Takes lanes of `a` and then `b`, as one table.
template <class V> __attribute__((noinline)) V permute(V a, auto index, V b) {
    constexpr int LANES = sizeof a / sizeof a[0];
    V out;
    for (int i = 0; i < LANES; ++i) out[i] = (index[i] & LANES ? b : a)[index[i] & (LANES - 1)];
    return out;
}

LOWERED Vector<int> ternary(Vector<int> a, Vector<int> b, Vector<int> c, int table) {
    Vector<int> out = {};
#pragma unroll
    for (int row = 0; row < 8; ++row)
        if (table >> row & 1) out |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return out;
}

// VPDPBUSD: the bytes of `a` are unsigned, those of `b` are signed, and the sums wrap.
template <int Bytes> LOWERED Vector<int, Bytes> add_bytes(auto sums, auto a, auto b) {
    auto total = bits<unsigned, Bytes>(sums);
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8)
        total += (bits<unsigned, Bytes>(a) >> shift & 255)
            * bits<unsigned, Bytes>(bits<int, Bytes>(bits<unsigned, Bytes>(b) << (24 - shift)) >> 24);
    return bits<int, Bytes>(total);
}

LOWERED Vector<float> flushed(auto v) {  // subnormal values become zeros
    const auto word = bits<unsigned>(v);
    return bits<float>((word & 0x7F800000) == 0 ? word & 0x80000000 : word);
}

// VDPBF16PS: the odd product is added first. A product of two bfloat16 is exact in float32.
LOWERED Vector<float> add_bfloat16(Vector<float> sums, auto a, auto b) {
    const auto x = bits<unsigned>(a), y = bits<unsigned>(b);
    sums = flushed(flushed(sums) + flushed(x & 0xFFFF0000) * flushed(y & 0xFFFF0000));
    return flushed(sums + flushed(x << 16) * flushed(y << 16));
}

LOWERED Vector<short, 32> to_bfloat16(Vector<float> v) {  // VCVTNEPS2BF16
    const auto word = bits<unsigned>(flushed(v));
    const auto rounded = v != v ? word | 0x400000 : word + 0x7FFF + (word >> 16 & 1);
    return __builtin_convertvector(rounded >> 16, Vector<short, 32>);
}

}  // namespace lowered

#define ON_HALVES(Out, In, name, a, b) \
    lowered::join<Out>( \
        __builtin_ia32_##name(lowered::half<In>(a, 0), lowered::half<In>(b, 0)), \
        __builtin_ia32_##name(lowered::half<In>(a, 1), lowered::half<In>(b, 1)))
#define ON_HALVES_OF(Out, In, name, a, ...) \
    lowered::join<Out>( \
        __builtin_ia32_##name(lowered::half<In>(a, 0) __VA_OPT__(,) __VA_ARGS__), \
        __builtin_ia32_##name(lowered::half<In>(a, 1) __VA_OPT__(,) __VA_ARGS__))
#define NARROWED(name, a) \
    __builtin_shufflevector( \
        __builtin_ia32_##name(lowered::half<double>(a, 0)), __builtin_ia32_##name(lowered::half<double>(a, 1)), \
        0, 1, 2, 3, 4, 5, 6, 7)

#define __builtin_ia32_maxps512(a, b, rounding) ON_HALVES(float, float, maxps256, a, b)
#define __builtin_ia32_minps512(a, b, rounding) ON_HALVES(float, float, minps256, a, b)
#define __builtin_ia32_maxpd512(a, b, rounding) ON_HALVES(double, double, maxpd256, a, b)
#define __builtin_ia32_minpd512(a, b, rounding) ON_HALVES(double, double, minpd256, a, b)
#define __builtin_ia32_pmaddwd512(a, b) ON_HALVES(int, short, pmaddwd256, a, b)
#define __builtin_ia32_pmaddubsw512(a, b) ON_HALVES(short, char, pmaddubsw256, a, b)
#define __builtin_ia32_pmulhuw512(a, b) ON_HALVES(short, short, pmulhuw256, a, b)
#define __builtin_ia32_packssdw512(a, b) ON_HALVES(short, int, packssdw256, a, b)
#define __builtin_ia32_packusdw512(a, b) ON_HALVES(short, int, packusdw256, a, b)
#define __builtin_ia32_packuswb512(a, b) ON_HALVES(char, short, packuswb256, a, b)
#define __builtin_ia32_pshufb512(a, b) ON_HALVES(char, char, pshufb256, a, b)
#define __builtin_ia32_psllv8di(a, b) ON_HALVES(long long, long long, psllv4di, a, b)
#define __builtin_ia32_psrlv8di(a, b) ON_HALVES(long long, long long, psrlv4di, a, b)
#define __builtin_ia32_psrlwi512(a, n) ON_HALVES_OF(short, short, psrlwi256, a, n)
#define __builtin_ia32_pslldi512(a, n) ON_HALVES_OF(int, int, pslldi256, a, n)
#define __builtin_ia32_psrldi512(a, n) ON_HALVES_OF(int, int, psrldi256, a, n)
#define __builtin_ia32_psradi512(a, n) ON_HALVES_OF(int, int, psradi256, a, n)
#define __builtin_ia32_psllqi512(a, n) ON_HALVES_OF(long long, long long, psllqi256, a, n)
#define __builtin_ia32_psrlqi512(a, n) ON_HALVES_OF(long long, long long, psrlqi256, a, n)

// The kernels ask for the current rounding, and for no scale in VRNDSCALEPD.
#define __builtin_ia32_cvtps2dq512_mask(a, rest, mask, rounding) \
    lowered::masked(ON_HALVES_OF(int, float, cvtps2dq256, a), rest, mask)
#define __builtin_ia32_cvttps2dq512_mask(a, rest, mask, rounding) \
    lowered::masked(ON_HALVES_OF(int, float, cvttps2dq256, a), rest, mask)
#define __builtin_ia32_cvttpd2dq512_mask(a, rest, mask, rounding) \
    lowered::masked(NARROWED(cvttpd2dq256, a), rest, mask)
#define __builtin_ia32_cvtpd2ps512_mask(a, rest, mask, rounding) \
    lowered::masked(NARROWED(cvtpd2ps256, a), rest, mask)
#define __builtin_ia32_rndscalepd_mask(a, mode, rest, mask, rounding) \
    lowered::masked(ON_HALVES_OF(double, double, roundpd256, a, mode), rest, mask)

#define __builtin_ia32_permvarsf512(a, index) lowered::permute(a, index, a)
#define __builtin_ia32_permvarsi512(a, index) lowered::permute(a, index, a)
#define __builtin_ia32_permvardi512(a, index) lowered::permute(a, index, a)
#define __builtin_ia32_vpermi2varpd512(a, index, b) lowered::permute(a, index, b)
#define __builtin_ia32_vpermi2varps512(a, index, b) lowered::permute(a, index, b)
#define __builtin_ia32_pternlogd512_mask(a, b, c, table, mask) \
    lowered::masked(lowered::ternary(a, b, c, table), a, mask)

#define __builtin_ia32_vpdpbusd256(sums, a, b) lowered::add_bytes<32>(sums, a, b)
#define __builtin_ia32_vpdpbusd512(sums, a, b) lowered::add_bytes<64>(sums, a, b)
#define __builtin_ia32_dpbf16ps_512(sums, a, b) lowered::add_bfloat16(sums, a, b)
#define __builtin_ia32_cvtneps2bf16_512_mask(a, rest, mask) lowered::masked(lowered::to_bfloat16(a), rest, mask)

