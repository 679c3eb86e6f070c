/* libmmtune on a GPU, from a bundle that another process made: this one never loads NVRTC. */
#include "base/numbers.h"
#include "deploy/mmtune.h"
#include "engine/cuda/driver.h"
#include "tests/support/invented.h"
#include "tests/support/shell.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TUNED_M = 24, MAX_M = 8192, N = 136, K = 520, PERIOD = 7, WORKSPACE_BYTES = 64 << 20, THREADS = 4 };

#define assert_cuda(call) assert_int_equal(driver.call, CUDA_SUCCESS)
#define assert_mmtune(call)                                                                                  \
    if ((call) != MMTUNE_OK) fail_msg("%s", mmtune_last_error())

static Gpu gpu;
static mmtune_library *library;
static CUdeviceptr a, b;
static float expected[PERIOD][N]; /* A's rows repeat, so the host's product is cheap */

/* What one stream of calls needs. */
typedef struct {
    CUstream stream;
    mmtune_args args;
    const mmtune_plan *plan;
    int failures;
} Lane;

static uint16_t bf16_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)(bits >> 16);
}

static float small_integer(int row, int k) {
    return (float)((uint32_t)(row * K + k + 1) * (uint32_t)(k + 7) * 2654435761U >> 29) - 4;
}

/* Row i holds the values of row `first + i % period`. Fractions make the order of a sum matter. */
static CUdeviceptr upload(int rows, int first, int period, bool fractions) {
    uint16_t *values = malloc((size_t)rows * K * sizeof *values);
    assert_non_null(values);
    for (int i = 0; i < rows * K; i++)
        values[i] =
            bf16_of(small_integer(first + i / K % period, i % K) / (fractions ? (float)(i % 997 + 1) : 1));
    CUdeviceptr pointer;
    assert_cuda(cuMemAlloc(&pointer, (size_t)rows * K * sizeof *values));
    assert_cuda(cuMemcpyHtoD(pointer, values, (size_t)rows * K * sizeof *values));
    assert_cuda(cuCtxSynchronize());
    free(values);
    return pointer;
}

static mmtune_plan *planned(int m) {
    mmtune_plan *plan;
    assert_mmtune(mmtune_plan_create(
        library, &(mmtune_problem){.m = m, .n = N, .k = K, .out_dtype = MMTUNE_FP32}, &plan));
    return plan;
}

static int set_up(void **state) {
    if (scratch_enter(state) != 0) return -1;
    Problem problem = problem_matmul(TUNED_M, N, K, "TN", DTYPE_BF16);
    problem.out_dtype = DTYPE_FP32;
    Entry entry = invented_entry(problem, &gpu, "tile_k=64 split_k=4 reduction=last", 2);
    save_entries(&entry, 1, "tuned.json");
    assert_contains(shell("mmtune bundle tuned.json -o bundle").output, "wrote 1 entry");
    assert_mmtune(mmtune_open("bundle", NULL, &library));
    mmtune_plan_destroy(planned(TUNED_M)); /* which gives this thread a context */
    a = upload(MAX_M, 0, PERIOD, false);
    b = upload(N, PERIOD, N, false);
    for (int i = 0; i < PERIOD * N; i++)
        for (int k = 0; k < K; k++)
            expected[i / N][i % N] += small_integer(i / N, k) * small_integer(PERIOD + i % N, k);
    return 0;
}

static int tear_down(void **state) {
    mmtune_close(library);
    return scratch_leave(state);
}

static Lane new_lane(const mmtune_plan *plan) {
    Lane lane = {.plan = plan};
    CUdeviceptr d, workspace;
    assert_cuda(cuStreamCreate(&lane.stream, CU_STREAM_NON_BLOCKING));
    assert_cuda(cuMemAlloc(&d, (MAX_M + 1) * N * sizeof(float)));
    assert_cuda(cuMemAlloc(&workspace, WORKSPACE_BYTES));
    assert_cuda(cuMemsetD8Async(workspace, 0xa5, WORKSPACE_BYTES, lane.stream));
    lane.args = (mmtune_args){.a = (void *)a,
                              .b = (void *)b,
                              .d = (void *)d,
                              .workspace = (void *)workspace,
                              .workspace_bytes = WORKSPACE_BYTES};
    assert_mmtune(mmtune_workspace_init(lane.args.workspace, WORKSPACE_BYTES, lane.stream));
    return lane;
}

static void clear_output(const Lane *lane, int m) {
    assert_cuda(cuMemsetD32Async((CUdeviceptr)lane->args.d, 0, (size_t)(m + 1) * N, lane->stream));
}

