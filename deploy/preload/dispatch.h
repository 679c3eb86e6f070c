/* Counts each intercepted call, and runs it where the tuned file justifies that. */
#pragma once

#include "deploy/preload/gemm.h"

/* `unread` says why `gemm` could not be filled in, if so. False means that nothing was launched, and cuBLAS
 * must make the call. */
bool dispatch(const Gemm *gemm, Unread unread, cublasStatus_t *status);
