/* Plans in company: beside a kernel that holds most SMs, after one that writes late, replayed from a graph,
 * and on several streams. Each scene runs for every way of combining splits. */
#include "base/clock.h"
#include "base/numbers.h"
#include "measure/check.h"
#include "tests/support/gpu_test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FREE_SMS = 4, MAX_SMS = 1024, REPLAYS = 1000, STREAMS = 3, REPEATS = 30 };

#define WGMMA "family=wgmma cluster_m=1 cluster_n=1 "

typedef struct {
    const char *pins;
    enum { ALIGNED, ODD_N, ODD_K } shape;
} Subject;

static const Subject subjects[] = {
    {WGMMA "split_k=4 reduction=serial grid=tiles pdl=early", ALIGNED},
    {WGMMA "split_k=4 reduction=last grid=persistent cluster_k=1 pdl=late", ALIGNED},
    {WGMMA "split_k=4 reduction=atomic pdl=early", ALIGNED},
    {WGMMA "split_k=4 reduction=last cluster_k=1 pdl=early load_a=repack", ALIGNED},
    {WGMMA "split_k=2 reduction=cluster pdl=early", ALIGNED},
    {WGMMA "grid=stream_k pdl=early", ALIGNED},
    {WGMMA "split_k=4 reduction=separate cluster_k=1 pdl=early", ALIGNED},
    {WGMMA "split_k=3 reduction=separate cluster_k=1 smem_epilogue=output pdl=exit", ALIGNED},
    {WGMMA "split_k=2 reduction=separate cluster_k=1 pdl=exit interleave=off", ODD_K},
    {WGMMA "split_k=4 reduction=serial pdl=exit", ALIGNED},
    {WGMMA "split_k=1 interleave=on grid=persistent pdl=early", ODD_N},
    {WGMMA "split_k=2 reduction=last cluster_k=1 interleave=on pdl=exit", ODD_N},
    {WGMMA "split_k=1 interleave=on grid=tiles pdl=exit", ODD_K},
    {WGMMA "split_k=3 reduction=serial interleave=on blocks_per_sm=1 pdl=early", ODD_K},
    {"family=mma split_k=4 reduction=serial pdl=early", ALIGNED},
    {"family=mma split_k=4 reduction=atomic pdl=late", ALIGNED},
    {"family=mma split_k=4 reduction=separate cluster_k=1 pdl=early", ALIGNED},
    {"family=mma split_k=3 reduction=last cluster_k=1 tile_n=64 pdl=exit", ODD_K},
    {"family=simt split_k=4 reduction=serial thread_m=8 thread_n=8 blocks_per_sm=2 pdl=early", ALIGNED},
    {"family=simt split_k=4 reduction=last cluster_k=1 pdl=exit", ODD_N},
    {"family=simt split_k=4 reduction=separate cluster_k=1 pdl=early", ALIGNED},
};

/* Both wait a bounded time, in clock cycles. */
static const char hog_source[] =
    "extern \"C\" __global__ void kernel(volatile int *flags) {\n"
    "    long long start = clock64();\n"
    "    flags[1 + blockIdx.x] = 1;\n"
    "    while (!flags[0] && clock64() - start < 4000000000ll) __nanosleep(20000);\n"
    "}\n";
static const char late_source[] =
    "extern \"C\" __global__ void kernel(uint4 *to, const uint4 *from, long long count) {\n"
    "#if __CUDA_ARCH__ >= 900\n"
    "    asm volatile(\"griddepcontrol.launch_dependents;\");\n"
    "#endif\n"
    "    for (long long start = clock64(); clock64() - start < 1000000;) {}\n"
    "    for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)\n"
    "        to[i] = from[i];\n"
    "}\n";

typedef struct {
    Testbed bed;
    CUfunction hog, late;
    CUstream streams[STREAMS];
    CUdeviceptr spares[STREAMS]; /* each a workspace, then room for a set */
    volatile int *flags;         /* the hog's: stop, then one for each block that has started */
    CUdeviceptr device_flags;
    CUgraphExec graph;
    CUdeviceptr result; /* what copy_result delivers */
} Stage;

typedef bool Enqueue(void *stage, const Call *call, CUstream stream, Error *err);

static bool run_plan(void *stage, const Call *call, CUstream stream, Error *err) {
    return plan_run(((Stage *)stage)->bed.candidate.loaded, call, stream, err);
}

static bool expect_right(Stage *stage, Enqueue *enqueue, Error *err) {
    Runner runner = {enqueue, stage, stage->bed.candidate.plan.workspace_bytes, NO_SUSPECT};
    Verdict verdict;
    return check_exact(&stage->bed.operands, &runner, &verdict, err) &&
           (!verdict.wrong || error_set(err, ERR_INTERNAL, "%s", verdict.reason));
}

static CUdeviceptr spare_set(const Stage *stage, int index) {
    return stage->spares[index] + DEFAULT_WORKSPACE_BYTES;
}

static bool alone(Stage *stage, Error *err) {
    return expect_right(stage, run_plan, err);
}

