/* Lowered IR as CUDA source that includes no header. */
#pragma once

#include "engine/ir/ir.h"

void emit_cuda(const Ir *ir, const char *name, FILE *out);

/* For the emitter's own files. */
void emit_expr(const Expr *e, FILE *out);
const char *emit_type(const Expr *e);
/* The small functions that emit_expr calls. */
void emit_helpers(FILE *out);
