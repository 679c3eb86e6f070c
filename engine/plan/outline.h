/* What a config amounts to for a problem, in numbers. It decides legality and feeds the cost model, and is
 * cheap enough (no IR, no allocation) to compute for thousands of configs a problem. */
#pragma once

#include "engine/plan/plan.h"

/* What follows from a kernel's spec alone. */
typedef struct {
    int threads;
    int math_warps;   /* warps that hold one tile's accumulators */
    int accumulators; /* fp32 sums in each of their threads */
    int registers;    /* the most that such a thread may use */
    int cluster;      /* blocks in a cluster */
    int stage_bytes, smem_bytes;
    int resident; /* blocks that fit on an SM, by an estimate of the registers used */
} Footprint;

typedef struct {
    Config config; /* normalised; split_k is cut to the number of K tiles */
    KernelSpec spec;
    Footprint footprint;
    bool repack_a, repack_b; /* by the config's choice, or because the family cannot read it in place */
    int64_t repack_bytes;    /* read and written by all repacks */
    int64_t chunk_m, chunk_n, chunk_batch; /* what one launch covers: all, unless the repacks need chunks */
    int64_t chunks;
    int64_t tiles_m, tiles_n, k_tiles; /* of a full chunk; tiles are padded to whole clusters */
    int64_t units;                     /* tiles times batch times split_k, in a full chunk */
    int64_t blocks;                    /* launched for a full chunk */
    int64_t stream_tiles;              /* tiles (cluster tiles) whose K stream-K shares out */
    int64_t partial_bytes, workspace_bytes;
} Outline;

/* Fails exactly where plan_create would. */
bool outline_compute(const Problem *problem, const Config *config, const Gpu *gpu, const PlanOptions *options,
                     Outline *outline, Error *err);

/* The most stages that fit, the other knobs as they are; 0 if none do. */
int outline_max_stages(const Problem *problem, const Config *config, const Gpu *gpu);

/* SMs that clusters of this size can fill, since a cluster cannot straddle two GPCs. An estimate. */
int cluster_usable_sms(const Gpu *gpu, int cluster);
