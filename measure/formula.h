/* A problem as the measuring kernels see it, and how far from the truth a result may be. Needs no GPU. */
#pragma once

#include "measure/kernels.h"

/* With no addresses yet. An operand that the problem does not use has `batch` 0. */
Formula formula_of(const Problem *problem);

/* From the first element to the end of the last. */
int64_t matrix_bytes(const Matrix *matrix);

/* The bytes that the problem promises an operand's pointer is a multiple of. */
int operand_align(const Problem *problem, Pointer operand);

/* Against the correctly rounded result of integer inputs: none, unless a step is transcendental. */
Tolerance exact_tolerance(const Problem *problem);
/* Against fp64: for the epilogue and the output's rounding. */
Tolerance output_tolerance(const Problem *problem);

/* A sum's allowance grows with its terms, and would come to hide a partial sum rounded to fp16. So the
 * cancelling data has about this many products that are not zero, spread over all of K. */
enum { MAX_CANCELLING_TERMS = 4096 };

/* Against fp64: for a sum, relative to the root of its terms' squares. */
float sum_tolerance(const Problem *problem, bool cancelling);
