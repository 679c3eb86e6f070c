#include "engine/plan/plan.h"

#include "base/numbers.h"
#include "engine/plan/interleave.h"
#include "engine/plan/launching.h"
#include "engine/plan/maps.h"
#include "engine/plan/operand.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAIN_KERNEL, REPACK_KERNEL };
enum { MAX_CHUNK_LAUNCHES = 3 }; /* two repacks or a finish come with swiglu or without, never both */

typedef struct {
    Plan *plan;
    const Gpu *gpu;
    Outline outline;
    Geometry geometry;
} Planner;

/* The part of D that one launch computes. */
typedef struct {
    int64_t layer, row, col;
    int64_t layers, rows, cols;
} Chunk;

static void set_divisor(KernelArgs *args, int slot, int64_t divisor) {
    int bits = 0;
    while ((1LL << bits) < divisor)
        bits++;
    args->ints[slot] = (int32_t)divisor;
    args->ints[slot + 1] = (int32_t)(uint32_t)CEIL_DIV(1LL << (31 + bits), divisor);
    args->ints[slot + 2] = 31 + bits;
}

static Launch *add_launch(Planner *p, int kernel) {
    Launch *launch = &p->plan->launches[p->plan->launch_count++];
    *launch = (Launch){
        .kernel = kernel, .cluster = 1, .pdl = p->gpu->arch >= 90 && p->outline.config.pdl != PDL_OFF};
    for (int i = 0; i < PTR_COUNT; i++)
        launch->pointers[i].base = (Pointer)i;
    launch->args.ints[INT_PDL] = p->outline.config.pdl;
    return launch;
}

static void set_matrix(Launch *launch, Pointer pointer, Address address, const Storage *storage) {
    launch->pointers[pointer] = address;
    launch->args.wides[WIDE_LDA + pointer] = storage->ld;
    launch->args.wides[WIDE_STRIDE_A + pointer] = storage->batch_stride;
}

/* Either source may be NULL. */
static void add_repack(Planner *p, const Matrix *const from[2], const Matrix to[2]) {
    if (!from[MAP_A] && !from[MAP_B]) return;
    Launch *launch = add_launch(p, REPACK_KERNEL);
    launch->threads = REPACK_THREADS;
    for (int i = MAP_A; i <= MAP_B; i++) {
        const Matrix *x = from[i];
        if (!x) continue;
        /* Each thread takes a few chunks: of one line, or to transpose, across the lines. */
        bool transposes = x->k_major != to[i].k_major;
        int64_t per_thread = REPACK_THREAD_CHUNKS * 16 / dtype_bytes(x->dtype);
        int64_t along = transposes ? 2 * x->side : CEIL_DIV(matrix_line_length(x), per_thread);
        int64_t across = transposes ? CEIL_DIV(x->k, 2 * per_thread) : matrix_lines(x);
        int shift = i * REPACK_ARG_STRIDE;
        set_matrix(launch, (Pointer)(PTR_A + i), x->address, &x->storage);
        set_matrix(launch, (Pointer)(PTR_C + i), to[i].address, &to[i].storage);
        launch->args.ints[INT_REPACK_A_THREADS + shift] = (int32_t)(along * across * x->layers);
        launch->args.ints[INT_REPACK_A_LINE_LENGTH + shift] =
            (int32_t)(transposes ? x->k : matrix_line_length(x));
        set_divisor(&launch->args, INT_REPACK_A_ALONG + shift, along);
        set_divisor(&launch->args, INT_REPACK_A_ACROSS + shift, across);
        launch->blocks += (int)CEIL_DIV(along * across * x->layers, REPACK_THREADS);
        if (i == MAP_A) launch->args.ints[INT_REPACK_A_BLOCKS] = launch->blocks;
    }
}

