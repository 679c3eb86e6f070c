/* Splits that combine in device memory. Each warp does so apart, through its own counter and its own part of
 * a slot, so no block barrier is needed. Counters wrap to zero on their last step, ready for the next call.
 */
#include "base/numbers.h"
#include "engine/passes/output.h"
#include "engine/passes/passes.h"
#include "engine/passes/reductions.h"

/* Loads in flight for each thread: enough to cover L2's latency, in few registers. */
enum { VALUES_AT_ONCE = 64, VALUES_BESIDE_LARGE_TILE = 32 };

typedef struct {
    Ir *ir;
    const Fragment *f;
    const Work *work;
    int vector;  /* values that move together */
    int values;  /* in all planes */
    Expr *lane;  /* whose part of a slot this thread moves... */
    Expr *moves; /* ...if this holds */
} Reducer;

static Reducer reducer_of(Ir *ir, const Fragment *f, const Work *work) {
    return (Reducer){
        ir, f, work, power_of_two_dividing(f->count, 4), f->planes * f->count, ir->lane, f->lane_holds};
}

static Fold fold_of(const Reducer *r, int value) {
    return r->f->folds[value / r->f->count];
}

/* A slot is in the order of the registers, so every access is a whole, coalesced vector. */
static Operand slot_at(const Reducer *r, Expr *slot, int value) {
    Expr *first = plus(times(plus(times(slot, r->f->warps), r->f->warp), r->values), value);
    Expr *words = plus(times(first, WARP_THREADS), times(r->lane, r->vector));
    return operand_at(ir_global(r->ir, PTR_WORKSPACE), plus(times(words, 4), WORKSPACE_COUNTER_BYTES));
}

static void move_slot(const Reducer *r, Opcode opcode, Buffer *registers, Expr *slot, int first, int count) {
    ir_if(r->ir, r->moves);
    for (int v = 0; v < count; v += r->vector)
        ir_emit(r->ir, opcode, operand_registers(registers, v, r->vector), slot_at(r, slot, first + v),
                operand_of(r->ir, 4 * r->vector));
    ir_end(r->ir);
}

static void fold_in(const Reducer *r, int value, Expr *other) {
    Expr *own = reg(r->f->values, value);
    ir_set(own, fold_values(fold_of(r, value), own, other));
}

/* Folds in the slots of splits `split` to `split + ways - 1`, those that exist, in order. */
static void fold_in_slots(const Reducer *r, Expr *first_slot, Expr *split, int ways) {
    Ir *ir = r->ir;
    int at_once = r->values > VALUES_AT_ONCE ? VALUES_BESIDE_LARGE_TILE : r->values;
    for (int first = 0; first < r->values; first += at_once) {
        int count = MIN(at_once, r->values - first);
        Buffer *parts[VALUES_AT_ONCE];
        for (int way = 0; way < ways; way++) {
            parts[way] = ir_registers(ir, "part", TYPE_F32, count);
            for (int v = 0; way && v < count; v++)
                ir_set(reg(parts[way], v), expr_f32(ir, fold_neutral(fold_of(r, first + v))));
            ir_if(ir, way ? is_less(plus(split, way), r->work->splits) : expr_int(ir, 1));
            move_slot(r, I_LOAD_L2, parts[way],
                      plus(first_slot, times(plus(split, way), r->work->slot_stride)), first, count);
            ir_end(ir);
        }
        for (int way = 0; way < ways; way++)
            for (int v = 0; v < count; v++)
                fold_in(r, first + v, reg(parts[way], v));
    }
}

/* Where few lanes hold values, the others fetch a share of the splits, so there are fewer trips to L2. */
static void fold_in_all_slots(const Reducer *r, int ways) {
    Ir *ir = r->ir;
    int lanes = r->f->holding_lanes ? r->f->holding_lanes : WARP_THREADS;
    Reducer helper = *r;
    if (r->f->holding_lanes) helper.lane = modulo(ir->lane, lanes), helper.moves = expr_int(ir, 1);
    Expr *first = times(over(ir->lane, lanes), ways);
    Expr *peer = ir_for(ir, "peer", first, r->work->splits, WARP_THREADS / lanes * ways);
    fold_in_slots(&helper, r->work->first_slot, peer, ways);
    ir_end(ir);
    fold_across_lanes(r->f, lanes, WARP_THREADS);
}

static void fold_in_output(const Reducer *r) {
    Ir *ir = r->ir;
    const Fragment *f = r->f;
    Expr **earlier = ARENA_NEW(ir->arena, Expr *, f->count);
    for (int plane = 0; plane < f->planes; plane++)
        for (int v = 0, folded = 0; v < f->count;) {
            Run run = run_of_fragment(f, r->work, v, 4);
            Expr *to_plane = times(expr_wide_arg(ir, WIDE_LDD), plane);
            load_run(ir_global(ir, PTR_D), I_LOAD_L2, r->work->batch, &run, to_plane, &earlier[v]);
            v += run.count;
            for (; folded < v && (v % VALUES_BESIDE_LARGE_TILE == 0 || v == f->count); folded++)
                fold_in(r, plane * f->count + folded, earlier[folded]);
        }
}

