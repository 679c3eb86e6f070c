#include "base/numbers.h"
#include "engine/ir/ir.h"

#include <string.h>

static Expr *shared_offset(const Buffer *b, Expr *const at[RANK], bool swizzled) {
    Expr *line = at[buffer_outer_dim(b)], *bytes = times(at[buffer_inner_dim(b)], dtype_bytes(b->dtype));
    Expr *slab = over(bytes, b->slab_bytes), *in_line = modulo(bytes, b->slab_bytes);
    if (swizzled) {
        /* The chunk's number is XORed with the number of the 128-byte row of banks. */
        Expr *key = modulo(over(line, 128 / b->slab_bytes), b->slab_bytes / 16);
        in_line = plus(times(bit_xor(over(in_line, 16), key), 16), modulo(in_line, 16));
    }
    Expr *lines_before = plus(times(slab, b->shape[buffer_outer_dim(b)]), line);
    return plus(plus(times(at[DIM_LAYER], b->layer_bytes), times(lines_before, b->pitch_bytes)), in_line);
}

Expr *buffer_offset(const Buffer *b, Expr *layer, Expr *row, Expr *col) {
    Expr *const at[] = {layer, row, col};
    if (b->storage == STORAGE_SHARED) return shared_offset(b, at, b->swizzled);
    Expr *elements = expr_int(b->ir, 0);
    for (int dim = 0; dim < RANK; dim++)
        elements = plus(elements, times(at[dim], b->stride[dim]));
    return times(elements, dtype_bytes(b->dtype));
}

Expr *buffer_tile_offset(const Buffer *b, Expr *layer, Expr *row, Expr *col) {
    return shared_offset(b, (Expr *[]){layer, row, col}, false);
}

Expr *buffer_register(Buffer *b, Expr *layer, Expr *row, Expr *col) {
    int side = b->storage == STORAGE_FRAGMENT ? 8 : 1;
    Expr *rows_before = plus(times(layer, b->shape[DIM_ROW] / side), over(row, side));
    return reg(b, plus(times(rows_before, b->shape[DIM_COL] / side), over(col, side)));
}

static int layer_span(const Buffer *b) {
    int slabs = CEIL_DIV(b->shape[buffer_inner_dim(b)] * dtype_bytes(b->dtype), b->slab_bytes);
    return slabs * b->shape[buffer_outer_dim(b)] * b->pitch_bytes;
}

int buffer_bytes(const Buffer *b) {
    return (b->shape[DIM_LAYER] - 1) * b->layer_bytes + layer_span(b);
}

int buffer_alignment(const Buffer *b) {
    return b->arrivals ? 8
                       : power_of_two_dividing(b->swizzled ? SWIZZLE_ALIGN : buffer_bytes(b), SWIZZLE_ALIGN);
}

int fragment_run(const Fragment *f, int v, int limit) {
    int64_t start = plus(plus(f->warp_col, f->lane_col), f->cols[v])->multiple;
    int run = 1;
    while (run < limit && v + run < f->count && f->rows[v + run] == f->rows[v] &&
           f->cols[v + run] == f->cols[v] + run)
        run++;
    int vector = power_of_two_dividing(start, limit);
    while (vector > run)
        vector /= 2;
    return vector;
}

int fragment_find(const Fragment *f, int row, int col) {
    for (int v = 0; v < f->count; v++)
        if (f->rows[v] == row && f->cols[v] == col) return v;
    return -1;
}

static Buffer *add_buffer(Ir *ir, const Buffer *description) {
    Buffer *b = ARENA_NEW(ir->arena, Buffer, 1), **end = &ir->buffers;
    *b = *description;
    b->ir = ir;
    b->id = ir->buffer_count++;
    if (b->order[DIM_ROW] == 0 && b->order[DIM_COL] == 0)
        b->order[DIM_ROW] = DIM_ROW, b->order[DIM_COL] = DIM_COL;
    while (*end)
        end = &(*end)->next;
    return *end = b;
}

Buffer *ir_registers(Ir *ir, const char *name, Type type, int count) {
    Buffer *b = add_buffer(ir, &(Buffer){.name = name,
                                         .storage = STORAGE_REGISTER,
                                         .type = type,
                                         .count = count,
                                         .max = type == TYPE_INT ? MAX_EXTENT : 0,
                                         .uniform = SCOPE_THREAD});
    ir_append(ir, (Stmt){.kind = STMT_ALLOC, .buffer = b}, 0, NULL);
    return b;
}

Buffer *ir_zeroed_words(Ir *ir, const char *name, int count) {
    Buffer *words = ir_registers(ir, name, TYPE_BITS, count);
    for (int i = 0; i < count; i++)
        ir_set(reg(words, i), expr_bits(ir, 0));
    return words;
}

Expr *ir_counter(Ir *ir, const char *name, int64_t max, Scope uniform) {
    Buffer *b = ir_registers(ir, name, TYPE_INT, 1);
    b->max = max;
    b->uniform = uniform;
    return reg(b, 0);
}

Fragment *ir_fragment(Ir *ir, const char *name, int planes, int count) {
    Fragment *f = ARENA_NEW(ir->arena, Fragment, 1);
    *f = (Fragment){.values = ir_registers(ir, name, TYPE_F32, planes * count),
                    .planes = planes,
                    .count = count,
                    .rows = ARENA_NEW(ir->arena, int, count),
                    .cols = ARENA_NEW(ir->arena, int, count),
                    .warp_holds = expr_int(ir, 1),
                    .lane_holds = expr_int(ir, 1)};
    f->values->storage = STORAGE_FRAGMENT;
    return f;
}

