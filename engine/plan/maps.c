#include "engine/plan/maps.h"

#define STRIDE_LIMIT (1LL << 40) /* bytes */

bool maps_can_stride(const Problem *p) {
    int64_t inputs = MAX(p->a.batch_stride, p->b.batch_stride) * dtype_bytes(p->dtype);
    return MAX(inputs, p->d.batch_stride * dtype_bytes(p->out_dtype)) < STRIDE_LIMIT;
}

static TensorMap make_map(const Matrix *x, const int box[2], int swizzle_bytes) {
    int64_t element = dtype_bytes(x->dtype);
    TensorMap map = {.used = true,
                     .address = x->address,
                     .dtype = x->dtype,
                     .extent = {matrix_line_length(x), matrix_lines(x), x->layers},
                     .stride_bytes = {x->storage.ld * element, x->storage.batch_stride * element},
                     .box = {box[0], box[1]},
                     .swizzle_bytes = swizzle_bytes};
    /* A stride that is never taken must still be valid. */
    if (map.extent[1] == 1) map.stride_bytes[0] = ROUND_UP(map.extent[0] * element, 16);
    if (map.extent[2] == 1) map.stride_bytes[1] = MIN(map.stride_bytes[0] * map.extent[1], STRIDE_LIMIT / 2);
    return map;
}

void maps_describe(const Config *c, const Geometry *g, const Matrix matrices[MAP_COUNT], Launch *launch) {
    /* What PTX's createpolicy gives for each priority with a fraction of 1. */
    static const int64_t policies[] = {[EVICT_NORMAL] = 0x1000000000000000,
                                       [EVICT_FIRST] = 0x12F0000000000000,
                                       [EVICT_LAST] = 0x14F0000000000000};
    launch->args.wides[WIDE_POLICY_A] = policies[c->evict_a];
    launch->args.wides[WIDE_POLICY_B] = policies[c->evict_b];
    launch->args.wides[WIDE_POLICY_D] = policies[c->evict_d];
    for (int i = MAP_A; i <= MAP_B; i++) {
        if (!g->staged[i].box[0]) continue;
        Matrix x = matrices[i];
        if (x.k == 0) x = (Matrix){{PTR_WORKSPACE, 0}, x.dtype, x.k_major, 1, 1, 1, {0}};
        launch->maps[i] = make_map(&x, g->staged[i].box, g->staged[i].slab_bytes);
        launch->maps[i].round_to_tf32 = x.dtype == DTYPE_FP32;
        launch->maps[i].promotion_bytes = 128 * c->l2_promotion;
    }
    if (g->stores_by_tma)
        launch->maps[MAP_D] =
            make_map(&matrices[MAP_D], (int[]){g->window_cols, g->window_rows},
                     c->smem_swizzle && g->window_slab_bytes > 16 ? g->window_slab_bytes : 0);
}
