/* A short description of a case, from which its sizes and strides follow. */
#pragma once

#include "tests/support/cases.h"

/* Zeros mean a packed, aligned TN bf16 matmul that spills over the edges of several tiles. */
typedef struct {
    const char *config; /* knobs over the fallbacks */
    const char *layout;
    DType dtype, b_dtype, out_dtype; /* the last two count only where their flags are set */
    bool other_b, other_out;
    bool sized; /* m, n and k are given */
    int64_t m, n, k, batch;
    bool odd;     /* no size is a multiple of anything */
    int padding;  /* elements between rows */
    bool shifted; /* pointers are aligned only to an element */
    bool broadcast_a, broadcast_b;
    bool heads;  /* the batch's matrices lie side by side in each line, as attention heads do */
    bool scaled; /* alpha = 2 and beta = 0.5 */
    bool in_place, fast_accum, constant_b;
    Math math;
    Epilogue epilogue;

    int fold_count; /* not 0 for a reduction */
    Fold folds[FOLD_COUNT];
    Axis axis;
    bool has_initial;
} Recipe;

/* Parses the two as one text, which must be valid. */
Config recipe_config(const char *first, const char *second);
Case recipe_case(const Recipe *recipe, const Config *config, const Gpu *gpu);
/* A small tile, and every other knob at its fallback. */
Config case_plain_config(Family family, Math math);
bool case_has_plan(const Case *test, const Gpu *gpu);
