/* Accuracy beside cuBLASLt's, and data that a sweep's checks do not use: all of one sign, of wide range, and
 * with infinities and NaN. Each test edits the normal set on the host, and the fp64 reference follows it. */
#include "base/numbers.h"
#include "measure/check.h"
#include "measure/formula.h"
#include "measure/library_call.h"
#include "tests/support/gpu_test.h"
#include "tests/support/random.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MAX_WISHES = 12 };

static Testbed bed;
static cublasLtHandle_t handle;

/* ---- Data ---- */

/* An operand's copy on the host. K runs along the rows of both A and B. */
typedef struct {
    Matrix matrix;
    uint8_t *data;
    Random random;
} HostMatrix;

typedef void Edit(HostMatrix *host);

typedef struct {
    const char *name;
    Edit *edit; /* NULL leaves the data normal */
} Data;

typedef enum { PLUS_INFINITY, MINUS_INFINITY, NOT_A_NUMBER, ZERO, SPECIAL_COUNT } Special;

static void set_special(HostMatrix *host, int64_t row, int64_t col, Special special) {
    static const uint32_t bits[][SPECIAL_COUNT] = {[DTYPE_BF16] = {0x7f80, 0xff80, 0x7fc0, 0},
                                                   [DTYPE_FP16] = {0x7c00, 0xfc00, 0x7e00, 0},
                                                   [DTYPE_FP32] = {0x7f800000, 0xff800000, 0x7fc00000, 0}};
    const Matrix *m = &host->matrix;
    int64_t bytes = dtype_bytes((DType)m->type), index = row * m->row_stride + col * m->col_stride;
    memcpy(host->data + index * bytes, &bits[m->type][special], (size_t)bytes);
}

static void set_signs(HostMatrix *host, int sign) {
    int64_t bytes = dtype_bytes((DType)host->matrix.type), end = matrix_bytes(&host->matrix);
    for (int64_t i = bytes - 1; i < end; i += bytes)
        host->data[i] = (uint8_t)((host->data[i] & 0x7f) | sign << 7);
}

static void all_positive(HostMatrix *host) {
    set_signs(host, 0);
}

static void all_negative(HostMatrix *host) {
    set_signs(host, 1);
}

/* For fp32: each element is scaled by 2^-16 to 2^16. */
static void wide_range(HostMatrix *host) {
    float *values = (void *)host->data;
    for (int64_t i = 0, count = matrix_size(&host->matrix); i < count; i++)
        values[i] = ldexpf(values[i], random_below(&host->random, 33) - 16);
}

/* In one row of three, at the middle or an end of K, where they meet the other operand's and lie next to the
 * neighbouring row. */
static void specials_in_some_rows(HostMatrix *host) {
    for (int64_t row = 0; row < host->matrix.rows; row += 3)
        set_special(host, row, random_below(&host->random, 3) * (host->matrix.cols - 1) / 2,
                    (Special)random_below(&host->random, SPECIAL_COUNT));
}

static void infinity_first(HostMatrix *host) {
    set_special(host, 0, 0, PLUS_INFINITY);
}

static void minus_infinity_inside(HostMatrix *host) {
    set_special(host, host->matrix.rows / 2, host->matrix.cols / 3, MINUS_INFINITY);
}

static void both_infinities(HostMatrix *host) {
    infinity_first(host);
    minus_infinity_inside(host);
}

static void nan_last(HostMatrix *host) {
    set_special(host, host->matrix.rows - 1, host->matrix.cols - 1, NOT_A_NUMBER);
}

static void all_minus_infinity(HostMatrix *host) {
    for (int64_t row = 0; row < host->matrix.rows; row++)
        for (int64_t col = 0; col < host->matrix.cols; col++)
            set_special(host, row, col, MINUS_INFINITY);
}

