/* The workspaces of one context: one for each stream, and one for each stream of each capture, since a graph
 * may later run beside anything. The caller serialises access. */
#pragma once

#include "engine/cuda/driver.h"

typedef struct Workspace Workspace;

typedef struct {
    Workspace *list;
    size_t total_bytes;
    CUstream own_stream; /* initialises them, outside any capture */
} Workspaces;

/* An initialised workspace for the next call on this stream. */
bool workspaces_get(Workspaces *workspaces, CUstream stream, size_t bytes, CUdeviceptr *pointer, Error *err);
