#include "engine/plan/outline.h"

#include "base/numbers.h"
#include "engine/plan/geometry.h"
#include "engine/plan/interleave.h"
#include "engine/plan/operand.h"

enum { MAX_CHUNKS = 16384, RESERVED_SMEM_BYTES = 1024, MAX_RESIDENT = 32 };
/* Chunks start at multiples of this, so they are as aligned as the whole. */
enum { CHUNK_STEP = 16 };
#define MAX_REPACK_BYTES (8LL << 30) /* a repack counts its chunks in 30 bits */

int cluster_usable_sms(const Gpu *gpu, int cluster) {
    /* What cuOccupancyMaxActiveClusters implies of the 132-SM Hopper parts; 8 SMs take only pairs. */
    static const int hopper_gpcs[] = {18, 18, 16, 16, 16, 16, 16, 8};
    if (cluster <= 2) return gpu->sm_count / cluster * cluster;
    /* Elsewhere, GPCs of up to 18 SMs, in pairs, as equal as can be. */
    int gpcs = CEIL_DIV(gpu->sm_count, 18), pairs = gpu->sm_count / 2, usable = 0;
    for (int i = 0; i < gpcs; i++)
        usable += (gpu->sm_count == 132 ? hopper_gpcs[i] : 2 * (pairs / gpcs + (i < pairs % gpcs))) /
                  cluster * cluster;
    return MAX(usable, cluster);
}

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
           operand_alignment(p, x, family) < (family == FAMILY_WGMMA ? 16 : 4);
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

Launching outline_launching(const Outline *o, const Geometry *g, const Gpu *gpu, int64_t m, int64_t n,
                            int64_t batch) {
    const Config *c = &o->config;
    int cluster = g->footprint.cluster;
    int classes = MAX(1, o->spec.row_classes);
    int most_shift = spec_shifts_n(&o->spec) ? interleave_most_shift(&o->spec) : 0;
    Launching l = {.tiles_m = CEIL_DIV(m / classes, (int64_t)g->tile_rows * c->cluster_m) * classes,
                   .tiles_n = CEIL_DIV(n + most_shift, (int64_t)g->tile_cols * c->cluster_n),
                   .splits = c->split_k / o->spec.cluster_k};
    double units = (double)l.tiles_m * (double)l.tiles_n * (double)batch * l.splits;
    l.units = (int64_t)MIN(units, 2.0 * MAX_EXTENT);

    int64_t slots = MAX(1, cluster_usable_sms(gpu, cluster) * c->blocks_per_sm / cluster);
    l.clusters = c->grid == GRID_TILES ? l.units : c->grid == GRID_STREAM_K ? slots : MIN(slots, l.units);
    if (c->grid == GRID_EVEN && l.units) l.clusters = CEIL_DIV(l.units, CEIL_DIV(l.units, slots));
    if (c->grid == GRID_STREAM_K) {
        /* A thin last wave would give each tile many peers, so it is shared out with the wave before. */
        int64_t last_wave = l.units % slots;
        l.stream_tiles =
            last_wave == 0 || 2 * last_wave >= slots ? last_wave : MIN(l.units, last_wave + slots);
    }
    if (!o->spec.global_split) return l;
    if (spec_leaves_partials(&o->spec)) {
        double bytes = 4.0 * (double)m * (double)partial_storage(m, n).ld * (double)batch * l.splits;
        l.partial_bytes = ROUND_UP((int64_t)MIN(bytes, (double)(1LL << 60)), WORKSPACE_ALIGN);
        return l;
    }

    int64_t tiles = c->grid == GRID_STREAM_K ? l.stream_tiles : l.units / l.splits;
    int64_t partials = c->grid == GRID_STREAM_K         ? tiles + slots
                       : c->reduction == REDUCTION_LAST ? l.units
                                                        : tiles;
    int64_t tile_bytes = (int64_t)g->footprint.math_warps * g->footprint.accumulators * WARP_THREADS * 4;
    l.counters = tiles * cluster * (g->footprint.math_warps + 1);
    l.partial_bytes = g->sums_in_output
                          ? 0
                          : ROUND_UP(partials * cluster * (tile_bytes / g->value_slices), WORKSPACE_ALIGN);
    return l;
}

