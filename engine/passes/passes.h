/* The passes, in the order that kernel_lower runs them. Each says what it leaves. */
#pragma once

#include "engine/ir/ir.h"

/* No all-reduces. */
void lower_all_reduces(Ir *ir);
/* No grid reductions: their protocols are spelled out. */
void lower_grid_reductions(Ir *ir);
/* No epilogues. Needs the fragment maps that grid reductions leave. */
void lower_epilogues(Ir *ir);
/* No copies or tile products: TMA boxes and descriptors follow from the layouts. */
void lower_tiles(Ir *ir);
/* No unrolled or virtual loops and no constant conditions, so every register index is a constant. */
void unroll_loops(Ir *ir);
/* Accesses to shared memory are ordered by barriers, proxy fences and waits. Needs their final order. */
void insert_barriers(Ir *ir);
/* No pipeline statements, and the kernel starts by initialising its mbarriers. */
void lower_pipelines(Ir *ir);
/* Every shared buffer has its offset. */
void allocate_shared(Ir *ir);
/* Repeated and loop-invariant indices are named, as far out as they can be; unused names are gone. */
void hoist_indices(Ir *ir);
