/* Each fault that the verifier rejects, in the smallest kernel that has it. */
#include "engine/ir/verify.h"
#include "engine/lower.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static int begin(void **state) {
    Error err;
    Geometry geometry = {.footprint = {.threads = 384, .cluster = 1}};
    *state = ir_create(arena_create(KERNEL_ARENA_BYTES, &err), &(KernelSpec){.arch = 90}, &geometry);
    return 0;
}

static int end(void **state) {
    arena_destroy(((Ir *)*state)->arena);
    return 0;
}

static void accepts(const Ir *ir) {
    Error err;
    if (!ir_verify(ir, LEVEL_TILES, &err)) fail_msg("%s", err.text);
}

static void rejects_at(const Ir *ir, Level level, const char *node, const char *reason) {
    Error err;
    assert_false(ir_verify(ir, level, &err));
    if (!strstr(err.text, node) || !strstr(err.text, reason)) fail_msg("%s", err.text);
}

static void rejects(const Ir *ir, const char *node, const char *reason) {
    rejects_at(ir, LEVEL_TILES, node, reason);
}

static Buffer *stage(Ir *ir) {
    return ir_shared(ir, (Buffer){.name = "stage", .shape = {1, 64, 64}});
}

static Operand rows_of(Buffer *buffer, int first, int rows) {
    Expr *zero = expr_int(buffer->ir, 0);
    return operand_view(buffer, zero, plus(zero, first), zero, rows, 64);
}

static void load(Ir *ir, Buffer *words, Buffer *from) {
    ir_emit(ir, I_LOAD_GLOBAL, operand_registers(words, 0, words->count), operand_at(from, ir->thread),
            operand_of(ir, 4));
}

static Buffer *word(Ir *ir) {
    return ir_registers(ir, "word", TYPE_BITS, 1);
}

static void sync_threads(Ir *ir, int number, int threads) {
    ir_emit(ir, I_SYNC_THREADS, operand_of(ir, number), operand_of(ir, threads));
}

static void thread_outside_a_block(void **state) {
    Ir *ir = *state;
    ir->body = ir->body->body;
    rejects(ir, "each thread", "bound outside a block");
}

static void tensor_cores_in_part_of_a_warp(void **state) {
    Ir *ir = *state;
    Operand a = rows_of(ir_global(ir, PTR_A), 0, 16);
    ir_if(ir, is_less(ir->thread, 64));
    ir_mma(ir, SCOPE_WARP, ir_fragment(ir, "whole", 1, 4), 0, a, a, expr_int(ir, 1));
    accepts(ir);
    ir_if(ir, is_less(ir->thread, 48));
    ir_mma(ir, SCOPE_WARP, ir_fragment(ir, "part", 1, 4), 0, a, a, expr_int(ir, 1));
    rejects(ir, "warp.mma part", "needs the whole warp");
}

static void tensor_cores_in_part_of_a_warpgroup(void **state) {
    Ir *ir = *state;
    ir_if(ir, both(is_equal(over(ir->warp, 4), 1), is_less(ir->warp, 8)));
    ir_emit_bare(ir, I_WGMMA_FENCE);
    accepts(ir);
    ir_if(ir, is_less(ir->warp, 7));
    ir_emit_bare(ir, I_WGMMA_COMMIT);
    rejects(ir, "wgmma.commit", "needs the whole warpgroup");
}

static void role_that_splits_a_warpgroup(void **state) {
    ir_role(*state, "straddlers", 2, 4);
    ir_emit_bare(*state, I_WGMMA_FENCE);
    rejects(*state, "wgmma.fence", "role straddlers");
}

static void shared_memory_allocated_by_a_thread(void **state) {
    word(*state)->storage = STORAGE_SHARED;
    rejects(*state, "shared word", "allocated by a block");
}

static void registers_of_another_role(void **state) {
    Ir *ir = *state;
    ir_role(ir, "owners", 0, 4);
    Buffer *words = word(ir);
    ir_end(ir);
    load(ir, words, ir_global(ir, PTR_A));
    rejects(ir, "load word", "outside the scope that allocates it");
}

static void host_memory(void **state) {
    load(*state, word(*state), ir_global(*state, PTR_A));
    accepts(*state);
    ir_global(*state, PTR_A)->storage = STORAGE_HOST;
    rejects(*state, "load word", "A is in host memory");
}

static void memory_of_another_device(void **state) {
    load(*state, word(*state), ir_global(*state, PTR_A));
    ir_global(*state, PTR_A)->storage = STORAGE_OTHER_DEVICE;
    rejects(*state, "load word", "A is on another device");
}

static void order_that_is_no_permutation(void **state) {
    stage(*state)->order[2] = DIM_ROW;
    rejects(*state, "shared stage", "no permutation");
}

static void divergent_barrier(void **state) {
    Ir *ir = *state;
    ir_for(ir, "i", 0, ir->block, 1);
    sync_threads(ir, 0, 384);
    accepts(ir);
    ir_for(ir, "j", 0, ir->warp, 1);
    sync_threads(ir, 0, 384);
    rejects(ir, "sync.threads", "differs by warp");
}

