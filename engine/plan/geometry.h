/* The shapes and sizes that follow from a kernel's spec. Schedules build from them, and plans launch by them.
 */
#pragma once

#include "engine/plan/outline.h"

enum {
    WARP_THREADS = 32,
    WARPGROUP_WARPS = 4,
    WGMMA_ROWS = 64,
    MMA_DEPTH = 16,
    MAX_CLUSTER = 16,
    MAX_BOX = 256
};
enum { SECTOR_BYTES = 32, FINISH_THREADS = 128, FINISH_VECTOR = 4, FINISH_LOADS = 8 };
/* Side by side in a block's copy. Fewer would waste sectors; with more, each would need more addresses. */
enum { COPY_THREADS_ALONG_K = 8 };
enum { REPACK_THREADS = 256, REPACK_THREAD_CHUNKS = 4 };
enum { SWIZZLE_ALIGN = 1024, BOOKKEEPING_BYTES = 1024 /* mbarriers and the ticket */ };

/* One operand's part of a stage. With swiglu, B has one such part for gate and one for up. */
typedef struct {
    int side;       /* its extent along M or N */
    int slab_bytes; /* see Buffer */
    int bytes;
    int sharers;        /* blocks that each load a share of it for all */
    int box[2];         /* of its tensor map; zeros where threads copy it */
    int overflow_bytes; /* not 0 where it is realigned in shared memory; they end its `bytes` */
    int pitch_bytes;    /* this and the next: for mma and simt */
    bool k_inner;
} StagedOperand;

/* Threads that each hold a part of the same results: `count` of them, `stride` apart. Both are powers of two.
 */
typedef struct {
    int stride, count;
} Sharers;

/* How many warps they lie in. */
static inline int sharers_warps(Sharers s) {
    int in_warp = s.stride >= WARP_THREADS ? 1 : WARP_THREADS / s.stride;
    return s.count > in_warp ? s.count / in_warp : 1;
}

/* A reduction reads A in steps: `stages` tiles, one after another along the axis that is folded. */
typedef struct {
    int threads_m, threads_n;
    int step_rows, step_cols;
    int vector, loads; /* elements in a load, and a thread's loads in a step */
    int thread_results;
    Sharers sharers;
    int holding_lanes; /* see Fragment */
} ReductionGeometry;

typedef struct {
    Footprint footprint;
    int planes;               /* see Fragment */
    int tile_rows, tile_cols; /* of D */
    int ring_bytes;           /* all the stages */
    StagedOperand staged[2];  /* A, B */

    /* wgmma: what one consumer holds, along the instruction's 64-row side and along the other. */
    int consumer_rows, consumer_cols;
    int producer_registers; /* 0 if registers are not reallocated */

    /* simt: a warp's lanes along N, a thread's neighbouring elements of A and of B, and the K it holds at
     * once. */
    int lanes_n, runs[2], k_step;

    /* The cluster reduction cuts the tile into value_slices x warp_slices parts, one for each owner. */
    int value_slices, warp_slices, exchange_bytes;

    /* A warp stages its part of the tile through `windows` buffers of this shape. */
    int window_rows, window_cols, window_slab_bytes, windows, staging_warps, staging_bytes;
    bool stores_by_tma;

    ReductionGeometry reduction;

    bool sums_in_output; /* the serial reduction works in D itself */
} Geometry;

/* ERR_ILLEGAL where the spec makes no kernel. */
bool geometry_compute(const KernelSpec *spec, Geometry *geometry, Error *err);

/* For each family's part of that. */
bool wgmma_geometry(const KernelSpec *spec, Geometry *geometry, Error *err);
bool mma_geometry(const KernelSpec *spec, Geometry *geometry, Error *err);
bool simt_geometry(const KernelSpec *spec, Geometry *geometry, Error *err);
/* Sets the cluster reduction's fields, where a thread's sums are this many evenly spaced pieces. */
void geometry_add_slices(int cluster_k, int pieces, Geometry *geometry);
/* Sets the window fields for `warps` warps that each hold dense patches of this shape. */
void geometry_add_staging(const KernelSpec *spec, int warps, int patch_rows, int patch_cols,
                          Geometry *geometry);
/* The registers that a thread may use when this many warps share an SM. */
int registers_for_warps(int warps);

bool reduction_geometry(const KernelSpec *spec, Geometry *geometry, Error *err);
/* A as a reduction's kernel sees it: where all of a packed matrix is folded, it is one long row. */
typedef struct {
    int64_t rows, cols;
    int align; /* bytes that divide the address, the stride and a row's length */
} ReductionExtent;

ReductionExtent reduction_extent(const Problem *problem);
/* The steps that one tile of results takes, and how many of them lie side by side. */
int64_t reduction_steps(const Problem *problem, const Config *config);
int64_t reduction_steps_in_row(const Problem *problem, const Config *config);
int reduction_tile_results(Axis axis, const Config *config);
