/* From a kernel's spec to its IR, and through the passes to instructions. */
#pragma once

#include "engine/ir/ir.h"

enum { KERNEL_ARENA_BYTES = 256 << 20 };

/* The kernel as its family's schedule states it. */
Ir *kernel_schedule(Arena *arena, const KernelSpec *spec, Error *err);
bool kernel_lower(Ir *ir, Error *err);
