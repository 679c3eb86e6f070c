/* What is behind mmtune.h's handles, in the engine's terms. The preload library works at this level. */
#pragma once

#include "deploy/choose.h"
#include "deploy/modules.h"

#include <stdatomic.h>

struct mmtune_library {
    Tuned *tuned;
    bool is_bundle;
    Bundle bundle;
    PlanOptions options;
    bool allow_atomic;
    Modules modules;
    atomic_size_t max_workspace_bytes;
};

struct mmtune_plan {
    mmtune_library *library;
    Context context;
    PlanChoice choice;
    LoadedPlan *loaded;
    ConfigText config;
    mmtune_plan_info info;
};

/* These two give NULL on failure. */
mmtune_library *library_open(const char *path, const mmtune_options *options, Error *err);
mmtune_plan *library_plan(mmtune_library *library, const Problem *problem, Error *err);
