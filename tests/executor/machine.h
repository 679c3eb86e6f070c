/* The executor's model of a GPU. It interprets a warp at a time, under a mask of lanes.
 *
 * An asynchronous operation moves its data when it is issued, and only its completion comes later. That loses
 * nothing: whoever touches the data without having seen the completion is reported as racing with it. */
#pragma once

#include "base/numbers.h"
#include "tests/executor/clock.h"
#include "tests/executor/executor.h"
#include "tests/support/random.h"

#include <setjmp.h>

typedef struct Machine Machine;
typedef struct Cluster Cluster;
typedef struct Block Block;

#define FOR_EACH_LANE(lane, lanes)                                                                           \
    for (int(lane) = 0; (lane) < WARP_THREADS; (lane)++)                                                     \
        if ((lanes) >> (lane)&1)

static inline int first_lane(Lanes lanes) {
    return __builtin_ctz(lanes);
}

/* An integer; or 32 bits of data, then a bit for each byte that is garbage, then the Access that it came
 * from. Garbage may be moved and computed with, and is a fault only once it matters. */
typedef int64_t Word;
enum { GARBAGE_SHIFT = 32, ORIGIN_SHIFT = 36, ALL_BYTES = 15 };
#define UNSET_INTEGER INT64_MIN

static inline Word garbage(uint32_t origin, unsigned bytes) {
    return origin && bytes ? (Word)origin << ORIGIN_SHIFT | (Word)bytes << GARBAGE_SHIFT : 0;
}

static inline unsigned garbage_bytes(Word word) {
    return word >> GARBAGE_SHIFT & ALL_BYTES;
}

static inline uint32_t garbage_origin(Word word) {
    return (uint32_t)(word >> ORIGIN_SHIFT);
}

typedef struct {
    int last; /* 0 if lane 0 stands for all, else 31 */
    Word lanes[WARP_THREADS];
} Value;

static inline Word lane_of(const Value *value, int lane) {
    return value->lanes[value->last ? lane : 0];
}

typedef struct {
    Value value;
    uint32_t wgmma_group; /* the last that wrote it */
    int wgmma_width;
    uint32_t used_at; /* by anything else */
} Register;

/* A warp's agents. The generic proxy's two have twins, which say how much of them a proxy fence has followed.
 * Time counts instructions on the first, and commit groups on the others. */
typedef enum {
    TRACK_THREAD,
    TRACK_COPY,
    TRACK_FENCED_THREAD,
    TRACK_FENCED_COPY,
    TRACK_TMA_STORE,
    TRACK_WGMMA,
    TRACK_COUNT,
    TRACK_BARRIER = TRACK_COUNT, /* not a warp's: its time counts an mbarrier's phases */
} Track;

typedef enum { ACCESS_READ = 1, ACCESS_WRITE = 2, ACCESS_ATOMIC = 4 } AccessKind;

/* Each byte of memory names its latest Access, which links back as far as its latest write. */
typedef struct {
    const Stmt *stmt;
    int agent;
    uint32_t time;
    Lanes lanes;
    uint32_t previous, write;
    uint32_t origin; /* not 0 if the byte is garbage */
    uint8_t track, kind, kinds_since_write;
    uint8_t warp;
    int block;
} Access;

/* Histories that no kernel made. */
enum { BY_HOST, UNWRITTEN, PADDING, FIRST_ACCESS, MAX_ACCESSES = 1 << 26 };

typedef struct {
    const char *name;
    uint64_t address;
    int64_t size;
    uint8_t *data;
    uint32_t *history;
    bool shared, writable, constant;
} Region;

typedef struct {
    int agent;
    uint32_t init;          /* its Access; 0 before */
    bool fenced, published; /* its initialisation, for the cluster */
    int arrivals, missing;
    int64_t bytes_missing;
    uint32_t phase, observed; /* phases complete, and how many a wait has seen */
    Clock arriving, completed;
    bool counts_peer_stores;
    Access aimer;         /* the latest operation on it from outside the block's threads */
    uint32_t aimed_until; /* the block must see this many phases before it exits */
} Mbarrier;

