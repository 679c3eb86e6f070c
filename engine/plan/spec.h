/* Everything that decides one kernel's code, and nothing else: sizes, strides and the split count are
 * run-time arguments. Equal specs share a cubin, so a spec's bytes (it has no padding) are its cache key. */
#pragma once

#include "engine/config.h"
#include "engine/plan/args.h"
#include "problems/problem.h"

typedef enum { KERNEL_MATMUL, KERNEL_REDUCTION, KERNEL_REPACK, KERNEL_FINISH } KernelKind;

/* --math split cuts each fp32 into this many bf16, which the repack stores as adjacent layers. */
enum { SPLIT_PIECES = 3 };

typedef struct {
    KernelKind kind;
    int arch;
    int watchdog;  /* every wait traps after a second */
    Config config; /* normalised, with the run-time knobs at their fallbacks */

    /* The operands as this kernel sees them, after any repack. A repack transposes those that are not K-major
     * here. */
    DType dtype, b_dtype, out_dtype;
    int a_col_major, b_col_major;
    int a_align, b_align; /* bytes that divide the pointer, the strides and the contiguous extent, to 16 */
    int out_align;        /* the same over D and all that the epilogue reads along a row */
    int reads_c, constant_b;
    Epilogue epilogue;
    Math math;
    int promotes;     /* the tensor cores' sums move to fp32 registers as K goes by */
    int cluster_k;    /* splits that combine in shared memory */
    int global_split; /* further splits combine in device memory, by config.reduction */

    int row_classes;  /* with interleave, a tile takes every so-manyth row; else 0 */
    int finish_lanes; /* KERNEL_FINISH: lanes that share the splits of one vector */

    int fold_count; /* KERNEL_REDUCTION */
    Fold folds[FOLD_COUNT];
    Axis axis;
} KernelSpec;

static inline bool spec_is_k_major(const KernelSpec *spec, TensorMapSlot operand) {
    return operand == MAP_A ? !spec->a_col_major : spec->b_col_major;
}

static inline int spec_pieces(const KernelSpec *spec) {
    return spec->math == MATH_SPLIT ? SPLIT_PIECES : 1;
}

/* Interleaved tiles shift along whichever of N and K counts B's lines, where any start is aligned. */
static inline bool spec_shifts_n(const KernelSpec *spec) {
    return spec->row_classes && spec->b_col_major;
}

static inline bool spec_shifts_k(const KernelSpec *spec) {
    return spec->row_classes && !spec->b_col_major;
}

/* Do its splits wait for each other? Then they are numbered in the order that they start. */
static inline bool spec_takes_tickets(const KernelSpec *spec) {
    return spec->global_split && spec->config.reduction <= REDUCTION_ATOMIC;
}

/* Is its D the splits' fp32 sums, a layer for each, which a KERNEL_FINISH then adds up? */
static inline bool spec_leaves_partials(const KernelSpec *spec) {
    return spec->global_split && spec->config.reduction == REDUCTION_SEPARATE;
}

/* With its unused steps zeroed, as a cache key needs. */
static inline Epilogue spec_epilogue(const Problem *problem) {
    Epilogue epilogue = {.count = problem->epilogue.count};
    for (int i = 0; i < epilogue.count; i++)
        epilogue.steps[i] = problem->epilogue.steps[i];
    return epilogue;
}
