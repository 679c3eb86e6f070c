/* How one launch's work falls on the GPU, and how long its loads take at each level of memory. */
#pragma once

#include "engine/plan/outline.h"

/* One operand's tile in one step. */
typedef struct {
    double bytes;   /* that leave L2, with the unused parts of requests */
    double cycles;  /* that an SM spends on asking for it */
    double outside; /* the share of it past the matrix's edge, in the tiles that set the pace */
} TileLoad;

typedef struct {
    const Problem *problem;
    const Outline *outline;
    const Config *config;
    const Gpu *gpu;
    double running;    /* blocks at once */
    double neighbours; /* of them on the busiest SM */
    double sm_units;   /* units of work on that SM */
    double steps;      /* K tiles in a unit */
    double rows, cols; /* of the average tile, without what hangs over the edge */
    TileLoad a, b;
} Load;

Load load_of(const Problem *problem, const Outline *outline, const Gpu *gpu);

static inline double cycles_us(const Load *load, double cycles) {
    return cycles / load->gpu->clock_mhz;
}

double traffic_sm_us(const Load *load);
/* `idle` says that the launch finds the SMs idle, which puts consecutive blocks in one GPC. */
double traffic_gpc_us(const Load *load, bool idle);
double traffic_dram_us(const Load *load, bool in_graph);
