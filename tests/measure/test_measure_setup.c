/* What measuring decides before it touches a GPU, and that its kernels compile. */
#include "base/numbers.h"
#include "base/text.h"
#include "measure/check.h"
#include "measure/formula.h"
#include "measure/fusion.h"
#include "measure/report.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <math.h>
#include <string.h>

static Problem with_epilogue(DType dtype, Epilogue epilogue) {
    Problem problem = problem_matmul(48, 64, 4096, "TN", dtype);
    problem.epilogue = epilogue;
    problem_pack(&problem);
    return problem;
}

static void kernels_compile(void **state) {
    (void)state;
    const Epilogue chains[] = {
        {6, {STEP_TENSOR_SCALE, STEP_COL_SCALE, STEP_BIAS, STEP_SWIGLU, STEP_ROW_SCALE, STEP_RESIDUAL}},
        {4, {STEP_RELU, STEP_GELU, STEP_GELU_ERF, STEP_SILU}}};
    const int archs[] = {80, 90, 120};
    for (int i = 0; i < COUNT_OF(archs); i++) {
        Cubin cubins[3];
        Error err;
        if (!helpers_compile(archs[i], &cubins[0], &err) ||
            !finish_compile(&chains[0], DTYPE_BF16, 8, archs[i], &cubins[1], &err) ||
            !finish_compile(&chains[1], DTYPE_FP32, 1, archs[i], &cubins[2], &err))
            fail_msg("sm_%d: %s", archs[i], err.text);
        for (Helper helper = 0; helper < HELPER_COUNT; helper++)
            assert_non_null(
                memmem(cubins[0].image, cubins[0].size, helper_names[helper], strlen(helper_names[helper])));
        for (int j = 0; j < COUNT_OF(cubins); j++)
            cubin_free(&cubins[j]);
    }
}

static int most_fused(const Problem *problem) {
    Fusion fusion;
    int count = problem->epilogue.count;
    while (!fusion_of(problem, count, &fusion))
        count--;
    assert_int_equal(fusion.rest.count, problem->epilogue.count - count);
    return count;
}

