// What the elementary functions are made of: the fields of a float, sums and products without rounding error,
// and polynomials.
#pragma once

#include "twin.hpp"

namespace fastops::FASTOPS_TIER {

// One value at a time, the C library's tables beat our exp, log, pow, sin and cos, and are as accurate.
template <class T> constexpr bool PREFER_LIBM = Twin<T>::HALF == 1;

template <class T> constexpr int FRACTION_BITS = std::numeric_limits<T>::digits - 1;
template <class T> constexpr int SIGN_PLACE = 8 * sizeof(T) - 1;
template <class T> constexpr Unsigned<T> SIGN_BIT = Unsigned<T>{1} << SIGN_PLACE<T>;
template <class T> constexpr Unsigned<T> EXPONENT_BIAS = std::numeric_limits<T>::max_exponent - 1;
template <class T> constexpr Unsigned<T> BITS_OF_ONE = EXPONENT_BIAS<T> << FRACTION_BITS<T>;
template <class T> constexpr T LEAST_NORMAL = std::numeric_limits<T>::min();
template <class T> constexpr T GREATEST = std::numeric_limits<T>::max();
template <class T> constexpr T INFINITE_VALUE = std::numeric_limits<T>::infinity();
template <class T> constexpr T NOT_A_NUMBER = std::numeric_limits<T>::quiet_NaN();

template <class T> FASTOPS_INLINE Twin<T> magnitude(Twin<T> x) { return from_bits<T>(bits_of(x) & ~SIGN_BIT<T>); }

// Negates x where the top bit of `sign` is set.
template <class T> FASTOPS_INLINE Twin<T> flip_sign(Twin<T> x, Bits<T> sign) {
    return from_bits<T>(bits_of(x) ^ (sign & SIGN_BIT<T>));
}

template <class T> FASTOPS_INLINE TwinMask<T> has_top_bit(Bits<T> bits) { return flip_sign(Twin<T>(1), bits) < 0; }

template <class T> FASTOPS_INLINE TwinMask<T> is_positive_normal(Twin<T> x) {
    return (LEAST_NORMAL<T> <= x) & (x <= GREATEST<T>);
}

// A whole number as a float, and in two's complement in the lowest of `bits`.
template <class T> struct Whole {
    Twin<T> value;
    Bits<T> bits;
};

// Rounds x * factor, which is below 2^22 (2^51 in float64), by adding a number that leaves no room for a fraction.
template <class T> FASTOPS_INLINE Whole<T> nearest_whole(Twin<T> x, TwinOrNumber<T> factor) {
    constexpr Constant SHIFTER{0x1.8p23f, 0x1.8p52};
    const Twin<T> shifted = multiply_add(x, factor, SHIFTER);
    return {shifted - SHIFTER, bits_of(shifted)};
}

// 2^n from the bits of a Whole, if that is a normal number.
template <class T> FASTOPS_INLINE Twin<T> two_to_the(Bits<T> n) {
    return from_bits<T>((n << FRACTION_BITS<T>) + BITS_OF_ONE<T>);
}

// The number 2^exponent * (1 + fraction), where 1 + fraction lies between sqrt(1/2) and sqrt(2).
template <class T> struct Factored {
    Twin<T> exponent, fraction;
};

// Factors a positive, finite x. `normal` promises that no lane is subnormal.
template <class T> FASTOPS_INLINE Factored<T> factor(Twin<T> x, bool normal) {
    constexpr Constant UNIT{0x1p23f, 0x1p52};  // whose last bit is worth 1
    Twin<T> offset = Twin<T>(UNIT) + EXPONENT_BIAS<T>;
    if (!normal) {
        const TwinMask<T> subnormal = x < LEAST_NORMAL<T>;
        x = choose(subnormal, x * UNIT, x);
        offset = choose(subnormal, offset + FRACTION_BITS<T>, offset);
    }
    const Bits<T> least = bits_of(Twin<T>(0.7071067811865476));
    const Bits<T> moved = bits_of(x) + (BITS_OF_ONE<T> - least);  // carries into the exponent from sqrt(2) on
    const Bits<T> fraction = moved & ((Unsigned<T>{1} << FRACTION_BITS<T>) - 1);
    return {from_bits<T>((moved >> FRACTION_BITS<T>) | bits_of(Twin<T>(UNIT))) - offset,
            from_bits<T>(fraction + least) - 1};
}

// The number high + low, which has more precision than one float.
template <class T> struct Extended {
    Twin<T> high, low;
};

// Dekker's sum, which is exact if a is the larger, or a multiple of b's last bit.
template <class T> FASTOPS_INLINE Extended<T> exact_sum(TwinOrNumber<T> a, Twin<T> b) {
    const Twin<T> sum = a + b;
    return {sum, (a - sum) + b};
}

// The first 12 or 26 bits of x, so that two such numbers have an exact product.
template <class T> FASTOPS_INLINE Twin<T> upper_half(Twin<T> x) {
    return from_bits<T>(bits_of(x) & (~Unsigned<T>{0} << (FRACTION_BITS<T> / 2 + 1)));
}

template <class T> FASTOPS_INLINE Extended<T> exact_product(Twin<T> a, TwinOrNumber<T> b) {
    const Twin<T> product = a * b;
    if constexpr (HAS_FMA) {
        return {product, multiply_add(a, b, -product)};
    } else {
        const Twin<T> a_high = upper_half(a), a_low = a - a_high, b_high = upper_half(b), b_low = b - b_high;
        return {product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low};
    }
}

// a * b + c where the two nearly cancel, with one rounding on every tier.
template <class T> FASTOPS_INLINE Twin<T> residual(Twin<T> a, TwinOrNumber<T> b, Twin<T> c) {
    if constexpr (HAS_FMA) {
        return multiply_add(a, b, c);
    } else {
        Extended<T> product = exact_product(a, b);
        return (product.high + c) + product.low;
    }
}

template <int Terms32, int Terms64> struct Polynomial {  // lowest power first
    float float32[Terms32];
    double float64[Terms64];
};

// Horner's rule over every second coefficient, from the first of `Count`.
template <int Count, class T> FASTOPS_INLINE Twin<T> alternate_terms(Twin<T> square, const T* coefficients) {
    if constexpr (Count <= 2) return coefficients[0];
    else return multiply_add(alternate_terms<Count - 2>(square, coefficients + 2), square, coefficients[0]);
}

// The odd and the even powers make two chains. The constant comes last, so only one rounding is of its size.
template <int Count, class T> FASTOPS_INLINE Twin<T> evaluate(const T (&coefficients)[Count], Twin<T> x) {
    const Twin<T> odd = alternate_terms<Count - 1>(x * x, coefficients + 1);
    const Twin<T> even = alternate_terms<Count - 2>(x * x, coefficients + 2);
    return multiply_add(multiply_add(even, x, odd), x, coefficients[0]);
}

template <int Terms32, int Terms64, class T>
FASTOPS_INLINE Twin<T> evaluate(const Polynomial<Terms32, Terms64>& polynomial, Twin<T> x) {
    if constexpr (same<T, float>) return evaluate(polynomial.float32, x);
    else return evaluate(polynomial.float64, x);
}

}  // namespace fastops::FASTOPS_TIER