/* The hog takes all of an SM's shared memory, so nothing of ours fits beside it. */
static bool start_hog(Stage *stage, Error *err) {
    const Gpu *gpu = &stage->bed.rig.gpu;
    int blocks = gpu->sm_count - FREE_SMS;
    for (int i = 0; i <= blocks; i++)
        stage->flags[i] = 0;
    void *parameters[] = {&stage->device_flags};
    if (!DRIVER_CALL(err, cuLaunchKernel, stage->hog, (unsigned)blocks, 1, 1, 1, 1, 1,
                     (unsigned)gpu->smem_per_block, stage->streams[0], parameters, NULL))
        return false;
    double deadline = clock_seconds() + 2;
    for (int i = 1; i <= blocks; i++)
        while (!stage->flags[i])
            if (clock_seconds() > deadline) return error_set(err, ERR_INTERNAL, "the hog did not start");
    return true;
}

static bool beside_a_hog(Stage *stage, Error *err) {
    /* The free SMs may not make up a cluster, and then waiting for the hog is right. */
    bool may_wait = stage->bed.candidate.plan.config.reduction == REDUCTION_CLUSTER;
    if (may_wait) return true;
    bool ok = start_hog(stage, err) && expect_right(stage, run_plan, err) &&
              (driver.cuStreamQuery(stage->streams[0]) == CUDA_ERROR_NOT_READY ||
               error_set(err, ERR_INTERNAL, "it finished only after the hog had left"));
    stage->flags[0] = 1;
    driver.cuStreamSynchronize(stage->streams[0]);
    return ok;
}

/* Inputs read too early are poison, and output written too early is poisoned again. */
static bool run_after_late_writer(void *self, const Call *call, CUstream stream, Error *err) {
    Stage *stage = self;
    Span set = {stage->bed.operands.sets, stage->bed.operands.set_bytes};
    CUdeviceptr saved = spare_set(stage, 0);
    long long words = set.bytes / 16;
    void *parameters[] = {&set.address, &saved, &words};
    return DRIVER_CALL(err, cuMemcpyDtoDAsync, saved, set.address, (size_t)set.bytes, stream) &&
           rig_set(&stage->bed.rig, set, POISON_BYTE, err) &&
           DRIVER_CALL(err, cuLaunchKernel, stage->late, 16, 1, 1, 256, 1, 1, 0, stream, parameters, NULL) &&
           run_plan(stage, call, stream, err);
}

static bool after_a_late_writer(Stage *stage, Error *err) {
    return expect_right(stage, run_after_late_writer, err);
}

static bool run_graph(void *stage, const Call *call, CUstream stream, Error *err) {
    (void)call;
    return DRIVER_CALL(err, cuGraphLaunch, ((Stage *)stage)->graph, stream);
}

/* The graph's first call, on other data, leaves the workspace as a real predecessor would. */
static bool from_a_graph(Stage *stage, Error *err) {
    CUstream stream = stage->bed.rig.stream;
    Call first = operands_call(&stage->bed.operands, SET_NORMAL),
         second = operands_call(&stage->bed.operands, SET_EXACT);
    CUgraph captured = NULL;
    if (!DRIVER_CALL(err, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL)) return false;
    bool ok = run_plan(stage, &first, stream, err) && run_plan(stage, &second, stream, err);
    CUresult ended = driver.cuStreamEndCapture(stream, &captured);
    if (!ok || !driver_check(ended, "cuStreamEndCapture", err) ||
        !DRIVER_CALL(err, cuGraphInstantiateWithFlags, &stage->graph, captured, 0))
        return false;
    for (int i = 0; ok && i < REPLAYS; i++)
        ok = expect_right(stage, run_graph, err) || error_context(err, "replay %d", i);
    driver.cuGraphExecDestroy(stage->graph);
    driver.cuGraphDestroy(captured);
    return ok;
}

static size_t output_bytes(const Stage *stage) {
    return (size_t)matrix_size(&stage->bed.operands.formula.operands[PTR_D]) *
           (size_t)dtype_bytes(stage->bed.operands.problem.out_dtype);
}

static bool copy_result(void *self, const Call *call, CUstream stream, Error *err) {
    const Stage *stage = self;
    return DRIVER_CALL(err, cuMemcpyDtoDAsync, call->pointers[PTR_D], stage->result, output_bytes(stage),
                       stream);
}

static bool on_three_streams(Stage *stage, Error *err) {
    for (int i = 0; i < STREAMS; i++)
        if (!DRIVER_CALL(err, cuMemsetD8Async, spare_set(stage, i), POISON_BYTE, output_bytes(stage),
                         stage->streams[i]))
            return false;
    for (int i = 0; i < STREAMS * REPEATS; i++) {
        Call call = operands_call(&stage->bed.operands, SET_EXACT);
        call.pointers[PTR_WORKSPACE] = stage->spares[i % STREAMS];
        call.pointers[PTR_D] = spare_set(stage, i % STREAMS);
        if (!run_plan(stage, &call, stage->streams[i % STREAMS], err)) return false;
    }
    for (int i = 0; i < STREAMS; i++) {
        stage->result = spare_set(stage, i);
        if (!DRIVER_CALL(err, cuStreamSynchronize, stage->streams[i]) ||
            !expect_right(stage, copy_result, err))
            return false;
    }
    return true;
}

