/* Breaks correct kernels in one place each, and expects the executor to say what broke. */
#include "base/numbers.h"
#include "tests/executor/executor.h"
#include "tests/support/recipe.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { SEEDS = 4 };

/* An instruction, and the statement whose body holds it. */
typedef struct {
    Ir *ir;
    Stmt *stmt, *parent;
} Site;

typedef struct {
    const char *name, *config;
    Opcode opcode;
    void (*change)(Site at); /* of each such instruction */
    Fault fault;
    const char *named; /* in the report */
} Mutation;

static void drop(Site at) {
    *at.stmt = (Stmt){.kind = STMT_INSTR, .opcode = I_GRID_TRIGGER, .next = at.stmt->next};
}

static void add_to(Operand *operand, int64_t amount) {
    operand->values[0] = plus(operand->values[0], amount);
}

static void raise_last_operand(Site at) {
    add_to(&at.stmt->operands[at.stmt->operand_count - 1], 1);
}

static void leave_more_in_flight(Site at) {
    if (expr_is(stmt_value(at.stmt, 0), 1)) raise_last_operand(at);
}

/* The producer's last waits are alone in their loop. */
static void drop_drain(Site at) {
    if (at.parent->kind == STMT_FOR && !at.stmt->next) drop(at);
}

static void halve_swizzle(Site at) {
    Expr **bits = &at.stmt->operands[1].values[1];
    *bits = expr_int(at.ir, (*bits)->value ^ INT64_MIN ^ 1LL << 62);
}

static void always_accumulate(Site at) {
    at.stmt->operands[3] = operand_of(at.ir, 1);
}

static void wait_weakly(Site at) {
    at.stmt->opcode = I_BARRIER_WAIT;
}

static void misalign(Site at) {
    add_to(&at.stmt->operands[1], 2);
}

static void leave_out_a_lane(Site at) {
    Stmt *inner = ARENA_NEW(at.ir->arena, Stmt, 1);
    Operand *condition = ARENA_NEW(at.ir->arena, Operand, 1);
    *inner = *at.stmt;
    inner->next = NULL;
    *condition = operand_of(at.ir, is_less(at.ir->lane, 31));
    *at.stmt = (Stmt){
        .kind = STMT_IF, .next = at.stmt->next, .body = inner, .operand_count = 1, .operands = condition};
}

/* Turns then go by block index, as if blocks started in order. */
static void skip_the_ticket(Site at) {
    at.stmt->operands[1] = operand_of(at.ir, modulo(at.ir->block, 3));
}

static void promise_one_step(Site at) {
    if (at.parent->kind == STMT_FOR) at.parent->var->max = 0;
}

/* The first of a condition's tests `x > bound` becomes `x >= bound`. */
static Expr *loosened(Expr *e) {
    if (e->op == OP_AND) return both(loosened(e->args[0]), e->args[1]);
    return e->op == OP_ABOVE ? is_less(expr_int(e->ir, e->value - 1), e->args[0]) : e;
}

static void loosen_guard(Site at) {
    if (at.parent->kind == STMT_IF) at.parent->operands[0].values[0] = loosened(stmt_value(at.parent, 0));
}

