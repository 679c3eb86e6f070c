/* How the hardware serves one warp's access to shared memory. */
#pragma once

#include "engine/plan/geometry.h"

typedef struct {
    int64_t addresses[WARP_THREADS];
    uint32_t lanes; /* those that take part */
    int width;      /* bytes at each address */
    bool may_share; /* a plain load, whose phases double in size if the lanes ask in pairs */
} WarpAccess;

typedef struct {
    int phases, conflicts;
    int ways; /* passes that the worst phase takes */
} Service;

Service banks_serve(const WarpAccess *access);