/* Bytes on their way to an mbarrier. */
typedef struct {
    Mbarrier *barrier;
    int bytes;
    Access by;
} Landing;

typedef struct {
    const Stmt *owner, *next;
    Lanes lanes;
} Frame;

typedef struct {
    uint32_t committed, issued, done; /* groups; `issued` is the latest that is not empty */
} Groups;

enum { NAMED_BARRIERS = 16, CLUSTER_BARRIER = NAMED_BARRIERS, NOT_PARKED = -1, RELEASED = -2 };

typedef struct {
    Machine *machine;
    Block *block;
    int index, agent;
    bool lazy; /* runs only when no other can */

    Frame frames[MAX_NESTING * 2];
    int depth; /* 0 once it has exited */
    const Stmt *stmt;
    Lanes active;
    Value *variables;
    Register *registers;

    uint32_t now;
    Clock known;
    Clock told; /* known only to the lanes in `informed`, until the warp next synchronises */
    Lanes informed;
    Groups groups[TRACK_COUNT][WARP_THREADS];
    const Stmt *last_issued[TRACK_COUNT];
    int parked; /* at which barrier */
    const Mbarrier *waits_on;
    uint32_t waits_in_phase;

    uint32_t wgmma_fence_at;
    uint64_t warpgroup_trace; /* a hash of what its warpgroup must do alike */
    int register_limit;
} Warp;

static inline void warpgroup_trace(Warp *warp, uint64_t event) {
    warp->warpgroup_trace = XXH3_64bits_withSeed(&event, sizeof event, warp->warpgroup_trace);
}

static inline bool is_in_registers(const Buffer *buffer) {
    return buffer->storage == STORAGE_FRAGMENT || buffer->storage == STORAGE_REGISTER;
}

struct Block {
    Cluster *cluster;
    int index, rank;
    int running; /* warps */
    Warp *warps;
    Region shared;
    Mbarrier *mbarriers;
    struct {
        int arrived, expected; /* threads */
    } named[NAMED_BARRIERS];
    int spare_registers;
};

struct Cluster {
    Block *blocks;
    int running, arrived; /* warps */
};

typedef struct Counter Counter;
struct Counter {
    int64_t offset; /* in the workspace */
    Clock released;
    Counter *next;
};

struct Machine {
    Arena *arena;
    Report *report;
    jmp_buf on_fault;
    Random random;
    Region globals[PTR_COUNT];
    Access *accesses;
    uint32_t access_count;

    /* The launch that is running. */
    const Launch *launch;
    const Ir *ir;
    KernelArgs args;
    uint64_t map_addresses[MAP_COUNT];
    uint32_t first_access; /* those before it belong to earlier launches */
    int *variable_slots;   /* by expression */
    int *buffer_slots;     /* by buffer: its first register or mbarrier */
    int variable_count, register_count, mbarrier_count, warp_count, agent_count;
    int elected_lane;
    Counter *counters;
    Landing *landings;
    int landing_count;
    Clock meeting; /* scratch */
};

/* fault.c. A fault leaves through on_fault; everything lives in the arena. */
typedef struct {
    char text[640];
} Description;

Description describe_access(const Access *access);
Description describe_warp(const Warp *warp);
_Noreturn void machine_fault(Machine *machine, Fault fault, const char *format, ...) PRINTF_LIKE(3);
_Noreturn void warp_fault(const Warp *warp, Fault fault, const char *format, ...) PRINTF_LIKE(3);

/* order.c: what the lanes of a warp know to have happened. */
Clock clock_create(Machine *machine);
void warp_release(Warp *warp, Lanes lanes, Clock *into);
void warp_acquire(Warp *warp, Lanes lanes, const Clock *from);
Clock *warp_learner(Warp *warp, Lanes lanes); /* the clock to which these lanes add what they learn */
void warp_synchronise(Warp *warp);
void warp_fence_proxy(Warp *warp);
/* `fenced` asks for a proxy fence in between, too. */
bool warp_knows(const Warp *warp, Lanes lanes, const Access *access, bool fenced);

