/* Runs a plan's lowered kernels on the CPU, as the PTX ISA describes the hardware, and checks the result. It
 * knows what happens before what, so it finds a race whether or not this run lost it. It times nothing. */
#pragma once

#include "engine/ir/ir.h"
#include "tests/support/cases.h"

typedef enum {
    FAULT_NONE,
    FAULT_NO_KERNEL, /* planning or lowering failed */
    FAULT_WRONG_RESULT,
    FAULT_RACE,
    FAULT_PROXY, /* ordered, but with no proxy fence between */
    FAULT_BOUNDS,
    FAULT_UNINITIALISED,
    FAULT_IN_FLIGHT,    /* registers that a wgmma owns */
    FAULT_EARLY_ACCESS, /* before the previous kernel is known to have finished */
    FAULT_EARLY_EXIT,
    FAULT_DIVERGENCE,
    FAULT_RANGE,
    FAULT_COUNTER,
    FAULT_DEADLOCK,
    FAULT_ILLEGAL, /* against another of the hardware's rules */
    FAULT_COUNT
} Fault;

extern const char *const fault_names[FAULT_COUNT];

typedef struct {
    Fault fault; /* the first; it ends the run */
    char text[4096];
} Report;

typedef struct {
    uint64_t seed;                             /* of the data and the order in which things run */
    int64_t workspace_limit;                   /* 0 for the default */
    void (*edit)(Ir *ir, const void *context); /* if set, sees each kernel after lowering */
    const void *context;
} RunOptions;

/* False if it found a fault. */
bool executor_run(const Case *test, const Gpu *gpu, const RunOptions *options, Report *report);
