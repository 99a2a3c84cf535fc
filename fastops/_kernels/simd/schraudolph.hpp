// A float64 made from its upper word, as in Schraudolph's exponential. schraudolph.pxd documents it.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

FASTOPS_INLINE Vec<double> vfrom_upper_word(Vec<double> word) {
    Vec<double> lowest = word + splat(0x1p52);  // whose last bit is worth 1
#ifdef FASTOPS_SCALAR
    std::uint64_t bits;
    std::memcpy(&bits, &lowest, 8);
    bits <<= 32;
    std::memcpy(&lowest, &bits, 8);
    return lowest;
#else
    return xsimd::bitwise_cast<double>(xsimd::bitwise_cast<std::uint64_t>(lowest) << 32);
#endif
}

}  // namespace fastops::FASTOPS_TIER
