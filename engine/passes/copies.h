/* For lower_tiles: the copies that threads make themselves, without TMA. */
#pragma once

#include "engine/ir/ir.h"

/* The block's, from global to shared memory, by cp.async. */
void lower_block_copy(Ir *ir, const Stmt *copy);
/* A warp's, from shared memory to a fragment, by ldmatrix. */
void lower_warp_copy(Ir *ir, const Stmt *copy);
/* A thread's, from shared memory to its registers. */
void lower_thread_copy(Ir *ir, const Stmt *copy);
