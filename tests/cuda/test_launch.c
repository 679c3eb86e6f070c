/* What running a plan asks of the driver, with a driver that only takes notes. */
#include "engine/cuda/launch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static struct {
    int encodes, launches, resident_clusters, cluster;
    bool pdl;
    CUstream stream;
    KernelArgs args;
} seen;

static CUresult encode(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                       const cuuint64_t *extent, const cuuint64_t *strides, const cuuint32_t *box,
                       const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                       CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    (void)rank, (void)box, (void)steps, (void)interleave, (void)promotion, (void)fill;
    seen.encodes++;
    *map = (CUtensorMap){{(uint64_t)address, extent[0], strides[0], type, swizzle}};
    return CUDA_SUCCESS;
}

static CUresult replace_address(CUtensorMap *map, void *address) {
    map->opaque[0] = (uint64_t)address;
    return CUDA_SUCCESS;
}

static CUresult resident_blocks(int *count, CUfunction function, int threads, size_t smem_bytes) {
    (void)function, (void)threads, (void)smem_bytes;
    *count = 1;
    return CUDA_SUCCESS;
}

static CUresult resident_clusters(int *count, CUfunction function, const CUlaunchConfig *config) {
    (void)function, (void)config;
    *count = seen.resident_clusters;
    return CUDA_SUCCESS;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra) {
    (void)function, (void)extra;
    seen.launches++;
    seen.stream = config->hStream;
    seen.args = *(KernelArgs *)parameters[0];
    for (const CUlaunchAttribute *at = config->attrs; at < config->attrs + config->numAttrs; at++) {
        if (at->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) seen.cluster = (int)at->value.clusterDim.x;
        if (at->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            seen.pdl = at->value.programmaticStreamSerializationAllowed;
    }
    return CUDA_SUCCESS;
}

static const LoadedKernel kernels[MAX_PLAN_KERNELS];
static const Call valid_call = {
    .pointers =
        {[PTR_A] = 0x1010, [PTR_B] = 0x2000, [PTR_D] = 0x3000, [PTR_BIAS] = 0x4000, [PTR_WORKSPACE] = 0x5000},
    .alpha = 1,
};

/* A plan with tensor maps, a cluster, a workspace and a bias. */
static int set_up(void **state) {
    static Plan plan;
    memset(&seen, 0, sizeof seen);
    seen.resident_clusters = 1;
    driver = (Driver){.cuTensorMapEncodeTiled = encode,
                      .cuTensorMapReplaceAddress = replace_address,
                      .cuOccupancyMaxActiveBlocksPerMultiprocessor = resident_blocks,
                      .cuOccupancyMaxActiveClusters = resident_clusters,
                      .cuLaunchKernelEx = launch};
    Problem problem = problem_matmul(512, 512, 1024, "TN", DTYPE_BF16);
    problem.epilogue = (Epilogue){1, {STEP_BIAS}};
    const char *text = "family=wgmma tile_m=128 tile_n=128 tile_k=64 stages=4 cluster_m=2 split_k=2 "
                       "reduction=last pdl=early";
    Config config;
    Gpu gpu;
    Error err;
    *state = &plan;
    if (!gpu_named("h100", &gpu, &err) || !config_parse(text, &config, &err) ||
        !plan_create(&problem, &config, &gpu, &(PlanOptions){.workspace_limit = DEFAULT_WORKSPACE_BYTES},
                     &plan, &err))
        fail_msg("%s", err.text);
    return 0;
}

static int tear_down(void **state) {
    plan_destroy(*state);
    return 0;
}

static void each_call_patches_maps_encoded_once(void **state) {
    Error err;
    LoadedPlan *loaded = plan_load(*state, kernels, &err);
    int encodes = seen.encodes;
    for (Call call = valid_call; seen.launches < 2; call.pointers[PTR_A] += 0x100000) {
        assert_true(plan_run(loaded, &call, CU_STREAM_PER_THREAD, &err));
        const uint64_t a_map[] = {call.pointers[PTR_A], 1024, 2048, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
                                  CU_TENSOR_MAP_SWIZZLE_128B};
        assert_memory_equal(seen.args.maps[MAP_A], a_map, sizeof a_map);
        assert_int_equal(seen.args.maps[MAP_B][0], call.pointers[PTR_B]);
        assert_int_equal(seen.args.pointers[PTR_BIAS], call.pointers[PTR_BIAS]);
    }
    assert_int_equal(seen.encodes, encodes);
    assert_int_equal(seen.cluster, 2);
    assert_true(seen.pdl);
    assert_ptr_equal(seen.stream, CU_STREAM_PER_THREAD);
    plan_unload(loaded);
}

static void expect_refusal(const LoadedPlan *loaded, const Call *call, const char *reason) {
    Error err;
    assert_false(plan_run(loaded, call, NULL, &err));
    assert_int_equal(err.kind, ERR_INPUT);
    assert_non_null(strstr(err.text, reason));
    assert_int_equal(seen.launches, 0);
}

static void a_bad_call_launches_nothing(void **state) {
    Error err;
    LoadedPlan *loaded = plan_load(*state, kernels, &err);
    for (int pointer = 0; pointer < PTR_COUNT; pointer++) {
        Call call = valid_call;
        if (!call.pointers[pointer]) continue;
        call.pointers[pointer] += pointer == PTR_WORKSPACE ? 128 : 8;
        expect_refusal(loaded, &call, "must be aligned");
        call.pointers[pointer] = 0;
        expect_refusal(loaded, &call, "is null");
    }
    Call call = valid_call;
    call.beta = 1;
    expect_refusal(loaded, &call, "made for beta = 0");
    plan_unload(loaded);
}

static void a_cluster_that_does_not_fit_is_illegal(void **state) {
    Error err;
    seen.resident_clusters = 0;
    assert_null(plan_load(*state, kernels, &err));
    assert_int_equal(err.kind, ERR_ILLEGAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_call_patches_maps_encoded_once, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_bad_call_launches_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cluster_that_does_not_fit_is_illegal, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