static void set_schedule(const Planner *p, const Launching *l, KernelArgs *args) {
    const Config *c = &p->outline.config;
    int64_t k_tiles = p->outline.k_tiles, group_rows = MIN(c->tile_group, l->tiles_m);
    args->ints[INT_UNITS] = (int32_t)l->units;
    args->ints[INT_TILES_M] = (int32_t)l->tiles_m;
    args->ints[INT_TILES_N] = (int32_t)l->tiles_n;
    args->ints[INT_SHARE] = (int32_t)(k_tiles / c->split_k);
    args->ints[INT_LONGER_SHARES] = (int32_t)(k_tiles % c->split_k);
    args->ints[INT_STREAM_TILES] = (int32_t)l->stream_tiles;
    set_divisor(args, INT_K_TILES, k_tiles);
    args->ints[INT_SPLITS] = l->splits;
    set_divisor(args, INT_TILES, l->units / l->splits);
    set_divisor(args, INT_BATCH_TILES, l->tiles_m * l->tiles_n);
    set_divisor(args, INT_GROUP_TILES, group_rows * l->tiles_n);
    set_divisor(args, INT_GROUP_ROWS, group_rows);
    set_divisor(args, INT_LAST_GROUP_ROWS, (l->tiles_m - 1) % group_rows + 1);
    set_divisor(args, INT_STREAM_SHARE, MAX(1, CEIL_DIV(l->stream_tiles * k_tiles, l->clusters)));
}

static Address chunk_address(Pointer pointer, const Storage *storage, const Chunk *chunk, DType dtype) {
    int64_t elements = chunk->layer * storage->batch_stride + chunk->row * storage->ld + chunk->col;
    return (Address){pointer, elements * dtype_bytes(dtype)};
}

/* Where a launch finds its part of D and of all that the epilogue reads. Returns D's. */
static Matrix set_output(const Planner *p, const Chunk *chunk, Launch *launch) {
    const Problem *problem = &p->plan->problem;
    DType out = problem->out_dtype;
    Matrix d = {chunk_address(PTR_D, &problem->d, chunk, out),
                out,
                true,
                chunk->rows,
                chunk->cols,
                chunk->layers,
                problem->d};
    /* Nothing has checked the strides of a C that is not read. */
    const Storage *c = problem_reads_c(problem) ? &problem->c : &problem->d;
    set_matrix(launch, PTR_C, chunk_address(PTR_C, c, chunk, out), c);
    set_matrix(launch, PTR_D, d.address, &d.storage);
    launch->pointers[PTR_RESIDUAL] = chunk_address(PTR_RESIDUAL, c, chunk, out);
    launch->pointers[PTR_BIAS].offset = chunk->col * dtype_bytes(out);
    launch->pointers[PTR_ROW_SCALE].offset = chunk->row * 4;
    launch->pointers[PTR_COL_SCALE].offset = chunk->col * 4;
    launch->args.ints[INT_M] = (int32_t)chunk->rows;
    launch->args.ints[INT_N] = (int32_t)chunk->cols;
    launch->args.ints[INT_UP_OFFSET] = (int32_t)problem_out_cols(problem);
    return d;
}

static Matrix partials_of(const Chunk *chunk, int splits) {
    return (Matrix){{PTR_WORKSPACE, WORKSPACE_COUNTER_BYTES},
                    DTYPE_FP32,
                    true,
                    chunk->rows,
                    chunk->cols,
                    chunk->layers * splits,
                    partial_storage(chunk->rows, chunk->cols)};
}

static void add_finish(Planner *p, const Chunk *chunk, int splits) {
    Launch *launch = add_launch(p, p->plan->kernel_count - 1);
    Matrix partials = partials_of(chunk, splits);
    int64_t along = CEIL_DIV(chunk->cols, FINISH_VECTOR), vectors = along * chunk->rows * chunk->layers;
    launch->threads = FINISH_THREADS;
    launch->blocks = (int)CEIL_DIV(vectors * p->plan->kernels[launch->kernel].finish_lanes, FINISH_THREADS);
    set_output(p, chunk, launch);
    set_matrix(launch, PTR_A, partials.address, &partials.storage);
    launch->args.ints[INT_SPLITS] = splits;
    launch->args.ints[INT_REPACK_A_THREADS] = (int32_t)vectors;
    set_divisor(&launch->args, INT_REPACK_A_ALONG, along);
    set_divisor(&launch->args, INT_REPACK_A_ACROSS, chunk->rows);
}

