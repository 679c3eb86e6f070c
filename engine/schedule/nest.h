/* A vocabulary for scheduling the loops over one tile of D. A schedule splits, orders and binds the loops,
 * and says at which of them the operands are staged. What each buffer must hold follows from that. */
#pragma once

#include "engine/ir/ir.h"

typedef enum { ALONG_M = MAP_A, ALONG_N = MAP_B, ALONG_K } Direction;

typedef struct {
    const char *name;
    Direction along;
    int extent;   /* 0 for the loop that runs through all the block's K */
    int stride;   /* elements from one iteration to the next */
    int unrolled; /* iterations that are written out together */
    LoopKind kind;
    bool is_bound; /* threads share its iterations out */
    Expr *index;   /* a bound loop's is the thread's own; another has one while it is open */
} Loop;

/* A read of A or B through a buffer, filled once in each iteration of a loop. */
typedef struct {
    const Loop *at;
    int depth; /* iterations that the buffer holds, so that it is filled ahead of its use */
} Staging;

enum { MAX_LOOPS = 16 };

typedef struct {
    Ir *ir;
    Loop storage[MAX_LOOPS], *loops[MAX_LOOPS]; /* the second is outermost first */
    int count;
    int threads; /* that the loops bound so far tell apart */
    Staging shared, registers;
    bool tensorized;
} Nest;

/* The plain nest: loops[along] runs over the block's tile in that direction. */
void nest_start(Nest *nest, Ir *ir);
/* Leaves `loop` as the outer part, and returns an inner one of `factor` iterations. */
Loop *nest_split(Nest *nest, Loop *loop, const char *name, int factor);
/* Moves the loops in a list that ends at NULL innermost, in that order. */
void nest_reorder(Nest *nest, Loop *const *loops);
/* Gives each iteration to other threads, or warps. Those bound first vary between the nearest neighbours. */
void nest_bind(Nest *nest, Loop *loop, Scope scope);
/* Its iterations are laid out as threads' would be, but one thread runs them all, interleaved. */
void nest_virtual_threads(Loop *loop);
/* Writes out only this many iterations of the loop at which registers are staged, not all. */
void nest_unroll(Loop *loop, int factor);
/* Both operands pass through shared memory at the outermost loop along K, and then registers at the next. */
void nest_stage(Nest *nest, StorageScope scope, const Loop *at, int depth);
/* A warp's tensor cores run all the loops inside the one at which registers are staged. */
void nest_tensorize(Nest *nest);

/* States the kernel: the pipelined main loop, the grid reduction and the epilogue. */
void nest_build(Nest *nest);

/* Regions. The loops that matter to one are those along its direction that run within an iteration of `at`,
 * or with `at` NULL, all of them. */
bool nest_is_inside(const Nest *nest, const Loop *loop, const Loop *at);
/* The elements that the whole block reaches. */
int nest_block_extent(const Nest *nest, Direction along, const Loop *at);
/* The elements that one thread, or tensorized warp, reaches. Its registers hold them without gaps. */
int nest_own_extent(const Nest *nest, Direction along, const Loop *at);
/* The loop's stride in those registers. */
int nest_own_stride(const Nest *nest, const Loop *loop);
