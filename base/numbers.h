/* Small integer helpers. */
#pragma once

#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* For a >= 0 and b > 0. Macros, so that the result has the arguments' type. */
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))

/* The largest power of two, at most `limit` (itself one), that divides `value`. */
static inline int power_of_two_dividing(int64_t value, int limit) {
    int64_t bits = value | limit;
    return (int)(bits & -bits);
}

static inline int64_t gcd(int64_t a, int64_t b) {
    return b ? gcd(b, a % b) : a < 0 ? -a : a;
}
