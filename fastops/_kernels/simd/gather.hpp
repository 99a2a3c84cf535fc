// Vectors of float64 that are looked up at scattered places, and the arithmetic that finds the places.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

constexpr int DOUBLES = lanes(0.0);

#ifdef FASTOPS_SCALAR

FASTOPS_INLINE double vfloor(double v) { return std::floor(v); }

#else

FASTOPS_INLINE Vec<double> vfloor(Vec<double> v) {
#ifdef FASTOPS_SSE2  // adding 2^52 leaves no room for a fraction, and larger values have none
    const Vec<double> large(4503599627370496.0), shifter = xsimd::copysign(large, v);
    const Vec<double> nearest = xsimd::select(xsimd::abs(v) < large, (v + shifter) - shifter, v);
    return xsimd::select(nearest > v, nearest - 1.0, nearest);
#else
    return xsimd::floor(v);
#endif
}

#endif

// Single loads, since the gather instructions are slower wherever their microcode has been patched.
FASTOPS_INLINE Vec<double> vload_each(const double* p, const i32* at) {
#if defined(FASTOPS_AVX512)
    return _mm512_setr_pd(p[at[0]], p[at[1]], p[at[2]], p[at[3]], p[at[4]], p[at[5]], p[at[6]], p[at[7]]);
#elif defined(FASTOPS_AVX2)
    return _mm256_setr_pd(p[at[0]], p[at[1]], p[at[2]], p[at[3]]);
#elif defined(FASTOPS_SCALAR)
    return p[at[0]];
#else
    return {p[at[0]], p[at[1]]};
#endif
}

FASTOPS_INLINE Vec<double> vload_near(const double* p, const i32* at, [[maybe_unused]] i32 low) {
#if defined(FASTOPS_AVX512)
    const __m512i places = _mm512_cvtepi32_epi64(_mm256_sub_epi32(load_half(at), _mm256_set1_epi32(low)));
    return _mm512_permutex2var_pd(_mm512_loadu_pd(p + low), places, _mm512_loadu_pd(p + low + 8));
#else
    return vload_each(p, at);
#endif
}

// Four float64 on every tier.
struct Quad {
#if defined(FASTOPS_AVX512) || defined(FASTOPS_AVX2)
    __m256d all;
    FASTOPS_INLINE void clear() { all = _mm256_setzero_pd(); }
    FASTOPS_INLINE void load(const double* p) { all = _mm256_loadu_pd(p); }
    FASTOPS_INLINE void store(double* p) const { _mm256_storeu_pd(p, all); }
    FASTOPS_INLINE void add(double factor, const Quad& other) {
        all = _mm256_fmadd_pd(_mm256_set1_pd(factor), other.all, all);
    }
#else
    static constexpr int PARTS = 4 / DOUBLES;
    Vec<double> parts[PARTS];
    FASTOPS_INLINE void clear() {
        for (int i = 0; i < PARTS; ++i) parts[i] = splat(0.0);
    }
    FASTOPS_INLINE void load(const double* p) {
        for (int i = 0; i < PARTS; ++i) parts[i] = vload(p + i * DOUBLES);
    }
    FASTOPS_INLINE void store(double* p) const {
        for (int i = 0; i < PARTS; ++i) vstore(p + i * DOUBLES, parts[i]);
    }
    FASTOPS_INLINE void add(double factor, const Quad& other) {
        for (int i = 0; i < PARTS; ++i) parts[i] = vfma(splat(factor), other.parts[i], parts[i]);
    }
#endif
};

}  // namespace fastops::FASTOPS_TIER

// Vectors of float32 whose lanes come from places that are known only at run time.
namespace fastops::FASTOPS_TIER {

FASTOPS_INLINE Vec<float> vgather(const float* p, const i32* at) {
#if defined(FASTOPS_AVX512)
    return _mm512_setr_ps(p[at[0]], p[at[1]], p[at[2]], p[at[3]], p[at[4]], p[at[5]], p[at[6]], p[at[7]],
                          p[at[8]], p[at[9]], p[at[10]], p[at[11]], p[at[12]], p[at[13]], p[at[14]], p[at[15]]);
#elif defined(FASTOPS_AVX2)
    return _mm256_setr_ps(p[at[0]], p[at[1]], p[at[2]], p[at[3]], p[at[4]], p[at[5]], p[at[6]], p[at[7]]);
#elif defined(FASTOPS_SCALAR)
    return p[at[0]];
#else
    return {p[at[0]], p[at[1]], p[at[2]], p[at[3]]};
#endif
}

#ifdef FASTOPS_NEON
// The numbers of the four bytes of each lane that `at` names.
FASTOPS_INLINE uint8x16_t bytes_of_lanes(const i32* at) {
    return vreinterpretq_u8_s32(vmlaq_n_s32(vdupq_n_s32(0x03020100), vld1q_s32(at), 0x04040404));
}
#endif

FASTOPS_INLINE Vec<float> vshuffle(const float* p, const i32* at, [[maybe_unused]] std::ptrdiff_t readable) {
#if defined(FASTOPS_AVX512)
    return _mm512_permutexvar_ps(vload(at), readable == FLOATS ? vload(p) : vload_some(p, readable, splat(0.0f)));
#elif defined(FASTOPS_AVX2)
    return readable == FLOATS ? Vec<float>(_mm256_permutevar8x32_ps(vload(p), vload(at))) : vgather(p, at);
#elif defined(FASTOPS_NEON)
    if (readable != FLOATS) return vgather(p, at);
    return vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(vld1q_f32(p)), bytes_of_lanes(at)));
#else
    return vgather(p, at);
#endif
}

}  // namespace fastops::FASTOPS_TIER
