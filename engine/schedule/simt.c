/* The simt family: strict fp32 on the CUDA cores. Each thread sums a few small pieces of the tile. */
#include "engine/schedule/nest.h"
#include "engine/schedule/schedule.h"

#include "base/numbers.h"

typedef struct {
    Loop *virtual_threads, *warps, *lanes, *pair, *run;
} Side;

static Side split_side(Nest *nest, Loop *loop, int own, int lanes, int run) {
    bool is_m = loop->along == ALONG_M;
    Side side = {.virtual_threads = loop, .run = nest_split(nest, loop, is_m ? "i" : "j", run)};
    side.warps = nest_split(nest, loop, "warps", loop->extent / (own / run));
    side.lanes = nest_split(nest, side.warps, "lanes", lanes);
    side.pair = nest_split(nest, side.lanes, "pair", MIN(lanes, 2));
    nest_virtual_threads(loop);
    return side;
}

void schedule_simt(Ir *ir) {
    const Config *c = &ir->spec.config;
    const Geometry *g = &ir->geometry;
    Nest nest;
    nest_start(&nest, ir);
    Loop *rows = nest.loops[ALONG_M], *cols = nest.loops[ALONG_N], *k_tiles = nest.loops[ALONG_K];
    Side m = split_side(&nest, rows, c->thread_m, WARP_THREADS / g->lanes_n, g->runs[MAP_A]);
    Side n = split_side(&nest, cols, c->thread_n / g->planes, g->lanes_n, g->runs[MAP_B]);
    Loop *steps = nest_split(&nest, k_tiles, "step", c->tile_k);
    Loop *k = nest_split(&nest, steps, "k", g->k_step);

    /* Shared memory serves a 16-byte load in half the time where neighbouring lanes read the same place, so
     * every four lanes make a square. */
    nest_bind(&nest, n.pair, SCOPE_THREAD);
    nest_bind(&nest, m.pair, SCOPE_THREAD);
    nest_bind(&nest, n.lanes, SCOPE_THREAD);
    nest_bind(&nest, m.lanes, SCOPE_THREAD);
    nest_bind(&nest, n.warps, SCOPE_WARP);
    nest_bind(&nest, m.warps, SCOPE_WARP);

    const Side *outer = c->thread_order == ORDER_ROWS ? &m : &n, *inner = outer == &m ? &n : &m;
    nest_reorder(&nest, (Loop *[]){k_tiles, steps, k, outer->virtual_threads, outer->run,
                                   inner->virtual_threads, inner->run, NULL});
    nest_unroll(steps, MIN(c->unroll, steps->extent));
    nest_stage(&nest, STORAGE_SHARED, k_tiles, c->stages);
    nest_stage(&nest, STORAGE_REGISTER, steps, 2);
    nest_build(&nest);
}
