// Comparisons of vectors, and choices by their results. compare.pxd documents each function.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

#ifdef FASTOPS_SCALAR

template <class T> struct Mask { bool set; };
template <class T> FASTOPS_INLINE Mask<T> vbelow(T a, T b) { return {a < b}; }
template <class T> FASTOPS_INLINE Mask<T> vwithin(T v, T low, T high) { return {low <= v && v <= high}; }
template <class T> FASTOPS_INLINE Mask<T> vboth(Mask<T> a, Mask<T> b) { return {bool(a.set & b.set)}; }
template <class T> FASTOPS_INLINE T vchoose(Mask<T> mask, T yes, T no) { return mask.set ? yes : no; }
template <class T> FASTOPS_INLINE bool vany_within(T value, T limit) { return value <= limit; }

#else

template <class T> using Mask = xsimd::batch_bool<T, Arch>;
template <class T> FASTOPS_INLINE Mask<T> vbelow(Vec<T> a, Vec<T> b) { return a < b; }
template <class T> FASTOPS_INLINE Mask<T> vwithin(Vec<T> v, Vec<T> low, Vec<T> high) {
    return (low <= v) & (v <= high);
}
template <class T> FASTOPS_INLINE Mask<T> vboth(Mask<T> a, Mask<T> b) { return a & b; }
template <class T> FASTOPS_INLINE Vec<T> vchoose(Mask<T> mask, Vec<T> yes, Vec<T> no) {
    return xsimd::select(mask, yes, no);
}
template <class T> FASTOPS_INLINE bool vany_within(Vec<T> value, Vec<T> limit) { return xsimd::any(value <= limit); }

#endif

}  // namespace fastops::FASTOPS_TIER
