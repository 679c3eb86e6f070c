/* How the wgmma family takes an operand that TMA cannot read as it lies, without a repack. `from` is the view
 * of global memory that `stage` of `staged` is to hold. */
#pragma once

#include "engine/ir/ir.h"

/* load=realign. A warp copies the aligned chunks that cover each line of the tile. There is one more of them
 * than the line has room for, which goes to `overflow`. */
void load_covering_chunks(Buffer *staged, Buffer *overflow, Expr *stage, const Operand *from);
/* The block's first `threads` threads then move each line down to its start. */
void realign_stage(Buffer *staged, Buffer *overflow, Expr *stage, const Operand *from, int threads);

/* interleave=on. At either end of K, a tile that starts at `k` holds parts of other rows. B has zeros there,
 * but they may be infinite, so those threads clear them. */
void clear_neighbours(Buffer *staged, Expr *stage, Expr *k, int threads);

/* Makes what those threads wrote to a stage visible to the tensor cores. */
void publish_stage(Ir *ir, int threads);
