// The exponential, the logarithm, and the functions that are built on them.
#pragma once

#include "coefficients.hpp"

namespace fastops::FASTOPS_TIER {

constexpr Constant EXP_NORMAL{87, 708};      // exp is a normal number for arguments of smaller magnitude
constexpr Constant EXP_SATURATED{110, 750};  // and infinite or 0 for those of this one
constexpr double LOG2_E = 1.4426950408889634;

template <class T> FASTOPS_INLINE Twin<T> saturate_exponent(Twin<T> x) {
    return flip_sign(at_most(magnitude(x), EXP_SATURATED), bits_of(x));
}

// x * 2^n. Unless that is `normal` in all lanes it takes two steps, as 2^n itself may be out of range.
template <class T> FASTOPS_INLINE Twin<T> scale(Twin<T> x, Whole<T> n, bool normal) {
    if (normal) return x * two_to_the<T>(n.bits);
    x = choose(n.value < Constant{-151, -1076}, 0, x);  // a product that underflows is slow
    const Bits<T> half = nearest_whole(n.value, 0.5).bits;
    return x * two_to_the<T>(half) * two_to_the<T>(n.bits - half);
}

// exp(x) = 2^n * exp(r), with |r| <= log(2) / 2.
template <class T> FASTOPS_INLINE Twin<T> exp_in_range(Twin<T> x, bool normal) {
    Whole<T> n = nearest_whole(x, LOG2_E);
    const Twin<T> r = multiply_add(n.value, -LN2_LOW, multiply_add(n.value, -LN2_HIGH, x));
    return scale(1 + multiply_add(evaluate(EXP_SERIES, r), r * r, r), n, normal);
}

template <class T> FASTOPS_INLINE Twin<T> vexp(Twin<T> x) {
    if constexpr (PREFER_LIBM<T>) return {std::exp(x.first), std::exp(x.second)};
    const bool normal = all(magnitude(x) < EXP_NORMAL);
    return exp_in_range(normal ? x : saturate_exponent(x), normal);
}

// The logarithm of a zero, a negative number, an infinity or a NaN, and elsewhere `ordinary`.
template <class T> FASTOPS_INLINE Twin<T> with_special_logs(Twin<T> ordinary, Twin<T> x) {
    const Twin<T> not_positive = choose(x == 0, -INFINITE_VALUE<T>, NOT_A_NUMBER<T>);
    return choose(0 < x, choose(x <= GREATEST<T>, ordinary, x), not_positive);
}

// log(1 + f) = 2 atanh(u / 2) = u + u^3 / 12 + ..., with u = f / (1 + f / 2). Writing the first term as
// f - u * f / 2 leaves the error of the division in a small part of the sum.
template <class T> FASTOPS_INLINE Twin<T> vlog(Twin<T> x) {
    if constexpr (PREFER_LIBM<T>) return {std::log(x.first), std::log(x.second)};
    const bool normal = all(is_positive_normal(x));
    auto [k, f] = factor(x, normal);
    const Twin<T> minus_half = f * -0.5, u = f / (1 - minus_half), z = u * u;
    const Twin<T> rest = multiply_add(u, multiply_add(evaluate(LOG_SERIES, z), z, minus_half), k * LN2_LOW);
    const Twin<T> result = multiply_add(k, LN2_HIGH, f + rest);
    return normal ? result : with_special_logs(result, x);
}

// The same series with 11 more bits, since a power multiplies the logarithm's relative error by up to 745.
template <class T> FASTOPS_INLINE Extended<T> extended_log(Twin<T> x, bool normal) {
    auto [k, f] = factor(x, normal);
    const Twin<T> minus_half = f * -0.5, inverse = 1 / (1 - minus_half), u = f * inverse;
    const Twin<T> u_error = residual(u, minus_half, f - u) * inverse;
    auto [z, z_low] = exact_product(u, u);
    Extended<T> cube = exact_product(z, u);
    Extended<T> series = exact_sum(TWELFTH_HIGH, multiply_add(evaluate(LONG_LOG_SERIES, z), z, TWELFTH_LOW));
    Extended<T> rest = exact_product(cube.high, series.high);
    Extended<T> leading = exact_sum(k * LN2_HIGH, u), sum = exact_sum(leading.high, rest.high);
    const Twin<T> slope = multiply_add(multiply_add(z, 0.0625, 0.25), z, 1);  // of the series, 1 / (1 - z / 4)
    Twin<T> low = multiply_add(u_error, slope, leading.low);
    low = multiply_add(multiply_add(z_low, u, cube.low), series.high, low);
    low = low + multiply_add(cube.high, series.low, rest.low);
    return {sum.high, multiply_add(k, LN2_LOW, low + sum.low)};
}

// exp(x) with less than half an ulp of error before the last rounding, so a result that is a float is exact.
template <class T> FASTOPS_INLINE Twin<T> exp_of_extended(Extended<T> x, bool normal) {
    Whole<T> n = nearest_whole(x.high, LOG2_E);
    const Twin<T> r_high = multiply_add(n.value, -LN2_HIGH, x.high), r_low = multiply_add(n.value, -LN2_LOW, x.low);
    const Twin<T> r = r_high + r_low;
    Extended<T> leading = exact_sum(1, r_high);
    return scale(leading.high + multiply_add(evaluate(EXP_SERIES, r), r * r, leading.low + r_low), n, normal);
}

template <class T> FASTOPS_INLINE TwinMask<T> is_whole(Twin<T> size) {  // for sizes from 0 to infinity
    constexpr Constant UNIT{0x1p23f, 0x1p52};
    const Twin<T> limited = at_most(size, UNIT);
    return (limited + UNIT) - UNIT == limited;
}

// Makes x^y of |x|^y, by the rules of C99.
template <class T> FASTOPS_INLINE Twin<T> with_special_powers(Twin<T> power, Twin<T> x, Twin<T> y) {
    const Twin<T> size = magnitude(y);
    power = choose((y == 0) | (magnitude(x) == 1), 1, power);
    const Twin<T> of_whole = choose(is_whole(size * 0.5), power, flip_sign(power, bits_of(x)));
    const Twin<T> of_fraction = choose((x < 0) & (-GREATEST<T> <= x), NOT_A_NUMBER<T>, power);
    return choose(is_whole(size), of_whole, of_fraction);
}

template <class T> FASTOPS_INLINE Twin<T> vpow(Twin<T> x, Twin<T> y) {
    if constexpr (PREFER_LIBM<T>) return {std::pow(x.first, y.first), std::pow(x.second, y.second)};
    const Twin<T> size = magnitude(x);
    const bool normal_base = all(is_positive_normal(x));
    Extended<T> log = extended_log(size, normal_base);
    Extended<T> exponent = exact_product(y, normal_base ? log.high : with_special_logs(log.high, size));
    exponent.low = multiply_add(y, log.low, exponent.low);
    const bool normal = normal_base && all(magnitude(exponent.high) < EXP_NORMAL);
    if (!normal) {
        exponent.low = choose(magnitude(exponent.high) < EXP_SATURATED, exponent.low, 0);
        exponent.high = saturate_exponent(exponent.high);
    }
    const Twin<T> power = exp_of_extended(exponent, normal);
    return normal ? power : with_special_powers(power, x, y);
}

// A series near 0, and 1 - 2 / (exp(2x) + 1) where that no longer cancels. From 20 on it rounds to 1.
template <class T> FASTOPS_INLINE Twin<T> vtanh(Twin<T> x) {
    const Twin<T> size = at_most(magnitude(x), 20), z = size * size;
    const Twin<T> small = multiply_add(evaluate(TANH_SERIES, z), z * size, size);
    const Twin<T> large = 1 - 2 / (exp_in_range(size + size, true) + 1);
    return flip_sign(choose(size < 0.625, small, large), bits_of(x));
}

// A series below 1, and then 1 - exp(log(erfc(x))) until that rounds to 1.
template <class T> FASTOPS_INLINE Twin<T> verf(Twin<T> x) {
    const Twin<T> size = at_most(magnitude(x), Constant{4, 6});
    Twin<T> result = multiply_add(evaluate(ERF_SERIES, size * size), size, size);
    if (!all(size < 1)) result = choose(size < 1, result, 1 - exp_in_range(evaluate(LOG_ERFC, size - 1), true));
    return flip_sign(result, bits_of(x));
}

}  // namespace fastops::FASTOPS_TIER