/* memory.c. A Touch is one instruction's access on behalf of some lanes, to any number of bytes. */
typedef struct {
    Warp *warp;
    Access access;
    bool async_proxy;
    uint32_t from, to; /* the last change of history, which neighbouring bytes mostly repeat */
} Touch;

typedef struct {
    Region *region;
    int64_t offset;
} Place;

Touch touch_begin(Warp *warp, Lanes lanes, AccessKind kind, Track track);
uint32_t access_record(Machine *machine, const Access *access);
uint32_t garbage_here(Warp *warp); /* an origin: the statement that is running */
/* Returns the origin of some garbage among the bytes, or 0. */
uint32_t touch_bytes(Touch *touch, Place place, int bytes);
void read_words(Touch *touch, Place place, int bytes, Word *words);
void write_words(Touch *touch, Place place, int bytes, const Word *words);
uint64_t global_address(Pointer pointer, int misalignment);
Place global_place(Warp *warp, uint64_t address, int align);
/* `offset` is from the start of the block's shared memory, and must lie in `buffer`. */
Place shared_place(Warp *warp, Block *block, const Buffer *buffer, int64_t offset, int bytes, int align);
/* Where a 32-, 64- or 128-byte swizzle puts a shared address; 0 leaves it. */
static inline int64_t swizzle_address(int64_t address, int swizzle_bytes) {
    return swizzle_bytes ? address ^ (address >> 3 & (swizzle_bytes - 16)) : address;
}

/* evaluate.c. The result is `scratch`, or storage that the warp already has. */
const Value *evaluate(Warp *warp, const Expr *e, Lanes lanes, Value *scratch);
Register *register_of(Warp *warp, const Expr *e);
Register *register_use(Warp *warp, const Expr *e); /* by anything but wgmma */
void register_write(Warp *warp, const Expr *target, const Value *value);
void check_integer(Warp *warp, const Expr *e, const Value *value, Lanes lanes);
/* Of the running statement: one value of an operand; 32-bit data, as words; and what all lanes agree on. */
Value operand_value(Warp *warp, int operand, int index);
Value operand_data(Warp *warp, int operand, int index);
int64_t operand_uniform(Warp *warp, int operand, int index);

/* statements.c. Runs until the warp has to wait, exits or has done `limit` statements; false if it did none.
 */
bool warp_run(Warp *warp, int limit);

/* Instructions. Each returns false, to be tried again, if it has to wait. */
typedef bool Handler(Warp *warp);
Handler run_load, run_prefetch, run_store, run_load_matrix, run_store_matrix, run_store_peer, run_shuffle,
    run_atomic, run_copy_async; /* transfers.c */
Handler run_count, run_count_wait, run_sync_warp, run_sync_threads, run_sync_cluster, run_fence_proxy,
    run_grid_wait, run_set_registers, run_commit, run_wait_group;                       /* sync.c */
Handler run_barrier_init, run_fence_barrier_init, run_barrier_arrive, run_barrier_wait; /* mbarrier.c */
Handler run_tma_load, run_tma_store, run_tma_prefetch;                                  /* tma.c */
Handler run_mma, run_wgmma, run_wgmma_fence;                                            /* tensor.c */

/* sync.c */
void cluster_release_if_met(Machine *machine, Cluster *cluster);
Block *peer_block(Warp *warp, int64_t rank);

/* mbarrier.c */
enum { MAX_LANDINGS = 1 << 10 };
/* Starts a write of `bytes` that the barrier in `operand` counts, in `block`. */
Touch touch_counted(Warp *warp, int lane, Block *block, int operand, int64_t offset, int bytes);
bool land_one(Machine *machine); /* false if nothing is on its way */

/* tma.c */
void check_tensor_map(Machine *machine, int slot);

/* launch.c */
void launch_run(Machine *machine, const Gpu *gpu);
