/* Follows the indices of a launch, without its data, to see where each warp touches shared memory. */
#pragma once

#include "engine/ir/ir.h"

typedef struct Site Site;

/* A statement that bears on those accesses. The counts are of warps, over all the launches traced. */
struct Site {
    const Stmt *stmt;
    Site *next, *body;
    char use; /* the table's letter for its shared operand, or 0 if it has none */
    double runs, phases, conflicts;
    int ways;
};

/* Of a lowered kernel; NULL if its threads never touch shared memory. They live in its arena. */
Site *trace_sites(Ir *ir);
/* Small launches are followed in full. Of large ones, a sample of blocks and of iterations is scaled up. */
void trace_launch(Ir *ir, Site *sites, const Launch *launch);
