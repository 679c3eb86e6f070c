/* The scope verifier: who may allocate, touch, synchronise and issue what. */
#pragma once

#include "engine/ir/ir.h"

typedef enum {
    LEVEL_TILES,        /* any statement may appear */
    LEVEL_INSTRUCTIONS, /* only what the emitter prints */
} Level;

/* Fails with ERR_INTERNAL, quoting the statement at fault. Its time is linear in the kernel's size. */
bool ir_verify(const Ir *ir, Level level, Error *err);
