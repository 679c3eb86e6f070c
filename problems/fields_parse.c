/* A problem read from the text of its fields. */
#include "problems/fields.h"

#include "base/numbers.h"
#include "base/words.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Other spellings: PyTorch's, NumPy's, CUDA's and Triton's. */
static const char *const dtype_aliases[DTYPE_COUNT] = {
    [DTYPE_BF16] = "bfloat16 16bf nv_bfloat16 __nv_bfloat16",
    [DTYPE_FP16] = "half float16 f16 16f __half",
    [DTYPE_FP32] = "float float32 f32 32f single tf32",
    [DTYPE_E4M3] = "fp8 float8_e4m3fn float8_e4m3 fp8_e4m3 fp8e4m3 f8e4m3 f8e4m3fn e4m3fn 8f_e4m3",
    [DTYPE_E5M2] = "float8_e5m2 fp8_e5m2 fp8e5m2 f8e5m2 8f_e5m2",
};

/* Real types that no kernel here takes. Any other word is a mistake. */
static const char unsupported_dtypes[] =
    "fp64 f64 float64 double 64f complex complex32 complex64 complex128 cfloat cdouble chalf c32 c64"
    " c10::complex<float> c10::complex<double> c10::complex<c10::half> int4 uint4 int8 uint8 i8 s8 u8 int16"
    " int int32 i32 s32 int64 fp4 nvfp4 mxfp4 e2m1 float4_e2m1fn_x2 fp6 mxfp6 e2m3 e3m2 mxfp8 e4m3fnuz "
    "e5m2fnuz"
    " float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu";

bool dtype_parse(const char *text, DType *type, Error *err) {
    static const char *const prefixes[] = {"torch.", "np.", "jnp.", "cuda_r_", "r_"};
    const char *name = text;
    for (int i = 0; i < COUNT_OF(prefixes); i++)
        if (strncasecmp(text, prefixes[i], strlen(prefixes[i])) == 0) name = text + strlen(prefixes[i]);
    for (*type = 0; *type < DTYPE_COUNT; ++*type)
        if (strcasecmp(name, dtype_names[*type]) == 0 || words_include(dtype_aliases[*type], name))
            return true;
    if (words_include(unsupported_dtypes, name))
        return error_set(err, ERR_UNSUPPORTED, "%s is not supported", text);
    return parse_choice(text, dtype_names, DTYPE_COUNT, &(int){0}, err); /* fails, and lists the names */
}

/* Names joined by '+'. */
static bool parse_list(const char *text, const char *const *names, int name_count, int *indices, int max,
                       int *count, Error *err) {
    FieldText copy;
    if (snprintf(copy.text, sizeof copy.text, "%s", text) >= (int)sizeof copy.text)
        return error_set(err, ERR_INPUT, "'%.40s...' is too long", text);
    *count = 0;
    for (char *rest = copy.text, *word; (word = strsep(&rest, "+")); ++*count) {
        if (*count == max) return error_set(err, ERR_INPUT, "'%s' has more than %d parts", text, max);
        if (!parse_choice(string_trim(word), names, name_count, &indices[*count], err)) return false;
    }
    return true;
}

static bool parse_epilogue(const char *text, Epilogue *epilogue, Error *err) {
    int steps[MAX_STEPS];
    if (strcasecmp(text, "none") == 0) return true;
    if (!parse_list(text, step_names, STEP_COUNT, steps, MAX_STEPS, &epilogue->count, err)) return false;
    for (int i = 0; i < epilogue->count; i++)
        epilogue->steps[i] = (Step)steps[i];
    return true;
}

static bool parse_folds(const char *text, Problem *p, Error *err) {
    int folds[FOLD_COUNT];
    if (!parse_list(text, fold_names, FOLD_COUNT, folds, FOLD_COUNT, &p->fold_count, err)) return false;
    for (int i = 0; i < p->fold_count; i++)
        p->folds[i] = (Fold)folds[i];
    return true;
}

