/* Named GPUs, estimated rates and the floor. */
#include "engine/gpu.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

static Gpu named(const char *name) {
    Gpu gpu;
    Error err;
    assert_true(gpu_named(name, &gpu, &err));
    return gpu;
}

static void an_unknown_name_lists_the_known(void **state) {
    (void)state;
    Gpu gpu;
    Error err;
    assert_false(gpu_named("v100", &gpu, &err));
    assert_int_equal(err.kind, ERR_USAGE);
    assert_non_null(strstr(err.text, "h100, h200"));
    assert_non_null(strstr(err.text, "rtx5090"));
}

static void the_floor_follows_type_and_math(void **state) {
    (void)state;
    const struct {
        DType dtype;
        Math math;
        double tflops;
    } cases[] = {{DTYPE_BF16, MATH_STRICT, 830},
                 {DTYPE_E4M3, MATH_STRICT, 1600},
                 {DTYPE_FP32, MATH_STRICT, 67},
                 {DTYPE_FP32, MATH_TF32, 415},
                 {DTYPE_FP32, MATH_SPLIT, 830.0 / 6}};
    Gpu gpu = named("H100");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Problem problem = problem_matmul(10000, 10000, 5000, "TN", cases[i].dtype);
        problem.math = cases[i].math;
        assert_float_equal(gpu_floor_us(&gpu, &problem), (1 + 1e6 / cases[i].tflops), 0.01);
    }
    Problem thin = problem_matmul(1, 4000, 4000, "TN", DTYPE_BF16);
    assert_float_equal(gpu_floor_us(&gpu, &thin), (1 + 2 * (4000 * 4000 + 8000) / 3.2e6), 0.001);
}

static void estimates_are_near_the_known_rates(void **state) {
    (void)state;
    const char *names[] = {"h100", "b200", "a100", "a10", "l40s"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        Gpu known = named(names[i]), queried = known;
        gpu_set_rates(&queried, 1);
        assert_true(queried.dram_tb_per_s == known.dram_tb_per_s);
        queried.model[0] = '?';
        gpu_set_rates(&queried, 1);
        assert_float_equal(queried.dram_tb_per_s, 0.95, 1e-6);
        assert_float_equal((queried.tensor_tflops / known.tensor_tflops), 1, 0.02);
        assert_float_equal((queried.fp32_tflops / known.fp32_tflops), 1, 0.02);
    }
}

static void limits_come_from_the_model_or_its_architecture(void **state) {
    (void)state;
    Error err;
    Gpu same = {.model = "NVIDIA H200", .arch = 90}, alien = {.arch = 75};
    Gpu sibling = {.model = "NVIDIA H100 PCIe", .arch = 90, .sm_count = 114};
    assert_true(gpu_restore_limits(&same, &err) && gpu_restore_limits(&sibling, &err));
    assert_int_equal(same.l2_bytes, named("h200").l2_bytes);
    assert_int_equal(sibling.smem_per_block, named("h100").smem_per_block);
    assert_int_equal(sibling.sm_count, 114);
    assert_string_equal(sibling.model, "NVIDIA H100 PCIe");
    assert_false(gpu_restore_limits(&alien, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unknown_name_lists_the_known),
        cmocka_unit_test(the_floor_follows_type_and_math),
        cmocka_unit_test(estimates_are_near_the_known_rates),
        cmocka_unit_test(limits_come_from_the_model_or_its_architecture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
