/* cuBLASLt's log (CUBLASLT_LOG_LEVEL=2). A launch is one line, which leaves out whatever is the default:
 *     [time][cublasLt][id][Trace][cublasLtMatmul] A=0X7F00 Adesc=[type=R_16BF rows=8 cols=8 ld=8] B=... */
#include "problems/read/reader.h"

#include "base/numbers.h"
#include "base/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool cublaslt_is_entry(const char *line) {
    return strstr(line, "[cublasLt]") != NULL;
}

/* A descriptor's key=value pairs, each after a space. */
typedef struct {
    char text[1024];
} Pairs;

/* strstr prepares a table on each call, which costs more than searching texts this short. */
static const char *find_key(const char *text, const char *key) {
    for (const char *letter = text; *letter && (letter = strchr(letter + 1, key[1]));)
        if (letter[-1] == ' ' && string_after(letter, key + 1)) return letter - 1;
    return NULL;
}

/* Copies the next descriptor called `name` (" Adesc=["), and moves *rest past it. */
static bool take_descriptor(const char **rest, const char *name, Pairs *pairs, Error *err) {
    const char *start = find_key(*rest, name);
    const char *end = start ? strchr(start, ']') : NULL;
    size_t length = end ? (size_t)(end - start) - strlen(name) : 0;
    if (!end || length + 2 > sizeof pairs->text)
        return error_set(err, ERR_INPUT, "the call has no whole%s...]; is the line cut short?", name);
    pairs->text[0] = ' ';
    memcpy(pairs->text + 1, end - length, length);
    pairs->text[length + 1] = '\0';
    *rest = end;
    return true;
}

/* The value after `key` (" rows="), or else the fallback. */
static FieldText value_of(const char *pairs, const char *key, const char *fallback) {
    const char *found = find_key(pairs, key), *text = found ? found + strlen(key) : fallback;
    FieldText value;
    size_t length = 0;
    for (; text[length] && text[length] != ' ' && length + 1 < sizeof value.text; length++)
        value.text[length] = text[length];
    value.text[length] = '\0';
    return value;
}

static bool integer_of(const char *pairs, const char *key, const char *fallback, int64_t max, int64_t *value,
                       Error *err) {
    return parse_integer(value_of(pairs, key, fallback).text, 0, max, value, err) ||
           error_context(err, "%.*s", (int)strlen(key) - 2, key + 1);
}

static uint64_t pointer_of(const char *pairs, const char *key) {
    return strtoull(value_of(pairs, key, "0").text, NULL, 16);
}

static int alignment_of(const char *pairs, const char *key) {
    return power_of_two_dividing((int64_t)(pointer_of(pairs, key) % MAX_ALIGN), MAX_ALIGN);
}

static bool refuse(const char *what, FieldText value, Error *err) {
    return error_set(err, ERR_UNSUPPORTED, "%s %s is not supported", what, value.text);
}

static bool read_type(FieldText name, DType *type, Error *err) {
    if (dtype_parse(name.text, type, err)) return true;
    if (!string_after(name.text, "R_") && !string_after(name.text, "C_")) return error_context(err, "type");
    const char *common = name.text[0] == 'C'            ? "complex"
                         : strstr(name.text, "64F")     ? "fp64"
                         : strstr(name.text, "4F_E2M1") ? "NVFP4 or MXFP4"
                                                        : "type";
    return error_set(err, ERR_UNSUPPORTED, "%s (%s) is not supported", common, name.text);
}

static bool read_sizes(const char *pairs, BlasMatrix *matrix, int64_t *batch, Error *err) {
    int64_t own_batch;
    if (!integer_of(pairs, " rows=", "", MAX_LD, &matrix->rows, err) ||
        !integer_of(pairs, " cols=", "", MAX_LD, &matrix->cols, err) ||
        !integer_of(pairs, " ld=", "", MAX_LD, &matrix->storage.ld, err) ||
        !integer_of(pairs, " batchCount=", "1", MAX_LD, &own_batch, err) ||
        !integer_of(pairs, " stridedBatchOffset=", "0", INT64_MAX, &matrix->storage.batch_stride, err))
        return false;
    if (own_batch == 1) matrix->storage.batch_stride = 0;
    *batch = own_batch;
    return true;
}