static void add_main(Planner *p, const Chunk *chunk, const Matrix operands[2]) {
    const Problem *problem = &p->plan->problem;
    const Footprint *f = &p->outline.footprint;
    Launching l =
        outline_launching(&p->outline, &p->geometry, p->gpu, chunk->rows, chunk->cols, chunk->layers);
    Launch *launch = add_launch(p, MAIN_KERNEL);
    launch->blocks = (int)l.clusters * f->cluster;
    launch->threads = f->threads;
    launch->cluster = f->cluster;
    launch->smem_bytes = f->smem_bytes;

    bool leaves_partials = spec_leaves_partials(&p->outline.spec);
    Matrix matrices[] = {operands[MAP_A], operands[MAP_B], set_output(p, chunk, launch)};
    if (leaves_partials) matrices[MAP_D] = partials_of(chunk, l.splits);
    for (int i = 0; i < MAP_COUNT; i++)
        set_matrix(launch, i == MAP_D ? PTR_D : (Pointer)i, matrices[i].address, &matrices[i].storage);
    int32_t *ints = launch->args.ints;
    ints[INT_K] = (int32_t)problem->k;
    ints[INT_A_BATCHED] = problem->a.batch_stride != 0;
    ints[INT_B_BATCHED] = problem->b.batch_stride != 0;
    ints[INT_B_UP_OFFSET] = (int32_t)(operands[MAP_B].side - chunk->cols);
    if (p->outline.spec.row_classes) interleave_launch(&p->outline.spec, matrices, launch);
    maps_describe(&p->outline.config, &p->geometry, matrices, launch);
    set_schedule(p, &l, &launch->args);
    if (leaves_partials) add_finish(p, chunk, l.splits);
}

static void add_reduction(Planner *p) {
    const Problem *problem = &p->plan->problem;
    const Outline *o = &p->outline;
    ReductionExtent a = reduction_extent(problem);
    Launching l = outline_launching(o, &p->geometry, p->gpu, o->chunk_m, o->chunk_n, 1);
    Launch *launch = add_launch(p, MAIN_KERNEL);
    launch->blocks = (int)o->blocks;
    launch->threads = o->footprint.threads;
    launch->smem_bytes = o->footprint.smem_bytes;

    KernelArgs *args = &launch->args;
    args->ints[INT_M] = (int32_t)o->chunk_m;
    args->ints[INT_N] = (int32_t)o->chunk_n;
    args->ints[INT_K] = (int32_t)a.rows;
    args->wides[WIDE_ROW_LENGTH] = a.cols;
    args->wides[WIDE_LDA] = problem->a.ld;
    args->wides[WIDE_LDD] = o->chunk_n;
    set_divisor(args, INT_STEPS_IN_ROW, reduction_steps_in_row(problem, &o->config));
    set_schedule(p, &l, args);
}

/* Chunks run along M first, so a copy of B lasts for a whole column of them. */
static void add_chunk(Planner *p, const Chunk *chunk) {
    const Outline *o = &p->outline;
    const Problem *problem = &p->plan->problem;
    int planes = p->geometry.planes;
    int64_t up_offset = problem_out_cols(problem);
    Matrix all_a = problem_operand(problem, MAP_A), all_b = problem_operand(problem, MAP_B);
    Matrix largest_a = matrix_part(&all_a, 0, o->chunk_batch, 0, o->chunk_m);
    Matrix a = matrix_part(&all_a, chunk->layer, chunk->layers, chunk->row, chunk->rows);
    Matrix b = matrix_part(&all_b, chunk->layer, chunk->layers, chunk->col, chunk->cols);

    Matrix operands[] = {a, b};
    int64_t a_offset = WORKSPACE_COUNTER_BYTES + o->partial_bytes;
    int64_t b_offset = a_offset + (o->repack_a ? matrix_repacked_bytes(&largest_a, &o->spec) : 0);
    operands[MAP_B].side = o->repack_b ? repacked_side(b.side, planes) : (planes - 1) * up_offset + b.side;
    if (o->repack_a) operands[MAP_A] = matrix_repacked(&a, &o->spec, a_offset);
    if (o->repack_b) operands[MAP_B] = matrix_repacked(&operands[MAP_B], &o->spec, b_offset);

    bool copies_a = o->repack_a && (o->chunk_m < problem->m || chunk->col == 0),
         copies_b = o->repack_b && chunk->row == 0;
    add_repack(p, (const Matrix *[]){copies_a ? &a : NULL, copies_b ? &b : NULL}, operands);
    if (copies_b && planes == 2) {
        Matrix up = matrix_part(&all_b, chunk->layer, chunk->layers, up_offset + chunk->col, chunk->cols);
        Matrix up_copy =
            matrix_part(&operands[MAP_B], 0, operands[MAP_B].layers, repacked_plane_offset(b.side), b.side);
        add_repack(p, (const Matrix *[]){NULL, &up}, (Matrix[]){{.layers = 0}, up_copy});
    }
    add_main(p, chunk, operands);
}

