/* The one argument block that every generated kernel takes. */
#pragma once

#include <stdalign.h>
#include <stdint.h>

/* The device memory of one call. Vectors that the problem does not use are ignored. */
typedef enum {
    PTR_A,
    PTR_B,
    PTR_C,
    PTR_D,
    PTR_BIAS,
    PTR_RESIDUAL,
    PTR_ROW_SCALE,
    PTR_COL_SCALE,
    PTR_A_SCALE,
    PTR_B_SCALE,
    PTR_WORKSPACE,
    PTR_COUNT
} Pointer;

typedef enum { MAP_A, MAP_B, MAP_D, MAP_COUNT } TensorMapSlot;

/* A divisor takes three slots: itself, then a multiplier and a shift that divide any 31-bit number by it. */
#define DIVISOR_SLOTS(name) name, name##_MULTIPLIER, name##_SHIFT

typedef enum {
    INT_M,     /* D's rows */
    INT_N,     /* D's width */
    INT_K,     /* in a reduction, A's rows */
    INT_PDL,   /* a Pdl */
    INT_UNITS, /* tiles (cluster tiles, with multicast) times splits in device memory */
    INT_TILES_M,
    INT_TILES_N,
    DIVISOR_SLOTS(INT_K_TILES),
    DIVISOR_SLOTS(INT_TILES),       /* in the whole batch */
    INT_SPLITS,                     /* those that combine in device memory */
    INT_SHARE,                      /* K tiles that every split takes */
    INT_LONGER_SHARES,              /* how many of the first take one more */
    DIVISOR_SLOTS(INT_BATCH_TILES), /* tiles in one matrix */
    DIVISOR_SLOTS(INT_GROUP_TILES), /* tiles in a full group of rows */
    DIVISOR_SLOTS(INT_GROUP_ROWS),
    DIVISOR_SLOTS(INT_LAST_GROUP_ROWS),
    DIVISOR_SLOTS(INT_STREAM_SHARE), /* K tiles that a stream-K block takes */
    INT_STREAM_TILES,                /* the first tiles, whose K is shared out */
    INT_A_BATCHED,                   /* 0 where the operand is broadcast */
    INT_B_BATCHED,
    INT_UP_OFFSET,                   /* swiglu: columns from gate to up, in the epilogue's vectors */
    INT_B_UP_OFFSET,                 /* and in B, which may be a copy */
    DIVISOR_SLOTS(INT_STEPS_IN_ROW), /* of a reduction */

    /* A repack copies A to PTR_C and B to PTR_D. A line is a row, or a column if column-major. A finishing
     * kernel walks D by A's arguments. */
    INT_REPACK_A_BLOCKS,  /* the blocks after these copy B */
    INT_REPACK_A_THREADS, /* along x across x layers */
    INT_REPACK_A_LINE_LENGTH,
    DIVISOR_SLOTS(INT_REPACK_A_ALONG),
    DIVISOR_SLOTS(INT_REPACK_A_ACROSS),
    INT_REPACK_B_THREADS,
    INT_REPACK_B_LINE_LENGTH,
    DIVISOR_SLOTS(INT_REPACK_B_ALONG),
    DIVISOR_SLOTS(INT_REPACK_B_ACROSS),
    INT_COUNT
} IntArg;

/* From one of A's repack arguments to B's. */
enum { REPACK_ARG_STRIDE = INT_REPACK_B_THREADS - INT_REPACK_A_THREADS };

/* Strides are in elements. */
typedef enum {
    WIDE_LDA,
    WIDE_LDB,
    WIDE_LDC,
    WIDE_LDD,
    WIDE_STRIDE_A,
    WIDE_STRIDE_B,
    WIDE_STRIDE_C,
    WIDE_STRIDE_D,
    WIDE_ROW_LENGTH, /* of a reduction's A */
    WIDE_POLICY_A,   /* L2 eviction policies, in TensorMapSlot order */
    WIDE_POLICY_B,
    WIDE_POLICY_D,
    WIDE_COUNT
} WideArg;

typedef enum { FLOAT_ALPHA, FLOAT_BETA, FLOAT_INITIAL /* one for each fold */, FLOAT_COUNT = 5 } FloatArg;

typedef struct {
    alignas(64) uint64_t maps[MAP_COUNT][16]; /* CUtensorMap */
    int32_t ints[INT_COUNT];
    float floats[FLOAT_COUNT];
    int64_t wides[WIDE_COUNT];
    uint64_t pointers[PTR_COUNT];
} KernelArgs;
