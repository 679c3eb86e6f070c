/* Is a runner's result right? A wrong one is a verdict; these fail only where the GPU does. */
#pragma once

#include "measure/operands.h"

typedef struct {
    bool wrong;
    char reason[256]; /* what is wrong, and where */
    double error;     /* against fp64, where the check has such a reference */
} Verdict;

/* Every element of a poisoned D against the exact result. The guard bands, the padding and the inputs must be
 * as they were, and the workspace's counters back at zero. */
bool check_exact(Operands *operands, const Runner *runner, Verdict *verdict, Error *err);

/* A sample of D against fp64, on SET_HARD or SET_NORMAL. */
bool check_probes(Operands *operands, const Runner *runner, DataSet set, Verdict *verdict, Error *err);

/* All three sets, and once with C the same buffer as D; `error` is that of the normal one. */
bool check_thoroughly(Operands *operands, const Runner *runner, Verdict *verdict, Error *err);

/* The words for an audit's findings, after measure_locate has added to them. */
Verdict verdict_of_audit(const Findings *findings, const Matrix *d, uint64_t input_checksum);