static bool parse_layout(const char *text, Problem *p, Error *err) {
    static const char *const layouts[] = {"TN", "TT", "NT", "NN"};
    int index;
    if (!parse_choice(text, layouts, COUNT_OF(layouts), &index, err)) return false;
    p->a_col_major = layouts[index][0] == 'N';
    p->b_col_major = layouts[index][1] == 'N';
    return true;
}

static bool parse_flag(const char *text, bool *flag, Error *err) {
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    int index;
    if (!parse_choice(text, words, COUNT_OF(words), &index, err)) return false;
    *flag = index % 2;
    return true;
}

static bool parse_float(const char *text, float *value, Error *err) {
    double wide;
    if (!parse_real(text, &wide, err)) return false;
    *value = (float)wide;
    if ((isinf(*value) && !isinf(wide)) || (*value == 0 && wide != 0))
        return error_set(err, ERR_INPUT, "%.40s does not fit in fp32", text);
    return true;
}

static bool parse_storage(Field field, const char *text, Problem *p, Error *err) {
    Storage *storage = (Storage *[]){&p->a, &p->b, &p->c, &p->d}[(field - FIELD_LDA) % 4];
    if (field < FIELD_STRIDE_A) return parse_integer(text, 1, MAX_LD, &storage->ld, err);
    if (field < FIELD_ALIGN_A) return parse_integer(text, 0, MAX_SPAN, &storage->batch_stride, err);
    int64_t bytes;
    if (!parse_integer(text, 1, MAX_EXTENT, &bytes, err)) return false;
    if ((bytes & (bytes - 1)) != 0) return error_set(err, ERR_INPUT, "%s is not a power of two", text);
    storage->align = (int)MIN(bytes, MAX_ALIGN);
    return true;
}

bool field_parse(Field field, const char *text, Problem *p, Error *err) {
    int index = 0;
    bool ok;
    switch (field) {
    case FIELD_M: return parse_integer(text, 1, MAX_EXTENT, &p->m, err);
    case FIELD_N: return parse_integer(text, 1, MAX_EXTENT, &p->n, err);
    case FIELD_K: return parse_integer(text, 1, MAX_EXTENT, &p->k, err);
    case FIELD_BATCH: return parse_integer(text, 1, MAX_BATCH, &p->batch, err);
    case FIELD_LAYOUT: return parse_layout(text, p, err);
    case FIELD_DTYPE: return dtype_parse(text, &p->dtype, err);
    case FIELD_B_DTYPE: return dtype_parse(text, &p->b_dtype, err);
    case FIELD_OUT_DTYPE: return dtype_parse(text, &p->out_dtype, err);
    case FIELD_EPILOGUE: return parse_epilogue(text, &p->epilogue, err);
    case FIELD_ALPHA: return parse_float(text, &p->alpha, err);
    case FIELD_BETA: return parse_float(text, &p->beta, err);
    case FIELD_INITIAL: return parse_float(text, &p->initial, err);
    case FIELD_FAST_ACCUM: return parse_flag(text, &p->fast_accum, err);
    case FIELD_CONSTANT_B: return parse_flag(text, &p->constant_b, err);
    case FIELD_REDUCE: return parse_folds(text, p, err);
    case FIELD_MATH:
        ok = parse_choice(text, math_names, MATH_COUNT, &index, err);
        p->math = (Math)index;
        return ok;
    case FIELD_AXIS:
        ok = parse_choice(text, axis_names, AXIS_COUNT, &index, err);
        p->axis = (Axis)index;
        return ok;
    default: return parse_storage(field, text, p, err);
    }
}

bool field_given(const FieldValues *values, Field field) {
    return values->text[field] && values->text[field][0];
}