static bool gives_the_same_bits(Stage *stage, Error *err) {
    if (!config_is_reproducible(&stage->bed.candidate.plan.config)) return true;
    Call call = operands_call(&stage->bed.operands, SET_NORMAL);
    CompareArgs checksum = operands_comparison(&stage->bed.operands, SET_NORMAL);
    checksum.inputs = checksum.output;
    checksum.output.bytes = 0;
    Findings first = {0}, later = {0};
    for (int i = 0; i < REPEATS; i++) {
        if (!run_plan(stage, &call, stage->bed.rig.stream, err) ||
            !operands_judge(&stage->bed.operands, HELPER_AUDIT, &checksum, i ? &later : &first, err))
            return false;
        if (i > 0 && later.input_checksum != first.input_checksum)
            return error_set(err, ERR_INTERNAL, "run %d differs", i);
    }
    return true;
}

static const struct {
    const char *name;
    bool (*play)(Stage *stage, Error *err);
} scenes[] = {
    {"alone", alone},
    {"beside a hog", beside_a_hog},
    {"after a late writer", after_a_late_writer},
    {"from a graph", from_a_graph},
    {"on three streams", on_three_streams},
    {"same bits", gives_the_same_bits},
};

/* An fp32 output hides no difference in the sums. */
static Problem problem_for(const Subject *subject) {
    bool is_simt = strstr(subject->pins, "simt");
    int64_t n = 1096 + (subject->shape == ODD_N), k = (is_simt ? 520 : 2056) + (subject->shape == ODD_K);
    Problem problem =
        problem_matmul(1008, n, k, subject->shape == ODD_K ? "TT" : "TN", is_simt ? DTYPE_FP32 : DTYPE_BF16);
    problem.out_dtype = DTYPE_FP32;
    problem.alpha = 2;
    problem.beta = 0.5F;
    return problem;
}

static bool play_all(Stage *stage, const Case *test, Error *err) {
    bool ok = testbed_open(&stage->bed, test, &gpu_test_options, err);
    for (int i = 0; ok && i < COUNT_OF(scenes); i++)
        ok = scenes[i].play(stage, err) || error_context(err, "%s", scenes[i].name);
    return ok;
}

static bool set_stage(Stage *stage, Error *err) {
    const Gpu *gpu = &stage->bed.rig.gpu;
    void *flags = NULL;
    if (!testbed_create(&stage->bed, err) || !gpu_test_kernel(hog_source, gpu->arch, &stage->hog, err) ||
        !gpu_test_kernel(late_source, gpu->arch, &stage->late, err) ||
        !DRIVER_CALL(err, cuFuncSetAttribute, stage->hog, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     gpu->smem_per_block) ||
        !DRIVER_CALL(err, cuMemHostAlloc, &flags, MAX_SMS * sizeof(int), CU_MEMHOSTALLOC_DEVICEMAP) ||
        !DRIVER_CALL(err, cuMemHostGetDevicePointer, &stage->device_flags, flags, 0))
        return false;
    stage->flags = flags;
    for (int i = 0; i < STREAMS; i++)
        if (!DRIVER_CALL(err, cuStreamCreate, &stage->streams[i], CU_STREAM_NON_BLOCKING) ||
            !DRIVER_CALL(err, cuMemAlloc, &stage->spares[i], 2 * (size_t)DEFAULT_WORKSPACE_BYTES) ||
            !workspace_init(stage->spares[i], DEFAULT_WORKSPACE_BYTES, stage->streams[i], err))
            return false;
    return true;
}

static bool cast(const Gpu *gpu, const char *word, Case *cases, int *count, Error *err) {
    Wish wishes[COUNT_OF(subjects)];
    for (const Subject *subject = subjects; subject < subjects + COUNT_OF(subjects); subject++)
        if (strstr(subject->pins, word)) wishes[(*count)++] = (Wish){problem_for(subject), subject->pins};
    return gpu_test_cases(wishes, count, gpu, cases, err);
}

/* An argument keeps only the subjects that have it. */
int main(int argc, char **argv) {
    static Stage stage;
    static Case cases[COUNT_OF(subjects)];
    Error err;
    int count = 0, ran = 0, failures = 0;
    if (!set_stage(&stage, &err) || !cast(&stage.bed.rig.gpu, argc > 1 ? argv[1] : "", cases, &count, &err))
        return gpu_test_unavailable(&err);
    for (; ran < count && !stage.bed.health.lost; ran++) {
        if (play_all(&stage, &cases[ran], &err)) continue;
        failures++;
        printf("FAIL %s | %s\n", err.text, case_arguments(&cases[ran]).text);
        fflush(stdout);
    }
    printf("%d of %d subjects ran in %d scenes each: %d failed\n", ran, count, COUNT_OF(scenes), failures);
    return failures == 0 && ran > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