static void cublaslt_fuses_what_it_can(void **state) {
    (void)state;
    const struct {
        DType dtype;
        float beta;
        Epilogue epilogue;
        int fused;
    } cases[] = {
        {DTYPE_BF16, 0, {2, {STEP_BIAS, STEP_GELU}}, 2},
        {DTYPE_BF16, 0, {3, {STEP_BIAS, STEP_RESIDUAL, STEP_RELU}}, 3},
        {DTYPE_BF16, 1, {2, {STEP_BIAS, STEP_RESIDUAL}}, 1},
        {DTYPE_BF16, 0, {3, {STEP_BIAS, STEP_GELU, STEP_RESIDUAL}}, 2},
        {DTYPE_BF16, 0, {2, {STEP_BIAS, STEP_GELU_ERF}}, 1},
        {DTYPE_BF16, 0, {2, {STEP_SWIGLU, STEP_BIAS}}, 0},
        {DTYPE_BF16, 0, {1, {STEP_TENSOR_SCALE}}, 0},
        {DTYPE_E4M3, 0, {2, {STEP_TENSOR_SCALE, STEP_BIAS}}, 2},
        {DTYPE_E4M3, 1, {1, {STEP_TENSOR_SCALE}}, 0},
        {DTYPE_E4M3, 0, {3, {STEP_COL_SCALE, STEP_ROW_SCALE, STEP_BIAS}}, 3},
        {DTYPE_E4M3, 0, {1, {STEP_ROW_SCALE}}, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Problem problem = with_epilogue(cases[i].dtype, cases[i].epilogue);
        problem.beta = cases[i].beta;
        assert_int_equal(most_fused(&problem), cases[i].fused);
    }
}

static void vectors_are_as_wide_as_their_step(void **state) {
    (void)state;
    Problem problem = with_epilogue(DTYPE_BF16, (Epilogue){3, {STEP_BIAS, STEP_SWIGLU, STEP_COL_SCALE}});
    Formula formula = formula_of(&problem);
    assert_int_equal(matrix_bytes(&formula.operands[PTR_BIAS]), 64 * 2);
    assert_int_equal(matrix_bytes(&formula.operands[PTR_COL_SCALE]), 32 * 4);
    assert_int_equal(matrix_bytes(&formula.operands[PTR_D]), 48 * 32 * 2);
    assert_int_equal(matrix_bytes(&formula.operands[PTR_C]), 0);
}

static void tolerances_are_tight_enough_to_fail(void **state) {
    (void)state;
    Problem linear = with_epilogue(DTYPE_BF16, (Epilogue){2, {STEP_BIAS, STEP_RELU}});
    assert_true(exact_tolerance(&linear).relative == 0 && exact_tolerance(&linear).absolute == 0);

    /* One missing product changes a sum by 1. */
    Problem gelu = with_epilogue(DTYPE_BF16, (Epilogue){1, {STEP_GELU}});
    assert_true(exact_tolerance(&gelu).relative * sqrtf((float)gelu.k) + exact_tolerance(&gelu).absolute < 1);

    /* An fp16 partial sum is off by up to 2^-11, and a product of tf32 operands by about as much. */
    Problem fp32 = problem_matmul(48, 64, 4096, "TN", DTYPE_FP32);
    assert_true(sum_tolerance(&fp32, false) < 0x1p-13F);
    for (linear.k = 64; linear.k < MAX_EXTENT; linear.k *= 4)
        assert_true(sum_tolerance(&linear, true) < 0x1p-12F);
}

static void a_verdict_says_where(void **state) {
    (void)state;
    const Matrix d = {.batch = 1, .rows = 10, .cols = 20};
    Findings findings = {.input_checksum = 7};
    assert_false(verdict_of_audit(&findings, &d, 7).wrong);
    assert_string_equal(verdict_of_audit(&findings, &d, 8).reason,
                        "wrote to its inputs or their guard bands");

    findings = (Findings){.different = 5,
                          .wrong = 2,
                          .skipped = 1,
                          .box_end = {0, 9, 5},
                          .box_start_inverted = {~0ULL, ~8ULL, ~3ULL},
                          .shown = 1,
                          .mismatches = {{163, 4, -6}}};
    assert_string_equal(
        verdict_of_audit(&findings, &d, 0).reason,
        "wrote 3 elements of D's padding or guard bands; 2 of 200 wrong on integer data (1 unwritten), "
        "within rows 8-9, columns 3-5; [8,3] is 4, not -6");
}

static Entry entry_with(const char *group, int64_t m, double us, double baseline_us) {
    Entry entry = {
        .problem = problem_matmul(m, 64, 64, "TN", DTYPE_BF16),
        .best = {.present = true, .config = config_default(FAMILY_WGMMA), .timing = {{us, 0}, {2 * us, 0}}},
        .baseline.timing = {{baseline_us, 0}, {baseline_us, 0}}};
    Error err;
    assert_true(gpu_named("h100", &entry.gpu, &err));
    snprintf(entry.group, sizeof entry.group, "%s", group);
    return entry;
}

static void reports_leave_out_what_has_no_baseline(void **state) {
    (void)state;
    Entry entries[] = {entry_with("a", 1, 10, 80), entry_with("=b,", 2, 10, 0), entry_with("a", 3, 10, 5)};
    Text text;
    Error err;
    assert_true(text_open(&text, &err));
    report_csv_row(&entries[1], "exact", text.out);
    report_groups(entries, COUNT_OF(entries), text.out);
    assert_true(text_finish(&text, &err));
    assert_non_null(strstr(text.data, "\"'=b,\",,2x64x64 TN bf16,exact,2,64,64,,,10,20,,,"));
    assert_non_null(strstr(text.data, "\n=b,                 1       -       -   0.10"));
    assert_non_null(
        strstr(text.data, "\na                   2   2.000   1.000   0.100   0.500  3x64x64 TN bf16\n"));
    assert_non_null(strstr(text.data, "\nall                 3   2.000   1.000"));
    text_close(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_compile),
        cmocka_unit_test(cublaslt_fuses_what_it_can),
        cmocka_unit_test(vectors_are_as_wide_as_their_step),
        cmocka_unit_test(tolerances_are_tight_enough_to_fail),
        cmocka_unit_test(a_verdict_says_where),
        cmocka_unit_test(reports_leave_out_what_has_no_baseline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
