/* How to compute: one value for each knob. The knob table drives enumeration, JSON, --set and the docs. */
#pragma once

#include "base/error.h"

#include <stddef.h>

enum { OFF, ON };
typedef enum { FAMILY_WGMMA, FAMILY_MMA, FAMILY_SIMT, FAMILY_COUNT } Family;
typedef enum {
    REDUCTION_SERIAL,
    REDUCTION_ATOMIC,
    REDUCTION_CLUSTER,
    REDUCTION_LAST,
    REDUCTION_SEPARATE
} Reduction;
typedef enum { STAGE_OFF, STAGE_ACCUMULATOR, STAGE_OUTPUT } SmemEpilogue;
typedef enum { TEAM_ROWS, TEAM_COLS, TEAM_PINGPONG } Teamwork;
typedef enum { ORDER_ROWS, ORDER_COLS } ThreadOrder;
typedef enum { ORDER_K_OUTER, ORDER_OWN } SmemOrder;
typedef enum { GRID_TILES, GRID_PERSISTENT, GRID_EVEN, GRID_STREAM_K } GridShape;
typedef enum { LOAD_DIRECT, LOAD_REPACK, LOAD_REALIGN } LoadPath;
typedef enum { EVICT_NORMAL, EVICT_FIRST, EVICT_LAST } Eviction;
typedef enum { PDL_OFF, PDL_EARLY, PDL_LATE, PDL_EXIT } Pdl;

/* Every field is an int, so that the table can reach it and configs compare with memcmp. The table in
 * config.c says what each means. */
typedef struct {
    int family;
    int tile_m, tile_n, tile_k, stages;
    int split_k, reduction, cluster_k;
    int smem_epilogue, smem_swizzle, smem_reuse, smem_buffers;
    int swap, consumers, teamwork, mma_lag, cluster_m, cluster_n;
    int warps_m, warps_n;
    int thread_m, thread_n, vthreads, thread_order, in_order, unroll, smem_order;
    int grid, blocks_per_sm, tile_group;
    int load_a, load_b, interleave;
    int evict_a, evict_b, evict_d, l2_promotion;
    int pdl;
} Config;

enum { KNOB_COUNT = sizeof(Config) / sizeof(int), MAX_STAGES = 24, MAX_SPLITS = 4096 };

typedef struct {
    const char *name;
    size_t offset;
    unsigned families;        /* bit f is set if it applies to Family f */
    bool run_time;            /* changing it alone needs no other cubin */
    int fallback;             /* its value where a file or a family leaves it out */
    int min, max;             /* any integer in here may be asked for */
    const char *const *names; /* the words for min..max, or NULL for a number */
    const int *values;        /* what a search tries, ascending and ended by -1; NULL means min..max */
    const char *help;
} Knob;

extern const Knob knobs[KNOB_COUNT];

static inline int knob_get(const Knob *knob, const Config *config) {
    return *(const int *)((const char *)config + knob->offset);
}

static inline void knob_set(const Knob *knob, Config *config, int value) {
    *(int *)((char *)config + knob->offset) = value;
}

static inline bool knob_applies(const Knob *knob, int family) {
    return knob->families >> family & 1;
}

/* The errors of these two list what is valid. */
const Knob *knob_find(const char *name, Error *err);
bool knob_parse(const Knob *knob, const char *text, int *value, Error *err);

typedef struct {
    char text[512];
} ConfigText;

ConfigText knob_format(const Knob *knob, int value);

/* Every knob at its fallback. */
Config config_default(Family family);
/* Resets the knobs that have no effect given the others, so that equal kernels have equal configs. */
void config_normalize(Config *config);
/* The same bits on every run? */
bool config_is_reproducible(const Config *config);

/* "family=wgmma tile_m=128 ...": the family, the tile, and each knob that is not at its fallback. */
ConfigText config_format(const Config *config);
/* Reads that form, over the fallbacks. */
bool config_parse(const char *text, Config *config, Error *err);
