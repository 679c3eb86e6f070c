/* What holds of every lowered kernel, and the printed IR of three. MMTUNE_REWRITE_GOLDEN=1 rewrites those. */
#include "base/text.h"
#include "engine/generate.h"
#include "engine/lower.h"
#include "tests/support/recipe.h"

#include <assert.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { RANDOM_CASES = 150 };

/* Something that the loop defines, or that may change in it. Variables that precede it are marked. */
static bool varies(const Expr *e, const bool *is_outside) {
    bool result = e->is_volatile || (e->op == OP_VAR && !is_outside[e->id]);
    for (int i = 0; i < e->count && !result; i++)
        result = varies(e->args[i], is_outside);
    return result;
}

static bool has_invariant_division(const Expr *e, const bool *is_outside) {
    bool result = (e->op == OP_DIV || e->op == OP_MOD || e->op == OP_DIVIDE || e->op == OP_XOR) &&
                  !varies(e, is_outside);
    for (int i = 0; i < e->count && !result; i++)
        result = has_invariant_division(e->args[i], is_outside);
    return result;
}

/* `is_outside` is NULL outside loops. Returns the first statement at fault. */
static const Stmt *find_fault(Ir *ir, Stmt *list, bool *is_defined, const bool *is_outside) {
    FOR_EACH_STMT (s, list) {
        for (const Operand *o = s->operands; o < s->operands + s->operand_count; o++)
            for (int i = 0; i < o->count; i++)
                if (is_outside && has_invariant_division(o->values[i], is_outside)) return s;
        /* A loop's last step goes past its end. */
        if (s->kind == STMT_FOR && !expr_is_wide(s->var) && s->var->max + stmt_value(s, 2)->max > INT32_MAX)
            return s;
        size_t size = (size_t)ir->expr_count;
        const bool *inner =
            s->kind == STMT_FOR ? memcpy(arena_alloc(ir->arena, size), is_defined, size) : is_outside;
        if (s->var) is_defined[s->var->id] = true;
        const Stmt *fault = find_fault(ir, s->body, is_defined, inner);
        if (fault) return fault;
    }
    return NULL;
}

static Plan plan_of(const Case *test, const Gpu *gpu) {
    Plan plan;
    Error err;
    PlanOptions options = {.workspace_limit = DEFAULT_WORKSPACE_BYTES};
    if (!plan_create(&test->problem, &test->config, gpu, &options, &plan, &err)) fail_msg("%s", err.text);
    return plan;
}

static void check_kernel(const Case *test, const KernelSpec *spec) {
    Error err;
    Arena *arena = arena_create(KERNEL_ARENA_BYTES, &err);
    Ir *ir = kernel_schedule(arena, spec, &err);
    if (!ir || !kernel_lower(ir, &err)) fail_msg("%s: %s", case_arguments(test).text, err.text);
    assert(ir);
    const Stmt *fault = find_fault(ir, ir->body, ARENA_NEW(arena, bool, ir->expr_count), NULL);
    if (fault) {
        stmt_print_line(fault, stderr);
        fail_msg(" in %s", case_arguments(test).text);
    }
    arena_destroy(arena);
}

static void loops_hold_no_invariant_division_and_cannot_overflow(void **state) {
    (void)state;
    Gpu gpu = case_small_gpu();
    for (int i = 0; i < case_fixed_count() + RANDOM_CASES; i++) {
        Case test = i < case_fixed_count() ? case_fixed(i, &gpu) : case_random((uint64_t)i, &gpu);
        if (!case_is_supported(&test, &gpu)) continue;
        Plan plan = plan_of(&test, &gpu);
        for (int k = 0; k < plan.kernel_count; k++)
            check_kernel(&test, &plan.kernels[k]);
        plan_destroy(&plan);
    }
}

static void offsets_are_wide_where_they_could_overflow(void **state) {
    (void)state;
    Error err;
    Geometry geometry = {.footprint = {.threads = 128, .cluster = 1}};
    Ir *ir = ir_create(arena_create(KERNEL_ARENA_BYTES, &err), &(KernelSpec){.arch = 90}, &geometry);
    Expr *zero = expr_int(ir, 0), *n = expr_int_arg(ir, INT_N);
    Buffer *d = ir_global(ir, PTR_D);
    assert_true(expr_is_wide(buffer_offset(d, zero, ir->lane, zero)));
    assert_true(expr_is_wide(buffer_offset(d, zero, zero, n)));
    assert_false(expr_is_wide(buffer_offset(d, zero, zero, ir->thread)));
    assert_true(expr_is_wide(minus(times(n, 2), 1 << 30))); /* the result fits, but not the step before it */
    arena_destroy(ir->arena);
}

