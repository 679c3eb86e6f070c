/* The executor's verdict on kernels for sm_80, which take other paths than Hopper's. */
#include "base/numbers.h"
#include "tests/executor/executor.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Before sm_90 there is no stmatrix, no vector atomic and no dependent launch. */
static void older_kernels_are_right(void **state) {
    (void)state;
    static const char *const configs[] = {
        "family=mma tile_m=64 tile_n=64 tile_k=32 smem_epilogue=output smem_reuse=on split_k=2",
        "family=mma tile_m=32 tile_n=128 smem_epilogue=output smem_swizzle=off split_k=2 reduction=atomic",
    };
    Gpu gpu;
    Error err;
    assert_true(gpu_named("a100", &gpu, &err));
    for (int i = 0; i < COUNT_OF(configs); i++) {
        Case test = {.problem = problem_matmul(100, 136 + i, 328, "TN", DTYPE_FP16)};
        Report report;
        assert_true(config_parse(configs[i], &test.config, &err));
        if (!executor_run(&test, &gpu, &(RunOptions){.seed = 1}, &report)) fail_msg("%s", report.text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(older_kernels_are_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
