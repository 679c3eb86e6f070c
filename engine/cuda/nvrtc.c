#include "engine/cuda/nvrtc.h"

#include "base/dynlib.h"
#include "base/numbers.h"

#include <cuda.h>
#include <nvrtc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define NVRTC_FUNCTIONS(X)                                                                                   \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram)                      \
    X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize)              \
    X(nvrtcGetCUBIN)
/* clang-format on */

static struct { NVRTC_FUNCTIONS(DYNLIB_FIELD) } nvrtc;
static int loaded_version; /* 0 if loading failed */
static Error load_error;

static bool check(nvrtcResult result, const char *call, Error *err) {
    return result == NVRTC_SUCCESS ||
           error_set(err, ERR_CUDA, "%s: %s", call, nvrtc.nvrtcGetErrorString(result));
}

#define NVRTC_CALL(err, function, ...) check(nvrtc.function(__VA_ARGS__), #function, err)

static void load_once(void) {
    char soname[64];
    int major, minor;
    snprintf(soname, sizeof soname, "libnvrtc.so.%d", CUDA_VERSION / 1000);
    if (!DYNLIB_LOAD(soname, NVRTC_FUNCTIONS, &nvrtc, &load_error) ||
        !NVRTC_CALL(&load_error, nvrtcVersion, &major, &minor))
        return;
    /* NVRTC looks for this on the system's path alone, unless it is already loaded. */
    snprintf(soname, sizeof soname, "libnvrtc-builtins.so.%d.%d", major, minor);
    if (dynlib_load(soname, (const char *const[]){NULL}, NULL, &load_error))
        loaded_version = major * 1000 + minor * 10;
}

bool nvrtc_version(int *version, Error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    *version = loaded_version;
    return loaded_version != 0 ||
           error_set(err, load_error.kind, "compiling a kernel needs NVRTC: %s", load_error.text);
}

void cubin_free(Cubin *cubin) {
    free(cubin->image);
    *cubin = (Cubin){0};
}

/* The largest of the numbers that follow `label` in the log. */
static int largest_after(const char *log, const char *label) {
    long largest = 0;
    for (const char *at = log; (at = strstr(at, label));) {
        at += strlen(label);
        long number = strtol(at, NULL, 10);
        largest = MAX(largest, number);
    }
    return (int)largest;
}

/* Mostly ptxas reports these as information, and succeeds. */
static bool check_quality(const char *log, Error *err) {
    static const char *const complaints[] = {"wgmma.mma_async instructions are serialized",
                                             "'setmaxnreg' ignored", "Insufficient registers"};
    for (int i = 0; i < COUNT_OF(complaints); i++) {
        const char *line = strstr(log, complaints[i]);
        if (line) return error_set(err, ERR_ILLEGAL, "ptxas: %.*s", (int)strcspn(line, "\n"), line);
    }
    int spilled = largest_after(log, "bytes stack frame, "); /* "... frame, 8 bytes spill stores" */
    return spilled == 0 || error_set(err, ERR_ILLEGAL, "spills %d bytes of registers", spilled);
}

/* Fills `*data`, which the caller frees, by one of NVRTC's pairs of getters. */
static bool fetch(nvrtcProgram program, __typeof__(nvrtcGetCUBINSize) *get_size,
                  __typeof__(nvrtcGetCUBIN) *get, void **data, size_t *size, Error *err) {
    const char *call = "reading NVRTC's output";
    if (!check(get_size(program, size), call, err)) return false;
    *data = calloc(*size + 1, 1);
    if (!*data) return error_set(err, ERR_SYSTEM, "%s: out of memory", call);
    return check(get(program, *data), call, err);
}

static bool compile_program(nvrtcProgram program, int arch, bool in_order, Cubin *cubin, Error *err) {
    char target[32];
    snprintf(target, sizeof target, "--gpu-architecture=sm_%d%s", arch, arch == 90 ? "a" : "");
    const char *options[] = {
        target,
        "--minimal",
        "--disable-warnings",
        "--ptxas-options=-v",
        in_order ? "--ptxas-options=-O1" : "--ptxas-options=-O3",
        "--no-cache",                 /* a hit in the driver's cache would skip ptxas, and so its log */
        "--modify-stack-limit=false", /* that limit is the whole process's */
    };
    nvrtcResult result = nvrtc.nvrtcCompileProgram(program, COUNT_OF(options), options);

    void *log = NULL;
    size_t log_size;
    bool ok = fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, &log, &log_size, err) &&
              check_quality(log, err);
    if (ok && result != NVRTC_SUCCESS)
        ok = error_set(err, result == NVRTC_ERROR_COMPILATION ? ERR_INTERNAL : ERR_CUDA, "%s for sm_%d: %s",
                       nvrtc.nvrtcGetErrorString(result), arch, (char *)log);
    if (ok) cubin->registers = largest_after(log, ": Used ");
    free(log);
    return ok &&
           fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, &cubin->image, &cubin->size, err);
}

bool nvrtc_compile(const char *source, int arch, Cubin *cubin, Error *err) {
    *cubin = (Cubin){0};
    int version;
    nvrtcProgram program;
    if (!nvrtc_version(&version, err) ||
        !NVRTC_CALL(err, nvrtcCreateProgram, &program, source, "kernel.cu", 0, NULL, NULL))
        return false;
    bool ok = compile_program(program, arch, strstr(source, IN_ORDER_LINE) == source, cubin, err);
    nvrtc.nvrtcDestroyProgram(&program);
    if (!ok) cubin_free(cubin);
    return ok;
}
