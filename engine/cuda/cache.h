/* Cubins by way of a disk cache: $MMTUNE_CACHE, else $XDG_CACHE_HOME/mmtune, else ~/.cache/mmtune. Rejections
 * (ERR_ILLEGAL) are remembered too. A damaged entry is rebuilt, and a cache that cannot be written only costs
 * time. Threads and processes may share it. The caller frees each cubin. */
#pragma once

#include "engine/cuda/nvrtc.h"
#include "engine/plan/spec.h"

/* Generates and compiles the kernel unless it is cached. */
bool cubin_for_spec(const KernelSpec *spec, Cubin *cubin, Error *err);

/* Whether cubin_for_spec has an entry to read, so that a search can tell what a candidate will cost. */
bool cubin_is_cached(const KernelSpec *spec);

bool cubin_for_source(const char *source, int arch, Cubin *cubin, Error *err);
