#include "engine/schedule/nest.h"

#include "base/numbers.h"

#include <assert.h>

static int position_of(const Nest *nest, const Loop *loop) {
    int position = 0;
    while (nest->loops[position] != loop)
        position++;
    return position;
}

static Loop *insert(Nest *nest, int position, Loop loop) {
    assert(nest->count < MAX_LOOPS);
    for (int i = nest->count; i > position; i--)
        nest->loops[i] = nest->loops[i - 1];
    nest->storage[nest->count] = loop;
    return nest->loops[position] = &nest->storage[nest->count++];
}

void nest_start(Nest *nest, Ir *ir) {
    *nest = (Nest){.ir = ir, .threads = 1};
    insert(nest, ALONG_M, (Loop){"m", ALONG_M, ir->geometry.tile_rows, 1, .kind = LOOP_UNROLLED});
    insert(nest, ALONG_N, (Loop){"n", ALONG_N, ir->geometry.tile_cols, 1, .kind = LOOP_UNROLLED});
    insert(nest, ALONG_K, (Loop){"kt", ALONG_K, 0, 1, .kind = LOOP_SERIAL});
}

Loop *nest_split(Nest *nest, Loop *loop, const char *name, int factor) {
    assert(loop->extent % factor == 0 && !loop->is_bound);
    Loop inner = {name, loop->along, factor, loop->stride, .unrolled = factor, .kind = LOOP_UNROLLED};
    loop->unrolled = loop->extent /= factor;
    loop->stride *= factor;
    return insert(nest, position_of(nest, loop) + 1, inner);
}

void nest_reorder(Nest *nest, Loop *const *loops) {
    for (; *loops; loops++) {
        for (int i = position_of(nest, *loops); i + 1 < nest->count; i++)
            nest->loops[i] = nest->loops[i + 1];
        nest->loops[nest->count - 1] = *loops;
    }
}

void nest_bind(Nest *nest, Loop *loop, Scope scope) {
    const Ir *ir = nest->ir;
    if (scope == SCOPE_WARP) nest->threads = MAX(nest->threads, WARP_THREADS);
    Expr *neighbours =
        scope == SCOPE_WARP ? over(ir->warp, nest->threads / WARP_THREADS) : over(ir->lane, nest->threads);
    loop->is_bound = true;
    loop->index = modulo(neighbours, loop->extent);
    nest->threads *= loop->extent;
    assert(nest->threads <= (scope == SCOPE_WARP ? ir->geometry.footprint.threads : WARP_THREADS));
}

void nest_virtual_threads(Loop *loop) {
    loop->kind = LOOP_VIRTUAL_THREAD;
}

void nest_unroll(Loop *loop, int factor) {
    assert(loop->extent % factor == 0);
    loop->unrolled = factor;
}

void nest_stage(Nest *nest, StorageScope scope, const Loop *at, int depth) {
    *(scope == STORAGE_SHARED ? &nest->shared : &nest->registers) = (Staging){at, depth};
}

void nest_tensorize(Nest *nest) {
    nest->tensorized = true;
}

bool nest_is_inside(const Nest *nest, const Loop *loop, const Loop *at) {
    return !at || position_of(nest, loop) > position_of(nest, at);
}

int nest_block_extent(const Nest *nest, Direction along, const Loop *at) {
    int last = 0;
    for (const Loop *loop = nest->storage; loop < nest->storage + nest->count; loop++)
        if (loop->along == along && (loop->is_bound || nest_is_inside(nest, loop, at)))
            last += (loop->extent - 1) * loop->stride;
    return last + 1;
}

int nest_own_extent(const Nest *nest, Direction along, const Loop *at) {
    int extent = 1;
    for (const Loop *loop = nest->storage; loop < nest->storage + nest->count; loop++)
        if (loop->along == along && !loop->is_bound && nest_is_inside(nest, loop, at)) extent *= loop->extent;
    return extent;
}

int nest_own_stride(const Nest *nest, const Loop *loop) {
    int stride = 1;
    for (const Loop *finer = nest->storage; finer < nest->storage + nest->count; finer++)
        if (finer->along == loop->along && !finer->is_bound && finer->stride < loop->stride)
            stride *= finer->extent;
    return stride;
}
