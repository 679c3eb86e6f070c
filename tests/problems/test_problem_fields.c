/* A problem's identity and rules, and that its stated fields alone give it back. */
#include "problems/fields.h"
#include "tests/support/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static const char *const choices[FIELD_COUNT][3] = {
    [FIELD_M] = {"1", "6", "8"},
    [FIELD_N] = {"2", "8", "12"},
    [FIELD_K] = {"1", "8", "10"},
    [FIELD_LAYOUT] = {"TT", "NT", "NN"},
    [FIELD_DTYPE] = {"fp16", "fp32", "e4m3"},
    [FIELD_B_DTYPE] = {"e5m2"},
    [FIELD_OUT_DTYPE] = {"fp32", "bf16"},
    [FIELD_BATCH] = {"2", "3", "2"},
    [FIELD_EPILOGUE] = {"bias+gelu", "swiglu+residual", "residual"},
    [FIELD_MATH] = {"tf32"},
    [FIELD_LDA] = {"12", "16"},
    [FIELD_LDB] = {"12", "16"},
    [FIELD_LDC] = {"12", "16", "8"},
    [FIELD_LDD] = {"12", "40", "8"},
    [FIELD_STRIDE_A] = {"0", "96"},
    [FIELD_STRIDE_B] = {"0", "96"},
    [FIELD_STRIDE_C] = {"0", "96", "400"},
    [FIELD_STRIDE_D] = {"12", "96", "400"},
    [FIELD_ALIGN_A] = {"4"},
    [FIELD_ALIGN_B] = {"8"},
    [FIELD_ALIGN_C] = {"4"},
    [FIELD_ALIGN_D] = {"8"},
    [FIELD_ALPHA] = {"0.1", "16777216"},
    [FIELD_BETA] = {"1", "-0.3", "2"},
    [FIELD_FAST_ACCUM] = {"true"},
    [FIELD_CONSTANT_B] = {"true"},
};

static void stated_fields_give_the_problem_back(void **state) {
    (void)state;
    Random random = {.seed = 1};
    int valid = 0;
    for (int round = 0; round < 20000; round++) {
        FieldValues values = {0}, stated = {0};
        for (Field field = 0; field < FIELD_COUNT; field++)
            if (field <= FIELD_K || random_below(&random, 2))
                values.text[field] = choices[field][random_below(&random, 3)];
        Problem problem, again;
        Error err;
        if (!problem_from_fields(&values, &problem, &err)) continue;
        valid++;
        FieldText texts[FIELD_COUNT];
        for (Field field = 0; field < FIELD_COUNT; field++) {
            texts[field] = problem_field(&problem, field);
            if (problem_states(&problem, field)) stated.text[field] = texts[field].text;
        }
        assert_true(problem_from_fields(&stated, &again, &err));
        if (problem_compare(&problem, &again) != 0) fail_msg("%s", problem_arguments(&problem).text);
        assert_int_equal(problem_hash(&problem), problem_hash(&again));
        assert_true(problem.alpha == again.alpha && problem.beta == again.beta);
    }
    assert_true(valid > 2000);
}

static void identity_is_what_a_kernel_sees(void **state) {
    (void)state;
    Problem plain = problem_matmul(8, 16, 32, "TN", DTYPE_BF16), other = plain;
    other.alpha = 3;
    other.c.ld = 24;
    assert_int_equal(problem_compare(&plain, &other), 0);
    other.beta = 1;
    assert_true(problem_compare(&plain, &other) < 0 && problem_compare(&other, &plain) > 0);
    plain.beta = 2;
    assert_int_not_equal(problem_compare(&plain, &other), 0);
    plain.c.ld = 24;
    assert_int_equal(problem_compare(&plain, &other), 0);
}

static void work_and_traffic(void **state) {
    (void)state;
    Problem p = problem_matmul(2, 6, 5, "TN", DTYPE_E4M3);
    p.batch = 3;
    p.epilogue = (Epilogue){2, {STEP_BIAS, STEP_SWIGLU}};
    problem_pack(&p);
    p.b.batch_stride = 0;
    assert_int_equal(problem_flops(&p), 2 * 3 * 2 * 6 * 5);
    assert_int_equal(problem_bytes(&p), 3 * 2 * 5 + 5 * 6 + 3 * 2 * 3 * 2 + 6 * 2);
    p = problem_reduction(10, 4, FOLD_MAX, AXIS_ROWS, DTYPE_FP16);
    assert_int_equal(problem_bytes(&p), 10 * 4 * 2 + 10 * 4);
}

static void expect_refusal(FieldValues values, const char *cause) {
    values.text[FIELD_M] = values.text[FIELD_N] = values.text[FIELD_K] = "8";
    Error err;
    assert_false(problem_from_fields(&values, &(Problem){0}, &err));
    if (!strstr(err.text, cause)) fail_msg("'%s' does not say '%s'", err.text, cause);
}

static void meaningless_problems_are_refused(void **state) {
    (void)state;
    expect_refusal((FieldValues){{[FIELD_LDA] = "7"}}, "lda: 7");
    expect_refusal((FieldValues){{[FIELD_BATCH] = "2", [FIELD_STRIDE_D] = "63"}}, "overlap");
    expect_refusal((FieldValues){{[FIELD_BATCH] = "3", [FIELD_STRIDE_D] = "8", [FIELD_LDD] = "16"}},
                   "overlap");
    expect_refusal((FieldValues){{[FIELD_BATCH] = "9", [FIELD_STRIDE_A] = "1099511627776"}}, "2^40");
    expect_refusal((FieldValues){{[FIELD_ALIGN_B] = "1"}}, "align_b");
    expect_refusal((FieldValues){{[FIELD_EPILOGUE] = "relu+bias+relu"}}, "relu appears twice");
    expect_refusal((FieldValues){{[FIELD_EPILOGUE] = "residual+swiglu"}}, "swiglu needs");
    expect_refusal((FieldValues){{[FIELD_MATH] = "split"}}, "needs dtype fp32");
    expect_refusal((FieldValues){{[FIELD_BETA] = "1e-60"}}, "does not fit");
    expect_refusal((FieldValues){{[FIELD_INITIAL] = "0"}}, "a matmul has no initial");
    expect_refusal((FieldValues){{[FIELD_REDUCE] = "sum", [FIELD_AXIS] = "all"}}, "a reduction has no k");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stated_fields_give_the_problem_back),
        cmocka_unit_test(identity_is_what_a_kernel_sees),
        cmocka_unit_test(work_and_traffic),
        cmocka_unit_test(meaningless_problems_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
