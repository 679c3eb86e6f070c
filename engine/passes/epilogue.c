/* Stores a tile through its fragment's map, so no family or operand order is a special case. */
#include "base/numbers.h"
#include "engine/passes/output.h"
#include "engine/passes/passes.h"

/* Enough loads in flight to hide their latency, in few registers. */
enum { VALUES_AT_ONCE = 32 };

static void store_from_registers(Ir *ir, const Fragment *f, const Work *work) {
    int limit = 16 / dtype_bytes(ir->spec.out_dtype);
    for (int v = 0; v < f->count;) {
        Run runs[VALUES_AT_ONCE];
        int count = 0;
        for (int end = MIN(v + VALUES_AT_ONCE, f->count); v < end; v += runs[count++].count)
            runs[count] = run_of_fragment(f, work, v, limit);
        epilogue_compute(ir, runs, count, epilogue_load(ir, work->batch, runs, count, true));
        for (int r = 0; r < count; r++)
            store_run(work->batch, &runs[r], 0);
    }
}

/* Only the block that has the total comes here, so the initial value counts once. */
static void store_folds(Ir *ir, const Fragment *f, const Work *work) {
    for (int v = 0; v < f->count; v++) {
        Run run = run_of_fragment(f, work, v, 1);
        for (int plane = 0; plane < f->planes; plane++) {
            Expr **value = run.values[plane];
            *value = fold_values(f->folds[plane], *value, expr_float_arg(ir, FLOAT_INITIAL + plane));
            store_run(work->batch, &run, plane);
        }
    }
}

static bool lower_epilogue(Ir *ir, Stmt *stmt, void *context) {
    (void)context;
    if (stmt->kind != STMT_EPILOGUE) return false;
    if (spec_leaves_partials(&ir->spec)) {
        Work *to_layer = ARENA_NEW(ir->arena, Work, 1);
        *to_layer = *stmt->work;
        to_layer->batch = ir_let_upto(
            "partial_layer", plus(times(to_layer->batch, to_layer->splits), to_layer->split), MAX_BATCH);
        stmt->work = to_layer;
    }
    if (ir->spec.kind == KERNEL_REDUCTION)
        store_folds(ir, stmt->fragment, stmt->work);
    else if (ir->spec.config.smem_epilogue == STAGE_OFF)
        store_from_registers(ir, stmt->fragment, stmt->work);
    else
        epilogue_staged(ir, stmt);
    return true;
}

void lower_epilogues(Ir *ir) {
    ir_rewrite(ir, ir_thread_body(ir), lower_epilogue, NULL);
}
