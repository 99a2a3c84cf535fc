// The cube root and the hypotenuse.
#pragma once

#include "coefficients.hpp"

namespace fastops::FASTOPS_TIER {

// With |x| = 8^n * a, one step of Halley's method triples the bits of an estimate of a's root.
template <class T> FASTOPS_INLINE Twin<T> vcbrt(Twin<T> x) {
    constexpr double UP = 1.2599210498948732, DOWN = 0.7937005259840998;  // the cube roots of 2 and 1/2
    const Twin<T> size = magnitude(x);
    const bool normal = all(is_positive_normal(size));
    auto [k, f] = factor(size, normal);
    Whole<T> n = nearest_whole(k, 1.0 / 3);
    const Twin<T> j = multiply_add(n.value, -3, k);  // -1, 0 or 1, where parabolas give 2^j and its root
    const Twin<T> minus_a = (-1 - f) * multiply_add(multiply_add(j, 0.25, 0.75), j, 1);
    const Twin<T> root_of_power = multiply_add(multiply_add(j, (UP + DOWN) / 2 - 1, (UP - DOWN) / 2), j, 1);
    const Twin<T> y = upper_half(evaluate(CBRT_ESTIMATE, f) * root_of_power);  // so that its square is exact
    const Twin<T> excess = residual(y * y, y, minus_a);
    const Twin<T> root = y - y * excess / multiply_add(minus_a, -3, excess + excess);
    const Twin<T> result = flip_sign(root * two_to_the<T>(n.bits), bits_of(x));
    return normal ? result : choose((0 < size) & (size <= GREATEST<T>), result, x);
}

// The squares are not fused, so that the order of the arguments does not matter.
template <class T> FASTOPS_INLINE Twin<T> vhypot(Twin<T> a, Twin<T> b) {
    constexpr Constant TINY{0x1p-102f, 0x1p-969};  // below this, a subnormal square could spoil the sum
    constexpr Constant UP{0x1p100f, 0x1p600}, DOWN{0x1p-100f, 0x1p-600};
    const Twin<T> sum = a * a + b * b;
    const TwinMask<T> large_enough = TINY <= sum, small_enough = sum <= GREATEST<T>;
    if (all(large_enough & small_enough)) return square_root(sum);
    const Twin<T> there = choose(large_enough, choose(small_enough, 1, DOWN), UP);
    const Twin<T> back = choose(large_enough, choose(small_enough, 1, UP), DOWN);
    const Twin<T> x = a * there, y = b * there;
    const TwinMask<T> infinite = (magnitude(a) == INFINITE_VALUE<T>) | (magnitude(b) == INFINITE_VALUE<T>);
    return choose(infinite, INFINITE_VALUE<T>, square_root(x * x + y * y) * back);
}

}  // namespace fastops::FASTOPS_TIER