/* With the row after the last. */
static const float *download(const Lane *lane, int m) {
    static float d[(MAX_M + 1) * N];
    assert_cuda(cuStreamSynchronize(lane->stream));
    assert_cuda(cuMemcpyDtoH(d, (CUdeviceptr)lane->args.d, (size_t)(m + 1) * N * sizeof *d));
    return d;
}

static void assert_right(const Lane *lane, int m) {
    const float *d = download(lane, m);
    for (int i = 0; i < (m + 1) * N; i++)
        if (d[i] != (i < m * N ? expected[i / N % PERIOD][i % N] : 0))
            fail_msg("M=%d: D[%d,%d] is %g", m, i / N, i % N, d[i]);
}

static void sizes_across_the_range_are_right_on_one_workspace(void **state) {
    (void)state;
    Lane lane = new_lane(NULL);
    for (int m = 1; m <= MAX_M; m = m == MAX_M ? m + 1 : MIN(m + 1 + m / 8, MAX_M)) {
        mmtune_plan *plan = planned(m);
        clear_output(&lane, m);
        assert_mmtune(mmtune_run(plan, &lane.args, lane.stream));
        assert_right(&lane, m);
        mmtune_plan_destroy(plan);
    }
    assert_null(dlopen("libnvrtc.so.13", RTLD_LAZY | RTLD_NOLOAD));
}

static void *run_often(void *argument) {
    Lane *lane = argument; /* this thread has no context */
    for (int i = 0; i < 200; i++)
        lane->failures += mmtune_run(lane->plan, &lane->args, lane->stream) != MMTUNE_OK;
    return NULL;
}

static void threads_share_a_plan(void **state) {
    (void)state;
    mmtune_plan *plan = planned(TUNED_M);
    assert_int_equal(mmtune_plan_describe(plan)->match, MMTUNE_EXACT);
    Lane lanes[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        lanes[i] = new_lane(plan);
        clear_output(&lanes[i], TUNED_M);
    }
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_often, &lanes[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(lanes[i].failures, 0);
        assert_right(&lanes[i], TUNED_M);
    }
    mmtune_plan_destroy(plan);
}

static void a_graph_outlives_the_plan_that_was_made_during_its_capture(void **state) {
    (void)state;
    Lane lane = new_lane(NULL);
    mmtune_close(library); /* so that the kernel loads during the capture too */
    assert_mmtune(mmtune_open("bundle", NULL, &library));
    CUgraph graph;
    CUgraphExec exec;
    assert_cuda(cuStreamBeginCapture(lane.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    mmtune_plan *plan = planned(TUNED_M);
    for (int call = 0; call < 3; call++)
        assert_mmtune(mmtune_run(plan, &lane.args, lane.stream));
    assert_cuda(cuStreamEndCapture(lane.stream, &graph));
    mmtune_plan_destroy(plan);
    assert_cuda(cuGraphInstantiateWithFlags(&exec, graph, 0));
    for (int replay = 0; replay < 3; replay++) {
        clear_output(&lane, TUNED_M);
        assert_cuda(cuGraphLaunch(exec, lane.stream));
        assert_right(&lane, TUNED_M);
    }
    assert_cuda(cuGraphExecDestroy(exec));
    assert_cuda(cuGraphDestroy(graph));
}

static void a_plan_gives_the_same_bits_and_refuses_a_misaligned_pointer(void **state) {
    (void)state;
    static float first[TUNED_M * N];
    mmtune_plan *plan = planned(TUNED_M);
    Lane lane = new_lane(plan);
    lane.args.a = (void *)upload(TUNED_M, 0, TUNED_M, true);
    for (int run = 0; run < 50; run++) {
        clear_output(&lane, TUNED_M);
        assert_mmtune(mmtune_run(plan, &lane.args, lane.stream));
        if (run == 0) memcpy(first, download(&lane, TUNED_M), sizeof first);
        assert_memory_equal(download(&lane, TUNED_M), first, sizeof first);
    }
    assert_true(first[0] != 0);
    lane.args.a = (void *)(a + 2);
    assert_int_equal(mmtune_run(plan, &lane.args, lane.stream), MMTUNE_INVALID);
    assert_memory_equal(download(&lane, TUNED_M), first, sizeof first);
    mmtune_plan_destroy(plan);
}

int main(void) {
    Error err;
    if (!gpu_query(0, &gpu, &err)) {
        printf("skipped: %s\n", err.text);
        return 77;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_across_the_range_are_right_on_one_workspace),
        cmocka_unit_test(threads_share_a_plan),
        cmocka_unit_test(a_graph_outlives_the_plan_that_was_made_during_its_capture),
        cmocka_unit_test(a_plan_gives_the_same_bits_and_refuses_a_misaligned_pointer),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
