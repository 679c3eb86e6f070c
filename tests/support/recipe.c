/* Turns recipes into cases. */
#include "tests/support/recipe.h"

#include "base/numbers.h"
#include "engine/plan/outline.h"

#include <assert.h>
#include <stdio.h>

Gpu case_small_gpu(void) {
    Gpu gpu;
    Error err;
    bool known = gpu_named("h100", &gpu, &err);
    assert(known);
    gpu.sm_count = 4;
    return gpu;
}

/* Ends inside the last of `tiles`, on a multiple of `unit` or else on an odd number. */
static int64_t ragged_extent(int64_t tiles, int tile, int unit, bool odd) {
    int64_t extent = tiles * tile - tile / 3;
    return odd ? extent | 1 : MAX(extent / unit, 1) * unit;
}

/* Resident blocks each get several tiles, and each split goes round its ring of stages. */
static void choose_sizes(Recipe *r, const Config *config, const Gpu *gpu) {
    int blocks = gpu->sm_count * (config->grid == GRID_TILES ? 1 : 2 * config->blocks_per_sm);
    blocks = CEIL_DIV(blocks, (config->split_k > 4 ? config->split_k : 1) * (int)MAX(r->batch, 1));
    int tiles_m = 2;
    while (tiles_m * tiles_m <= blocks)
        tiles_m++;
    int k_tiles = config->split_k * (config->split_k > 4 ? 2 : MIN(config->stages, 5) + 1) + 1;
    int unit = 16 / dtype_bytes(r->dtype);
    r->m = ragged_extent(tiles_m, config->tile_m, unit, r->odd);
    r->n = ragged_extent(blocks / tiles_m + 1, config->tile_n, MAX(unit, 8), r->odd);
    r->k = ragged_extent(k_tiles, config->tile_k, unit, r->odd);
    if (epilogue_has(&r->epilogue, STEP_SWIGLU)) r->n = ROUND_UP(r->n, r->odd ? 2 : 16);
}

static void place(Storage *storage, const Recipe *r, DType dtype, int64_t lines, bool broadcast) {
    storage->ld += r->padding;
    storage->batch_stride = r->batch > 1 && !broadcast ? storage->ld * lines + r->padding : 0;
    if (r->heads) storage->batch_stride = storage->ld, storage->ld *= r->batch;
    if (r->shifted) storage->align = dtype_bytes(dtype);
}

static Problem reduction_problem(const Recipe *r) {
    Problem p = problem_matmul(r->m, r->n, 0, "TN", r->dtype);
    p.kind = PROBLEM_REDUCTION;
    p.out_dtype = DTYPE_FP32;
    p.fold_count = r->fold_count;
    for (int i = 0; i < r->fold_count; i++)
        p.folds[i] = r->folds[i];
    p.axis = r->axis;
    p.has_initial = r->has_initial;
    p.initial = r->has_initial ? 0.25f : 0;
    problem_pack(&p);
    place(&p.a, r, p.dtype, p.m, false);
    return p;
}

static Problem matmul_problem(const Recipe *r) {
    Problem p = problem_matmul(r->m, r->n, r->k, r->layout ? r->layout : "TN", r->dtype);
    if (r->other_b) p.b_dtype = r->b_dtype;
    if (r->other_out) p.out_dtype = r->out_dtype;
    if (r->scaled) p.alpha = 2, p.beta = 0.5f;
    p.batch = MAX(r->batch, 1);
    p.epilogue = r->epilogue;
    p.math = r->math;
    p.fast_accum = r->fast_accum;
    p.constant_b = r->constant_b;
    problem_pack(&p);
    place(&p.a, r, p.dtype, p.a_col_major ? p.k : p.m, r->broadcast_a);
    place(&p.b, r, p.b_dtype, p.b_col_major ? p.n : p.k, r->broadcast_b);
    place(&p.d, r, p.out_dtype, p.m, false);
    if (r->scaled || p.epilogue.count) place(&p.c, r, p.out_dtype, p.m, false);
    return p;
}

Case recipe_case(const Recipe *recipe, const Config *config, const Gpu *gpu) {
    Recipe r = *recipe;
    if (!r.sized) choose_sizes(&r, config, gpu);
    return (Case){r.fold_count ? reduction_problem(&r) : matmul_problem(&r), *config, r.in_place};
}

Config recipe_config(const char *first, const char *second) {
    ConfigText text;
    snprintf(text.text, sizeof text.text, "%s%s", first, second);
    Config config;
    Error err;
    bool parsed = config_parse(text.text, &config, &err);
    assert(parsed);
    return config;
}

Config case_plain_config(Family family, Math math) {
    Config config = config_default(family);
    config.tile_m = config.tile_n = 64;
    config.tile_k = family == FAMILY_SIMT ? 8 : math == MATH_TF32 ? 32 : 64;
    config.stages = 2;
    return config;
}

bool case_has_plan(const Case *test, const Gpu *gpu) {
    Outline outline;
    Error err;
    PlanOptions options = {.workspace_limit = DEFAULT_WORKSPACE_BYTES};
    return problem_check(&test->problem, &err) &&
           outline_compute(&test->problem, &test->config, gpu, &options, &outline, &err);
}

bool case_is_supported(const Case *test, const Gpu *gpu) {
    const Recipe plain = {.dtype = test->config.family == FAMILY_SIMT ? DTYPE_FP32 : DTYPE_BF16};
    Config config = case_plain_config((Family)test->config.family, MATH_STRICT);
    Case simplest = recipe_case(&plain, &config, gpu);
    Error err;
    return plan_supports(&test->problem, gpu, &err) && case_has_plan(&simplest, gpu);
}

CaseText case_arguments(const Case *test) {
    CaseText result;
    snprintf(result.text, sizeof result.text, "%s%s --config '%s'", problem_arguments(&test->problem).text,
             test->in_place ? " --in-place" : "", config_format(&test->config).text);
    return result;
}