static KernelSpec repack_spec(const Problem *problem, const KernelSpec *reader) {
    static const DType of_size[] = {[1] = DTYPE_E4M3, [2] = DTYPE_BF16, [4] = DTYPE_FP32};
    Config config = config_default(FAMILY_SIMT);
    config.blocks_per_sm = dtype_bytes(problem->dtype) == 1 ? 2 : 4; /* enough loads in flight */
    return (KernelSpec){.kind = KERNEL_REPACK,
                        .arch = reader->arch,
                        .config = config,
                        .dtype = of_size[dtype_bytes(problem->dtype)],
                        .b_dtype = of_size[dtype_bytes(problem->dtype)],
                        .out_dtype = of_size[dtype_bytes(reader->dtype)],
                        .a_col_major = !problem_operand(problem, MAP_A).k_major && !reader->a_col_major,
                        .b_col_major = problem_operand(problem, MAP_B).k_major || !reader->b_col_major,
                        .math = problem->math == MATH_SPLIT ? MATH_SPLIT : MATH_STRICT};
}

static KernelSpec finish_spec(const Problem *problem, const Outline *o) {
    KernelSpec spec = {.kind = KERNEL_FINISH,
                       .arch = o->spec.arch,
                       .config = config_default(FAMILY_SIMT),
                       .dtype = DTYPE_FP32,
                       .out_dtype = problem->out_dtype,
                       .a_align = o->spec.out_align,
                       .out_align = output_alignment(problem),
                       .reads_c = problem->beta != 0,
                       .epilogue = spec_epilogue(problem),
                       .finish_lanes = 1};
    while (spec.finish_lanes < 16 && spec.finish_lanes * FINISH_LOADS < o->config.split_k / o->spec.cluster_k)
        spec.finish_lanes *= 2;
    return spec;
}

bool plan_create(const Problem *problem, const Config *config, const Gpu *gpu, const PlanOptions *options,
                 Plan *plan, Error *err) {
    Planner p = {.plan = plan, .gpu = gpu};
    const Outline *o = &p.outline;
    *plan = (Plan){.problem = *problem};
    if (!outline_compute(problem, config, gpu, options, &p.outline, err) ||
        !geometry_compute(&o->spec, &p.geometry, err))
        return false;
    plan->config = o->config;
    plan->workspace_bytes = o->workspace_bytes;
    if (o->chunks == 0) return true;

    plan->kernels[plan->kernel_count++] = o->spec;
    if (o->repack_a || o->repack_b) plan->kernels[plan->kernel_count++] = repack_spec(problem, &o->spec);
    if (spec_leaves_partials(&o->spec)) plan->kernels[plan->kernel_count++] = finish_spec(problem, o);
    plan->launches =
        aligned_alloc(alignof(Launch), sizeof(Launch) * (size_t)(o->chunks * MAX_CHUNK_LAUNCHES));
    if (!plan->launches) return error_set(err, ERR_SYSTEM, "out of memory for a plan");

    if (problem->kind == PROBLEM_REDUCTION) {
        add_reduction(&p);
        return true;
    }
    int64_t width = problem_out_cols(problem);
    for (int64_t layer = 0; layer < problem->batch; layer += o->chunk_batch)
        for (int64_t col = 0; col < width; col += o->chunk_n)
            for (int64_t row = 0; row < problem->m; row += o->chunk_m)
                add_chunk(&p, &(Chunk){layer, row, col, MIN(o->chunk_batch, problem->batch - layer),
                                       MIN(o->chunk_m, problem->m - row), MIN(o->chunk_n, width - col)});
    return true;
}

void plan_destroy(Plan *plan) {
    free(plan->launches);
    *plan = (Plan){0};
}

float fold_neutral(Fold fold) {
    return fold == FOLD_SUM ? 0 : fold == FOLD_MAX ? -INFINITY : INFINITY;
}

void launch_bind(const Plan *plan, const Launch *launch, const Call *call, KernelArgs *args) {
    size_t first = offsetof(KernelArgs, ints);
    memcpy((char *)args + first, (const char *)&launch->args + first, sizeof *args - first);
    for (int i = 0; i < PTR_COUNT; i++)
        args->pointers[i] = address_resolve(launch->pointers[i], call);
    args->floats[FLOAT_ALPHA] = call->alpha;
    args->floats[FLOAT_BETA] = call->beta;
    const Problem *problem = &plan->problem;
    for (int i = 0; i < problem->fold_count; i++)
        args->floats[FLOAT_INITIAL + i] =
            problem->has_initial ? call->initial : fold_neutral(problem->folds[i]);
}
