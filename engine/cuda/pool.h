/* Threads that run cubin_for_spec in the background, so that compiling overlaps measuring. A spec is compiled
 * once however often it is asked for. Every function but destroy may be called from any thread. */
#pragma once

#include "engine/cuda/cache.h"

typedef struct CompilePool CompilePool;

/* `threads` 0 means one for each core that this process may use, up to 32. They yield the cores to other
 * work. */
CompilePool *pool_create(int threads, Error *err);
/* Waits only for the compiles that have started. */
void pool_destroy(CompilePool *pool);
int pool_threads(const CompilePool *pool);

/* The lowest `rank` starts first, and equal ranks in the order given. Asking again can only lower a rank. */
bool pool_submit(CompilePool *pool, const KernelSpec *spec, double rank, Error *err);

/* The index of the first of `specs` that pool_get would not wait for, or -1 if there is none within
 * `timeout_s`. A timeout of 0 polls; INFINITY is allowed. Gives -1 at once if none of them is in the pool. */
int pool_wait_any(CompilePool *pool, const KernelSpec *specs, int count, double timeout_s);

/* Moves the spec to the front, submitting it if need be, and waits. Gives what cubin_for_spec gave: a copy
 * for the caller to free, or only the verdict if `cubin` is NULL. */
bool pool_get(CompilePool *pool, const KernelSpec *spec, Cubin *cubin, Error *err);

/* Drops the work that has not started. */
void pool_cancel(CompilePool *pool);
