/* The fixed cases: one line for each knob value and feature; then, in each family, every layout with every
 * reduction and staging, and the edges. */
#include "tests/support/recipe.h"

#include "base/numbers.h"

#include <string.h>

#define SIZE(rows, cols, depth) .sized = true, .m = (rows), .n = (cols), .k = (depth)
#define OUT(type) .other_out = true, .out_dtype = (type)
#define STEPS(...) .epilogue = {COUNT_OF(((Step[]){__VA_ARGS__})), {__VA_ARGS__}}
#define FOLDS(along, ...)                                                                                    \
    .axis = (along), .fold_count = COUNT_OF(((Fold[]){__VA_ARGS__})), .folds = {__VA_ARGS__}
#define SMALL "tile_m=64 tile_n=64 stages=2 "
#define MMA "family=mma tile_m=64 tile_n=64 tile_k=32 stages=3 "
#define SIMT "family=simt tile_m=64 tile_n=64 tile_k=8 stages=2 "
#define FOLD "family=simt tile_m=8 tile_n=128 thread_m=1 thread_n=8 stages=2 "
#define FP8 "tile_m=64 tile_n=64 tile_k=128 stages=2 "
#define FP32 .dtype = DTYPE_FP32
#define TF32 .dtype = DTYPE_FP32, .math = MATH_TF32

