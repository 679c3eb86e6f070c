/* The floating-point formats, bit by bit. */
#pragma once

#include "problems/problem.h"

#include <math.h>

typedef union {
    uint32_t bits;
    float value;
} FloatBits;

static inline float float_of(uint32_t bits) {
    return (FloatBits){.bits = bits}.value;
}

static inline uint32_t bits_of(float value) {
    return (FloatBits){.value = value}.bits;
}

static inline float fp16_value(uint32_t bits) {
    uint32_t magnitude = bits & 0x7fff, sign = (bits & 0x8000) << 16;
    if (magnitude >= 0x7c00) return float_of(sign | 0x7f800000 | magnitude << 13);
    return float_of(sign | magnitude << 13) * 0x1p112f;
}

/* Bits above the type's are ignored. */
static inline float element_value(DType type, uint32_t bits) {
    switch (type) {
    case DTYPE_BF16: return float_of(bits << 16);
    case DTYPE_FP16: return fp16_value(bits);
    case DTYPE_E5M2: return fp16_value(bits << 8);
    case DTYPE_E4M3:
        return (bits & 0x7f) == 0x7f ? NAN : float_of((bits & 0x80) << 24 | (bits & 0x7f) << 20) * 0x1p120f;
    default: return float_of(bits);
    }
}

/* To nearest even, as is the next. */
static inline uint32_t round_off(uint32_t bits, int dropped) {
    return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

/* `type` is bf16 or fp16. */
static inline uint32_t half_bits(DType type, float value) {
    if (isnan(value)) return 0x7fff;
    if (type == DTYPE_BF16) return round_off(bits_of(value), 16);
    uint32_t sign = bits_of(value) >> 16 & 0x8000;
    float size = fabsf(value);
    if (size < 0x1p-14f) return sign | (uint32_t)nearbyintf(size * 0x1p24f);
    return sign | (size >= 0x1p16f ? 0x7c00 : round_off(bits_of(size * 0x1p-112f), 13));
}