static int count_block_barriers(Stmt *list) {
    int count = 0;
    FOR_EACH_STMT (s, list)
        count += (s->kind == STMT_INSTR && s->opcode == I_SYNC_THREADS) + count_block_barriers(s->body);
    return count;
}

static int block_barriers_of(const char *family, const char *knobs_text) {
    Gpu gpu = case_small_gpu();
    Error err;
    Config config = recipe_config(family, knobs_text);
    Case test = recipe_case(&(Recipe){.config = ""}, &config, &gpu);
    Plan plan = plan_of(&test, &gpu);
    Arena *arena = arena_create(KERNEL_ARENA_BYTES, &err);
    Ir *ir = kernel_schedule(arena, &plan.kernels[0], &err);
    assert_true(ir && kernel_lower(ir, &err));
    int count = count_block_barriers(ir->body);
    arena_destroy(arena);
    plan_destroy(&plan);
    return count;
}

/* The serial reduction's only block barrier publishes its ticket, so reuse needs one, and never two. */
static void reusing_the_main_loops_memory_costs_at_most_one_barrier(void **state) {
    (void)state;
    const char *mma = "family=mma tile_m=64 tile_n=64 tile_k=32 smem_epilogue=output ";
    const char *persistent = "tile_m=64 tile_n=64 grid=persistent smem_epilogue=output ";
    int plain = block_barriers_of(mma, "");
    assert_int_equal(block_barriers_of(mma, "split_k=2"), plain + 1);
    assert_int_equal(block_barriers_of(mma, "smem_reuse=on"), plain + 1);
    assert_int_equal(block_barriers_of(mma, "split_k=2 smem_reuse=on"), plain + 2);
    assert_int_equal(block_barriers_of(persistent, "smem_reuse=on"), block_barriers_of(persistent, ""));
}

static void expect_listing(const char *knobs_text, DType dtype, Listing listing, const char *path) {
    Gpu gpu = case_small_gpu();
    Config config;
    Error err;
    assert_true(config_parse(knobs_text, &config, &err));
    Case test = recipe_case(&(Recipe){"", .dtype = dtype}, &config, &gpu);
    Plan plan = plan_of(&test, &gpu);
    Text text;
    assert_true(text_open(&text, &err) && kernel_generate(&plan.kernels[0], listing, text.out, &err) &&
                text_finish(&text, &err));
    plan_destroy(&plan);
    FILE *golden = fopen(path, getenv("MMTUNE_REWRITE_GOLDEN") ? "w+" : "r");
    assert_non_null(golden);
    if (getenv("MMTUNE_REWRITE_GOLDEN")) fputs(text.data, golden), rewind(golden);
    size_t same = 0;
    while (same < text.size && fgetc(golden) == text.data[same])
        same++;
    if (same < text.size || fgetc(golden) != EOF)
        fail_msg("%s differs at byte %zu; MMTUNE_REWRITE_GOLDEN=1 rewrites it", path, same);
    fclose(golden);
    text_close(&text);
}

static void listings_match_the_golden_files(void **state) {
    (void)state;
    expect_listing("tile_m=128 tile_n=128 stages=3 consumers=2", DTYPE_BF16, SHOW_IR,
                   "tests/compiler/golden/wgmma.ir");
    expect_listing("family=simt tile_m=64 tile_n=64 tile_k=8 stages=2", DTYPE_FP32, SHOW_IR,
                   "tests/compiler/golden/simt.ir");
    expect_listing("tile_m=64 tile_n=16 stages=2 split_k=2 smem_epilogue=output", DTYPE_BF16, SHOW_LOWERED,
                   "tests/compiler/golden/wgmma_lowered.ir");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_hold_no_invariant_division_and_cannot_overflow),
        cmocka_unit_test(offsets_are_wide_where_they_could_overflow),
        cmocka_unit_test(reusing_the_main_loops_memory_costs_at_most_one_barrier),
        cmocka_unit_test(listings_match_the_golden_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
