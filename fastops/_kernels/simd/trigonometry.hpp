// The circular functions and their inverses.
#pragma once

#include "coefficients.hpp"

namespace fastops::FASTOPS_TIER {

// Up to here, three floats of pi / 2 are enough for the angle that comes closest to one of its multiples.
template <class T> constexpr T LARGEST_ANGLE = same<T, float> ? 0x1p17 : 0x1p36;

// Replaces the results for the angles beyond that, one by one, by those of the C library.
template <class T, class Function>
FASTOPS_INLINE Twin<T> with_huge_angles(Twin<T> result, Twin<T> x, Function function) {
    constexpr std::ptrdiff_t LANES = Twin<T>::LANES;
    if (!any(LARGEST_ANGLE<T> < magnitude(x))) return result;
    T results[LANES], angles[LANES];
    twin_store(results, result, LANES);
    twin_store(angles, x, LANES);
#pragma GCC unroll 1
    for (std::ptrdiff_t i = 0; i < LANES; ++i)
        if (std::fabs(angles[i]) > LARGEST_ANGLE<T>) results[i] = function(angles[i]);
    return twin_load(results, LANES);
}

// An angle as whole quarter turns, and the sine and cosine of the rest.
template <class T> struct ReducedAngle {
    Bits<T> quarters;
    Extended<T> sine, cosine;
};

template <class T> FASTOPS_INLINE ReducedAngle<T> reduce_angle(Twin<T> size) {
    Whole<T> n = nearest_whole(size, 0.6366197723675814);  // 2 / pi
    Extended<T> middle = exact_product(n.value, -HALF_PI_MIDDLE);
    auto [r, error] = exact_sum(residual(n.value, -HALF_PI_HIGH, size), middle.high);
    const Twin<T> r_low = error + multiply_add(n.value, -HALF_PI_LOW, middle.low), z = r * r;
    Extended<T> parabola = exact_sum(1, z * -0.5);
    return {n.bits,
            {r, multiply_add(evaluate(SIN_SERIES, z), z * r, r_low * parabola.high)},
            {parabola.high, multiply_add(evaluate(COS_SERIES, z), z * z, parabola.low - r * r_low)}};
}

// sin(size + quarters * pi / 2), negated where the top bit of `sign` is set.
template <class T> FASTOPS_INLINE Twin<T> shifted_sine(Twin<T> size, int quarters, Bits<T> sign) {
    auto [turned, sine, cosine] = reduce_angle(size);
    const Bits<T> quadrant = turned + quarters;
    const TwinMask<T> odd = has_top_bit<T>(quadrant << SIGN_PLACE<T>);
    const Twin<T> value = choose(odd, cosine.high + cosine.low, sine.high + sine.low);
    return flip_sign(value, sign ^ (quadrant << (SIGN_PLACE<T> - 1)));
}

template <class T> FASTOPS_INLINE Twin<T> vsin(Twin<T> x) {
    if constexpr (PREFER_LIBM<T>) return {std::sin(x.first), std::sin(x.second)};
    return with_huge_angles(shifted_sine(magnitude(x), 0, bits_of(x)), x, [](T one) { return std::sin(one); });
}

template <class T> FASTOPS_INLINE Twin<T> vcos(Twin<T> x) {
    if constexpr (PREFER_LIBM<T>) return {std::cos(x.first), std::cos(x.second)};
    return with_huge_angles(shifted_sine(magnitude(x), 1, 0), x, [](T one) { return std::cos(one); });
}

// sin / cos, or -cos / sin in the odd quadrants. The quotient is corrected for the roundings of both.
template <class T> FASTOPS_INLINE Twin<T> vtan(Twin<T> x) {
    auto [quadrant, sine, cosine] = reduce_angle(magnitude(x));
    const Bits<T> sign = quadrant << SIGN_PLACE<T>;
    const TwinMask<T> odd = has_top_bit<T>(sign);
    Extended<T> above = exact_sum(choose(odd, cosine.high, sine.high), choose(odd, cosine.low, sine.low));
    Extended<T> below = exact_sum(choose(odd, sine.high, cosine.high), choose(odd, sine.low, cosine.low));
    const Twin<T> inverse = 1 / below.high, quotient = above.high * inverse;
    const Twin<T> rest = residual(-quotient, below.high, above.high) + multiply_add(-quotient, below.low, above.low);
    const Twin<T> result = flip_sign(multiply_add(rest, inverse, quotient), sign ^ bits_of(x));
    return with_huge_angles(result, x, [](double one) { return T(std::tan(one)); });  // tanf is less exact
}

// eighths * pi / 4 + t + t * rest, for 0 to 4 eighths of a turn. Only the last rounding is of the result's size.
template <class T> FASTOPS_INLINE Twin<T> add_eighths(Twin<T> eighths, Twin<T> t, Twin<T> rest) {
    Extended<T> sum = exact_sum(eighths * QUARTER_PI_HIGH, t);
    return sum.high + multiply_add(t, rest, multiply_add(eighths, QUARTER_PI_LOW, sum.low));
}

// The arcsine t + t * rest: of `size` where that is `small`, and elsewhere of sqrt((1 - size) / 2), doubled,
// which is the arccosine of `size`.
template <class T> struct Arc {
    TwinMask<T> small;
    Twin<T> t, rest;
};

template <class T> FASTOPS_INLINE Arc<T> reduce_arc(Twin<T> size) {
    const TwinMask<T> small = size <= 0.5;
    const Twin<T> z = choose(small, size * size, multiply_add(size, -0.5, 0.5));
    return {small, choose(small, size, square_root(z * 4)), evaluate(ARCSIN_SERIES, z) * z};
}

template <class T> FASTOPS_INLINE Twin<T> varcsin(Twin<T> x) {
    auto [small, t, rest] = reduce_arc(magnitude(x));
    return flip_sign(add_eighths(choose(small, 0, 2), choose(small, t, -t), rest), bits_of(x));
}

template <class T> FASTOPS_INLINE Twin<T> varccos(Twin<T> x) {
    auto [small, t, rest] = reduce_arc(magnitude(x));
    return add_eighths(choose(small, 2, choose(x < 0, 4, 0)), flip_sign(choose(small, -t, t), bits_of(x)), rest);
}

// The angle of the point (x, y) with x, y >= 0, or where `behind` that of (-x, y). It is measured from the nearest
// of the axes and diagonals, so that its tangent t is at most 1/2. Both may not be 0, nor above GREATEST / 4.
template <class T> FASTOPS_INLINE Twin<T> upper_angle(Twin<T> y, Twin<T> x, Bits<T> behind) {
    const TwinMask<T> steep = x < y;
    const Twin<T> less = choose(steep, x, y), more = choose(steep, y, x);
    const TwinMask<T> diagonal = more < less + less;  // where the difference is exact
    const Twin<T> t = choose(diagonal, less - more, less) / choose(diagonal, less + more, more), z = t * t;
    const Twin<T> to_vertical = choose(diagonal, -1, choose(steep, 0, -2));
    const Twin<T> eighths = 2 + flip_sign(to_vertical, behind);
    return add_eighths(eighths, flip_sign(choose(steep, -t, t), behind), evaluate(ARCTAN_SERIES, z) * z);
}

template <class T> FASTOPS_INLINE Twin<T> varctan(Twin<T> x) {
    return flip_sign(upper_angle<T>(magnitude(x), 1, 0), bits_of(x));
}

template <class T> FASTOPS_INLINE Twin<T> varctan2(Twin<T> y, Twin<T> x) {
    constexpr T HUGE_SIDE = GREATEST<T> / 4;
    Twin<T> rise = magnitude(y), run = magnitude(x);
    if (!all((0 < rise + run) & (rise + run <= HUGE_SIDE))) {  // move those points along their rays
        const TwinMask<T> huge = (HUGE_SIDE < rise) & (HUGE_SIDE < run);
        const TwinMask<T> infinite = (rise == INFINITE_VALUE<T>) & (run == INFINITE_VALUE<T>);
        run = choose(infinite | (rise + run == 0), 1, choose(huge, run * 0.25, run));
        rise = choose(infinite, 1, choose(huge, rise * 0.25, rise));
    }
    return flip_sign(upper_angle(rise, run, bits_of(x)), bits_of(y));
}

}  // namespace fastops::FASTOPS_TIER
