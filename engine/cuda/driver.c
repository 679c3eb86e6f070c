#include "engine/cuda/driver.h"

#include "base/numbers.h"

#include <pthread.h>

Driver driver;
static Error load_error; /* ERR_NONE once the driver is loaded */

void driver_error_format(CUresult result, const char *call, Error *err) {
    const char *name = NULL, *text = NULL;
    driver.cuGetErrorName(result, &name);
    driver.cuGetErrorString(result, &text);
    if (name && text)
        error_format(err, ERR_CUDA, "%s: %s (%s)", call, text, name);
    else
        error_format(err, ERR_CUDA, "%s: error %d", call, result);
}

static void load_once(void) {
    if (DYNLIB_LOAD("libcuda.so.1", DRIVER_FUNCTIONS, &driver, &load_error) &&
        DRIVER_CALL(&load_error, cuInit, 0))
        return;
    error_format(&load_error, ERR_MISSING, "no NVIDIA GPU with a CUDA %d driver was found: %s",
                 CUDA_VERSION / 1000, load_error.text);
}

bool driver_load(Error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (load_error.kind != ERR_NONE) *err = load_error;
    return load_error.kind == ERR_NONE;
}

bool gpu_query(CUdevice device, Gpu *gpu, Error *err) {
    *gpu = (Gpu){0};
    int major, minor, l2_bytes, clock_khz, memory_khz, bus_bits;
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } queries[] = {
        {&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&gpu->sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&gpu->smem_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {&gpu->smem_per_sm, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
        {&gpu->threads_per_sm, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
        {&l2_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
        {&clock_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
        {&memory_khz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
        {&bus_bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
    };
    size_t memory_bytes;
    if (!driver_load(err) || !DRIVER_CALL(err, cuDeviceGetName, gpu->model, sizeof gpu->model - 1, device) ||
        !DRIVER_CALL(err, cuDeviceTotalMem, &memory_bytes, device))
        return false;
    for (int i = 0; i < COUNT_OF(queries); i++)
        if (!DRIVER_CALL(err, cuDeviceGetAttribute, queries[i].value, queries[i].attribute, device))
            return false;

    gpu->arch = major * 10 + minor;
    gpu->l2_bytes = l2_bytes;
    gpu->memory_bytes = (int64_t)memory_bytes;
    gpu->clock_mhz = clock_khz * 1e-3;
    gpu_set_rates(gpu, 2 * (memory_khz * 1e-9) * bus_bits / 8); /* two transfers a clock */
    return true;
}
