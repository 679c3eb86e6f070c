/* A problem as named pieces of text. The names are the CSV columns, the tuned file's "problem" keys and (with
 * '-' for '_') the flags, so each field is parsed, checked and printed here and nowhere else. */
#pragma once

#include "problems/problem.h"

// clang-format off
typedef enum {
    FIELD_M, FIELD_N, FIELD_K, FIELD_LAYOUT, FIELD_DTYPE, FIELD_B_DTYPE, FIELD_OUT_DTYPE,
    FIELD_BATCH, FIELD_EPILOGUE, FIELD_MATH,
    FIELD_LDA, FIELD_LDB, FIELD_LDC, FIELD_LDD,
    FIELD_STRIDE_A, FIELD_STRIDE_B, FIELD_STRIDE_C, FIELD_STRIDE_D,
    FIELD_ALIGN_A, FIELD_ALIGN_B, FIELD_ALIGN_C, FIELD_ALIGN_D,
    FIELD_ALPHA, FIELD_BETA, FIELD_FAST_ACCUM, FIELD_CONSTANT_B,
    FIELD_REDUCE, FIELD_AXIS, FIELD_INITIAL,
    FIELD_COUNT
} Field;
// clang-format on

/* A flag's text is "true" or "false". A real's is a JSON number, except that `initial` may be "inf" or
 * "-inf". */
typedef enum { FIELD_IS_INTEGER, FIELD_IS_REAL, FIELD_IS_FLAG, FIELD_IS_WORD } FieldType;

typedef struct {
    const char *name;
    FieldType type;
    const char *help;
} FieldInfo;

extern const FieldInfo field_table[FIELD_COUNT];

typedef struct {
    const char *text[FIELD_COUNT]; /* NULL or "" leaves a field open */
} FieldValues;

bool field_given(const FieldValues *values, Field field);

/* Gives open fields their defaults, and runs problem_check. A well-formed problem that nothing here can run
 * (fp64, say) fails with ERR_UNSUPPORTED, and any other with ERR_INPUT. */
bool problem_from_fields(const FieldValues *values, Problem *problem, Error *err);
/* Sets one field and derives nothing from it. */
bool field_parse(Field field, const char *text, Problem *problem, Error *err);
/* Takes our names and other programs' ("half", "torch.bfloat16", "R_16BF"). fp64 is ERR_UNSUPPORTED. */
bool dtype_parse(const char *text, DType *type, Error *err);
/* Whether the field has a meaning for this kind of problem and its type: `math` has one only for fp32. */
bool field_applies(const Problem *problem, Field field);

typedef struct {
    char text[96];
} FieldText;

FieldText field_integer(int64_t value);

/* "" where the field does not apply. */
FieldText problem_field(const Problem *problem, Field field);
/* Whether to write the field: sizes, layout and dtype always, and the others where they are not the default.
 * Those fields alone read back as the same problem. */
bool problem_states(const Problem *problem, Field field);

/* Whether a command line gives the field in the shape (MxNxK or OPS:MxN:AXIS) and not by a flag. */
bool field_in_shape(Field field);
/* The flag's name, without the leading dashes. */
FieldText field_flag(Field field);