static bool edit_operand(Pointer operand, Edit *edit, Error *err) {
    HostMatrix host = {operands_formula(&bed.operands, SET_NORMAL).operands[operand], NULL, {operand, 0}};
    size_t bytes = (size_t)matrix_bytes(&host.matrix);
    if (!edit || bytes == 0) return true;
    host.data = malloc(bytes);
    assert_non_null(host.data);
    CUstream stream = bed.rig.stream;
    bool ok = DRIVER_CALL(err, cuMemcpyDtoHAsync, host.data, host.matrix.address, bytes, stream) &&
              rig_wait(&bed.rig, err);
    if (ok) edit(&host);
    ok = ok && DRIVER_CALL(err, cuMemcpyHtoDAsync, host.matrix.address, host.data, bytes, stream) &&
         rig_wait(&bed.rig, err);
    free(host.data);
    return ok;
}

/* ---- Running ---- */

static Case case_with(Problem problem, const char *pins) {
    Case test = {.problem = problem};
    EXPECT(gpu_test_config(&problem, &bed.rig.gpu, pins, &test.config, &err));
    return test;
}

static Verdict ours_on(const Case *test, Edit *edit) {
    Verdict verdict = {0};
    EXPECT(testbed_open(&bed, test, &gpu_test_options, &err) && edit_operand(PTR_A, edit, &err) &&
           edit_operand(PTR_B, edit, &err) && operands_compute_reference(&bed.operands, SET_NORMAL, &err) &&
           check_probes(&bed.operands, &bed.candidate.runner, SET_NORMAL, &verdict, &err));
    return verdict;
}

static bool enqueue_first_choice(void *library, const Call *call, CUstream stream, Error *err) {
    return library_call_run(library, 0, call, stream, err);
}

/* cuBLASLt's own choice of kernel, on the data that ours_on left. */
static Verdict theirs(void) {
    LibraryCall library;
    Runner runner = {enqueue_first_choice, &library, 0, NO_SUSPECT};
    Verdict verdict = {0};
    if (!handle) EXPECT(cublaslt_load(&err) && CUBLASLT_CALL(&err, cublasLtCreate, &handle));
    EXPECT(library_call_create(&library, handle, &bed.operands, &(Fusion){0}, &err) &&
           check_probes(&bed.operands, &runner, SET_NORMAL, &verdict, &err));
    library_call_destroy(&library);
    return verdict;
}

/* Prints every figure before it fails. */
static void expect_errors_within(double factor, const Wish *wishes, int count, const Data *data) {
    Case tests[MAX_WISHES];
    EXPECT(gpu_test_cases(wishes, &count, &bed.rig.gpu, tests, &err));
    int worse = 0;
    for (const Case *test = tests; test < tests + count; test++) {
        print_message("%s\n", case_arguments(test).text);
        for (const Data *each = data; each->name; each++) {
            double error = ours_on(test, each->edit).error, library_error = theirs().error;
            print_message("    %-12s error %.3g, cuBLASLt's %.3g\n", each->name, error, library_error);
            worse += !(error > 0 && error <= factor * library_error);
        }
    }
    assert_int_equal(worse, 0);
}

static void expect_right(const Wish *wishes, int count, const Data *data) {
    Case tests[MAX_WISHES];
    EXPECT(gpu_test_cases(wishes, &count, &bed.rig.gpu, tests, &err));
    int wrong = 0;
    for (const Case *test = tests; test < tests + count; test++) {
        for (const Data *each = data; each->name; each++) {
            Verdict verdict = ours_on(test, each->edit);
            if (verdict.wrong)
                print_message("%s: %s | %s\n", each->name, verdict.reason, case_arguments(test).text);
            wrong += verdict.wrong;
        }
    }
    assert_int_equal(wrong, 0);
}

/* ---- Tests ---- */

static const Data specials[] = {{"specials", specials_in_some_rows}, {0}};

static Problem to_fp32(int64_t m, int64_t n, int64_t k, const char *layout, DType dtype, Math math) {
    Problem problem = problem_matmul(m, n, k, layout, dtype);
    problem.out_dtype = DTYPE_FP32;
    problem.math = math;
    return problem;
}