/* clang-format off */
static const Mutation mutations[] = {
    {"a dropped block barrier", "", I_SYNC_THREADS, drop, FAULT_RACE, "barrier."},
    {"a dropped warp barrier", "smem_epilogue=accumulator", I_SYNC_WARP, drop, FAULT_RACE, "store.shared"},
    {"a dropped cluster barrier", "cluster_m=2", I_SYNC_CLUSTER, drop, FAULT_RACE, "barrier."},
    {"a missing proxy fence", "smem_epilogue=output", I_FENCE_PROXY, drop, FAULT_PROXY, "tma.store"},
    {"a stage released early", "", I_WGMMA_WAIT, leave_more_in_flight, FAULT_RACE, "tma.load"},
    {"a cluster peer that exits early", "cluster_m=2", I_BARRIER_WAIT, drop_drain, FAULT_EARLY_EXIT, "arrive_peer"},
    {"a wrong swizzle", "", I_WGMMA_16, halve_swizzle, FAULT_WRONG_RESULT, "store"},
    {"an off-by-one bound", "", I_STORE_GLOBAL, loosen_guard, FAULT_BOUNDS, "store"},
    {"a semaphore that is not reset", "split_k=3", I_COUNT_SIGNAL, raise_last_operand, FAULT_COUNTER, "count."},
    {"a split that does not wait its turn", "split_k=3", I_COUNT_WAIT, drop, FAULT_RACE, "workspace"},
    {"turns that need blocks to start in order", "split_k=3", I_SHUFFLE, skip_the_ticket, FAULT_DEADLOCK, "count.wait"},
    {"partial sums published before all lanes wrote", "split_k=3 reduction=last", I_SYNC_WARP, drop, FAULT_RACE, "workspace"},
    {"peers' sums read before they land", "split_k=2 reduction=cluster", I_BARRIER_WAIT_PEERS, wait_weakly, FAULT_RACE, "store.peer"},
    {"an output window reused early", "tile_n=128 smem_epilogue=output", I_TMA_WAIT_READ, drop, FAULT_RACE, "tma.store"},
    {"an exit while TMA reads", "smem_epilogue=output", I_TMA_WAIT_READ, drop, FAULT_EARLY_EXIT, "tma.store"},
    {"a stage never released", "", I_BARRIER_ARRIVE, drop, FAULT_DEADLOCK, "barrier.wait"},
    {"sums read in flight", "stages=8", I_WGMMA_WAIT, drop, FAULT_IN_FLIGHT, "sums"},
    {"a missing wgmma fence", "", I_WGMMA_FENCE, drop, FAULT_IN_FLIGHT, "wgmma"},
    {"sums never initialised", "", I_WGMMA_16, always_accumulate, FAULT_UNINITIALISED, "sums"},
    {"no wait for the previous kernel", "", I_GRID_WAIT, drop, FAULT_EARLY_ACCESS, "tma.load"},
    {"a collective that lacks a lane", "", I_WGMMA_COMMIT, leave_out_a_lane, FAULT_DIVERGENCE, "wgmma.commit"},
    {"a broken promise", "", I_WGMMA_16, promise_one_step, FAULT_RANGE, "kt"},
    {"a misaligned store", "", I_STORE_GLOBAL, misalign, FAULT_ILLEGAL, "store"},
};
/* clang-format on */

static void mutate_body(Ir *ir, Stmt *parent, const Mutation *mutation) {
    FOR_EACH_STMT (stmt, parent->body) {
        mutate_body(ir, stmt, mutation);
        if (stmt->kind == STMT_INSTR && stmt->opcode == mutation->opcode)
            mutation->change((Site){ir, stmt, parent});
    }
}

static void mutate(Ir *ir, const void *mutation) {
    mutate_body(ir, ir->body, mutation);
}

/* Races are found whatever the order of events, and a deadlock only in an order that reaches it. */
static void is_caught(void **state) {
    const Mutation *mutation = *state;
    Gpu gpu = case_small_gpu();
    Config config = recipe_config("tile_m=64 tile_n=64 stages=2 ", mutation->config);
    Case test = recipe_case(&(Recipe){0}, &config, &gpu);
    Report report;
    if (!executor_run(&test, &gpu, &(RunOptions){0}, &report)) fail_msg("unchanged: %s", report.text);
    int caught = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        bool passed = executor_run(&test, &gpu,
                                   &(RunOptions){.seed = seed, .edit = mutate, .context = mutation}, &report);
        if (passed && mutation->fault == FAULT_DEADLOCK) continue;
        if (report.fault != mutation->fault || !strstr(report.text, mutation->named))
            fail_msg("seed %d: expected %s at '%s', got: %s", (int)seed, fault_names[mutation->fault],
                     mutation->named, passed ? "a pass" : report.text);
        caught++;
    }
    assert_true(caught > 0);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(mutations)];
    for (int i = 0; i < COUNT_OF(mutations); i++)
        tests[i] = (struct CMUnitTest){
            .name = mutations[i].name, .test_func = is_caught, .initial_state = (void *)&mutations[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