static void block_barrier_in_a_role(void **state) {
    ir_role(*state, "consumers", 0, 8);
    sync_threads(*state, 1, 256);
    accepts(*state);
    sync_threads(*state, 0, 384);
    rejects(*state, "sync.threads 0", "is number 1");
}

static void divergent_all_reduce(void **state) {
    Ir *ir = *state;
    Fragment *f = ir_fragment(ir, "sums", 1, 1);
    ir_if(ir, is_less(ir->lane, 3));
    ir_append(ir, (Stmt){.kind = STMT_ALL_REDUCE, .fragment = f, .total = f}, 0, NULL);
    rejects(ir, "all_reduce sums", "differs by thread");
}

static void stage_with_a_gap(void **state) {
    Ir *ir = *state;
    Buffer *b = stage(ir), *a = ir_global(ir, PTR_A);
    ir_copy(ir, SCOPE_BLOCK, rows_of(b, 0, 24), rows_of(a, 0, 24), NULL);
    ir_copy(ir, SCOPE_BLOCK, rows_of(b, 32, 32), rows_of(a, 32, 32), NULL);
    ir_mma(ir, SCOPE_WARPGROUP, ir_fragment(ir, "sums", 1, 4), 0, rows_of(b, 0, 64), rows_of(b, 0, 8),
           expr_int(ir, 1));
    rejects(ir, "warpgroup.mma", "stage[0, 24, 0], which no copy writes");
    ir_copy(ir, SCOPE_BLOCK, rows_of(b, 24, 8), rows_of(a, 24, 8), NULL);
    accepts(ir);
}

static void nested_grid_reductions(void **state) {
    Ir *ir = *state;
    ir_grid_reduce(ir, ir_fragment(ir, "first", 1, 4), &(Work){.tile = ir->block}, NULL);
    ir_grid_reduce(ir, ir_fragment(ir, "second", 1, 4), &(Work){.tile = plus(ir->block, 1)}, NULL);
    rejects(ir, "grid.reduce second", "serialised region");
}

static void grid_reductions_of_one_tile(void **state) {
    Ir *ir = *state;
    ir_grid_reduce(ir, ir_fragment(ir, "first", 1, 4), &(Work){.tile = ir->block}, NULL);
    ir_end(ir);
    ir_grid_reduce(ir, ir_fragment(ir, "second", 1, 4), &(Work){.tile = ir->block}, NULL);
    rejects(ir, "grid.reduce second", "same tile");
}

static void operand_of_the_wrong_kind(void **state) {
    load(*state, word(*state), stage(*state));
    rejects(*state, "load word", "operand 1 should be an address in global memory");
}

static void operand_of_the_wrong_length(void **state) {
    load(*state, ir_registers(*state, "pair", TYPE_BITS, 2), ir_global(*state, PTR_A));
    rejects(*state, "load {pair", "operand 0 should have 1");
}

static void instruction_of_another_gpu(void **state) {
    Ir *ir = *state;
    ir_emit_bare(ir, I_WGMMA_FENCE);
    ir->spec.arch = 100;
    rejects(ir, "wgmma.fence", "sm_100 has no such");
}

static void variable_out_of_scope(void **state) {
    Ir *ir = *state;
    Expr *next = plus(ir_for(ir, "i", 0, 4, 1), 1);
    ir_let("inside", next);
    ir_end(ir);
    ir_let("outside", next);
    rejects(ir, "let outside", "i is used outside its scope");
}

static void tile_statement_after_lowering(void **state) {
    ir_copy(*state, SCOPE_BLOCK, rows_of(stage(*state), 0, 64), rows_of(ir_global(*state, PTR_A), 0, 64),
            NULL);
    accepts(*state);
    rejects_at(*state, LEVEL_INSTRUCTIONS, "block.copy", "not lowered");
}

static void lowering_names_the_step(void **state) {
    Error err;
    stage(*state)->order[2] = DIM_ROW;
    assert_false(kernel_lower(*state, &err));
    assert_non_null(strstr(err.text, "in the schedule: `shared stage"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(thread_outside_a_block),
        TEST(tensor_cores_in_part_of_a_warp),
        TEST(tensor_cores_in_part_of_a_warpgroup),
        TEST(role_that_splits_a_warpgroup),
        TEST(shared_memory_allocated_by_a_thread),
        TEST(registers_of_another_role),
        TEST(host_memory),
        TEST(memory_of_another_device),
        TEST(order_that_is_no_permutation),
        TEST(divergent_barrier),
        TEST(block_barrier_in_a_role),
        TEST(divergent_all_reduce),
        TEST(stage_with_a_gap),
        TEST(nested_grid_reductions),
        TEST(grid_reductions_of_one_tile),
        TEST(operand_of_the_wrong_kind),
        TEST(operand_of_the_wrong_length),
        TEST(instruction_of_another_gpu),
        TEST(variable_out_of_scope),
        TEST(tile_statement_after_lowering),
        TEST(lowering_names_the_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
