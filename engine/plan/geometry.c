#include "engine/plan/geometry.h"

#include "base/numbers.h"

#include <assert.h>

enum { WINDOW_ROW_BYTES = 128, WINDOW_BYTES = 2048 };

int registers_for_warps(int warps) {
    /* Each quarter of an SM has 512 registers a lane, handed out in eights. */
    return MIN(255, 512 / CEIL_DIV(warps, 4) / 8 * 8);
}

void geometry_add_staging(const KernelSpec *spec, int warps, int patch_rows, int patch_cols, Geometry *g) {
    const Config *c = &spec->config;
    if (c->smem_epilogue == STAGE_OFF) return;
    int out_bytes = dtype_bytes(spec->out_dtype);
    int staged_bytes = c->smem_epilogue == STAGE_ACCUMULATOR ? 4 * g->planes : out_bytes;
    g->stores_by_tma = c->family == FAMILY_WGMMA && c->smem_epilogue == STAGE_OUTPUT &&
                       (spec->out_align == 16 || spec_shifts_n(spec));

    /* TMA stores whole windows, so one must fit in the patch; otherwise the patch should fit in one. */
    int cols = WINDOW_ROW_BYTES / out_bytes;
    while (g->stores_by_tma ? cols > patch_cols : cols / 2 >= patch_cols)
        cols /= 2;
    g->window_slab_bytes = MIN(WINDOW_ROW_BYTES, cols * MIN(staged_bytes, 4));
    g->window_rows = MIN(patch_rows, WINDOW_BYTES / (cols * out_bytes));
    g->windows = g->stores_by_tma ? c->smem_buffers : 1;
    g->window_cols = g->stores_by_tma ? cols : cols * MIN(c->smem_buffers, CEIL_DIV(patch_cols, cols));
    g->staging_warps = warps;
    int plane_bytes = warps * g->window_rows * g->window_cols * MIN(staged_bytes, 4);
    g->staging_bytes = g->windows * CEIL_DIV(staged_bytes, 4) * ROUND_UP(plane_bytes, SWIZZLE_ALIGN);
}

/* As many of the cluster's blocks as possible own a part, preferring parts that keep all their warps busy. */
void geometry_add_slices(int cluster_k, int pieces, Geometry *g) {
    const Footprint *f = &g->footprint;
    if (cluster_k == 1) return;
    for (int values = cluster_k; values >= 1; values--)
        for (int warps = cluster_k / values; warps >= 1; warps--)
            if (pieces % values == 0 && f->math_warps % warps == 0 &&
                values * warps > g->value_slices * g->warp_slices)
                g->value_slices = values, g->warp_slices = warps;
    assert(g->warp_slices > 0 && g->value_slices > 0);
    int part_bytes = f->math_warps / g->warp_slices * f->accumulators / g->value_slices * WARP_THREADS * 4;
    g->exchange_bytes = ROUND_UP(cluster_k * part_bytes, SWIZZLE_ALIGN);
}

/* Only where the epilogue reads no memory, since what it reads may be D itself. */
static bool can_sum_in_output(const KernelSpec *spec, const Geometry *g) {
    for (int i = 0; i < spec->epilogue.count; i++)
        if (spec->epilogue.steps[i] < STEP_RELU || spec->epilogue.steps[i] > STEP_SILU) return false;
    return spec->global_split && spec->config.reduction == REDUCTION_SERIAL &&
           spec->out_dtype == DTYPE_FP32 && !spec->reads_c && !g->stores_by_tma;
}

bool geometry_compute(const KernelSpec *spec, Geometry *g, Error *err) {
    *g = (Geometry){.planes = 1, .value_slices = 1, .warp_slices = 1, .footprint.cluster = 1};
    if (spec->kind == KERNEL_REPACK || spec->kind == KERNEL_FINISH) {
        g->footprint.threads = spec->kind == KERNEL_REPACK ? REPACK_THREADS : FINISH_THREADS;
        return true;
    }
    if (spec->kind == KERNEL_REDUCTION) {
        g->sums_in_output = can_sum_in_output(spec, g);
        return reduction_geometry(spec, g, err);
    }
    if (epilogue_has(&spec->epilogue, STEP_SWIGLU)) g->planes = 2;

    g->tile_rows = spec->config.tile_m;
    g->tile_cols = spec->config.tile_n / g->planes;
    if (spec->config.tile_n % g->planes)
        return error_set(err, ERR_ILLEGAL, "tile_n=%d does not halve into gate and up", spec->config.tile_n);
    static bool (*const of_family[FAMILY_COUNT])(const KernelSpec *, Geometry *,
                                                 Error *) = {wgmma_geometry, mma_geometry, simt_geometry};
    if (!of_family[spec->config.family](spec, g, err)) return false;
    g->sums_in_output = can_sum_in_output(spec, g);
    return true;
}