static void store_in_output(const Reducer *r) {
    for (int v = 0; v < r->f->count;) {
        Run run = run_of_fragment(r->f, r->work, v, 4);
        for (int plane = 0; plane < r->f->planes; plane++)
            store_run(r->work->batch, &run, plane);
        v += run.count;
    }
}

static Operand counter_of(const Reducer *r) {
    return workspace_counter(r->ir, r->work->tile, r->f->warp);
}

/* Publishes what the warp's lanes have written, by one step of its counter. */
static void signal_done(const Reducer *r, Expr *limit) {
    Ir *ir = r->ir;
    ir_emit_bare(ir, I_SYNC_WARP);
    ir_if(ir, is_equal(ir->lane, 0));
    ir_emit(ir, I_COUNT_SIGNAL, counter_of(r), operand_of(ir, limit));
    ir_end(ir);
}

/* The same, and tells whether this was the counter's last step, after which all that others published is
 * seen. */
static Expr *arrive(const Reducer *r, Expr *limit) {
    Ir *ir = r->ir;
    Operand before = operand_of(ir, ir_counter(ir, "arrived", MAX_SPLITS, SCOPE_WARP));
    ir_set(before.values[0], expr_int(ir, 0));
    ir_emit_bare(ir, I_SYNC_WARP);
    ir_if(ir, is_equal(ir->lane, 0));
    ir_emit(ir, I_COUNT_UP, before, counter_of(r), operand_of(ir, limit));
    ir_end(ir);
    ir_emit(ir, I_SHUFFLE, before, before, operand_of(ir, 0));
    ir_emit_bare(ir, I_SYNC_WARP);
    return ir_let("is_last", is_equal(before.values[0], limit));
}

/* Each protocol returns the condition under which the registers now hold the total. */

static Expr *take_turns(const Reducer *r) {
    Ir *ir = r->ir;
    const Work *work = r->work;
    Expr *last = minus(work->splits, 1), *is_last = is_equal(work->split, last);
    ir_if(ir, is_less(expr_int(ir, 0), work->split));
    ir_emit(ir, I_COUNT_WAIT, counter_of(r), operand_of(ir, work->split));
    if (ir->geometry.sums_in_output)
        fold_in_output(r);
    else
        fold_in_slots(r, work->tile, expr_int(ir, 0), 1);
    ir_end(ir);
    ir_if(ir, is_not(is_last));
    if (ir->geometry.sums_in_output)
        store_in_output(r);
    else
        move_slot(r, I_STORE_GLOBAL, r->f->values, work->tile, 0, r->values);
    ir_end(ir);
    signal_done(r, last);
    return is_last;
}

static Expr *last_sums_all(const Reducer *r) {
    Ir *ir = r->ir;
    const Work *work = r->work;
    Expr *has_total = ir_counter(ir, "has_total", 1, SCOPE_WARP);
    ir_set(has_total, expr_int(ir, 1));
    ir_if(ir, is_less(expr_int(ir, 1), work->splits));
    move_slot(r, I_STORE_GLOBAL, r->f->values, plus(work->first_slot, times(work->split, work->slot_stride)),
              0, r->values);
    Expr *is_last = arrive(r, minus(work->splits, 1));
    ir_set(has_total, is_last);
    ir_if(ir, is_last);
    for (int v = 0; v < r->values; v++)
        ir_set(reg(r->f->values, v), expr_f32(ir, fold_neutral(fold_of(r, v))));
    int room = ir->geometry.footprint.registers >= 2 * VALUES_AT_ONCE + 32 ? VALUES_AT_ONCE
                                                                           : VALUES_BESIDE_LARGE_TILE;
    int ways = MAX(1, MIN(16, room / r->values));
    fold_in_all_slots(r, ways);
    ir_end(ir);
    ir_end(ir);
    return has_total;
}

/* There is no atomic max or min of floats, so those fold signed integers that sort as the floats do, with NaN
 * on top. A min is the max of the negated values. */
static Expr *atomic_form(Fold fold, Expr *x) {
    if (fold == FOLD_SUM) return x;
    if (fold == FOLD_MIN) x = expr_op(OP_FMUL, x, expr_f32(x->ir, -1), NULL);
    return expr_op(OP_FLIP_NEGATIVE, expr_op(OP_AS_BITS, expr_op(OP_FMAX, x, x, NULL), NULL, NULL), NULL,
                   NULL);
}

