#include "engine/plan/outline.h"

#include "base/numbers.h"
#include "engine/plan/interleave.h"
#include "engine/plan/launching.h"
#include "engine/plan/maps.h"
#include "engine/plan/operand.h"

enum { RESERVED_SMEM_BYTES = 1024, MAX_RESIDENT = 32 };

bool plan_supports(const Problem *p, const Gpu *gpu, Error *err) {
    if (p->kind == PROBLEM_REDUCTION && dtype_bytes(p->dtype) == 1)
        return error_set(err, ERR_UNSUPPORTED, "a reduction reads fp32, fp16 or bf16, not fp8");
    if (gpu->arch < 80) return error_set(err, ERR_UNSUPPORTED, "sm_%d is older than sm_80", gpu->arch);
    if (gpu->arch != 90 && (dtype_bytes(p->dtype) == 1 || p->math != MATH_STRICT))
        return error_set(err, ERR_UNSUPPORTED, "fp8, --math tf32 and --math split need sm_90, not sm_%d",
                         gpu->arch);
    return true;
}

/* A reduction shares its family with matmuls, but has no use for these of its knobs. */
static void drop_matmul_knobs(Config *c) {
    const Config fallback = config_default(FAMILY_SIMT);
    c->tile_k = fallback.tile_k, c->vthreads = fallback.vthreads, c->tile_group = fallback.tile_group;
    c->load_a = fallback.load_a, c->load_b = fallback.load_b;
    c->cluster_k = fallback.cluster_k, c->smem_order = fallback.smem_order;
}

/* Cuts the splits to the K tiles that there are, so that none is empty. */
static bool settle_config(const Problem *p, const Config *config, Outline *o, Error *err) {
    Config *c = &o->config;
    for (int i = 0; i < KNOB_COUNT; i++) {
        int value = knob_get(&knobs[i], config);
        if (value < knobs[i].min || value > knobs[i].max)
            return error_set(err, ERR_ILLEGAL, "%s=%d is out of range", knobs[i].name, value);
    }
    *c = *config;
    if (p->kind == PROBLEM_REDUCTION) drop_matmul_knobs(c);
    config_normalize(c);
    if (c->split_k % c->cluster_k)
        return error_set(err, ERR_ILLEGAL, "split_k=%d is not a multiple of cluster_k=%d", c->split_k,
                         c->cluster_k);
    o->k_tiles = p->kind == PROBLEM_REDUCTION ? reduction_steps(p, c) : MAX(1, CEIL_DIV(p->k, c->tile_k));
    c->cluster_k = (int)MIN(c->cluster_k, o->k_tiles);
    c->split_k = (int)MIN(c->split_k, o->k_tiles) / c->cluster_k * c->cluster_k;
    config_normalize(c);
    return true;
}

/* The tensor cores can transpose only 16-bit operands. */
static bool needs_k_major(const Problem *p) {
    return dtype_bytes(p->dtype) == 1 || p->math == MATH_TF32;
}

/* The widest pieces that a family could read in place. Only K's end can cut one of cp.async's short. */
static int operand_alignment(const Problem *p, const Matrix *x, int family) {
    bool has_up_half = x->address.base == PTR_B && epilogue_has(&p->epilogue, STEP_SWIGLU);
    int64_t whole = x->k_major ? 0 : has_up_half ? x->side / 2 : family == FAMILY_WGMMA ? 0 : x->side;
    return p->k == 0 ? 16 : power_of_two_dividing(whole * dtype_bytes(x->dtype), matrix_line_alignment(x));
}

static bool needs_repack(const Problem *p, const Matrix *x, int family, LoadPath path) {
    if (p->k == 0) return false;
    return path == LOAD_REPACK || p->math == MATH_SPLIT || (!x->k_major && needs_k_major(p)) ||
           operand_alignment(p, x, family) < (family != FAMILY_WGMMA ? 4
                                              : path == LOAD_REALIGN ? 1
                                                                     : 16);
}

/* Keeps only what any kernel has, so nothing that describes a matmul can reach a reduction. */
static void specify_reduction(const Problem *p, KernelSpec *spec) {
    *spec = (KernelSpec){.kind = KERNEL_REDUCTION,
                         .arch = spec->arch,
                         .watchdog = spec->watchdog,
                         .config = spec->config,
                         .dtype = p->dtype,
                         .out_dtype = DTYPE_FP32,
                         .a_align = reduction_extent(p).align,
                         .out_align = sizeof(float),
                         .cluster_k = spec->cluster_k,
                         .global_split = spec->global_split,
                         .fold_count = p->fold_count,
                         .axis = p->axis};
    for (int i = 0; i < p->fold_count; i++)
        spec->folds[i] = p->folds[i];
}

