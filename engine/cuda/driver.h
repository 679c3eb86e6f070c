/* The CUDA Driver API, loaded at run time. */
#pragma once

#include "base/dynlib.h"
#include "engine/gpu.h"

#include <cuda.h>

/* clang-format off */
#define DRIVER_FUNCTIONS(X)                                                                                  \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString)                                    \
    X(cuDeviceGet) X(cuDeviceGetCount) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem)        \
    X(cuDeviceGetPCIBusId) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease)                          \
    X(cuCtxGetCurrent) X(cuCtxSetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuCtxGetDevice)           \
    X(cuCtxGetId) X(cuCtxSynchronize)                                                                        \
    X(cuMemAlloc) X(cuMemFree) X(cuMemGetInfo) X(cuMemAllocHost) X(cuMemFreeHost) X(cuMemHostAlloc)          \
    X(cuMemHostGetDevicePointer) X(cuPointerGetAttribute)                                                    \
    X(cuMemcpyHtoD) X(cuMemcpyDtoH) X(cuMemcpyDtoD)                                                          \
    X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync)                                           \
    X(cuMemsetD8) X(cuMemsetD8Async) X(cuMemsetD32) X(cuMemsetD32Async)                                      \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamQuery) X(cuStreamWaitEvent)        \
    X(cuStreamGetId) X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuStreamIsCapturing)                    \
    X(cuStreamGetCaptureInfo) X(cuThreadExchangeStreamCaptureMode)                                           \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventRecordWithFlags) X(cuEventQuery)            \
    X(cuEventSynchronize) X(cuEventElapsedTime)                                                              \
    X(cuGraphInstantiateWithFlags) X(cuGraphUpload) X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy) \
    X(cuGraphGetNodes) X(cuUserObjectCreate) X(cuUserObjectRelease) X(cuGraphRetainUserObject)               \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncGetAttribute) X(cuFuncSetAttribute) \
    X(cuLaunchKernel) X(cuLaunchKernelEx) X(cuTensorMapEncodeTiled) X(cuTensorMapReplaceAddress)             \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuOccupancyMaxActiveClusters)
/* clang-format on */

typedef struct {
    DRIVER_FUNCTIONS(DYNLIB_FIELD)
} Driver;

/* Filled once by driver_load. */
extern Driver driver;

/* Loads and initialises the driver; safe to call often and from any thread, but a process that has called it
 * cannot use CUDA after a fork. ERR_MISSING where there is no driver, or no GPU. */
bool driver_load(Error *err);

/* Sets ERR_CUDA: "cuMemAlloc: out of memory (CUDA_ERROR_OUT_OF_MEMORY)". */
void driver_error_format(CUresult result, const char *call, Error *err);

static inline bool driver_check(CUresult result, const char *call, Error *err) {
    if (result != CUDA_SUCCESS) driver_error_format(result, call, err);
    return result == CUDA_SUCCESS;
}

/* True if the call succeeds: DRIVER_CALL(err, cuMemAlloc, &pointer, bytes). */
#define DRIVER_CALL(err, function, ...) driver_check(driver.function(__VA_ARGS__), #function, err)

/* Describes a device. Loads the driver, and needs no context. A CUdevice is its ordinal. */
bool gpu_query(CUdevice device, Gpu *gpu, Error *err);