/* clang-format off */
static const Recipe singles[] = {
    /* Shapes of a wgmma tile. */
    {.config = ""},
    {"tile_m=16 tile_n=8 stages=1", .layout = "TN"},
    {"tile_m=32 tile_n=24 tile_k=32 stages=3", .dtype = DTYPE_FP16},
    {"tile_m=48 tile_n=48 tile_k=16 stages=5", .layout = "NT"},
    {"tile_m=64 tile_n=40 tile_k=192 stages=2", .layout = "NN"},
    {"tile_m=64 tile_n=16 tile_k=256 stages=2", .layout = "TT"},
    {"tile_m=64 tile_n=8 tile_k=512 stages=2", .layout = "TN"},
    {"tile_m=16 tile_n=16 stages=24", SIZE(40, 40, 3200)},
    {"tile_m=128 tile_n=256 stages=2 consumers=2 smem_epilogue=output", .layout = "NT"},
    {"tile_m=192 tile_n=48 tile_k=128 stages=2 consumers=3", .layout = "NT"},
    {"tile_m=256 tile_n=32 stages=2 consumers=4 smem_epilogue=accumulator", .layout = "NN"},
    {"tile_m=320 tile_n=64 stages=2 consumers=2 teamwork=cols smem_epilogue=output", .layout = "TN"},
    {"tile_m=64 tile_n=384 stages=2 consumers=2 teamwork=cols", .layout = "TT"},
    {"tile_m=8 tile_n=64 swap=on", .layout = "TN"},
    {"tile_m=24 tile_n=32 swap=on smem_epilogue=output", .layout = "TT"},
    {"tile_m=16 tile_n=128 swap=on consumers=2 smem_epilogue=accumulator", .layout = "NN"},
    {"tile_m=32 tile_n=64 swap=on consumers=2 teamwork=cols split_k=2 reduction=cluster", .layout = "NT"},

    /* Grids and clusters. */
    {SMALL "grid=persistent tile_group=1 pdl=off", .layout = "TN"},
    {SMALL "grid=persistent tile_group=2 blocks_per_sm=2 smem_epilogue=output smem_reuse=on", .layout = "TT"},
    {SMALL "grid=persistent smem_epilogue=accumulator smem_reuse=on", .layout = "TN"},
    {SMALL "grid=even tile_group=4 pdl=late", .layout = "NN"},
    {SMALL "smem_epilogue=output smem_buffers=2 interleave=on tile_n=80", SIZE(160, 201, 72)},
    {SMALL "smem_epilogue=output interleave=on grid=persistent cluster_m=2", SIZE(1200, 202, 75), .scaled = true},
    {SMALL "smem_epilogue=output interleave=on split_k=2 reduction=cluster", SIZE(48, 301, 264), OUT(DTYPE_FP32)},
    {SMALL "interleave=on smem_epilogue=output", "TT", SIZE(160, 72, 251)},
    {SMALL "interleave=on split_k=3 reduction=last cluster_n=2 mma_lag=0", "TT", SIZE(1200, 75, 506), .scaled = true},
    {SMALL "load_a=realign load_b=realign", "TN", SIZE(70, 77, 251), .shifted = true},
    {SMALL "load_a=realign load_b=realign tile_n=48 split_k=2", "NT", SIZE(71, 77, 150), .batch = 2},
    {SMALL "load_a=realign tile_m=128 consumers=2 cluster_m=2 tile_k=128 stages=2", "TT", SIZE(300, 72, 254)},
    {SMALL "load_b=realign swap=on tile_m=16 grid=persistent smem_epilogue=output smem_reuse=on", "TT", SIZE(9, 777, 136)},
    {SMALL "load_a=realign load_b=realign tile_k=128", .dtype = DTYPE_E4M3, SIZE(70, 72, 301)},
    {SMALL "split_k=6 reduction=separate cluster_k=2 smem_epilogue=output", SIZE(70, 88, 800)},
    {SMALL "grid=persistent split_k=3 reduction=last tile_group=16", .layout = "TN"},
    {SMALL "grid=stream_k tile_group=32", .layout = "TN"},
    {SMALL "grid=stream_k smem_epilogue=output cluster_m=2", .scaled = true},
    {SMALL "grid=persistent consumers=2 teamwork=pingpong", .layout = "NT"},
    {SMALL "grid=even consumers=2 teamwork=pingpong smem_epilogue=output smem_buffers=2 cluster_n=2", .layout = "TN"},
    {"tile_m=64 tile_n=16 stages=2 blocks_per_sm=3", .layout = "TN"},
    {"tile_m=64 tile_n=8 stages=2 blocks_per_sm=4", .layout = "TN"},
    {SMALL "cluster_m=2 mma_lag=0", .layout = "TT"},
    {SMALL "cluster_n=2", .layout = "NN"},
    {SMALL "cluster_m=4 grid=persistent", .layout = "TN"},
    {SMALL "cluster_n=4", .layout = "TN"},
    {SMALL "cluster_m=2 cluster_n=2 grid=persistent smem_epilogue=output smem_reuse=on", .layout = "NT"},
    {SMALL "split_k=8 reduction=cluster smem_reuse=on", .layout = "TN"},
    {SMALL "split_k=6 reduction=last cluster_k=2", .layout = "TN"},
    {SMALL "split_k=8 reduction=last cluster_k=4 smem_epilogue=output", .layout = "NT"},
    {SMALL "split_k=16 reduction=last cluster_k=8", SIZE(40, 56, 2000)},
    {SMALL "split_k=32 reduction=last cluster_k=16", SIZE(40, 56, 2200)},

    /* Staging, loading and hints. */
    {SMALL "smem_epilogue=output smem_swizzle=off evict_a=first evict_b=last evict_d=first", .layout = "TN"},
    {SMALL "smem_epilogue=accumulator smem_swizzle=off smem_buffers=2 l2_promotion=none", .layout = "TN"},
    {"tile_m=64 tile_n=256 stages=2 smem_epilogue=output smem_buffers=4 evict_d=last", OUT(DTYPE_FP32)},
    {SMALL "load_a=repack evict_a=last evict_b=first l2_promotion=256", .layout = "NN"},
    {SMALL "load_b=repack", .layout = "TT"},
    {SMALL, .constant_b = true},

    /* Any leading dimension and any pointer. */
    {SMALL, .odd = true},
    {SMALL "smem_epilogue=output", "NT", .odd = true, .scaled = true},
    {SMALL "smem_epilogue=accumulator", "TT", .odd = true, .padding = 3, .batch = 2},
    {SMALL "smem_epilogue=output", "NN", .shifted = true},
    {SMALL "smem_epilogue=output", "NT", .padding = 8},
    {SMALL "smem_epilogue=output", "NN", SIZE(157, 77, 201), .padding = 3},
    {SMALL "smem_epilogue=output swap=on", .odd = true, .shifted = true, OUT(DTYPE_FP32)},
    {SMALL "split_k=2 reduction=atomic", .odd = true, .shifted = true, OUT(DTYPE_FP32)},

    /* Types. */
    {SMALL "smem_epilogue=output", .dtype = DTYPE_FP16},
    {SMALL, .dtype = DTYPE_FP16, OUT(DTYPE_FP32)},
    {FP8, .dtype = DTYPE_E4M3, STEPS(STEP_TENSOR_SCALE)},
    {FP8 "smem_epilogue=output", .dtype = DTYPE_E5M2, .other_b = true, .b_dtype = DTYPE_E4M3, .fast_accum = true},
    {FP8 "swap=on", .dtype = DTYPE_E4M3, .other_b = true, .b_dtype = DTYPE_E5M2, OUT(DTYPE_FP16)},
    {FP8, "NT", .dtype = DTYPE_E4M3, .odd = true, OUT(DTYPE_FP32)},
    {SMALL "tile_k=32", TF32},
    {SMALL "tile_k=32 smem_epilogue=output", "NT", TF32, .odd = true},
    {SMALL, .dtype = DTYPE_FP32, .math = MATH_SPLIT},
    {SMALL "tile_k=32 split_k=2 reduction=last smem_epilogue=output", "NT", FP32, .math = MATH_SPLIT, .odd = true},
    {SMALL "tile_k=32 split_k=3 reduction=serial", "TT", FP32, .math = MATH_SPLIT, .scaled = true, .batch = 2},
    {FP8 "split_k=2 reduction=serial smem_epilogue=accumulator", "TT", .dtype = DTYPE_E4M3, STEPS(STEP_ROW_SCALE, STEP_COL_SCALE)},
    {FP8 "split_k=2 reduction=cluster", "NN", .dtype = DTYPE_E5M2, .batch = 2},

    /* Batches and epilogues. */
    {SMALL "smem_epilogue=output", .batch = 3},
    {SMALL "grid=persistent", "NT", .batch = 2, .broadcast_a = true, .scaled = true},
    {SMALL "split_k=2", "TT", .batch = 2, .broadcast_b = true},
    {SMALL "smem_epilogue=output", SIZE(70, 72, 64), .batch = 3, .heads = true},
    {SMALL "split_k=2 reduction=last", "TT", SIZE(70, 64, 200), .batch = 3, .heads = true, .scaled = true},
    {MMA, "NT", SIZE(72, 64, 136), .batch = 3, .heads = true},
    {SMALL "split_k=2 reduction=atomic", STEPS(STEP_BIAS, STEP_GELU, STEP_RESIDUAL)},
    {SMALL "split_k=3 reduction=serial smem_epilogue=output", STEPS(STEP_BIAS, STEP_SWIGLU)},
    {SMALL "split_k=2 reduction=separate", STEPS(STEP_ROW_SCALE, STEP_BIAS, STEP_GELU, STEP_RESIDUAL)},
    {SMALL, STEPS(STEP_BIAS, STEP_RELU)},
    {SMALL "smem_epilogue=output", STEPS(STEP_BIAS, STEP_GELU, STEP_RESIDUAL)},
    {SMALL "smem_epilogue=accumulator", STEPS(STEP_ROW_SCALE, STEP_COL_SCALE, STEP_GELU_ERF)},
    {SMALL "swap=on split_k=2 reduction=last", .odd = true, STEPS(STEP_COL_SCALE, STEP_BIAS, STEP_SILU)},
    {SMALL, STEPS(STEP_SWIGLU)},
    {SMALL "smem_epilogue=output split_k=2 reduction=cluster", "TT", STEPS(STEP_BIAS, STEP_SWIGLU, STEP_RESIDUAL)},
    {SMALL "smem_epilogue=accumulator", .odd = true, STEPS(STEP_COL_SCALE, STEP_SWIGLU)},

    /* The other families. */
    {MMA "warps_m=1 warps_n=1 tile_m=16 tile_n=32", .dtype = DTYPE_FP16},
    {MMA "warps_m=4 warps_n=1 smem_epilogue=output smem_reuse=on split_k=2", .layout = "NT"},
    {MMA "warps_m=1 warps_n=4 smem_epilogue=accumulator smem_swizzle=off", .odd = true},
    {MMA "warps_m=8 warps_n=1 tile_m=128", STEPS(STEP_BIAS, STEP_GELU)},
    {MMA "warps_m=1 warps_n=8 tile_n=128", .batch = 2},
    {SIMT "thread_m=1 thread_n=2 vthreads=1 tile_m=8 tile_n=32", .dtype = DTYPE_FP32},
    {SIMT "thread_m=2 thread_n=1 vthreads=1 tile_m=16 tile_n=16", "NT", .dtype = DTYPE_FP32, .odd = true},
    {SIMT "thread_m=4 thread_n=16 vthreads=4", "NN", .dtype = DTYPE_FP32, STEPS(STEP_BIAS, STEP_RELU)},
    {SIMT "thread_m=16 thread_n=4", "TT", .dtype = DTYPE_FP32, .batch = 2},
    {MMA "tile_m=128 tile_n=256 tile_k=64 warps_n=4 smem_epilogue=output smem_reuse=on smem_buffers=2", .layout = "TT"},
    {MMA "tile_m=96 tile_n=48 stages=2 smem_epilogue=output", "NT", OUT(DTYPE_FP32), .padding = 4},
    {MMA "stages=5 load_b=repack", "NN", .padding = 2},
    {MMA "split_k=4 reduction=cluster smem_epilogue=output smem_reuse=on", "TT", STEPS(STEP_BIAS, STEP_SWIGLU)},
    {SIMT "tile_m=128 tile_n=256 thread_n=16 stages=3 unroll=2 in_order=on", "TT", .dtype = DTYPE_FP32},
    {SIMT "smem_order=own tile_m=16 tile_k=32 thread_m=4 thread_n=4 stages=4 unroll=4", .dtype = DTYPE_FP32, .odd = true},
    {SIMT "smem_order=own split_k=4 reduction=last cluster_k=2", "NN", .dtype = DTYPE_FP32, OUT(DTYPE_BF16)},
    {SIMT "load_a=repack tile_k=48 unroll=16 thread_order=cols", "NT", .dtype = DTYPE_FP32, .odd = true, STEPS(STEP_BIAS, STEP_SWIGLU)},

    /* Reductions. */
    {SIMT, SIZE(300, 1000, 0), .dtype = DTYPE_FP32, FOLDS(AXIS_ALL, FOLD_SUM, FOLD_MAX)},
    {SIMT "split_k=3", SIZE(301, 1003, 0), FOLDS(AXIS_ALL, FOLD_MIN), .has_initial = true},
    {SIMT "split_k=3 reduction=atomic", SIZE(900, 200, 0), FOLDS(AXIS_COLS, FOLD_SUM, FOLD_MAX, FOLD_MIN)},
    {SIMT "split_k=2 reduction=last", SIZE(70, 3000, 0), .dtype = DTYPE_FP16, FOLDS(AXIS_ROWS, FOLD_MAX, FOLD_SUM)},
    {FOLD "tile_m=1 tile_n=4096 thread_n=4 split_k=5 reduction=last", SIZE(90, 500, 0), FP32, FOLDS(AXIS_ALL, FOLD_MAX)},
    {FOLD "tile_m=1 tile_n=256 stages=1 split_k=600 reduction=last", SIZE(400, 400, 0), FOLDS(AXIS_ALL, FOLD_SUM)},
    {FOLD "tile_m=32 tile_n=16 split_k=70 reduction=last", SIZE(5000, 16, 0), FOLDS(AXIS_COLS, FOLD_MIN, FOLD_SUM)},
    {FOLD "tile_m=1 tile_n=1024 thread_n=16", SIZE(9, 1500, 0), FP32, FOLDS(AXIS_COLS, FOLD_MAX, FOLD_SUM)},
    {FOLD "tile_m=1 tile_n=512 split_k=3 reduction=atomic", SIZE(9, 600, 0), FOLDS(AXIS_COLS, FOLD_SUM, FOLD_MIN)},
    {FOLD "tile_m=64 tile_n=4 thread_n=1 split_k=2", SIZE(700, 3, 0), .dtype = DTYPE_FP16, FOLDS(AXIS_COLS, FOLD_MIN)},
    {FOLD "tile_m=256 tile_n=8 thread_m=4 stages=1", SIZE(700, 8, 0), FOLDS(AXIS_ROWS, FOLD_SUM, FOLD_MIN)},
    {FOLD "tile_m=2 tile_n=1024 pdl=late", SIZE(5, 5000, 0), .dtype = DTYPE_FP16, FOLDS(AXIS_ROWS, FOLD_MAX)},
    {FOLD, SIZE(1, 1, 0), FOLDS(AXIS_ALL, FOLD_MIN, FOLD_SUM)},
};

