/* For the files that lower grid reductions. */
#pragma once

#include "engine/ir/ir.h"

/* Sums `reduce`'s fragment over the cluster, and leaves in its `total` the slice that this block owns. */
void reduce_in_cluster(Ir *ir, const Stmt *reduce);
