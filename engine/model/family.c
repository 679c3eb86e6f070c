/* What the costs of the mma and simt families have in common. */
#include "engine/model/family.h"

#include "base/numbers.h"
#include "engine/model/costs.h"

#include <math.h>

double async_copies(const Outline *o, TensorMapSlot operand, int widest_bytes) {
    const Config *c = &o->config;
    int width = MIN(widest_bytes, operand == MAP_A ? o->spec.a_align : o->spec.b_align);
    double elements = (double)(operand == MAP_A ? c->tile_m : c->tile_n) * c->tile_k;
    return elements * dtype_bytes(o->spec.dtype) / (32 * width);
}

double few_warps_factor(const Outline *o, const Gpu *gpu) {
    double blocks = fmin(o->footprint.resident, ceil((double)MAX(o->blocks, 1) / gpu->sm_count));
    double each_quarter = blocks * o->footprint.math_warps / 4;
    /* A quarter of an SM with no warp does nothing, and one with few cannot hide their waits. */
    return (1 + costs.lone_warp_share / pow(fmax(each_quarter, 1), 2)) / fmin(each_quarter, 1);
}

int usual_reduction(const Goal *goal, const Config *c) {
    if (c->split_k <= 4 && gpu_has_clusters(goal->gpu->arch)) return REDUCTION_CLUSTER;
    return c->split_k < 16 || epilogue_has(&goal->problem->epilogue, STEP_SWIGLU) ? REDUCTION_LAST
                                                                                  : REDUCTION_SEPARATE;
}
