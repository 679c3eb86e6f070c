/* The epilogue's arithmetic: alpha, beta and the chain of steps. Every way of storing a tile comes here. */
#include "base/numbers.h"
#include "engine/passes/output.h"

#include <assert.h>
#include <math.h>

enum { CACHE_LINE_BYTES = 128 };

static Expr *add(Expr *a, Expr *b) {
    return expr_op(OP_FADD, a, b, NULL);
}

static Expr *multiply(Expr *a, Expr *b) {
    return expr_op(OP_FMUL, a, b, NULL);
}

/* x * sigmoid(y), given y * -log2(e). Unlike tanh's approximation, it stays accurate for negative x. */
static Expr *gated(Expr *x, Expr *exponent) {
    Expr *denominator = add(expr_f32(x->ir, 1), expr_op(OP_EXP2, exponent, NULL, NULL));
    return multiply(x, expr_op(OP_RECIPROCAL, denominator, NULL, NULL));
}

static Expr *activate(Step step, Expr *value) {
    Ir *ir = value->ir;
    if (step == STEP_RELU) return expr_op(OP_FMAX, value, expr_f32(ir, 0), NULL);
    Expr *x = ir_let("x", value);
    if (step == STEP_GELU_ERF) {
        Expr *error = expr_op(OP_ERF, multiply(x, expr_f32(ir, (float)M_SQRT1_2)), NULL, NULL),
             *half = expr_f32(ir, 0.5F);
        return multiply(x, expr_op(OP_FMA, error, half, half));
    }
    if (step != STEP_GELU) return gated(x, multiply(x, expr_f32(ir, (float)-M_LOG2E)));
    /* (1 + tanh(u)) / 2 == sigmoid(2u), with u = sqrt(2 / pi) * (x + 0.044715 x^3) */
    double scale = -2 * sqrt(2 / M_PI) * M_LOG2E;
    Expr *slope =
        expr_op(OP_FMA, multiply(x, x), expr_f32(ir, (float)(scale * 0.044715)), expr_f32(ir, (float)scale));
    return gated(x, multiply(x, slope));
}

static Expr *apply_step(Step step, Expr *x, const Inputs *in, int plane, int i) {
    switch (step) {
    case STEP_BIAS: return add(x, in->of[PTR_BIAS].values[plane][i]);
    case STEP_RESIDUAL: return add(x, in->of[PTR_RESIDUAL].values[plane][i]);
    case STEP_ROW_SCALE: return multiply(x, in->of[PTR_ROW_SCALE].values[plane][i]);
    case STEP_COL_SCALE: return multiply(x, in->of[PTR_COL_SCALE].values[plane][i]);
    case STEP_TENSOR_SCALE:
        return multiply(x,
                        multiply(in->of[PTR_A_SCALE].values[plane][i], in->of[PTR_B_SCALE].values[plane][i]));
    default: return activate(step, x);
    }
}

/* Runs in the same rows or columns share what they read from a vector. */
static void load_input(Ir *ir, Pointer pointer, int planes, Expr *batch, const Run *runs, int count,
                       Inputs *inputs) {
    Buffer *source = ir_global(ir, pointer);
    bool by_row = !expr_is(source->stride[DIM_ROW], 0), by_col = !expr_is(source->stride[DIM_COL], 0);
    for (int r = 0; r < count; r++) {
        const Run *run = &runs[r];
        int same = 0;
        while ((by_row && runs[same].row != run->row) || (by_col && runs[same].col != run->col) ||
               runs[same].count != run->count || runs[same].held != run->held)
            same++;
        inputs[r].of[pointer] = inputs[same].of[pointer];
        for (int plane = 0; same == r && plane < planes; plane++)
            load_run(source, I_LOAD_GLOBAL, batch, run, times(expr_int_arg(ir, INT_UP_OFFSET), plane),
                     inputs[r].of[pointer].values[plane]);
    }
}

/* What the epilogue reads, and for how many planes. */
typedef struct {
    int count;
    struct {
        Pointer pointer;
        int planes;
    } of[PTR_COUNT];
} Sources;