static void need_wgmma(void) {
    if (bed.rig.gpu.arch != 90) skip();
}

/* The deepest tile promotes its sums least often. */
static void split_is_as_accurate_as_sgemm(void **state) {
    (void)state;
    need_wgmma();
    Problem problem = to_fp32(2048, 2048, 2048, "TN", DTYPE_FP32, MATH_SPLIT);
    const Wish wishes[] = {{problem, "family=wgmma split_k=1"},
                           {problem, "family=wgmma split_k=1 tile_k=128"}};
    const Data data[] = {{"normal", NULL}, {"all-positive", all_positive}, {"wide-range", wide_range}, {0}};
    expect_errors_within(1, wishes, COUNT_OF(wishes), data);
}

/* D is small enough for every element to be compared, and both must have fp64's infinities and NaN. */
static void split_has_infinities_where_sgemm_has_them(void **state) {
    (void)state;
    need_wgmma();
    const Wish wishes[] = {
        {to_fp32(61, 67, 333, "NT", DTYPE_FP32, MATH_SPLIT), "family=wgmma split_k=2 reduction=last"},
        {to_fp32(64, 64, 512, "TN", DTYPE_FP32, MATH_SPLIT), "family=wgmma split_k=1"}};
    expect_right(wishes, COUNT_OF(wishes), specials);
    Verdict sgemm = theirs();
    if (sgemm.wrong) fail_msg("SGEMM: %s", sgemm.reason);
}

/* Neither side promises how often it promotes, hence the factor. Fast accumulation is far outside it. */
static void promoted_fp8_is_as_accurate_as_cublaslt(void **state) {
    (void)state;
    need_wgmma();
    const double factor = 1.5;
    Problem problem = to_fp32(2048, 2048, 4096, "TN", DTYPE_E4M3, MATH_STRICT);
    const Wish wishes[] = {{problem, "family=wgmma split_k=1 tile_k=128"},
                           {problem, "family=wgmma split_k=1 tile_k=256"}};
    expect_errors_within(factor, wishes, COUNT_OF(wishes),
                         (Data[]){{"normal", NULL}, {"all-positive", all_positive}, {0}});

    double promoted_error = theirs().error;
    problem.fast_accum = true;
    Case fast = case_with(problem, "family=wgmma split_k=1");
    double fast_error = ours_on(&fast, all_positive).error;
    print_message("all-positive with fast accumulation: error %.3g\n", fast_error);
    assert_true(fast_error > factor * promoted_error);
}

/* With an odd K, a row's neighbours share its 16-byte words, and an interleaved tile holds parts of them. */
static void infinities_stay_in_their_rows(void **state) {
    (void)state;
    Problem odd_k = to_fp32(64, 64, 251, "TT", DTYPE_BF16, MATH_STRICT),
            odd_n = problem_matmul(48, 85, 136, "TN", DTYPE_BF16);
    Problem half = to_fp32(64, 64, 506, "TT", DTYPE_FP16, MATH_STRICT);
    const Wish wishes[] = {
        {odd_k, "family=wgmma interleave=on split_k=1"},
        {half, "family=wgmma interleave=on split_k=3 reduction=last"},
        {odd_k, "family=wgmma interleave=on split_k=2 reduction=cluster"},
        {odd_n, "family=wgmma interleave=on split_k=1"},
        {odd_k, "family=wgmma interleave=off split_k=2 reduction=separate"},
        {odd_k, "family=mma split_k=1"},
        {half, "family=mma split_k=2 reduction=serial"},
        {to_fp32(63, 65, 251, "TN", DTYPE_FP32, MATH_STRICT), "family=simt split_k=2 reduction=atomic"},
    };
    expect_right(wishes, COUNT_OF(wishes), specials);
}