/* Each family runs each of these. Knobs come after the family's own. */
static const Recipe edges[] = {
    {"", SIZE(70, 72, 0), .scaled = true},
    {"split_k=2", SIZE(70, 72, 0), STEPS(STEP_BIAS)},
    {"", SIZE(0, 72, 64)},
    {"", SIZE(70, 0, 64)},
    {"", SIZE(1, 72, 136)},
    {"", SIZE(70, 1, 136)},
    {"", SIZE(70, 72, 1)},
    {"", "NT", SIZE(1, 1, 1)},
    {"split_k=64 reduction=serial", SIZE(70, 72, 136)},
    {"split_k=64 reduction=last", SIZE(70, 72, 136)},
    {"split_k=2 reduction=serial", .scaled = true, .in_place = true, OUT(DTYPE_FP32)},
    {"split_k=2 reduction=atomic", .scaled = true, .in_place = true, OUT(DTYPE_FP32)},
    {"split_k=2 reduction=last", .scaled = true},
    {"split_k=2 reduction=separate", .scaled = true, .in_place = true, .batch = 2},
    {"split_k=19 reduction=separate pdl=exit", SIZE(37, 45, 1400)},
    {"split_k=2 reduction=cluster", .scaled = true},
    {"split_k=2 reduction=serial", .scaled = true},
    {"split_k=2 reduction=atomic", .scaled = true},
    {"split_k=64 reduction=atomic", SIZE(70, 72, 136)},
    {"split_k=64 reduction=separate", SIZE(70, 72, 136)},
    {"", .scaled = true, .in_place = true},
    {"", "NN", .odd = true, .shifted = true, .padding = 2},
};