/* Halves the chunk where that saves the most workspace. */
static bool shrink_chunk(Outline *o, const Geometry *g, int64_t a_bytes, int64_t b_bytes) {
    if (o->chunk_batch > 1) {
        o->chunk_batch = CEIL_DIV(o->chunk_batch, 2);
        return true;
    }
    int64_t step_m = ROUND_UP(g->tile_rows * o->config.cluster_m, CHUNK_STEP);
    int64_t step_n = ROUND_UP(g->tile_cols * o->config.cluster_n, CHUNK_STEP);
    bool cuts_m = a_bytes && o->chunk_m > step_m, cuts_n = b_bytes && o->chunk_n > step_n;
    if (cuts_m && (a_bytes >= b_bytes || !cuts_n))
        o->chunk_m = ROUND_UP(CEIL_DIV(o->chunk_m, 2), step_m);
    else if (cuts_n)
        o->chunk_n = ROUND_UP(CEIL_DIV(o->chunk_n, 2), step_n);
    return cuts_m || cuts_n;
}

static bool fit_in_workspace(const Problem *p, const Gpu *gpu, const Geometry *g, int64_t limit, Outline *o,
                             Launching *l, Error *err) {
    Matrix a = problem_operand(p, MAP_A), b = problem_operand(p, MAP_B);
    o->chunk_m = problem_out_rows(p), o->chunk_n = problem_out_cols(p), o->chunk_batch = p->batch;
    for (;;) {
        Matrix a_part = matrix_part(&a, 0, o->chunk_batch, 0, o->chunk_m);
        Matrix b_part = matrix_part(&b, 0, o->chunk_batch, 0, o->chunk_n);
        b_part.side = repacked_side(b_part.side, g->planes);
        int64_t a_bytes = o->repack_a ? matrix_repacked_bytes(&a_part, &o->spec) : 0;
        int64_t b_bytes = o->repack_b ? matrix_repacked_bytes(&b_part, &o->spec) : 0;
        *l = outline_launching(o, g, gpu, o->chunk_m, o->chunk_n, o->chunk_batch);
        int64_t scratch = l->partial_bytes + a_bytes + b_bytes;
        /* With K = 0 the operands are read from the counters, which hold zeros. */
        bool reads_zeros = p->k == 0 && p->kind == PROBLEM_MATMUL;
        o->workspace_bytes =
            scratch || o->spec.global_split || reads_zeros ? WORKSPACE_COUNTER_BYTES + scratch : 0;
        if (o->workspace_bytes <= limit && a_bytes + b_bytes <= MAX_REPACK_BYTES) {
            int64_t chunks_m = CEIL_DIV(problem_out_rows(p), o->chunk_m),
                    chunks_n = CEIL_DIV(problem_out_cols(p), o->chunk_n);
            int64_t batches = CEIL_DIV(p->batch, o->chunk_batch);
            o->chunks = chunks_m * chunks_n * batches;
            o->repack_bytes =
                2 * batches * (a_bytes * chunks_m * (chunks_m > 1 ? chunks_n : 1) + b_bytes * chunks_n);
            return true;
        }
        if (a_bytes + b_bytes == 0 || !shrink_chunk(o, g, a_bytes, b_bytes))
            return error_set(err, ERR_ILLEGAL, "needs %lld B of workspace, limit %lld",
                             (long long)o->workspace_bytes, (long long)limit);
    }
}

bool outline_compute(const Problem *p, const Config *config, const Gpu *gpu, const PlanOptions *options,
                     Outline *o, Error *err) {
    Geometry g;
    Launching l;
    if (!outline_kernel(p, config, gpu, options, o, &g, err)) return false;
    o->footprint = g.footprint;
    if (problem_out_rows(p) == 0 || problem_out_cols(p) == 0 || p->batch == 0) return true;
    if (!fit_in_workspace(p, gpu, &g, options->workspace_limit, o, &l, err)) return false;
    o->tiles_m = l.tiles_m * o->config.cluster_m;
    o->tiles_n = l.tiles_n * o->config.cluster_n;
    o->units = l.units * g.footprint.cluster;
    o->blocks = l.clusters * g.footprint.cluster;
    o->stream_tiles = l.stream_tiles;
    o->partial_bytes = l.partial_bytes;
    if (MAX(MAX(o->units, o->k_tiles), l.partial_bytes / 16) > MAX_EXTENT ||
        l.stream_tiles * o->k_tiles > MAX_EXTENT / 2)
        return error_set(err, ERR_ILLEGAL, "the tile is too small: there are over 2^30 pieces of work");
    if (l.counters * 4 > WORKSPACE_COUNTER_BYTES)
        return error_set(err, ERR_ILLEGAL, "splitting this many tiles needs %lld counters, limit %d",
                         (long long)l.counters, WORKSPACE_COUNTER_BYTES / 4);
    if (o->chunks > MAX_CHUNKS)
        return error_set(err, ERR_ILLEGAL,
                         "the workspace would hold the repacks only in %lld chunks, limit %d",
                         (long long)o->chunks, MAX_CHUNKS);
    return true;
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
