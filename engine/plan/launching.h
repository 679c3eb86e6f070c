/* How a kernel covers a problem: its grid, its workspace, and the chunks that a small workspace forces. */
#pragma once

#include "engine/plan/geometry.h"

/* How one launch covers an m x n x batch part of D. Tiles here are whole clusters' tiles. */
typedef struct {
    int64_t tiles_m, tiles_n;
    int splits; /* that combine in device memory */
    int64_t units, clusters, stream_tiles;
    int64_t counters, partial_bytes;
} Launching;

Launching outline_launching(const Outline *outline, const Geometry *geometry, const Gpu *gpu, int64_t m,
                            int64_t n, int64_t batch);

/* Completes an outline that has its spec and its K tiles. D must not be empty. */
bool outline_launches(const Problem *problem, const Gpu *gpu, const Geometry *geometry,
                      int64_t workspace_limit, Outline *outline, Error *err);