static void whole_tensors_reduce_with_special_values(void **state) {
    (void)state;
    const char *const pins[] = {"split_k=1", "split_k=5 reduction=serial", "split_k=5 reduction=atomic",
                                "split_k=5 reduction=last"};
    const DType dtypes[] = {DTYPE_FP32, DTYPE_BF16, DTYPE_FP16};
    Wish wishes[COUNT_OF(pins) * COUNT_OF(dtypes)];
    for (int i = 0; i < COUNT_OF(wishes); i++) {
        Problem problem = problem_reduction(301, 1003, FOLD_SUM, AXIS_ALL, dtypes[i % COUNT_OF(dtypes)]);
        problem.folds[problem.fold_count++] = FOLD_MAX;
        problem.folds[problem.fold_count++] = FOLD_MIN;
        problem_pack(&problem);
        wishes[i] = (Wish){problem, pins[i / COUNT_OF(dtypes)]};
    }
    const Data data[] = {{"all-negative", all_negative},
                         {"all-positive", all_positive},
                         {"infinity", infinity_first},
                         {"minus infinity", minus_infinity_inside},
                         {"both infinities", both_infinities},
                         {"NaN", nan_last},
                         {"all minus infinity", all_minus_infinity},
                         {0}};
    expect_right(wishes, COUNT_OF(wishes), data);
}

/* The first half of K goes to D, and the second is added to that. */
static bool enqueue_halves(void *self, const Call *call, CUstream stream, Error *err) {
    const Candidate *halves = self;
    Call second = *call;
    uint64_t half_bytes = (uint64_t)(halves->plan.problem.k * dtype_bytes(halves->plan.problem.dtype));
    second.pointers[PTR_A] += half_bytes;
    second.pointers[PTR_B] += half_bytes;
    second.pointers[PTR_C] = call->pointers[PTR_D];
    second.beta = 1;
    return plan_run(halves[0].loaded, call, stream, err) && plan_run(halves[1].loaded, &second, stream, err);
}

static void a_partial_sum_in_fp16_is_exposed_at_any_depth(void **state) {
    (void)state;
    for (int64_t k = 1 << 10; k <= 1 << 20; k *= 32) {
        Problem problem = problem_matmul(64, 64, k, "TN", DTYPE_FP16);
        Case test = case_with(problem, "family=mma split_k=1 tile_m=64 tile_n=64 tile_k=64 stages=3");
        Verdict honest = {0}, rounded = {0};
        EXPECT(testbed_open(&bed, &test, &gpu_test_options, &err) &&
               check_probes(&bed.operands, &bed.candidate.runner, SET_HARD, &honest, &err));
        if (honest.wrong) fail_msg("K=%lld: %s", (long long)k, honest.reason);

        Candidate halves[2];
        problem.k /= 2;
        for (int i = 0; i < 2; i++) {
            problem.beta = (float)i;
            EXPECT(candidate_load(&halves[i], &bed.shelf, &problem, &test.config, &bed.rig.gpu,
                                  &gpu_test_options, &err));
        }
        EXPECT(check_probes(&bed.operands, &(Runner){enqueue_halves, halves, 0, NO_SUSPECT}, SET_HARD,
                            &rounded, &err));
        for (int i = 0; i < 2; i++)
            candidate_unload(&halves[i]);
        print_message("K=%lld: error %.3g, and %.3g with an fp16 partial sum\n", (long long)k, honest.error,
                      rounded.error);
        assert_true(rounded.wrong && rounded.error < 0.1);
    }
}

/* An argument is a pattern, with * and ?, for the tests to run. */
int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(split_is_as_accurate_as_sgemm),
        cmocka_unit_test(split_has_infinities_where_sgemm_has_them),
        cmocka_unit_test(promoted_fp8_is_as_accurate_as_cublaslt),
        cmocka_unit_test(infinities_stay_in_their_rows),
        cmocka_unit_test(whole_tensors_reduce_with_special_values),
        cmocka_unit_test(a_partial_sum_in_fp16_is_exposed_at_any_depth),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    Error err;
    return testbed_create(&bed, &err) ? cmocka_run_group_tests(tests, NULL, NULL)
                                      : gpu_test_unavailable(&err);
}