static bool read_format(const char *pairs, BlasMatrix *matrix, Error *err) {
    FieldText order = value_of(pairs, " order=", "ORDER_COL"),
              mode = value_of(pairs, " batchMode=", "STRIDED");
    matrix->row_major = strcmp(order.text, "ORDER_ROW") == 0;
    if (!read_type(value_of(pairs, " type=", ""), &matrix->type, err)) return false;
    if (!matrix->row_major && strcmp(order.text, "ORDER_COL") != 0) return refuse("the order", order, err);
    return strstr(mode.text, "STRIDED") || strcmp(mode.text, "0") == 0 || refuse("the batch mode", mode, err);
}

static bool read_scales(const char *compute, Epilogue *epilogue, Error *err) {
    FieldText a = value_of(compute, " aScaleMode=", "SCALAR_32F"),
              b = value_of(compute, " bScaleMode=", "SCALAR_32F");
    if (strcmp(a.text, "OUTER_VEC_32F") == 0 && strcmp(b.text, "OUTER_VEC_32F") == 0)
        *epilogue = (Epilogue){2, {STEP_ROW_SCALE, STEP_COL_SCALE}};
    else if (strcmp(a.text, "SCALAR_32F") != 0 || strcmp(b.text, "SCALAR_32F") != 0)
        return error_set(err, ERR_UNSUPPORTED, "%s (%s for A, %s for B) is not supported",
                         strcmp(a.text, "VEC32_UE8M0") == 0 ? "MXFP8 block scaling" : "this scaling", a.text,
                         b.text);
    else if (pointer_of(compute, " aScalePointer=") || pointer_of(compute, " bScalePointer="))
        *epilogue = (Epilogue){1, {STEP_TENSOR_SCALE}};
    return true;
}

static bool read_epilogue(const char *compute, BlasCall *call, Error *err) {
    static const char *const known[] = {"EPILOGUE_DEFAULT",   "EPILOGUE_BIAS", "EPILOGUE_RELU",
                                        "EPILOGUE_RELU_BIAS", "EPILOGUE_GELU", "EPILOGUE_GELU_BIAS"};
    FieldText name = value_of(compute, " epilogue=", known[0]);
    int index;
    if (!parse_choice(name.text, known, COUNT_OF(known), &index, err))
        return refuse("the epilogue", name, err);
    Epilogue *epilogue = &call->epilogue;
    if (strstr(known[index], "BIAS")) {
        DType type = call->d.type;
        FieldText type_name = value_of(compute, " biasDataType=", "");
        if (type_name.text[0] && (!dtype_parse(type_name.text, &type, err) || type != call->d.type))
            return error_set(err, ERR_UNSUPPORTED, "a bias whose type is not the output's is not supported");
        epilogue->steps[epilogue->count++] = STEP_BIAS;
        call->c.storage.align = MIN(call->c.storage.align, alignment_of(compute, " biasPointer="));
    }
    if (strstr(known[index], "RELU")) epilogue->steps[epilogue->count++] = STEP_RELU;
    if (strstr(known[index], "GELU")) epilogue->steps[epilogue->count++] = STEP_GELU;
    return true;
}

static bool read_operation(const char *compute, BlasCall *call, Error *err) {
    FieldText pointer_mode = value_of(compute, " pointerMode=", "");
    if (strstr(pointer_mode.text, "VECTOR")) return refuse("the pointer mode", pointer_mode, err);
    FieldText fill_mode = value_of(compute, " fillMode=", "FULL");
    if (!strstr(fill_mode.text, "FULL")) return refuse("the fill mode", fill_mode, err);
    /* tf32 is at least as exact as the 16-bit types that the other fast modes allow. */
    call->math = strstr(value_of(compute, " computeType=", "").text, "_FAST_") ? MATH_TF32 : MATH_STRICT;
    call->fast_accum = strcmp(value_of(compute, " fastAccumulationFlag=", "0").text, "0") != 0;
    call->a.transposed = strcmp(value_of(compute, " transa=", "OP_N").text, "OP_N") != 0;
    call->b.transposed = strcmp(value_of(compute, " transb=", "OP_N").text, "OP_N") != 0;
    call->c.transposed = strcmp(value_of(compute, " transc=", "OP_N").text, "OP_N") != 0;
    return read_scales(compute, &call->epilogue, err) && read_epilogue(compute, call, err);
}

