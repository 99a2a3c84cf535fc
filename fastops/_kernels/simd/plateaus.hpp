// Keeps a weighted mean of equal values at that value. plateaus.pxd documents each function.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

template <class T> FASTOPS_INLINE T snap(T mean, T value, T damping, bool alike) {
    return (alike & (value + (mean - value) * damping == value)) ? value : mean;
}

#ifdef FASTOPS_SCALAR

template <class T> FASTOPS_INLINE T vsnap(T mean, T first, T last, T damping) {
    return snap(mean, first, damping, first == last);
}
template <class T> FASTOPS_INLINE T vsnap_pair(T mean, T first, T last) { return first == last ? first : mean; }

#else

template <class T> FASTOPS_INLINE Vec<T> vsnap(Vec<T> mean, Vec<T> first, Vec<T> last, Vec<T> damping) {
    return xsimd::select((first == last) & (xsimd::fma(mean - first, damping, first) == first), first, mean);
}
template <class T> FASTOPS_INLINE Vec<T> vsnap_pair(Vec<T> mean, Vec<T> first, Vec<T> last) {
    return xsimd::select(first == last, first, mean);
}

#endif

}  // namespace fastops::FASTOPS_TIER
