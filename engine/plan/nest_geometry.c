/* How the mma and simt families divide a tile, and what that takes of an SM. In both, every thread loads and
 * multiplies. */
#include "base/numbers.h"
#include "engine/plan/geometry.h"

enum { MAX_THREADS = 1024 };
/* Beside sums, operands and addresses: with fewer than the first a kernel spills; the second is ample. */
enum { LEAST_SPARE_REGISTERS = 16, AMPLE_SPARE_REGISTERS = 40 };
/* Past this many multiplications, unrolled code only compiles slowly. */
enum { MAX_UNROLLED_FMA = 2048, MAX_UNROLLED_MMA = 512 };

static bool check_ring(const KernelSpec *spec, int k_step, Error *err) {
    const Config *c = &spec->config;
    if (c->stages < 2) return error_set(err, ERR_ILLEGAL, "cp.async needs 2 stages or more");
    if (c->tile_k % (2 * k_step))
        return error_set(err, ERR_ILLEGAL, "tile_k=%d is not a multiple of %d", c->tile_k, 2 * k_step);
    if (spec->cluster_k > 1 && !gpu_has_clusters(spec->arch))
        return error_set(err, ERR_ILLEGAL, "cluster reductions need sm_90 or sm_100, not sm_%d", spec->arch);
    if (spec->cluster_k > MAX_CLUSTER)
        return error_set(err, ERR_ILLEGAL, "a cluster of %d blocks is over the limit of %d", spec->cluster_k,
                         MAX_CLUSTER);
    return true;
}

/* A thread keeps the address of each line along K that it copies from. */
static int address_registers(const KernelSpec *spec, int threads) {
    const Config *c = &spec->config;
    int across = threads / MIN(COPY_THREADS_ALONG_K, c->family == FAMILY_MMA ? c->tile_k / 8 : c->tile_k);
    return 2 * ((spec_is_k_major(spec, MAP_A) ? CEIL_DIV(c->tile_m, across) : 1) +
                (spec_is_k_major(spec, MAP_B) ? CEIL_DIV(c->tile_n, across) : 1));
}

/* Operands are held twice over, for this step and the next. */
static bool assign_registers(const KernelSpec *spec, int warps, int operands, Footprint *f, Error *err) {
    int held = f->accumulators + 2 * operands + address_registers(spec, warps * WARP_THREADS);
    if (warps > MAX_THREADS / WARP_THREADS)
        return error_set(err, ERR_ILLEGAL, "%d warps are more than a block can have", warps);
    f->math_warps = warps;
    f->threads = warps * WARP_THREADS;
    f->registers = registers_for_warps(warps * spec->config.blocks_per_sm);
    if (held + LEAST_SPARE_REGISTERS > f->registers)
        return error_set(err, ERR_ILLEGAL, "%d values a thread leave too few of its %d registers", held,
                         f->registers);
    f->resident = 4 * (512 / MIN(f->registers, ROUND_UP(held + AMPLE_SPARE_REGISTERS, 8))) / warps;
    return true;
}

static bool assign_shared_memory(const KernelSpec *spec, Geometry *g, Error *err) {
    const Config *c = &spec->config;
    Footprint *f = &g->footprint;
    f->cluster = spec->cluster_k;
    f->stage_bytes = g->staged[MAP_A].bytes + g->staged[MAP_B].bytes * g->planes;
    g->ring_bytes = f->stage_bytes * c->stages;
    int extra = g->exchange_bytes + g->staging_bytes;
    if (c->smem_reuse && extra > g->ring_bytes)
        return error_set(err, ERR_ILLEGAL, "smem_reuse needs %d B where the main loop can lend %d", extra,
                         g->ring_bytes);
    f->smem_bytes = g->ring_bytes + (c->smem_reuse ? 0 : extra) + BOOKKEEPING_BYTES;
    return true;
}

static StagedOperand staged_shape(const KernelSpec *spec, const Geometry *g, TensorMapSlot operand,
                                  bool k_inner) {
    int side = operand == MAP_A ? g->tile_rows : g->tile_cols;
    return (StagedOperand){.side = side,
                           .k_inner = k_inner,
                           .slab_bytes = (k_inner ? spec->config.tile_k : side) * dtype_bytes(spec->dtype)};
}