static Expr *from_atomic_form(Fold fold, Expr *stored) {
    Expr *x =
        expr_op(OP_AS_F32, expr_op(OP_FLIP_NEGATIVE, expr_op(OP_AS_BITS, stored, NULL, NULL), NULL, NULL),
                NULL, NULL);
    return fold == FOLD_MIN ? expr_op(OP_FMUL, x, expr_f32(x->ir, -1), NULL) : x;
}

/* The holder of the first ticket does this as it starts, so it is long done when anyone needs it. */
static void clear_sums(const Reducer *r) {
    Ir *ir = r->ir;
    ir_if(ir, both(r->f->warp_holds, is_equal(r->work->split, 0)));
    ir_if(ir, r->f->lane_holds);
    for (int v = 0; v < r->values; v += r->vector) {
        Expr *neutral = atomic_form(fold_of(r, v), expr_f32(ir, fold_neutral(fold_of(r, v))));
        ir_emit(ir, I_STORE_GLOBAL,
                operand_values(ir, r->vector, (Expr *[]){neutral, neutral, neutral, neutral}),
                slot_at(r, r->work->tile, v), operand_of(ir, 4 * r->vector));
    }
    ir_end(ir);
    signal_done(r, r->work->splits);
    ir_end(ir);
}

static Expr *add_atomically(const Reducer *r) {
    Ir *ir = r->ir;
    Buffer *values = r->f->values;
    ir_emit(ir, I_COUNT_WAIT, counter_of(r), operand_of(ir, 1));
    ir_if(ir, r->f->lane_holds);
    for (int v = 0; v < r->values; v += r->vector) {
        Fold fold = fold_of(r, v);
        Operand at = slot_at(r, r->work->tile, v);
        bool is_vector =
            fold == FOLD_SUM && r->vector == 4 && ir->spec.arch >= instructions[I_ATOMIC_ADD_VECTOR].min_arch;
        if (is_vector) ir_emit(ir, I_ATOMIC_ADD_VECTOR, operand_registers(values, v, 4), at);
        for (int i = 0; !is_vector && i < r->vector; i++)
            ir_emit(ir, fold == FOLD_SUM ? I_ATOMIC_ADD : I_ATOMIC_MAX,
                    operand_of(ir, atomic_form(fold, reg(values, v + i))),
                    operand_at(at.buffer, plus(at.values[0], 4 * i)));
    }
    ir_end(ir);
    Expr *is_last = arrive(r, r->work->splits);
    ir_if(ir, is_last);
    move_slot(r, I_LOAD_L2, values, r->work->tile, 0, r->values);
    for (int v = 0; v < r->values; v++)
        if (fold_of(r, v) != FOLD_SUM)
            ir_set(reg(values, v), from_atomic_form(fold_of(r, v), reg(values, v)));
    ir_end(ir);
    return is_last;
}

static const Stmt *find_reduction(Stmt *list, const Buffer *values) {
    FOR_EACH_STMT (s, list) {
        const Stmt *found = s->kind == STMT_GRID_REDUCE && s->fragment->values == values
                                ? s
                                : find_reduction(s->body, values);
        if (found) return found;
    }
    return NULL;
}

/* What can be done while the main loop has yet to run. */
static void prepare_for(Ir *ir, const Stmt *reduce) {
    Reducer r = reducer_of(ir, reduce->fragment, reduce->work);
    if (ir->spec.global_split && ir->spec.config.reduction == REDUCTION_ATOMIC) clear_sums(&r);
    ir_if(ir, both(r.f->warp_holds, is_equal(r.work->split, 0)));
    epilogue_prefetch(ir, r.f, r.work);
    ir_end(ir);
}

static bool lower_reduction(Ir *ir, Stmt *stmt, void *context) {
    (void)context;
    const KernelSpec *spec = &ir->spec;
    const Stmt *ahead = stmt->kind == STMT_ALLOC && stmt->buffer->storage == STORAGE_FRAGMENT
                            ? find_reduction(stmt->next, stmt->buffer)
                            : NULL;
    if (ahead) prepare_for(ir, ahead);
    if (stmt->kind != STMT_GRID_REDUCE) return false;

    *stmt->total = *stmt->fragment;
    if (spec->cluster_k > 1) reduce_in_cluster(ir, stmt);
    Reducer r = reducer_of(ir, stmt->total, stmt->work);
    ir_if(ir, stmt->total->warp_holds);
    ir_if(ir, !spec->global_split || spec_leaves_partials(spec) ? expr_int(ir, 1)
              : spec->config.reduction == REDUCTION_SERIAL      ? take_turns(&r)
              : spec->config.reduction == REDUCTION_ATOMIC      ? add_atomically(&r)
                                                                : last_sums_all(&r));
    ir_splice(ir, stmt->body);
    ir_end(ir);
    ir_end(ir);
    return true;
}

void lower_grid_reductions(Ir *ir) {
    ir_rewrite(ir, ir_thread_body(ir), lower_reduction, NULL);
}