static void make_spec(const Problem *p, const Gpu *gpu, const PlanOptions *options, Outline *o) {
    Config *c = &o->config;
    Matrix a = problem_operand(p, MAP_A), b = problem_operand(p, MAP_B);
    o->repack_a = needs_repack(p, &a, c->family, (LoadPath)c->load_a);
    o->repack_b = needs_repack(p, &b, c->family, (LoadPath)c->load_b);
    int cluster_k = c->reduction == REDUCTION_CLUSTER ? c->split_k : c->cluster_k;
    o->spec = (KernelSpec){
        .kind = KERNEL_MATMUL,
        .arch = gpu->arch,
        .watchdog = options->watchdog,
        .config = *c,
        .dtype = p->math == MATH_SPLIT ? DTYPE_BF16 : p->dtype,
        .b_dtype = p->math == MATH_SPLIT ? DTYPE_BF16 : p->b_dtype,
        .out_dtype = p->out_dtype,
        .a_col_major = !a.k_major && !needs_k_major(p),
        .b_col_major = b.k_major || needs_k_major(p),
        .a_align = o->repack_a ? 16 : operand_alignment(p, &a, c->family),
        .b_align = o->repack_b ? 16 : operand_alignment(p, &b, c->family),
        .out_align = output_alignment(p),
        .reads_c = p->beta != 0,
        .constant_b = c->family == FAMILY_WGMMA && p->constant_b && !o->repack_b && p->k > 0,
        .epilogue = spec_epilogue(p),
        .math = p->math,
        .promotes = p->math == MATH_SPLIT || (dtype_bytes(p->dtype) == 1 && !p->fast_accum),
        .cluster_k = cluster_k,
        .global_split = c->split_k > cluster_k || c->grid == GRID_STREAM_K,
    };
    for (int i = 0; i < KNOB_COUNT; i++)
        if (knobs[i].run_time) knob_set(&knobs[i], &o->spec.config, knobs[i].fallback);
    if (c->grid == GRID_EVEN) o->spec.config.grid = GRID_PERSISTENT; /* only the launch differs */
    if (p->kind == PROBLEM_REDUCTION) specify_reduction(p, &o->spec);
}

/* The finishing kernel takes over the epilogue. */
static void leave_partials(const Problem *p, KernelSpec *spec) {
    spec->out_dtype = DTYPE_FP32;
    spec->out_align = power_of_two_dividing(p->n * 4, 16);
    spec->reads_c = false;
    spec->epilogue = (Epilogue){0};
}

static bool fit_on_sm(const Gpu *gpu, const Config *c, Footprint *f, Error *err) {
    if (f->smem_bytes > gpu->smem_per_block)
        return error_set(err, ERR_ILLEGAL, "needs %d B of shared memory, limit %d", f->smem_bytes,
                         gpu->smem_per_block);
    int fit = MIN(gpu->smem_per_sm / (f->smem_bytes + RESERVED_SMEM_BYTES), gpu->threads_per_sm / f->threads);
    if (fit < c->blocks_per_sm)
        return error_set(err, ERR_ILLEGAL,
                         "%d blocks of %d threads and %d B of shared memory do not fit on an SM",
                         c->blocks_per_sm, f->threads, f->smem_bytes);
    f->resident = MIN(MIN(fit, MAX_RESIDENT), MAX(f->resident, c->blocks_per_sm));
    return true;
}

static bool outline_kernel(const Problem *p, const Config *config, const Gpu *gpu, const PlanOptions *options,
                           Outline *o, Geometry *g, Error *err) {
    *o = (Outline){0};
    if (!plan_supports(p, gpu, err) || !settle_config(p, config, o, err)) return false;
    make_spec(p, gpu, options, o);
    if (o->config.family == FAMILY_WGMMA && !maps_can_stride(p))
        return error_set(err, ERR_ILLEGAL, "family=wgmma needs batch strides below 2^40 bytes");
    if (o->config.interleave && !interleave_outline(p, o, err)) return false;
    if (spec_leaves_partials(&o->spec)) {
        if (p->kind == PROBLEM_REDUCTION || epilogue_has(&p->epilogue, STEP_SWIGLU))
            return error_set(err, ERR_ILLEGAL, "reduction=separate serves only matmuls, without swiglu");
        if (p->batch * o->config.split_k > MAX_BATCH)
            return error_set(err, ERR_ILLEGAL, "the batch is too large for reduction=separate");
        leave_partials(p, &o->spec);
    }
    return geometry_compute(&o->spec, g, err) && fit_on_sm(gpu, &o->config, &g->footprint, err);
}

bool outline_compute(const Problem *p, const Config *config, const Gpu *gpu, const PlanOptions *options,
                     Outline *o, Error *err) {
    Geometry g;
    if (!outline_kernel(p, config, gpu, options, o, &g, err)) return false;
    o->footprint = g.footprint;
    if (problem_out_rows(p) == 0 || problem_out_cols(p) == 0 || p->batch == 0) return true;
    return outline_launches(p, gpu, &g, options->workspace_limit, o, err);
}

int outline_max_stages(const Problem *p, const Config *config, const Gpu *gpu) {
    Error err;
    Outline o;
    Geometry g = {0};
    Config c = *config;
    for (c.stages = MAX_STAGES; c.stages >= 1; c.stages--) {
        if (outline_kernel(p, &c, gpu, &(PlanOptions){0}, &o, &g, &err)) return c.stages;
        if (g.footprint.stage_bytes == 0) break; /* illegal whatever the stages */
        c.stages = MIN(c.stages, gpu->smem_per_sm / c.blocks_per_sm / g.footprint.stage_bytes + 1);
    }
    return 0;
}
