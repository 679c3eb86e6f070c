/* A driver with two H100s that run nothing. Memory is numbered, not backed: the Nth allocation is at N << 32.
 * With FAKE_CUDA_LOG set it prints each launch. It aborts on a call that would break a real capture. */
#include "engine/plan/args.h"

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEVICES = 2, MAX_STREAMS = 64, MAX_LOANS = 8 };

struct CUctx_st {
    int device;
};
struct CUstream_st {
    CUgraph capture;
};
struct CUuserObject_st {
    void *pointer;
    CUhostFn destroy;
};
struct CUgraph_st {
    cuuint64_t id;
    int loan_count;
    CUuserObject loans[MAX_LOANS];
};

static struct CUctx_st contexts[DEVICES] = {{0}, {1}};
static struct CUstream_st streams[MAX_STREAMS]; /* the first is the default stream */
static atomic_int stream_count = 1, allocations, captures, open_captures;
static _Thread_local CUcontext current, pushed_over;
static _Thread_local CUstreamCaptureMode capture_mode;

/* For tests in the same process. */
atomic_int fake_launches, fake_modules;

#define SUCCEEDS(signature, ...)                                                                             \
    CUresult signature {                                                                                     \
        __VA_ARGS__;                                                                                         \
        return CUDA_SUCCESS;                                                                                 \
    }
#pragma GCC diagnostic ignored "-Wunused-parameter"

static void require(bool condition, const char *rule) {
    if (condition) return;
    fprintf(stderr, "fake driver: %s\n", rule);
    abort();
}

static void unsafe_call(void) {
    require(open_captures == 0 || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED,
            "unsafe call during capture");
}

static CUstream resolve(CUstream stream) {
    return stream ? stream : streams;
}

static int attribute_value(CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 9;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 132;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return 227 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return 228 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 50 << 20;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return 1980000;
    default: return 0;
    }
}

/* clang-format off */
SUCCEEDS(cuInit(unsigned flags))
SUCCEEDS(cuDeviceGetName(char *name, int size, CUdevice device), snprintf(name, (size_t)size, "NVIDIA H100 80GB HBM3"))
SUCCEEDS(cuDeviceTotalMem(size_t *bytes, CUdevice device), *bytes = (size_t)80 << 30)
SUCCEEDS(cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device), *value = attribute_value(which))
SUCCEEDS(cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device), *context = &contexts[device])
SUCCEEDS(cuCtxGetCurrent(CUcontext *context), *context = current)
SUCCEEDS(cuCtxSetCurrent(CUcontext context), current = context)
SUCCEEDS(cuCtxPushCurrent(CUcontext context), pushed_over = current, current = context)
SUCCEEDS(cuCtxPopCurrent(CUcontext *context), *context = current, current = pushed_over)
SUCCEEDS(cuCtxGetId(CUcontext context, unsigned long long *id), *id = (unsigned)context->device + 1)
SUCCEEDS(cuCtxGetDevice(CUdevice *device), if (!current) return CUDA_ERROR_INVALID_CONTEXT; *device = current->device)
SUCCEEDS(cuCtxSynchronize(void), unsafe_call())

SUCCEEDS(cuMemAlloc(CUdeviceptr *pointer, size_t bytes), unsafe_call(); *pointer = (CUdeviceptr)++allocations << 32)
SUCCEEDS(cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes))
SUCCEEDS(cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes), memset(to, 0, bytes))
SUCCEEDS(cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream),
         require(!resolve(stream)->capture, "a memset was captured"))

SUCCEEDS(cuStreamCreate(CUstream *stream, unsigned flags), *stream = &streams[stream_count++])
SUCCEEDS(cuStreamSynchronize(CUstream stream), unsafe_call(), require(!resolve(stream)->capture, "capturing"))
SUCCEEDS(cuStreamGetId(CUstream stream, unsigned long long *id), *id = (unsigned)(resolve(stream) - streams))
SUCCEEDS(cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode),
         CUstreamCaptureMode old = capture_mode; capture_mode = *mode; *mode = old)
SUCCEEDS(cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode), open_captures++;
         stream->capture = calloc(1, sizeof *stream->capture); stream->capture->id = (unsigned)++captures)
SUCCEEDS(cuStreamEndCapture(CUstream stream, CUgraph *graph), open_captures--; *graph = stream->capture, stream->capture = NULL)
SUCCEEDS(cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags), *exec = NULL)
SUCCEEDS(cuGraphLaunch(CUgraphExec exec, CUstream stream))
SUCCEEDS(cuGraphExecDestroy(CUgraphExec exec))
SUCCEEDS(cuUserObjectCreate(CUuserObject *object, void *pointer, CUhostFn destroy, unsigned count, unsigned flags),
         *object = malloc(sizeof **object), **object = (struct CUuserObject_st){pointer, destroy})
SUCCEEDS(cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags),
         graph->loans[graph->loan_count++] = object)

/* A module, and its one function, is the context that it was loaded into. */
SUCCEEDS(cuModuleLoadData(CUmodule *module, const void *image), unsafe_call(), fake_modules++;
         require(memcmp(image, "\177ELF", 4) == 0, "not a cubin"), *module = (CUmodule)current)
SUCCEEDS(cuModuleUnload(CUmodule module), require(module == (CUmodule)current, "another context's module"), fake_modules--)
SUCCEEDS(cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name), *function = (CUfunction)module)
SUCCEEDS(cuFuncGetAttribute(int *value, CUfunction_attribute which, CUfunction function), *value = 0)
SUCCEEDS(cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value))
SUCCEEDS(cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads, size_t bytes), *blocks = 1)
SUCCEEDS(cuOccupancyMaxActiveClusters(int *clusters, CUfunction function, const CUlaunchConfig *config), *clusters = 1)
SUCCEEDS(cuTensorMapReplaceAddress(CUtensorMap *map, void *address), require((uintptr_t)address % 16 == 0, "misaligned map"))
SUCCEEDS(cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *extent, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill))
/* clang-format on */

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **nodes, const CUgraphEdgeData **edges,
                                size_t *count) {
    CUgraph capture = resolve(stream)->capture;
    *status = capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (capture) *id = capture->id, *graph = capture;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    for (int i = 0; i < graph->loan_count; i++) {
        graph->loans[i]->destroy(graph->loans[i]->pointer);
        free(graph->loans[i]);
    }
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
    require(function == (CUfunction)current, "another context's function");
    fake_launches++;
    if (!getenv("FAKE_CUDA_LOG")) return CUDA_SUCCESS;
    const KernelArgs *args = parameters[0];
    const uint64_t *p = args->pointers;
    printf("launch %dx%dx%d a=%lu b=%lu d=%lu bias=%lu alpha=%g stream=%td workspace=%lu\n",
           args->ints[INT_M], args->ints[INT_N], args->ints[INT_K], p[PTR_A] >> 32, p[PTR_B] >> 32,
           p[PTR_D] >> 32, p[PTR_BIAS] >> 32, args->floats[FLOAT_ALPHA], resolve(config->hStream) - streams,
           p[PTR_WORKSPACE] >> 32);
    return CUDA_SUCCESS;
}
