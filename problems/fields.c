/* The table of fields, and a problem written out through it. */
#include "problems/fields.h"

#include "base/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const FieldInfo field_table[FIELD_COUNT] = {
    [FIELD_M] = {"m", FIELD_IS_INTEGER, "rows of A and D"},
    [FIELD_N] = {"n", FIELD_IS_INTEGER, "columns of B and D"},
    [FIELD_K] = {"k", FIELD_IS_INTEGER, "columns of A, rows of B"},
    [FIELD_LAYOUT] = {"layout", FIELD_IS_WORD,
                      "TN (default), TT, NT or NN: A then B, T row-major, N column-major"},
    [FIELD_DTYPE] = {"dtype", FIELD_IS_WORD, "bf16 (default), fp16, fp32, e4m3 or e5m2"},
    [FIELD_B_DTYPE] = {"b_dtype", FIELD_IS_WORD, "B's type, where it is the other fp8 type"},
    [FIELD_OUT_DTYPE] = {"out_dtype", FIELD_IS_WORD,
                         "bf16, fp16 or fp32 (default: the input's; bf16 for fp8)"},
    [FIELD_BATCH] = {"batch", FIELD_IS_INTEGER, "matrices in a strided batch (default 1)"},
    [FIELD_EPILOGUE] = {"epilogue", FIELD_IS_WORD, "steps joined by +, such as bias+gelu (default none)"},
    [FIELD_MATH] = {"math", FIELD_IS_WORD, "how fp32 is multiplied: strict (default), tf32 or split"},
    [FIELD_LDA] = {"lda", FIELD_IS_INTEGER, "A's leading dimension in elements (default: packed)"},
    [FIELD_LDB] = {"ldb", FIELD_IS_INTEGER, "B's"},
    [FIELD_LDC] = {"ldc", FIELD_IS_INTEGER, "C's and the residual's (default: ldd)"},
    [FIELD_LDD] = {"ldd", FIELD_IS_INTEGER, "D's (default: ldc, or packed)"},
    [FIELD_STRIDE_A] = {"stride_a", FIELD_IS_INTEGER,
                        "elements between a batch's As; 0 shares one (default: packed)"},
    [FIELD_STRIDE_B] = {"stride_b", FIELD_IS_INTEGER, "between its Bs"},
    [FIELD_STRIDE_C] = {"stride_c", FIELD_IS_INTEGER, "between its Cs or residuals"},
    [FIELD_STRIDE_D] = {"stride_d", FIELD_IS_INTEGER, "between its Ds"},
    [FIELD_ALIGN_A] = {"align_a", FIELD_IS_INTEGER, "bytes that A's address is a multiple of (default 16)"},
    [FIELD_ALIGN_B] = {"align_b", FIELD_IS_INTEGER, "B's"},
    [FIELD_ALIGN_C] = {"align_c", FIELD_IS_INTEGER, "C's, the residual's, the bias's and the column scales'"},
    [FIELD_ALIGN_D] = {"align_d", FIELD_IS_INTEGER, "D's"},
    [FIELD_ALPHA] = {"alpha", FIELD_IS_REAL, "the factor on A x B (default 1)"},
    [FIELD_BETA] = {"beta", FIELD_IS_REAL, "the factor on C (default 0)"},
    [FIELD_FAST_ACCUM] = {"fast_accum", FIELD_IS_FLAG,
                          "let fp8 sums stay in the tensor cores' narrower accumulator"},
    [FIELD_CONSTANT_B] = {"constant_b", FIELD_IS_FLAG,
                          "no kernel in flight writes B, so its loads may start early"},
    [FIELD_REDUCE] = {"reduce", FIELD_IS_WORD, "a reduction's operations joined by +: sum, max, min"},
    [FIELD_AXIS] = {"axis", FIELD_IS_WORD,
                    "a reduction gives one result in all, or for each of the rows or cols"},
    [FIELD_INITIAL] = {"initial", FIELD_IS_REAL, "a value folded into each result of a reduction"},
};

