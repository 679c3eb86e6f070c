/* Between the public structs of mmtune.h, where zero means the default, and the engine's. */
#pragma once

#include "deploy/mmtune.h"
#include "engine/plan/plan.h"

/* Refuses, by name, a field that is out of range. */
bool problem_from_public(const mmtune_problem *given, Problem *problem, Error *err);
mmtune_problem problem_to_public(const Problem *problem);

Call call_from_public(const mmtune_args *args, const Problem *problem);
/* The result points into `call` for alpha and beta. */
mmtune_args call_to_public(const Call *call, size_t workspace_bytes);
