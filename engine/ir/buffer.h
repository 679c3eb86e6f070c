/* Where values live, and how they are laid out there. */
#pragma once

#include "engine/ir/expr.h"
#include "problems/problem.h"

typedef enum {
    STORAGE_HOST, /* the verifier keeps this and the next out of kernels */
    STORAGE_OTHER_DEVICE,
    STORAGE_GLOBAL,
    STORAGE_SHARED,
    STORAGE_FRAGMENT, /* registers that hold part of a tile, as a Fragment maps them */
    STORAGE_REGISTER,
} StorageScope;

/* Memory is a stack of matrices. The layer is the batch index in global memory, and the stage in shared.
 * Both operands of a matmul are indexed (layer, M or N, K). */
enum { DIM_LAYER, DIM_ROW, DIM_COL, RANK };

typedef struct Pipeline Pipeline;

struct Buffer {
    Ir *ir;
    int id; /* 0 to ir->buffer_count - 1 */
    const char *name;
    StorageScope storage;
    Buffer *next; /* in ir->buffers */

    DType dtype;     /* of memory */
    int order[RANK]; /* allocation order: the dimensions, outermost first */
    int shape[RANK]; /* of shared memory, and of registers that stage an operand */

    /* Registers. */
    Type type;
    int count;
    int64_t min, max; /* what TYPE_INT ones are promised to hold */
    Scope uniform;

    /* Global memory. */
    Pointer pointer;
    Expr *extent[RANK], *stride[RANK]; /* in elements */
    int align;                         /* bytes that divide the address, strides and innermost extent */
    TensorMapSlot map;
    int box[2]; /* of its tensor map, innermost first; zeros if it has none */

    /* Shared memory. The innermost dimension is cut into slabs, stored one after another, whose rows are
     * slab_bytes wide and pitch_bytes apart. A swizzle permutes the 16-byte chunks of 32-, 64- or 128-byte
     * rows as TMA does. */
    int slab_bytes, pitch_bytes, layer_bytes;
    bool swizzled;
    Scope sharers;      /* SCOPE_WARP if each warp keeps to its own part, else SCOPE_BLOCK */
    bool self_ordered;  /* its own protocol orders its accesses, so the barrier pass leaves it alone */
    Pipeline *pipeline; /* whose stages it lives in, if any */
    Buffer *within;     /* the buffer whose memory it uses, if any */
    int offset;         /* bytes into `within`; after allocation, into the block's shared memory */
    int arrivals;       /* not 0 for an array of mbarriers, which each wait for this many */
};

/* A ring of stages that one side fills while the other drains them. Its users count slots from 0: slot s is
 * stage s % stages. */
struct Pipeline {
    const char *name;
    int stages;
    Buffer *memory;       /* one layer a stage; the staged buffers lie within it */
    Buffer *full, *empty; /* mbarriers; NULL where cp.async groups and block barriers do the work */
    int peers;            /* blocks that multicast into each other's stages */
    Expr *first_peer;     /* their lowest rank in the cluster */
};

/* A tile that lies in the registers of several warps. Lane l of a warp holds its value v at
 * (warp_row + lane_row + rows[v], warp_col + lane_col + cols[v]) of the block's tile of D. */
typedef struct {
    Buffer *values; /* value v of plane p is register p * count + v */
    int planes;     /* tiles with the same map: gate and up, or one for each fold */
    int count;
    Fold folds[FOLD_COUNT]; /* how each plane's partial results combine */
    Expr *warp_row, *warp_col, *lane_row, *lane_col;
    int *rows, *cols;
    bool transposed; /* tensor cores' 8x8 pieces have a lane's pair down a column, not along a row */
    Expr *warp;      /* 0 to warps - 1 among those that hold a part */
    int warps;
    Expr *warp_holds, *lane_holds; /* where either is false the values are garbage */
    int holding_lanes; /* if not 0: lane_holds is true for just this many first lanes, a power of two */
} Fragment;

static inline Expr *fragment_value(const Fragment *fragment, int plane, int v) {
    return reg(fragment->values, plane * fragment->count + v);
}

/* How many values from `v` on, a power of two up to `limit`, are neighbours in a row and aligned as such. */
int fragment_run(const Fragment *fragment, int v, int limit);

/* The value with these entries in `rows` and `cols`, or -1. */
int fragment_find(const Fragment *fragment, int row, int col);

static inline int buffer_inner_dim(const Buffer *buffer) {
    return buffer->order[RANK - 1];
}

static inline int buffer_outer_dim(const Buffer *buffer) {
    return buffer->order[RANK - 2];
}

/* Bytes from the start of a global or shared buffer to an element. */
Expr *buffer_offset(const Buffer *buffer, Expr *layer, Expr *row, Expr *col);
/* The same without the swizzle, which is how TMA and wgmma are told where a tile starts. */
Expr *buffer_tile_offset(const Buffer *buffer, Expr *layer, Expr *row, Expr *col);

/* The register that holds an element of a staged operand; in a fragment, its share of that 8x8 matrix. */
Expr *buffer_register(Buffer *buffer, Expr *layer, Expr *row, Expr *col);

/* Of a shared buffer. */
int buffer_bytes(const Buffer *buffer);
int buffer_alignment(const Buffer *buffer);