bool mma_geometry(const KernelSpec *spec, Geometry *g, Error *err) {
    const Config *c = &spec->config;
    int rows = g->tile_rows / c->warps_m, cols = g->tile_cols / c->warps_n;
    if (dtype_bytes(spec->dtype) != 2 || spec->math != MATH_STRICT)
        return error_set(err, ERR_ILLEGAL, "family=mma takes only fp16 and bf16");
    if (g->tile_rows % (16 * c->warps_m) || g->tile_cols % (8 * c->warps_n))
        return error_set(err, ERR_ILLEGAL,
                         "%d x %d warps do not divide %d x %d of D into multiples of 16 x 8", c->warps_m,
                         c->warps_n, g->tile_rows, g->tile_cols);
    g->footprint.accumulators = rows * cols * g->planes / WARP_THREADS;
    if (!check_ring(spec, MMA_DEPTH, err) ||
        !assign_registers(spec, c->warps_m * c->warps_n, (rows + cols * g->planes) / 4, &g->footprint, err))
        return false;
    if (g->footprint.accumulators / 4 * c->tile_k / MMA_DEPTH > MAX_UNROLLED_MMA)
        return error_set(err, ERR_ILLEGAL, "tile_k=%d is too deep to unroll", c->tile_k);

    for (TensorMapSlot operand = MAP_A; operand <= MAP_B; operand++) {
        StagedOperand *s = &g->staged[operand];
        *s = staged_shape(spec, g, operand, spec_is_k_major(spec, operand));
        s->pitch_bytes = s->slab_bytes = power_of_two_dividing(s->slab_bytes, 128);
        s->bytes = ROUND_UP(s->side * c->tile_k * 2, SWIZZLE_ALIGN);
    }
    geometry_add_slices(spec->cluster_k, cols / 8, g);
    geometry_add_staging(spec, g->footprint.math_warps, 16, cols / g->value_slices, g);
    return assign_shared_memory(spec, g, err);
}

/* As near to 4 x 8 lanes as divides the threads. */
static bool arrange_lanes(int threads_m, int threads_n, Geometry *g, Error *err) {
    g->lanes_n =
        MAX(power_of_two_dividing(threads_n, 8), WARP_THREADS / power_of_two_dividing(threads_m, 32));
    if (threads_n % g->lanes_n)
        return error_set(err, ERR_ILLEGAL, "%d x %d threads do not divide into warps", threads_m, threads_n);
    return true;
}

static void stage_for_simt(const KernelSpec *spec, TensorMapSlot operand, int run, Geometry *g) {
    const Config *c = &spec->config;
    StagedOperand *s = &g->staged[operand];
    *s = staged_shape(spec, g, operand, c->smem_order == ORDER_OWN && spec_is_k_major(spec, operand));
    /* An odd number of 16 bytes spreads over all banks what runs across the lines. */
    s->pitch_bytes = spec_is_k_major(spec, operand) ? s->slab_bytes | 16 : s->slab_bytes;
    s->bytes = ROUND_UP((s->k_inner ? s->side : c->tile_k) * s->pitch_bytes, 128);
    /* Where K is innermost, loads run along it, and lanes must read neighbouring lines to miss each other. */
    g->runs[operand] = s->k_inner ? 1 : run;
    if (s->k_inner) g->k_step = 4;
}

bool simt_geometry(const KernelSpec *spec, Geometry *g, Error *err) {
    const Config *c = &spec->config;
    int shorter = (int)gcd(c->thread_m, c->thread_n), cols = c->thread_n / g->planes;
    if (spec->dtype != DTYPE_FP32 || spec->math != MATH_STRICT)
        return error_set(err, ERR_ILLEGAL, "family=simt takes only strict fp32");
    if (g->tile_rows % 4 || g->tile_cols % 4)
        return error_set(err, ERR_ILLEGAL, "%d x %d of D are not multiples of 4", g->tile_rows, g->tile_cols);
    if (c->tile_m % c->thread_m || c->tile_n % c->thread_n || c->thread_n % g->planes ||
        shorter % c->vthreads)
        return error_set(err, ERR_ILLEGAL, "the tile does not divide into %d x %d a thread, with vthreads=%d",
                         c->thread_m, c->thread_n, c->vthreads);
    g->k_step = 1;
    stage_for_simt(spec, MAP_A, shorter / c->vthreads, g);
    stage_for_simt(spec, MAP_B, (int)gcd(shorter / c->vthreads, cols), g);

    int threads_m = c->tile_m / c->thread_m, threads_n = c->tile_n / c->thread_n;
    g->footprint.accumulators = c->thread_m * c->thread_n;
    if (!check_ring(spec, g->k_step, err) || !arrange_lanes(threads_m, threads_n, g, err) ||
        !assign_registers(spec, threads_m * threads_n / WARP_THREADS, (c->thread_m + c->thread_n) * g->k_step,
                          &g->footprint, err))
        return false;
    int steps = c->tile_k / g->k_step, unrolled = MIN(c->unroll, steps);
    if (unrolled % 2 || steps % unrolled)
        return error_set(err, ERR_ILLEGAL, "unroll=%d is no even divisor of %d steps", c->unroll, steps);
    if (g->footprint.accumulators * unrolled * g->k_step > MAX_UNROLLED_FMA)
        return error_set(err, ERR_ILLEGAL, "unroll=%d writes out too much", c->unroll);
    if (spec->cluster_k > 1 && c->thread_m * cols % 4)
        return error_set(err, ERR_ILLEGAL, "a cluster reduction needs a thread's sums in fours");
    geometry_add_slices(spec->cluster_k, (int)gcd(c->thread_m / g->runs[MAP_A], c->thread_m * cols / 4), g);
    return assign_shared_memory(spec, g, err);
}
