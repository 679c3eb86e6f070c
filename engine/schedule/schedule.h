/* Schedules state a kernel in tile-level IR. Every family takes its work from the one tile scheduler here,
 * and ends with ir_grid_reduce and ir_epilogue. */
#pragma once

#include "engine/ir/ir.h"

void schedule_wgmma(Ir *ir);
void schedule_mma(Ir *ir);
void schedule_simt(Ir *ir);
void schedule_reduction(Ir *ir);
void schedule_repack(Ir *ir);
void schedule_finish(Ir *ir);

/* Where splits wait for each other, the block's split, drawn by ticket so that every lower one has already
 * started. Otherwise NULL. All the block's threads must call it together. */
Expr *schedule_ticket(Ir *ir);
/* Opens a body that runs for each of the block's pieces of work. */
Work schedule_work(Ir *ir, Expr *ticket);
/* With interleave: the elements by which this work's rows of the unaligned matrix start past a sector. */
Expr *schedule_shift(const Buffer *matrix, const Work *work);

/* Nothing in global memory may be touched before this. Up to 16 non-negative values are computed first, and
 * the arguments behind them fetched, while the predecessor still runs. It vanishes before sm_90. */
void schedule_await_predecessor(Ir *ir, int count, Expr *const *needed_next);
/* Lets the next kernel start, if `when` is what the plan asks for. */
void schedule_admit_successor(Ir *ir, Pdl when);

/* Kernels without tiles number their threads along a matrix's lines, then across them, then through its
 * layers. `args` is the distance from A's INT_REPACK arguments to those that describe it. */
typedef struct {
    Expr *exists, *along, *across, *layer;
} Spot;

Spot schedule_spot(Ir *ir, int args, Expr *index);
