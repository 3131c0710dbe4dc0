// What every source file sees first: clang's declarations, and the vocabulary of the templates.
//
// A template is compiled for each element type S and width N that its `each` lines name. T is then the vector type.

#define __opencl_c_named_address_space_builtins 1
#include <opencl-c.h>
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#include "primitives.h"

#define BUILTIN __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable, always_inline))
#define RARELY(condition) __builtin_expect(condition, 0)

#define PASTE(a, b) a##b
#define CAT(a, b) PASTE(a, b)
#define CAT3(a, b, c) CAT(CAT(a, b), c)

// Facts of an element type.
#define APPLY(macro, ...) macro(__VA_ARGS__)
#define FACT(column, s) APPLY(column, CAT(FACTS_, s))
#define FACTS_char 8, char, uchar, 1, 7, 0
#define FACTS_uchar 8, char, uchar, 0, 8, 0
#define FACTS_short 16, short, ushort, 1, 15, 0
#define FACTS_ushort 16, short, ushort, 0, 16, 0
#define FACTS_int 32, int, uint, 1, 31, 0
#define FACTS_uint 32, int, uint, 0, 32, 0
#define FACTS_long 64, long, ulong, 1, 63, 0
#define FACTS_ulong 64, long, ulong, 0, 64, 0
#define FACTS_half 16, short, ushort, 1, 11, 1
#define FACTS_float 32, int, uint, 1, 24, 1
#define FACTS_double 64, long, ulong, 1, 53, 1
#define BITS_COLUMN(bits, ...) bits
#define SIGNED_COLUMN(bits, as_signed, ...) as_signed
#define UNSIGNED_COLUMN(bits, as_signed, as_unsigned, ...) as_unsigned
#define IS_SIGNED_COLUMN(bits, as_signed, as_unsigned, is_signed, ...) is_signed
#define DIGITS_COLUMN(bits, as_signed, as_unsigned, is_signed, digits, is_float) digits
#define IS_FLOAT_COLUMN(bits, as_signed, as_unsigned, is_signed, digits, is_float) is_float
#define BITS_OF(s) FACT(BITS_COLUMN, s)
#define SIGNED_OF(s) FACT(SIGNED_COLUMN, s)
#define UNSIGNED_OF(s) FACT(UNSIGNED_COLUMN, s)
#define IS_SIGNED(s) FACT(IS_SIGNED_COLUMN, s)
#define DIGITS_OF(s) FACT(DIGITS_COLUMN, s)
#define IS_FLOAT(s) FACT(IS_FLOAT_COLUMN, s)
#define MAX_OF(s) ((s)(ULONG_MAX >> (64 - DIGITS_OF(s))))
#define MIN_OF(s) ((s)~MAX_OF(s))

// The current instance: its type, and the signed and unsigned integers of the same shape.
#define SUFFIX CAT(SUFFIX_, N)
#define SUFFIX_1
#define SUFFIX_2 2
#define SUFFIX_3 3
#define SUFFIX_4 4
#define SUFFIX_8 8
#define SUFFIX_16 16
#define VECTOR(s) CAT(s, SUFFIX)
#define T VECTOR(S)
#define I VECTOR(SIGNED_OF(S))
#define U VECTOR(UNSIGNED_OF(S))
#define BITS BITS_OF(S)

// The layout of S, where it is a floating-point type.
#define FRACTION_BITS (DIGITS_OF(S) - 1)
#define BIAS ((1 << (BITS - DIGITS_OF(S) - 1)) - 1)
#define SIGN_BIT ((UNSIGNED_OF(S))((ulong)1 << (BITS - 1)))
#define POWER_OF_TWO(n) AS(S, (UNSIGNED_OF(S))((ulong)((n) + BIAS) << FRACTION_BITS))
#define LEAST_NORMAL POWER_OF_TWO(1 - BIAS)
#define INF ((S)INFINITY)
#define BELOW(x) AS(S, (UNSIGNED_OF(S))(AS(UNSIGNED_OF(S), (S)(x)) - 1))

// AS keeps the bits, and CAST the values of a vector. CONVERT gives N elements the type s, also where N is 1.
#define AS(type, x) __builtin_astype((x), type)
#define CAST(type, x) __builtin_convertvector((x), type)
#define CONVERT(s, x) CAT(CONVERT_, SUFFIX)(VECTOR(s), x)
#define CONVERT_(type, x) ((type)(x))
#define CONVERT_2 CAST
#define CONVERT_3 CAST
#define CONVERT_4 CAST
#define CONVERT_8 CAST
#define CONVERT_16 CAST

#define EACH_ELEMENT(i) _Pragma("unroll") for (int i = 0; i < N; i++)

// Single instructions, for any type. Calling the built-in instead would make the front end load another shard.
#define ABS __builtin_elementwise_abs
#define CEIL __builtin_elementwise_ceil
#define COPYSIGN __builtin_elementwise_copysign
#define FLOOR __builtin_elementwise_floor
#define FMA __builtin_elementwise_fma
#define FMAX __builtin_elementwise_maxnum
#define FMIN __builtin_elementwise_minnum
#define MAX __builtin_elementwise_max
#define MIN __builtin_elementwise_min
#define RINT __builtin_elementwise_roundeven
#define SQRT __builtin_elementwise_sqrt
#define TRUNC __builtin_elementwise_trunc
#define CLAMP(x, low, high) MIN(MAX(x, low), high)

// Fused where the device can, and rounded twice where it cannot.
#define MAD(a, b, c) ({ _Pragma("OPENCL FP_CONTRACT ON") (a) * (b) + (c); })

// `condition ? a : b` with both sides evaluated, which makes a select and no branch.
#define PICK(condition, a, b) \
    ({ __auto_type if_true = (a); __auto_type if_false = (b); (condition) ? if_true : if_false; })
