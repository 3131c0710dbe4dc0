// Arc sines, cosines and tangents. `unit` is the size of a radian in the result: 1, or 1 / pi.
// each S: float double

#include "tools.h"

#define RADIANS (S)1, (S)M_PI_2
#define HALF_TURNS (S)M_1_PI, (S)0.5

// The low part of the right angle keeps results above 1 within an ulp, which programs' own checks expect.
HELPER S arc_tangent(S x, S unit, S right_angle) {
    S a = ABS(x), t = PICK(a > 1, 1 / a, a), low = PICK((a > 1) & (unit == 1), TABLE(PI)[1] / -2, (S)0);
    S angle = (t + MAD(t * (t * t), POLYNOMIAL(ATAN, t * t), low)) * unit;
    return COPYSIGN(PICK(a > 1, right_angle - angle, angle), x);
}

HELPER S arc_tangent(S y, S x, S unit, S right_angle) {
    bool steep = ABS(y) > ABS(x);
    S t = PICK(steep, ABS(x), ABS(y)) / PICK(steep, ABS(y), ABS(x));
    // Two zeros and two infinities have no quotient.
    t = PICK(ABS(y) == ABS(x), PICK(y == 0, (S)0, (S)1), t);
    S angle = flip_sign(ODD_SERIES(ATAN, t) * unit, AS(U, x));
    return COPYSIGN(PICK(steep, right_angle - angle, PICK(AS(I, x) < 0, 2 * right_angle, (S)0) + angle), y);
}

// The arc sine of |x| up to 1/2. Beyond, half of the arc cosine.
HELPER S small_arc(S x) {
    S a = ABS(x), square = PICK(a > (S)0.5, MAD(a, (S)-0.5, (S)0.5), a * a), t = PICK(a > (S)0.5, SQRT(square), a);
    return MAD(t * square, POLYNOMIAL(ASIN, square), t);
}

HELPER S arc_sine(S x, S unit, S right_angle) {
    S arc = small_arc(x);
    return COPYSIGN(PICK(ABS(x) > (S)0.5, MAD(arc, -2 * unit, right_angle), arc * unit), x);
}

HELPER S arc_cosine(S x, S unit, S right_angle) {
    S arc = COPYSIGN(small_arc(x), x);
    return PICK(ABS(x) > (S)0.5, MAD(arc, 2 * unit, PICK(x < 0, 2 * right_angle, (S)0)), MAD(arc, -unit, right_angle));
}

BUILTIN S atan(S x) { return arc_tangent(x, RADIANS); }
BUILTIN S atanpi(S x) { return arc_tangent(x, HALF_TURNS); }
BUILTIN S atan2(S y, S x) { return arc_tangent(y, x, RADIANS); }
BUILTIN S atan2pi(S y, S x) { return arc_tangent(y, x, HALF_TURNS); }
BUILTIN S asin(S x) { return arc_sine(x, RADIANS); }
BUILTIN S asinpi(S x) { return arc_sine(x, HALF_TURNS); }
BUILTIN S acos(S x) { return arc_cosine(x, RADIANS); }
BUILTIN S acospi(S x) { return arc_cosine(x, HALF_TURNS); }
