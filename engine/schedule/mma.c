/* The mma family: each warp multiplies one patch of the tile with mma.sync. */
#include "engine/schedule/nest.h"
#include "engine/schedule/schedule.h"

void schedule_mma(Ir *ir) {
    const Config *c = &ir->spec.config;
    Nest nest;
    nest_start(&nest, ir);
    Loop *warps_m = nest.loops[ALONG_M], *warps_n = nest.loops[ALONG_N], *k_tiles = nest.loops[ALONG_K];
    Loop *m = nest_split(&nest, warps_m, "i", warps_m->extent / c->warps_m);
    Loop *n = nest_split(&nest, warps_n, "j", warps_n->extent / c->warps_n);
    Loop *steps = nest_split(&nest, k_tiles, "step", c->tile_k);
    Loop *k = nest_split(&nest, steps, "k", MMA_DEPTH);
    nest_bind(&nest, warps_m, SCOPE_WARP);
    nest_bind(&nest, warps_n, SCOPE_WARP);

    nest_reorder(&nest, (Loop *[]){k_tiles, steps, m, n, k, NULL});
    nest_stage(&nest, STORAGE_SHARED, k_tiles, c->stages);
    nest_stage(&nest, STORAGE_FRAGMENT, steps, 2);
    nest_tensorize(&nest);
    nest_build(&nest);
}