Buffer *ir_shared(Ir *ir, Buffer layout) {
    Buffer *b = add_buffer(ir, &layout);
    b->storage = STORAGE_SHARED;
    if (b->sharers == SCOPE_GRID) b->sharers = SCOPE_BLOCK;
    if (!b->slab_bytes) b->slab_bytes = b->shape[buffer_inner_dim(b)] * dtype_bytes(b->dtype);
    if (!b->pitch_bytes) b->pitch_bytes = b->slab_bytes;
    if (!b->layer_bytes) b->layer_bytes = layer_span(b);
    b->swizzled &= b->slab_bytes > 16;

    Stmt *alloc = ARENA_NEW(ir->arena, Stmt, 1), **at = &ir->body->body;
    while ((*at)->kind == STMT_ALLOC)
        at = &(*at)->next;
    *alloc = (Stmt){.kind = STMT_ALLOC, .buffer = b, .next = *at};
    *at = alloc;
    return b;
}

Buffer *ir_barriers(Ir *ir, const char *name, int count, int arrivals) {
    return ir_shared(ir, (Buffer){.name = name,
                                  .dtype = DTYPE_FP32,
                                  .shape = {1, count, 2},
                                  .arrivals = arrivals,
                                  .self_ordered = true});
}

Operand barrier_at(Buffer *barriers, Expr *index) {
    return operand_at(barriers, times(index, 8));
}

Pipeline *ir_pipeline(Ir *ir, const char *name, int stages, int stage_bytes) {
    Buffer bytes = {
        .name = name, .dtype = DTYPE_E4M3, .shape = {stages, 1, stage_bytes}, .self_ordered = true};
    Pipeline *pipeline = ARENA_NEW(ir->arena, Pipeline, 1);
    *pipeline = (Pipeline){.name = name, .stages = stages, .memory = ir_shared(ir, bytes), .peers = 1};
    return pipeline;
}

Operand workspace_counter(Ir *ir, Expr *tile, Expr *index) {
    Expr *number = plus(times(tile, ir->geometry.footprint.math_warps + 1), index);
    return operand_at(ir_global(ir, PTR_WORKSPACE),
                      ir_let_upto("counter", times(number, 4), WORKSPACE_COUNTER_BYTES - 4));
}

static void describe_matrix(Ir *ir, Buffer *b, int strides, bool k_major, IntArg rows, IntArg cols) {
    b->extent[DIM_ROW] = expr_int_arg(ir, rows);
    b->extent[DIM_COL] = expr_int_arg(ir, cols);
    if (!k_major) b->order[1] = DIM_COL, b->order[2] = DIM_ROW;
    b->stride[DIM_LAYER] = expr_wide_arg(ir, (WideArg)(WIDE_STRIDE_A + strides));
    b->stride[buffer_outer_dim(b)] = expr_wide_arg(ir, (WideArg)(WIDE_LDA + strides));
    b->stride[buffer_inner_dim(b)] = expr_int(ir, 1);
}

Buffer *ir_global(Ir *ir, Pointer pointer) {
    static const char *const names[PTR_COUNT] = {
        "A", "B", "C", "D", "bias", "residual", "row_scale", "col_scale", "a_scale", "b_scale", "workspace"};
    for (Buffer *b = ir->buffers; b; b = b->next)
        if (b->storage == STORAGE_GLOBAL && b->pointer == pointer) return b;
    const KernelSpec *spec = &ir->spec;
    const Geometry *g = &ir->geometry;
    Buffer *b = add_buffer(ir, &(Buffer){.name = names[pointer],
                                         .storage = STORAGE_GLOBAL,
                                         .pointer = pointer,
                                         .dtype = pointer <= PTR_RESIDUAL ? spec->out_dtype : DTYPE_FP32});
    b->align = MAX(spec->out_align, dtype_bytes(b->dtype));
    /* Vectors and scalars are matrices that repeat along the other dimensions. */
    b->stride[DIM_LAYER] = expr_int(ir, 0);
    b->stride[DIM_ROW] = expr_int(ir, pointer == PTR_ROW_SCALE);
    b->stride[DIM_COL] = expr_int(ir, pointer == PTR_BIAS || pointer == PTR_COL_SCALE);
    if (pointer == PTR_A || pointer == PTR_B) {
        bool is_a = pointer == PTR_A;
        describe_matrix(ir, b, (int)pointer, is_a ? !spec->a_col_major : spec->b_col_major,
                        is_a ? INT_M : INT_N, INT_K);
        if (!is_a && g->planes > 1)
            b->extent[DIM_ROW] = plus(b->extent[DIM_ROW], expr_int_arg(ir, INT_B_UP_OFFSET));
        b->dtype = is_a ? spec->dtype : spec->b_dtype;
        b->align = is_a ? spec->a_align : spec->b_align;
        b->map = is_a ? MAP_A : MAP_B;
        memcpy(b->box, g->staged[b->map].box, sizeof b->box);
    } else if (pointer == PTR_C || pointer == PTR_D || pointer == PTR_RESIDUAL) {
        describe_matrix(ir, b, pointer == PTR_D ? PTR_D : PTR_C, true, INT_M, INT_N);
    }
    if (pointer == PTR_D && g->stores_by_tma)
        b->map = MAP_D, b->box[0] = g->window_cols, b->box[1] = g->window_rows;
    return b;
}