/* Each axis runs each of these with each way of combining splits. */
static const Recipe fold_edges[] = {
    {"", SIZE(70, 1000, 0), FOLDS(0, FOLD_SUM, FOLD_MAX, FOLD_MIN), .has_initial = true},
    {"", SIZE(67, 777, 0), .dtype = DTYPE_FP16, FOLDS(0, FOLD_MAX, FOLD_SUM), .shifted = true},
    {"", SIZE(53, 602, 0), FP32, FOLDS(0, FOLD_MIN), .padding = 6},
};

static const Recipe empty_folds[] = {
    {"", SIZE(0, 40, 0), FOLDS(0, FOLD_SUM, FOLD_MAX)},
    {"", SIZE(40, 0, 0), FOLDS(0, FOLD_MIN), .has_initial = true},
};
/* clang-format on */

static const char *const family_knobs[FAMILY_COUNT] = {SMALL, MMA, SIMT};
static const char *const layouts[] = {"TN", "TT", "NT", "NN"};

enum { REDUCTIONS = REDUCTION_SEPARATE + 1, STAGINGS = STAGE_OUTPUT + 1 };
enum { CROSSED = COUNT_OF(layouts) * REDUCTIONS * STAGINGS, EACH_FAMILY = CROSSED + COUNT_OF(edges) };

