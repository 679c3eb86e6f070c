/* The model of the banks on known strides, and what it says of real epilogues. */
#include "engine/banks/banks.h"
#include "engine/banks/phases.h"
#include "tests/support/recipe.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static Service strided(int width, int stride, int sharers, uint32_t lanes, bool is_load) {
    WarpAccess access = {.lanes = lanes, .width = width, .may_share = is_load};
    for (int lane = 0; lane < WARP_THREADS; lane++)
        access.addresses[lane] = (int64_t)(lane / sharers) * stride;
    return banks_serve(&access);
}

static void known_strides(void **state) {
    (void)state;
    assert_int_equal(strided(4, 4, 1, ~0U, true).conflicts, 0);
    assert_int_equal(strided(4, 8, 1, ~0U, true).conflicts, 1);
    assert_int_equal(strided(4, 128, 1, ~0U, true).conflicts, 31);
    assert_int_equal(strided(4, 132, 1, ~0U, true).conflicts, 0);
    assert_int_equal(strided(4, 0, 1, ~0U, true).conflicts, 0);
    assert_int_equal(strided(2, 2, 1, ~0U, false).conflicts, 0);
    assert_int_equal(strided(4, 128, 1, 0xf, true).conflicts, 3);
}

static void wide_accesses_go_in_phases(void **state) {
    (void)state;
    assert_int_equal(strided(8, 8, 1, ~0U, true).phases, 2);
    assert_int_equal(strided(8, 16, 1, ~0U, true).conflicts, 2);
    assert_int_equal(strided(16, 16, 1, ~0U, true).conflicts, 0);
    assert_int_equal(strided(16, 128, 1, ~0U, true).conflicts, 28);
    assert_int_equal(strided(16, 144, 1, ~0U, true).conflicts, 0);
    assert_int_equal(strided(16, 128, 1, 0xff, false).conflicts, 7);
    assert_int_equal(strided(16, 16, 2, ~0U, true).phases, 2);
    assert_int_equal(strided(16, 16, 2, ~0U, false).phases, 4);
}

typedef struct {
    int64_t loads, stores;
} Conflicts;

static Conflicts predict(const Config *config, DType out, int64_t side) {
    Gpu gpu;
    Error err;
    assert_true(gpu_named("h100", &gpu, &err));
    Recipe recipe = {"", .sized = true, .m = side, .n = side, .k = 128, .other_out = true, .out_dtype = out};
    Case test = recipe_case(&recipe, config, &gpu);
    Plan plan;
    Conflicts c = {0};
    PlanOptions options = {.workspace_limit = DEFAULT_WORKSPACE_BYTES};
    if (!plan_create(&test.problem, config, &gpu, &options, &plan, &err) ||
        !plan_predict_conflicts(&plan, &c.loads, &c.stores, &err))
        fail_msg("%s: %s", case_arguments(&test).text, err.text);
    plan_destroy(&plan);
    return c;
}

static Config parsed(const char *text) {
    Config config;
    Error err;
    assert_true(config_parse(text, &config, &err));
    return config;
}

static void check_swizzle(Config config, DType out) {
    config.smem_swizzle = ON;
    Conflicts c = predict(&config, out, 128);
    if (c.loads || c.stores)
        fail_msg("%s to %s: %ld and %ld conflicts", config_format(&config).text, dtype_names[out], c.loads,
                 c.stores);
    config.smem_swizzle = OFF;
    assert_true(predict(&config, out, 128).stores > 0);
}

static void the_swizzle_frees_the_epilogue(void **state) {
    (void)state;
    const char *tiles[] = {"tile_m=128 tile_n=128 stages=2 consumers=2",
                           "tile_m=64 tile_n=64 stages=2 swap=on",
                           "family=mma tile_m=128 tile_n=128 tile_k=32 stages=3"};
    for (int i = 0; i < 3; i++)
        for (int staging = STAGE_ACCUMULATOR; staging <= STAGE_OUTPUT; staging++) {
            Config config = parsed(tiles[i]);
            config.smem_epilogue = staging;
            check_swizzle(config, DTYPE_BF16);
            check_swizzle(config, DTYPE_FP32);
        }
}

/* Each 8x8 matrix has its eight rows on the same banks, whichever block and split comes to store it. */
static void totals_cover_the_whole_call(void **state) {
    (void)state;
    const char *grids[] = {"", "grid=persistent", "split_k=2 reduction=serial", "split_k=2 reduction=last",
                           "split_k=2 reduction=atomic"};
    for (int i = 0; i < 5; i++) {
        Config config = parsed(grids[i]);
        config.tile_m = config.tile_n = config.tile_k = 64;
        config.smem_epilogue = STAGE_OUTPUT, config.smem_swizzle = OFF;
        int64_t side = config.split_k > 1 ? 512 : 4096, expected = side / 8 * (side / 8) * 7;
        assert_in_range(predict(&config, DTYPE_BF16, side).stores, expected * 99 / 100, expected * 101 / 100);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_strides),
        cmocka_unit_test(wide_accesses_go_in_phases),
        cmocka_unit_test(the_swizzle_frees_the_epilogue),
        cmocka_unit_test(totals_cover_the_whole_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
