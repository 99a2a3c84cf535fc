// Hints for the compiler in a register tile. FASTOPS_FETCH takes 3 for the first-level cache, or 2 for the second.
//
// FASTOPS_IN_REGISTER(sum) makes the compiler finish a sum at that point. Otherwise GCC
// makes all of a step's products before it adds any, and the sums no longer fit the registers.
#pragma once

#if defined(__GNUC__) || defined(__clang__)
#define FASTOPS_UNROLL _Pragma("GCC unroll 8")
#define FASTOPS_FETCH(address, locality) __builtin_prefetch(address, 0, locality)
#elif defined(FASTOPS_SCALAR)
#define FASTOPS_UNROLL
#define FASTOPS_FETCH(address, locality) ((void) 0)
#else
#include <xmmintrin.h>
#define FASTOPS_UNROLL
#define FASTOPS_FETCH(address, locality) _mm_prefetch(address, locality == 3 ? _MM_HINT_T0 : _MM_HINT_T1)
#endif

#if defined(FASTOPS_IN_REGISTER)  // the tests' stand-ins for intrinsics have no registers
#elif !defined(__GNUC__) || defined(FASTOPS_SCALAR)
#define FASTOPS_IN_REGISTER(sum) ((void) 0)
#elif defined(FASTOPS_AVX512)
#define FASTOPS_IN_REGISTER(sum) __asm__ volatile("" : "+v"(sum))
#elif defined(FASTOPS_NEON)
#define FASTOPS_IN_REGISTER(sum) __asm__ volatile("" : "+w"(sum))
#else
#define FASTOPS_IN_REGISTER(sum) __asm__ volatile("" : "+x"(sum))
#endif