bool field_applies(const Problem *p, Field field) {
    bool matmul = p->kind == PROBLEM_MATMUL;
    switch (field) {
    case FIELD_M:
    case FIELD_N:
    case FIELD_DTYPE:
    case FIELD_LDA:
    case FIELD_ALIGN_A: return true;
    case FIELD_REDUCE:
    case FIELD_AXIS:
    case FIELD_INITIAL: return !matmul;
    case FIELD_MATH: return matmul && p->dtype == DTYPE_FP32;
    case FIELD_B_DTYPE:
    case FIELD_FAST_ACCUM: return matmul && dtype_bytes(p->dtype) == 1;
    default: return matmul;
    }
}

/* A C that nothing reads is described as D is. */
static Storage c_storage(const Problem *p) {
    Storage c = problem_reads_c(p) ? p->c : p->d;
    c.align = problem_uses_c_align(p) ? p->c.align : MAX_ALIGN;
    return c;
}

static int64_t integer_field(const Problem *p, Field field) {
    const Storage operands[] = {p->a, p->b, c_storage(p), p->d};
    if (field >= FIELD_ALIGN_A) return operands[field - FIELD_ALIGN_A].align;
    if (field >= FIELD_STRIDE_A) return operands[field - FIELD_STRIDE_A].batch_stride;
    if (field >= FIELD_LDA) return operands[field - FIELD_LDA].ld;
    return field == FIELD_M ? p->m : field == FIELD_N ? p->n : field == FIELD_K ? p->k : p->batch;
}

FieldText field_integer(int64_t value) {
    FieldText out;
    snprintf(out.text, sizeof out.text, "%" PRId64, value);
    return out;
}

static void append_word(FieldText *out, const char *word) {
    string_append(out->text, sizeof out->text, "%s%s", out->text[0] ? "+" : "", word);
}

FieldText problem_field(const Problem *p, Field field) {
    FieldText out = {""};
    if (!field_applies(p, field)) return out;
    switch (field) {
    case FIELD_LAYOUT: return (FieldText){{p->a_col_major ? 'N' : 'T', p->b_col_major ? 'N' : 'T'}};
    case FIELD_DTYPE: append_word(&out, dtype_names[p->dtype]); break;
    case FIELD_B_DTYPE: append_word(&out, dtype_names[p->b_dtype]); break;
    case FIELD_OUT_DTYPE: append_word(&out, dtype_names[p->out_dtype]); break;
    case FIELD_MATH: append_word(&out, math_names[p->math]); break;
    case FIELD_AXIS: append_word(&out, axis_names[p->axis]); break;
    case FIELD_FAST_ACCUM: append_word(&out, p->fast_accum ? "true" : "false"); break;
    case FIELD_CONSTANT_B: append_word(&out, p->constant_b ? "true" : "false"); break;
    case FIELD_ALPHA: string_append_float(out.text, sizeof out.text, p->alpha); break;
    case FIELD_BETA: string_append_float(out.text, sizeof out.text, p->beta); break;
    case FIELD_INITIAL:
        if (p->has_initial) string_append_float(out.text, sizeof out.text, p->initial);
        break;
    case FIELD_EPILOGUE:
        if (p->epilogue.count == 0) append_word(&out, "none");
        for (int i = 0; i < p->epilogue.count; i++)
            append_word(&out, step_names[p->epilogue.steps[i]]);
        break;
    case FIELD_REDUCE:
        for (int i = 0; i < p->fold_count; i++)
            append_word(&out, fold_names[p->folds[i]]);
        break;
    default: return field_integer(integer_field(p, field));
    }
    return out;
}

static int64_t packed_stride(const Problem *p, char operand, const Storage *storage) {
    return p->batch > 1 ? problem_stored_shape(p, operand).lines * storage->ld : 0;
}

