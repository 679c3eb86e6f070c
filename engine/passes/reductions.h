/* For the files that lower reductions. */
#pragma once

#include "engine/ir/ir.h"

/* Sums `reduce`'s fragment over the cluster, and leaves in its `total` the slice that this block owns. */
void reduce_in_cluster(Ir *ir, const Stmt *reduce);
/* Each lane folds in the values of the lanes `first_step` away, twice that, and so on below `end_step`. */
void fold_across_lanes(const Fragment *fragment, int first_step, int end_step);