/* A malformed field is reported in preference to an unsupported one, which a reader would pass over. */
static bool parse_given(const FieldValues *values, Problem *p, Error *err) {
    bool supported = true;
    for (Field field = 0; field < FIELD_COUNT; field++) {
        Error cause;
        if (!field_given(values, field) || field_parse(field, values->text[field], p, &cause)) continue;
        if (cause.kind != ERR_UNSUPPORTED)
            return error_set(err, cause.kind, "%s: %s", field_table[field].name, cause.text);
        if (supported) *err = cause;
        supported = false;
    }
    return supported;
}

/* What only the other kind of problem has is refused, unless it is what that kind has by default. */
static bool check_given(const FieldValues *values, const Problem *p, Error *err) {
    bool reduction = p->kind == PROBLEM_REDUCTION;
    Problem any_type = {.kind = p->kind, .dtype = DTYPE_FP32};
    for (Field field = 0; field < FIELD_COUNT; field++) {
        const char *name = field_table[field].name;
        bool given = field_given(values, field);
        if (!given && field_in_shape(field) && field_applies(&any_type, field))
            return error_set(err, ERR_INPUT, "%s is missing", name);
        bool checked_later = field == FIELD_BATCH || field == FIELD_EPILOGUE || field == FIELD_OUT_DTYPE ||
                             (!reduction && field < FIELD_REDUCE);
        if (given && !checked_later && !field_applies(&any_type, field))
            return error_set(err, ERR_INPUT, "a %s has no %s", reduction ? "reduction" : "matmul", name);
    }
    return true;
}

static void fill_types(const FieldValues *values, Problem *p) {
    if (!field_given(values, FIELD_B_DTYPE)) p->b_dtype = p->dtype;
    if (!field_given(values, FIELD_OUT_DTYPE))
        p->out_dtype =
            p->kind == PROBLEM_REDUCTION ? DTYPE_FP32 : problem_matmul(1, 1, 1, "TN", p->dtype).out_dtype;
    if (!field_given(values, FIELD_MATH) && field_given(values, FIELD_DTYPE) &&
        strcasecmp(values->text[FIELD_DTYPE], "tf32") == 0)
        p->math = MATH_TF32;
}

/* BLAS has one matrix for C and D, so what is said of only one of them holds for both. */
static void fill_storage(const FieldValues *values, Problem *p) {
    enum { C = 2, D = 3 };
    Storage *operands[] = {&p->a, &p->b, &p->c, &p->d};
    for (unsigned i = 0; i < 4; i++) {
        unsigned twin = i == C ? D : i == D ? C : i;
        if (field_given(values, FIELD_LDA + i)) continue;
        bool copies = field_given(values, FIELD_LDA + twin);
        operands[i]->ld = copies ? operands[twin]->ld : problem_stored_shape(p, "abcd"[i]).length;
    }
    for (unsigned i = 0; i < 4; i++) {
        unsigned twin = i == C ? D : i == D ? C : i;
        bool copies = field_given(values, FIELD_STRIDE_A + twin) && operands[twin]->ld == operands[i]->ld;
        int64_t packed = problem_stored_shape(p, "abcd"[i]).lines * operands[i]->ld;
        int64_t stride = copies ? operands[twin]->batch_stride : packed;
        if (!field_given(values, FIELD_STRIDE_A + i)) operands[i]->batch_stride = stride;
        if (p->batch == 1) operands[i]->batch_stride = 0;
    }
}

bool problem_from_fields(const FieldValues *values, Problem *problem, Error *err) {
    Problem p = field_given(values, FIELD_REDUCE) ? problem_reduction(1, 1, FOLD_SUM, AXIS_ALL, DTYPE_BF16)
                                                  : problem_matmul(1, 1, 1, "TN", DTYPE_BF16);
    if (!check_given(values, &p, err) || !parse_given(values, &p, err)) return false;
    p.has_initial = field_given(values, FIELD_INITIAL);
    fill_types(values, &p);
    fill_storage(values, &p);
    *problem = p;
    return problem_check(problem, err);
}