static Sources sources_of(const Ir *ir) {
    static const struct {
        Step step;
        Pointer pointer;
    } reads[] = {
        {STEP_BIAS, PTR_BIAS},           {STEP_RESIDUAL, PTR_RESIDUAL},    {STEP_ROW_SCALE, PTR_ROW_SCALE},
        {STEP_COL_SCALE, PTR_COL_SCALE}, {STEP_TENSOR_SCALE, PTR_A_SCALE}, {STEP_TENSOR_SCALE, PTR_B_SCALE}};
    Sources sources = {.count = ir->spec.reads_c, .of = {{PTR_C, 1}}};
    int planes = ir->geometry.planes;
    for (int s = 0; s < ir->spec.epilogue.count; s++) {
        Step step = ir->spec.epilogue.steps[s];
        if (step == STEP_SWIGLU) planes = 1;
        for (int i = 0; i < COUNT_OF(reads); i++)
            if (reads[i].step == step)
                sources.of[sources.count].pointer = reads[i].pointer,
                sources.of[sources.count++].planes = planes;
    }
    return sources;
}

/* The fragment's warps share out the cache lines of the block's tile. */
static void prefetch_tile(Buffer *source, int plane, const Fragment *f, const Work *work) {
    Ir *ir = source->ir;
    int element = dtype_bytes(source->dtype);
    bool by_row = !expr_is(source->stride[DIM_ROW], 0), by_col = !expr_is(source->stride[DIM_COL], 0);
    int row_step = by_col ? 1 : CACHE_LINE_BYTES / element, col_step = CACHE_LINE_BYTES / element;
    int rows = by_row ? CEIL_DIV(ir->geometry.tile_rows, row_step) : 1;
    int cols = by_col ? CEIL_DIV(ir->geometry.tile_cols, col_step) : 1;
    Expr *line = ir_for(ir, "line", plus(times(f->warp, WARP_THREADS), ir->lane), rows * cols,
                        f->warps * WARP_THREADS);
    Expr *row = plus(work->row, times(over(line, cols), row_step));
    Expr *col = greater(plus(work->col, times(modulo(line, cols), col_step)), 0);
    ir_if(ir, both(is_less(row, expr_int_arg(ir, INT_M)), is_column(col)));
    Expr *in_plane = plus(col, times(expr_int_arg(ir, INT_UP_OFFSET), plane));
    ir_emit(ir, I_PREFETCH, operand_at(source, buffer_offset(source, work->batch, row, in_plane)));
    ir_end(ir);
    ir_end(ir);
}

void epilogue_prefetch(Ir *ir, const Fragment *f, const Work *work) {
    Sources sources = sources_of(ir);
    for (int i = 0; i < sources.count; i++)
        for (int plane = 0; plane < sources.of[i].planes; plane++)
            prefetch_tile(ir_global(ir, sources.of[i].pointer), plane, f, work);
}

static void apply_chain(Ir *ir, Run *run, int i, const Inputs *in) {
    int planes = ir->geometry.planes;
    Expr *x[2] = {0};
    assert(planes >= 1);
    for (int plane = 0; plane < planes; plane++)
        x[plane] = multiply(run->values[plane][i], expr_float_arg(ir, FLOAT_ALPHA));
    if (ir->spec.reads_c)
        x[0] = expr_op(OP_FMA, in->of[PTR_C].values[0][i], expr_float_arg(ir, FLOAT_BETA), x[0]);
    for (int s = 0; s < ir->spec.epilogue.count; s++) {
        Step step = ir->spec.epilogue.steps[s];
        if (step == STEP_SWIGLU) x[0] = multiply(activate(STEP_SILU, x[0]), x[1]), planes = 1;
        for (int plane = 0; step != STEP_SWIGLU && plane < planes; plane++)
            x[plane] = apply_step(step, x[plane], in, plane, i);
    }
    run->values[0][i] = x[0];
}

Inputs *epilogue_load(Ir *ir, Expr *batch, const Run *runs, int count, bool matrices) {
    Inputs *inputs = ARENA_NEW(ir->arena, Inputs, count);
    Sources sources = sources_of(ir);
    for (int i = 0; i < sources.count; i++)
        if (matrices || !ir_global(ir, sources.of[i].pointer)->extent[DIM_ROW])
            load_input(ir, sources.of[i].pointer, sources.of[i].planes, batch, runs, count, inputs);
    return inputs;
}

void epilogue_compute(Ir *ir, Run *runs, int count, const Inputs *inputs) {
    for (int r = 0; r < count && !spec_leaves_partials(&ir->spec); r++)
        for (int i = 0; i < runs[r].count; i++)
            apply_chain(ir, &runs[r], i, &inputs[r]);
}
