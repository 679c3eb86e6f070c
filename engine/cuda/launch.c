/* Loading does all that does not depend on a call's pointers, so that running is a copy, a patch of each
 * tensor map's address, and the launch. */
#include "engine/cuda/launch.h"

#include "base/numbers.h"
#include "engine/generate.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    CUtensorMap maps[MAP_COUNT]; /* at a placeholder address */
    CUfunction function;
    CUlaunchConfig config; /* without a stream */
    CUlaunchAttribute attributes[2];
} LoadedLaunch;

struct LoadedPlan {
    const Plan *plan;
    int align[PTR_COUNT]; /* bytes; 0 for a pointer that the plan does not use */
    LoadedLaunch launches[];
};

/* Lets every plan use all the shared memory and the largest clusters. One carve-out for all kernels lets
 * neighbours in a stream share an SM. */
static bool lift_limits(CUfunction function, int arch, Error *err) {
    CUdevice device;
    int limit, fixed;
    return DRIVER_CALL(err, cuCtxGetDevice, &device) &&
           DRIVER_CALL(err, cuDeviceGetAttribute, &limit,
                       CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device) &&
           DRIVER_CALL(err, cuFuncGetAttribute, &fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function) &&
           DRIVER_CALL(err, cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       limit - fixed) &&
           DRIVER_CALL(err, cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                       CU_SHAREDMEM_CARVEOUT_MAX_SHARED) &&
           (arch < 90 || DRIVER_CALL(err, cuFuncSetAttribute, function,
                                     CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
}

bool kernel_load(const KernelSpec *spec, const void *image, LoadedKernel *kernel, Error *err) {
    *kernel = (LoadedKernel){0};
    if (!driver_load(err)) return false;
    if (DRIVER_CALL(err, cuModuleLoadData, &kernel->module, image) &&
        DRIVER_CALL(err, cuModuleGetFunction, &kernel->function, kernel->module, kernel_name(spec)) &&
        lift_limits(kernel->function, spec->arch, err))
        return true;
    kernel_unload(kernel);
    return error_context(err, "loading %s for sm_%d", kernel_name(spec), spec->arch);
}

void kernel_unload(LoadedKernel *kernel) {
    if (kernel->module) driver.cuModuleUnload(kernel->module);
    *kernel = (LoadedKernel){0};
}

static CUtensorMapDataType map_type(const TensorMap *map) {
    switch (map->dtype) {
    case DTYPE_BF16: return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case DTYPE_FP16: return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case DTYPE_FP32:
        return map->round_to_tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    default: return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    }
}

static bool map_encode(const TensorMap *map, CUtensorMap *encoded, Error *err) {
    static const CUtensorMapSwizzle swizzles[] = {[32 / 32] = CU_TENSOR_MAP_SWIZZLE_32B,
                                                  [64 / 32] = CU_TENSOR_MAP_SWIZZLE_64B,
                                                  [128 / 32] = CU_TENSOR_MAP_SWIZZLE_128B};
    static const CUtensorMapL2promotion promotions[] = {CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                                        CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                                                        CU_TENSOR_MAP_L2_PROMOTION_L2_256B};
    /* No more aligned than a call's address has to be, so that the encoding cannot assume more. */
    void *placeholder = (void *)16;
    const cuuint64_t *extent = (const cuuint64_t *)map->extent,
                     *strides = (const cuuint64_t *)map->stride_bytes;
    const cuuint32_t box[] = {(cuuint32_t)map->box[0], (cuuint32_t)map->box[1], 1}, steps[] = {1, 1, 1};
    return DRIVER_CALL(err, cuTensorMapEncodeTiled, encoded, map_type(map), 3, placeholder, extent, strides,
                       box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzles[map->swizzle_bytes / 32],
                       promotions[map->promotion_bytes / 128], CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) ||
           error_context(err, "%s tensor map of %lux%lux%lu, strides %lu and %lu B, box %ux%u, swizzle %d B",
                         dtype_names[map->dtype], extent[0], extent[1], extent[2], strides[0], strides[1],
                         box[0], box[1], map->swizzle_bytes);
}

static bool check_fit(const Launch *launch, const LoadedLaunch *loaded, Error *err) {
    int resident;
    if (!DRIVER_CALL(err, cuOccupancyMaxActiveBlocksPerMultiprocessor, &resident, loaded->function,
                     launch->threads, (size_t)launch->smem_bytes))
        return false;
    if (resident > 0 && launch->cluster > 1) {
        CUresult result = driver.cuOccupancyMaxActiveClusters(&resident, loaded->function, &loaded->config);
        if (result == CUDA_ERROR_INVALID_CLUSTER_SIZE)
            resident = 0;
        else if (!driver_check(result, "cuOccupancyMaxActiveClusters", err))
            return false;
    }
    return resident > 0 || error_set(err, ERR_ILLEGAL,
                                     "the GPU cannot hold %d block(s) of %d threads and %d B shared together",
                                     launch->cluster, launch->threads, launch->smem_bytes);
}

static bool launch_load(const Launch *launch, CUfunction function, LoadedLaunch *loaded, Error *err) {
    *loaded = (LoadedLaunch){
        .function = function,
        .config = {.gridDimX = (unsigned)launch->blocks,
                   .gridDimY = 1,
                   .gridDimZ = 1,
                   .blockDimX = (unsigned)launch->threads,
                   .blockDimY = 1,
                   .blockDimZ = 1,
                   .sharedMemBytes = (unsigned)launch->smem_bytes,
                   .attrs = loaded->attributes},
    };
    if (launch->cluster > 1)
        loaded->attributes[loaded->config.numAttrs++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                .value.clusterDim = {(unsigned)launch->cluster, 1, 1}};
    if (!check_fit(launch, loaded, err)) return false;
    if (launch->pdl)
        loaded->attributes[loaded->config.numAttrs++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};
    for (int slot = 0; slot < MAP_COUNT; slot++)
        if (launch->maps[slot].used && !map_encode(&launch->maps[slot], &loaded->maps[slot], err))
            return false;
    return true;
}

/* The alignment that a plan assumes of a pointer, or 0 if it never touches it. */
static int pointer_align(const Plan *plan, Pointer pointer) {
    const Problem *problem = &plan->problem;
    const Epilogue *epilogue = &problem->epilogue;
    bool matmul = problem->kind == PROBLEM_MATMUL;
    if (plan->launch_count == 0) return 0;
    switch (pointer) {
    case PTR_A: return (matmul ? problem->k > 0 : problem->m > 0 && problem->n > 0) ? problem->a.align : 0;
    case PTR_B: return problem->k > 0 ? problem->b.align : 0;
    case PTR_C: return matmul && problem->beta != 0 ? problem->c.align : 0;
    case PTR_D: return problem->d.align;
    case PTR_BIAS: return epilogue_has(epilogue, STEP_BIAS) ? problem->c.align : 0;
    case PTR_RESIDUAL: return epilogue_has(epilogue, STEP_RESIDUAL) ? problem->c.align : 0;
    case PTR_ROW_SCALE: return epilogue_has(epilogue, STEP_ROW_SCALE) ? 4 : 0;
    case PTR_COL_SCALE: return epilogue_has(epilogue, STEP_COL_SCALE) ? MAX(problem->c.align, 4) : 0;
    case PTR_A_SCALE:
    case PTR_B_SCALE: return epilogue_has(epilogue, STEP_TENSOR_SCALE) ? 4 : 0;
    default: return plan->workspace_bytes > 0 ? WORKSPACE_ALIGN : 0;
    }
}

LoadedPlan *plan_load(const Plan *plan, const LoadedKernel *kernels, Error *err) {
    size_t size = sizeof(LoadedPlan) + (size_t)plan->launch_count * sizeof(LoadedLaunch);
    LoadedPlan *loaded = aligned_alloc(alignof(LoadedPlan), size);
    if (!loaded) {
        error_format(err, ERR_SYSTEM, "out of memory for %d launches", plan->launch_count);
        return NULL;
    }
    loaded->plan = plan;
    for (Pointer pointer = 0; pointer < PTR_COUNT; pointer++)
        loaded->align[pointer] = pointer_align(plan, pointer);
    for (int i = 0; i < plan->launch_count; i++) {
        const Launch *launch = &plan->launches[i];
        if (launch_load(launch, kernels[launch->kernel].function, &loaded->launches[i], err)) continue;
        free(loaded);
        return NULL;
    }
    return loaded;
}

void plan_unload(LoadedPlan *loaded) {
    free(loaded);
}

static bool check_pointer(Pointer pointer, uint64_t address, int align, Error *err) {
    static const char *const names[PTR_COUNT] = {
        "A", "B", "C", "D", "bias", "residual", "row_scale", "col_scale", "a_scale", "b_scale", "workspace"};
    if (address == 0) return error_set(err, ERR_INPUT, "the %s pointer is null", names[pointer]);
    return (address & (uint64_t)(align - 1)) == 0 ||
           error_set(err, ERR_INPUT, "the %s pointer, %#lx, must be aligned to %d bytes", names[pointer],
                     address, align);
}

static bool check_call(const LoadedPlan *loaded, const Call *call, Error *err) {
    const Problem *problem = &loaded->plan->problem;
    if (problem->kind == PROBLEM_MATMUL && (call->beta == 0) != (problem->beta == 0))
        return error_set(err, ERR_INPUT, "beta is %g, but the plan was made for %s", call->beta,
                         problem->beta == 0 ? "beta = 0" : "a nonzero beta");
    for (Pointer pointer = 0; pointer < PTR_COUNT; pointer++)
        if (loaded->align[pointer] &&
            !check_pointer(pointer, call->pointers[pointer], loaded->align[pointer], err))
            return false;
    return true;
}

static bool launch_run(const Plan *plan, const Launch *launch, const LoadedLaunch *loaded, const Call *call,
                       CUstream stream, Error *err) {
    alignas(CUtensorMap) KernelArgs args;
    launch_bind(plan, launch, call, &args);
    for (int slot = 0; slot < MAP_COUNT; slot++) {
        if (!launch->maps[slot].used) continue;
        CUtensorMap *map = memcpy(args.maps[slot], &loaded->maps[slot], sizeof *map);
        void *address = (void *)address_resolve(launch->maps[slot].address, call);
        if (!DRIVER_CALL(err, cuTensorMapReplaceAddress, map, address)) return false;
    }
    CUlaunchConfig config = loaded->config;
    config.hStream = stream;
    return DRIVER_CALL(err, cuLaunchKernelEx, &config, loaded->function, (void *[]){&args}, NULL) ||
           error_context(err, "launching %d blocks of %d threads and %d B shared in clusters of %d",
                         launch->blocks, launch->threads, launch->smem_bytes, launch->cluster);
}

bool plan_run(const LoadedPlan *loaded, const Call *call, CUstream stream, Error *err) {
    const Plan *plan = loaded->plan;
    if (!check_call(loaded, call, err)) return false;
    for (int i = 0; i < plan->launch_count; i++)
        if (!launch_run(plan, &plan->launches[i], &loaded->launches[i], call, stream, err)) return false;
    return true;
}

bool workspace_init(CUdeviceptr workspace, int64_t bytes, CUstream stream, Error *err) {
    if (bytes <= 0) return true;
    return check_pointer(PTR_WORKSPACE, workspace, WORKSPACE_ALIGN, err) && driver_load(err) &&
           DRIVER_CALL(err, cuMemsetD8Async, workspace, 0, (size_t)MIN(bytes, WORKSPACE_COUNTER_BYTES),
                       stream);
}