static bool read_beta(Reader *reader, const char *line, const char *tail, float *beta, Error *err) {
    FieldText text = value_of(tail, " beta=", "");
    double value = 0;
    if (!text.text[0]) return error_set(err, ERR_INPUT, "the call has no beta; is the line cut short?");
    if (strcmp(text.text, "?") != 0) {
        if (text.text[0] != '(' && !parse_real(text.text, &value, err))
            return error_context(err, "beta"); /* ( opens a complex one */
    } else if (pointer_of(line, " C=")) {
        value = 1;
        reader_note(reader, "beta=? is taken as 1, since a kernel that reads C serves every beta");
    }
    *beta = (float)value;
    return true;
}

static bool read_launch(Reader *reader, const char *line, BlasCall *call, Error *err) {
    static const char *const pointers[] = {" A=", " B=", " C=", " D="};
    static const char *const descriptors[] = {" Adesc=[", " Bdesc=[", " Cdesc=[", " Ddesc=["};
    *call = (BlasCall){.alpha = 1};
    BlasMatrix *matrices[] = {&call->a, &call->b, &call->c, &call->d};
    Pairs pairs[4], compute;
    const char *rest = line;
    for (int i = 0; i < 4; i++) {
        matrices[i]->storage.align = alignment_of(rest, pointers[i]);
        if (!take_descriptor(&rest, descriptors[i], &pairs[i], err) ||
            !read_sizes(pairs[i].text, matrices[i], &call->batch, err))
            return false;
    }
    if (!take_descriptor(&rest, " computeDesc=[", &compute, err) ||
        !read_beta(reader, line, rest, &call->beta, err))
        return false;
    if (call->beta == 0) call->c.storage.align = MAX_ALIGN;
    for (int i = 0; i < 4; i++)
        if (!read_format(pairs[i].text, matrices[i], err)) return false;
    return read_operation(compute.text, call, err);
}

/* Where the arguments of the line's next launch begin. Plain cuBLAS's have names like cublasLtTSTMatmul. */
static char *find_launch(char *line) {
    for (char *name; (name = strstr(line, "[Trace][cublasLt")); line = name + 1) {
        name += strlen("[Trace][");
        size_t length = strcspn(name, "] ");
        if (string_after(name + length - strlen("Matmul"), "Matmul]")) return name + length + 1;
    }
    return NULL;
}

bool read_cublaslt_log(Reader *reader, Lines *lines, Error *err) {
    int64_t queries = 0;
    while (lines->text) {
        char *launch = find_launch(lines->text);
        BlasCall call;
        if (launch && find_launch(launch))
            return error_set(err, ERR_INPUT,
                             "two calls share the line; log each process to a file of its own with %%i in "
                             "CUBLASLT_LOG_FILE");
        if (launch && !(read_launch(reader, launch, &call, err) ? reader_add_call(reader, &call, err)
                                                                : reader_pass_over(reader, err)))
            return false;
        queries += !launch && strstr(lines->text, "Adesc=[");
        if (!reader_next_line(reader, lines, err)) return false;
    }
    reader->line = 0;
    if (queries)
        reader_note(reader, "lines that describe a call without launching it, and are not counted: %" PRId64,
                    queries);
    return reader->rows > 0 ||
           error_set(err, ERR_INPUT,
                     "the log has no [Trace] line of a matmul; record it with CUBLASLT_LOG_LEVEL=2");
}
