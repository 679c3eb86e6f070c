/* How a reduction's block covers A, and which of its threads end up with the results. */
#include "base/numbers.h"
#include "engine/plan/geometry.h"

enum { MAX_BLOCK_THREADS = 1024, SECTOR_RESULTS = 8 };
/* Registers beside the loads and the sums: with fewer a kernel spills. */
enum { SPARE_REGISTERS = 20 };

ReductionExtent reduction_extent(const Problem *p) {
    bool is_one_run = p->axis == AXIS_ALL && p->a.ld == p->n;
    ReductionExtent e = {.rows = is_one_run ? 1 : p->m, .cols = is_one_run ? p->m * p->n : p->n};
    int element = dtype_bytes(p->dtype);
    int64_t steps = (e.rows > 1 ? p->a.ld : 0) | e.cols;
    e.align = MAX(element, power_of_two_dividing(steps * element, p->a.align));
    return e;
}

static int step_rows(Axis axis, const Config *c) {
    return c->tile_m * (axis == AXIS_COLS ? c->stages : 1);
}

static int step_cols(Axis axis, const Config *c) {
    return c->tile_n * (axis == AXIS_COLS ? 1 : c->stages);
}

int64_t reduction_steps_in_row(const Problem *p, const Config *c) {
    return p->axis == AXIS_COLS ? 1 : MAX(1, CEIL_DIV(reduction_extent(p).cols, step_cols(p->axis, c)));
}

int64_t reduction_steps(const Problem *p, const Config *c) {
    int64_t down = p->axis == AXIS_ROWS ? 1 : CEIL_DIV(reduction_extent(p).rows, step_rows(p->axis, c));
    return MAX(1, down * reduction_steps_in_row(p, c));
}

int reduction_tile_results(Axis axis, const Config *c) {
    return axis == AXIS_ALL ? 1 : axis == AXIS_ROWS ? c->tile_m : c->tile_n;
}

static bool check_knobs(const KernelSpec *spec, Error *err) {
    const Config *c = &spec->config;
    const int sides[] = {c->tile_m, c->tile_n, c->thread_m, c->thread_n};
    if (c->family != FAMILY_SIMT) return error_set(err, ERR_ILLEGAL, "a reduction needs family=simt");
    if (spec->cluster_k > 1)
        return error_set(err, ERR_ILLEGAL, "a reduction's splits combine by serial, atomic or last");
    for (int i = 0; i < COUNT_OF(sides); i++)
        if (sides[i] & (sides[i] - 1))
            return error_set(err, ERR_ILLEGAL, "a reduction's tiles have powers of two as sides, not %d",
                             sides[i]);
    int threads = (c->tile_m / c->thread_m) * (c->tile_n / c->thread_n);
    if (threads < WARP_THREADS || threads > MAX_BLOCK_THREADS)
        return error_set(err, ERR_ILLEGAL, "a %dx%d tile in parts of %dx%d takes %d threads, not %d to %d",
                         c->tile_m, c->tile_n, c->thread_m, c->thread_n, threads, WARP_THREADS,
                         MAX_BLOCK_THREADS);
    return true;
}

/* The results are spread over the warps, a sector or more to each, so that many lanes can fetch other blocks'
 * parts at once. */
static void spread_results(Geometry *g) {
    Footprint *f = &g->footprint;
    int results = g->tile_cols, each = MAX(1, results / f->threads);
    int lanes = MAX(MIN(results, SECTOR_RESULTS), results / each / (f->threads / WARP_THREADS));
    g->reduction.holding_lanes = lanes;
    f->math_warps = results / each / lanes;
    f->accumulators = each * g->planes;
}

bool reduction_geometry(const KernelSpec *spec, Geometry *g, Error *err) {
    if (!check_knobs(spec, err)) return false;
    const Config *c = &spec->config;
    ReductionGeometry *r = &g->reduction;
    Footprint *f = &g->footprint;
    int element = dtype_bytes(spec->dtype);
    g->tile_rows = g->planes = spec->fold_count;
    g->tile_cols = reduction_tile_results(spec->axis, c);
    *r = (ReductionGeometry){.threads_m = c->tile_m / c->thread_m,
                             .threads_n = c->tile_n / c->thread_n,
                             .step_rows = step_rows(spec->axis, c),
                             .step_cols = step_cols(spec->axis, c),
                             .vector = MIN(c->thread_n, spec->a_align / element)};
    f->threads = r->threads_m * r->threads_n;
    r->loads = c->stages * c->thread_m * c->thread_n / r->vector;
    r->thread_results = spec->axis == AXIS_ALL ? 1 : spec->axis == AXIS_ROWS ? c->thread_m : c->thread_n;
    r->sharers = (Sharers){.stride = spec->axis == AXIS_COLS ? r->threads_n : 1,
                           .count = f->threads * r->thread_results / g->tile_cols};
    spread_results(g);

    int warps = f->threads / WARP_THREADS;
    int used = r->loads * CEIL_DIV(r->vector * element, 4) + r->thread_results * g->planes + SPARE_REGISTERS;
    f->smem_bytes = g->planes * sharers_warps(r->sharers) * g->tile_cols * 4 + BOOKKEEPING_BYTES;
    f->registers = registers_for_warps(warps * c->blocks_per_sm);
    f->resident = 4 * (512 / MIN(f->registers, ROUND_UP(used + 8, 8))) / warps;
    return used <= f->registers ||
           error_set(err, ERR_ILLEGAL, "%d loads and %d sums a thread do not fit in its %d registers",
                     r->loads, r->thread_results * g->planes, f->registers);
}