static const Reduction fold_reductions[] = {REDUCTION_SERIAL, REDUCTION_ATOMIC, REDUCTION_LAST};

enum { FOLDS_CROSSED = COUNT_OF(fold_edges) * COUNT_OF(fold_reductions) };
enum {
    EACH_AXIS = FOLDS_CROSSED + COUNT_OF(empty_folds),
    BEFORE_AXES = COUNT_OF(singles) + FAMILY_COUNT * EACH_FAMILY
};

int case_fixed_count(void) {
    return BEFORE_AXES + AXIS_COUNT * EACH_AXIS;
}

/* Steps of 13 and 4 go through every reduction. */
bool case_is_essential(int index) {
    if (index < COUNT_OF(singles)) {
        const Recipe *r = &singles[index];
        return strstr(r->config, "interleave") || strstr(r->config, "repack") || r->shifted ||
               (r->odd && (r->math == MATH_SPLIT || r->dtype == DTYPE_E4M3));
    }
    if (index >= BEFORE_AXES) return (index - BEFORE_AXES) % 4 == 0;
    int family = (index - COUNT_OF(singles)) / EACH_FAMILY, i = (index - COUNT_OF(singles)) % EACH_FAMILY;
    return i < CROSSED ? family == FAMILY_WGMMA || i % 13 == 0 : edges[i - CROSSED].shifted;
}

