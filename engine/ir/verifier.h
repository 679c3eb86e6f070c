/* What the verifier's files share. */
#pragma once

#include "engine/ir/verify.h"

/* Quotes the statement before the error's text. */
void verify_blame(const Stmt *stmt, Error *err);
#define verify_reject(stmt, err, ...)                                                                        \
    (error_format(err, ERR_INTERNAL, __VA_ARGS__), verify_blame(stmt, err), error_false())

/* The GPU has the instruction, and its operands are those of the table. */
bool verify_instruction(const Ir *ir, const Stmt *stmt, Level level, Error *err);
/* Tile-level statements read only those parts of shared memory that copies write. */
bool verify_stages(const Ir *ir, Error *err);
