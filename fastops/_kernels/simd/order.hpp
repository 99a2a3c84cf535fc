// What minima, maxima and ranks need. order.pxd documents each function.
#pragma once

#include <utility>

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

// Of two equal floats `smaller` and `larger` give the second, as x86 does.
template <class V> FASTOPS_INLINE V smaller(V a, V b) { return vmin(a, b); }
template <class V> FASTOPS_INLINE V larger(V a, V b) { return vmax(a, b); }
#ifdef FASTOPS_SSE2  // which compares no unsigned words, but subtracts them with saturation
FASTOPS_INLINE Vec<u16> smaller(Vec<u16> a, Vec<u16> b) { return _mm_sub_epi16(a, _mm_subs_epu16(a, b)); }
FASTOPS_INLINE Vec<u16> larger(Vec<u16> a, Vec<u16> b) { return _mm_add_epi16(b, _mm_subs_epu16(a, b)); }
#endif

#ifdef FASTOPS_SCALAR

template <class T> FASTOPS_INLINE T vextreme(T a, T b, bool largest) {
    const T chosen = largest ? larger(a, b) : smaller(a, b);
    return a != a ? a : chosen;
}
template <class T> FASTOPS_INLINE T vadd_wrapping(T a, T b) {
    if constexpr (std::is_integral_v<T>) return static_cast<T>(std::uint64_t(a) + std::uint64_t(b));
    else return a + b;
}
template <class T> FASTOPS_INLINE bool vany_nan(T v) { return v != v; }

#else

template <class T> FASTOPS_INLINE Vec<T> vextreme(Vec<T> a, Vec<T> b, bool largest) {
    const Vec<T> chosen = largest ? larger(a, b) : smaller(a, b);
#if defined(FASTOPS_NEON)
    return chosen;
#elif defined(FASTOPS_AVX512)
    if constexpr (same<T, float>) {
        const __mmask16 numbers = _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q);
        return largest ? _mm512_mask_max_ps(a, numbers, a, b) : _mm512_mask_min_ps(a, numbers, a, b);
    } else if constexpr (same<T, double>) {
        const __mmask8 numbers = _mm512_cmp_pd_mask(a, a, _CMP_ORD_Q);
        return largest ? _mm512_mask_max_pd(a, numbers, a, b) : _mm512_mask_min_pd(a, numbers, a, b);
    } else {
        return chosen;
    }
#else  // a true comparison sets all bits, which is a NaN
    if constexpr (std::is_floating_point_v<T>) return chosen | Vec<T>(((a != a) | (b != b)).data);
    else return chosen;
#endif
}
template <class T> FASTOPS_INLINE Vec<T> vadd_wrapping(Vec<T> a, Vec<T> b) { return a + b; }
template <class T> FASTOPS_INLINE bool vany_nan(Vec<T> v) { return xsimd::any(v != v); }

#endif

template <class T> FASTOPS_INLINE Vec<T> vload_once(const T* p) {
#if defined(__GNUC__) && (defined(FASTOPS_AVX2) || defined(FASTOPS_AVX512))
    auto bits = vload(p).data;
    __asm__("" : "+v"(bits));
    return bits;
#else
    return vload(p);
#endif
}

struct Comparator {
    u16 low, high;
};

// Parberry's pairwise sorting network. Cut down to what one rank needs, it is a tenth shorter than Batcher's.
constexpr int sorting_network(int wires, Comparator* out) {
    int count = 0, whole = 1;
    const auto add = [&](int low, int high) {
        if (high < wires) out[count++] = {u16(low), u16(high)};
    };
    for (; whole < wires; whole *= 2)
        for (int i = 0; i < wires; ++i)
            if (!(i & whole)) add(i, i + whole);
    for (int step = whole / 4, reach = 1; step > 0; step /= 2, reach = 2 * reach + 1)
        for (int distance = reach; distance > 0; distance /= 2)
            for (int i = 0; i < wires; ++i)
                if (i & step) add(i, i + step * distance);
    return count;
}

template <class V> FASTOPS_INLINE void vexchange(V* low, V* high) {
    const V least = smaller(*low, *high);
#ifdef FASTOPS_AVX512  // Intel has one port for integer minima and maxima, but two for a three-way XOR
    if constexpr (std::is_integral_v<typename V::value_type>)
        *high = _mm512_ternarylogic_epi32(*low, *high, least, 0x96);
    else
#endif
        *high = larger(*low, *high);
    *low = least;
}

struct Network {
    Comparator steps[160];
    int count;
};

constexpr Network network_of(int wires) {
    Network network{};
    network.count = sorting_network(wires, network.steps);
    return network;
}

// The compiler drops every comparison that the result does not depend on.
template <int Wires, class V, std::size_t... I> FASTOPS_INLINE void sort_wires(V* v, std::index_sequence<I...>) {
    constexpr Network network = network_of(Wires);
    (vexchange(v + std::integral_constant<int, network.steps[I].low>::value,
               v + std::integral_constant<int, network.steps[I].high>::value),
     ...);
}

template <class V> FASTOPS_INLINE V vmedian25(V* v) {
    sort_wires<25>(v, std::make_index_sequence<network_of(25).count>());
    return v[12];
}

template <class V> FASTOPS_INLINE V median3(V a, V b, V c) {
    vexchange(&a, &b);
    return larger(a, smaller(b, c));
}

template <class V> FASTOPS_INLINE void sort3(V* v) {
    vexchange(v, v + 1);
    vexchange(v + 1, v + 2);
    vexchange(v, v + 1);
}

template <class V> FASTOPS_INLINE V vmedian9(V* v) {
    sort3(v), sort3(v + 3), sort3(v + 6);
    return median3(larger(larger(v[0], v[3]), v[6]), median3(v[1], v[4], v[7]), smaller(smaller(v[2], v[5]), v[8]));
}

}  // namespace fastops::FASTOPS_TIER