static Case fold_case(Axis axis, int i, const Gpu *gpu) {
    Recipe recipe = i < FOLDS_CROSSED ? fold_edges[i % COUNT_OF(fold_edges)] : empty_folds[i - FOLDS_CROSSED];
    Config config = recipe_config(FOLD, "split_k=3");
    if (i < FOLDS_CROSSED) config.reduction = (int)fold_reductions[i / COUNT_OF(fold_edges)];
    recipe.axis = axis;
    return recipe_case(&recipe, &config, gpu);
}

Case case_fixed(int index, const Gpu *gpu) {
    if (index < COUNT_OF(singles)) {
        Config config = recipe_config("", singles[index].config);
        return recipe_case(&singles[index], &config, gpu);
    }
    if (index >= BEFORE_AXES)
        return fold_case((Axis)((index - BEFORE_AXES) / EACH_AXIS), (index - BEFORE_AXES) % EACH_AXIS, gpu);
    int family = (index - COUNT_OF(singles)) / EACH_FAMILY, i = (index - COUNT_OF(singles)) % EACH_FAMILY;
    Recipe recipe =
        i < CROSSED ? (Recipe){"", .layout = layouts[i / (REDUCTIONS * STAGINGS)]} : edges[i - CROSSED];
    Config config = recipe_config(family_knobs[family], recipe.config);
    if (family == FAMILY_SIMT) recipe.dtype = DTYPE_FP32;
    if (i < CROSSED) {
        config.reduction = i % REDUCTIONS;
        config.split_k = config.reduction == REDUCTION_CLUSTER ? 2 : 3;
        config.smem_epilogue = i / REDUCTIONS % STAGINGS;
    }
    return recipe_case(&recipe, &config, gpu);
}