bool problem_states(const Problem *p, Field field) {
    if (!field_applies(p, field)) return false;
    Storage c = c_storage(p);
    bool own_ldc = c.ld != p->d.ld;
    bool own_stride_c = c.batch_stride != (own_ldc ? packed_stride(p, 'c', &c) : p->d.batch_stride);
    switch (field) {
    case FIELD_B_DTYPE: return p->b_dtype != p->dtype;
    case FIELD_OUT_DTYPE: return p->out_dtype != problem_matmul(1, 1, 1, "TN", p->dtype).out_dtype;
    case FIELD_BATCH: return p->batch != 1;
    case FIELD_EPILOGUE: return p->epilogue.count != 0;
    case FIELD_MATH: return p->math != MATH_STRICT;
    case FIELD_LDA: return p->a.ld != problem_stored_shape(p, 'a').length;
    case FIELD_LDB: return p->b.ld != problem_stored_shape(p, 'b').length;
    case FIELD_LDC: return own_ldc;
    case FIELD_LDD: return own_ldc || p->d.ld != problem_out_cols(p);
    case FIELD_STRIDE_A: return p->a.batch_stride != packed_stride(p, 'a', &p->a);
    case FIELD_STRIDE_B: return p->b.batch_stride != packed_stride(p, 'b', &p->b);
    case FIELD_STRIDE_C: return own_stride_c;
    case FIELD_STRIDE_D: return own_stride_c || p->d.batch_stride != packed_stride(p, 'd', &p->d);
    case FIELD_ALIGN_A:
    case FIELD_ALIGN_B:
    case FIELD_ALIGN_C:
    case FIELD_ALIGN_D: return integer_field(p, field) != MAX_ALIGN;
    case FIELD_ALPHA: return p->alpha != 1;
    case FIELD_BETA: return p->beta != 0;
    case FIELD_FAST_ACCUM: return p->fast_accum;
    case FIELD_CONSTANT_B: return p->constant_b;
    case FIELD_INITIAL: return p->has_initial;
    default: return true;
    }
}

FieldText field_flag(Field field) {
    FieldText flag;
    snprintf(flag.text, sizeof flag.text, "%s", field_table[field].name);
    for (char *underscore = flag.text; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    return flag;
}

bool field_in_shape(Field field) {
    return field <= FIELD_K || field == FIELD_REDUCE || field == FIELD_AXIS;
}

static ProblemText shape_text(const Problem *p) {
    ProblemText out;
    if (p->kind == PROBLEM_MATMUL)
        snprintf(out.text, sizeof out.text, "%" PRId64 "x%" PRId64 "x%" PRId64, p->m, p->n, p->k);
    else
        snprintf(out.text, sizeof out.text, "%s:%" PRId64 "x%" PRId64 ":%s",
                 problem_field(p, FIELD_REDUCE).text, p->m, p->n, axis_names[p->axis]);
    return out;
}

ProblemText problem_label(const Problem *p) {
    ProblemText out = shape_text(p);
    for (Field field = 0; field < FIELD_COUNT; field++) {
        if (field_in_shape(field) || !problem_states(p, field)) continue;
        const char *name = field_table[field].name;
        FieldText value = problem_field(p, field);
        if (field == FIELD_LAYOUT || field == FIELD_DTYPE || field == FIELD_EPILOGUE || field == FIELD_MATH)
            string_append(out.text, sizeof out.text, " %s", value.text);
        else if (field_table[field].type == FIELD_IS_FLAG)
            string_append(out.text, sizeof out.text, " %s", name);
        else
            string_append(out.text, sizeof out.text, " %s=%s", name, value.text);
    }
    return out;
}

ProblemText problem_arguments(const Problem *p) {
    ProblemText out = shape_text(p);
    for (Field field = 0; field < FIELD_COUNT; field++) {
        if (field_in_shape(field) || !problem_states(p, field)) continue;
        string_append(out.text, sizeof out.text, " --%s", field_flag(field).text);
        if (field_table[field].type != FIELD_IS_FLAG)
            string_append(out.text, sizeof out.text, " %s", problem_field(p, field).text);
    }
    return out;
}
