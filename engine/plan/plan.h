/* A plan: the kernels, launches, workspace and tensor maps that compute one problem with one config. Making
 * one needs no GPU and builds no IR. The tuner, the deploy library and the tests' executor all run these. */
#pragma once

#include "engine/gpu.h"
#include "engine/plan/args.h"
#include "engine/plan/spec.h"

/* A workspace starts with counters, zeroed once, that every kernel leaves at zero. Scratch follows. */
enum { WORKSPACE_COUNTER_BYTES = 1 << 20, WORKSPACE_ALIGN = 256, DEFAULT_WORKSPACE_BYTES = 128 << 20 };
enum { MAX_PLAN_KERNELS = 3 };

typedef struct {
    int64_t workspace_limit; /* bytes */
    bool watchdog;           /* every wait traps after a second */
} PlanOptions;

/* Some bytes into one of the call's buffers. */
typedef struct {
    Pointer base;
    int64_t offset;
} Address;

/* A rank-3 tiled tensor map, innermost dimension first. Reads past `extent` give zero; such writes are
 * dropped. */
typedef struct {
    bool used;
    Address address;
    DType dtype;
    bool round_to_tf32;
    int64_t extent[3];
    int64_t stride_bytes[2]; /* of dimensions 1 and 2 */
    int box[2];              /* elements; the box is one deep in dimension 2 */
    int swizzle_bytes;       /* 0, 32, 64 or 128 */
    int promotion_bytes;     /* 0, 128 or 256 */
} TensorMap;

typedef struct {
    int kernel;                               /* index into Plan.kernels */
    int blocks, threads, cluster, smem_bytes; /* all one-dimensional; `cluster` is 1 for none */
    bool pdl;                                 /* launch with programmatic stream serialisation */
    Address pointers[PTR_COUNT];
    TensorMap maps[MAP_COUNT];
    KernelArgs args; /* complete but for what launch_bind and the tensor maps add */
} Launch;

typedef struct {
    Problem problem;
    Config config;
    int64_t workspace_bytes;        /* 0 if it needs none */
    int kernel_count, launch_count; /* both 0 where D is empty */
    KernelSpec kernels[MAX_PLAN_KERNELS];
    Launch *launches;
} Plan;

/* What differs from call to call. */
typedef struct {
    uint64_t pointers[PTR_COUNT];
    float alpha, beta, initial;
} Call;

/* ERR_ILLEGAL says why this config cannot serve this problem on this GPU. */
bool plan_create(const Problem *problem, const Config *config, const Gpu *gpu, const PlanOptions *options,
                 Plan *plan, Error *err);
void plan_destroy(Plan *plan);

/* ERR_UNSUPPORTED, naming the feature, if no config could serve this problem on this GPU. */
bool plan_supports(const Problem *problem, const Gpu *gpu, Error *err);

static inline uint64_t address_resolve(Address address, const Call *call) {
    return call->pointers[address.base] + (uint64_t)address.offset;
}

/* One launch's arguments for one call, except args->maps. */
void launch_bind(const Plan *plan, const Launch *launch, const Call *call, KernelArgs *args);

/* The value that changes no result. */
float fold_neutral(Fold fold);
