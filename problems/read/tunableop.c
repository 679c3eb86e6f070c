/* PyTorch's TunableOp files. A row is an operator and the arguments of a column-major BLAS call:
 *     GemmStridedBatchedTunableOp_BFloat16_TN,tn_256_256_64_B_48_ld_64_64_256[,solution,time] */
#include "problems/read/reader.h"

#include "base/numbers.h"
#include "base/words.h"

#include <string.h>

/* Neither of the two cells that we read holds any of these, whatever a spreadsheet has done to the file. */
static const char separators[] = ",;\t\" ";

bool tunableop_is_row(const char *line) {
    line += strspn(line, separators);
    return memmem(line, strcspn(line, separators), "TunableOp_", strlen("TunableOp_")) != NULL;
}

/* Each takes something off the front of *rest, with the underscore after it. */
static bool take_word(const char **rest, const char *word) {
    size_t length = strlen(word);
    if (strncasecmp(*rest, word, length) != 0 || !strchr("_", (*rest)[length])) return false;
    *rest += length + ((*rest)[length] == '_');
    return true;
}

static FieldText take_part(const char **rest, size_t length) {
    FieldText part;
    snprintf(part.text, sizeof part.text, "%.*s", (int)length, *rest);
    *rest += length + ((*rest)[length] == '_');
    return part;
}

static bool take_integer(const char **rest, const char *name, int64_t *value, Error *err) {
    return parse_integer(take_part(rest, strcspn(*rest, "_")).text, 0, MAX_LD, value, err) ||
           error_context(err, "the signature's %s", name);
}

static FieldText take_type(const char **rest) {
    size_t length = strcspn(*rest, "_");
    if (strncasecmp(*rest, "Float8_", 7) == 0) length = 7 + strcspn(*rest + 7, "_");
    return take_part(rest, length);
}

static bool take_transposes(const char **rest, bool *a, bool *b) {
    static const char *const pairs[] = {"nn", "nt", "nc", "tn", "tt", "tc", "cn", "ct", "cc"};
    for (int i = 0; i < COUNT_OF(pairs); i++) {
        *a = pairs[i][0] != 'n';
        *b = pairs[i][1] != 'n';
        if (take_word(rest, pairs[i])) return true;
    }
    return false;
}

static BlasMatrix packed_matrix(int64_t rows, int64_t cols, bool transposed) {
    BlasMatrix matrix = {
        .rows = transposed ? cols : rows, .cols = transposed ? rows : cols, .transposed = transposed};
    matrix.storage = (Storage){.ld = matrix.rows, .align = MAX_ALIGN};
    return matrix;
}

static bool take_sizes(Reader *reader, const char **rest, bool batched, BlasCall *call, Error *err) {
    bool transa, transb;
    int64_t m, n, k;
    if (!take_transposes(rest, &transa, &transb))
        return error_set(err, ERR_INPUT,
                         "'%.60s' is not a TunableOp signature such as tn_64_32_16_ld_16_16_64", *rest);
    if (!take_integer(rest, "m", &m, err) || !take_integer(rest, "n", &n, err) ||
        !take_integer(rest, "k", &k, err))
        return false;
    if (batched && !take_word(rest, "B"))
        return error_set(err, ERR_INPUT, "the signature has no batch count");
    if (batched && !take_integer(rest, "batch count", &call->batch, err)) return false;
    call->a = packed_matrix(m, k, transa);
    call->b = packed_matrix(k, n, transb);
    call->d = packed_matrix(m, n, false);
    BlasMatrix *matrices[] = {&call->a, &call->b, &call->d};
    bool has_lds = take_word(rest, "ld");
    for (int i = 0; i < COUNT_OF(matrices); i++) {
        Storage *storage = &matrices[i]->storage;
        if (has_lds && !take_integer(rest, "leading dimension", &storage->ld, err)) return false;
        storage->batch_stride = storage->ld * matrices[i]->cols;
        if (call->batch > 1 && storage->ld != matrices[i]->rows)
            reader_note(
                reader,
                "TunableOp leaves out batch strides, so padded matrices are taken to lie one after another");
    }
    return true;
}

/* The scaled operator's types are those of the user's tensors, so the first is BLAS's B. */
static bool set_types(const FieldText types[3], BlasCall *call, Error *err) {
    if (strcasecmp(types[0].text, "tf32") == 0) call->math = MATH_TF32;
    if (!dtype_parse(types[0].text, &call->b.type, err) || !dtype_parse(types[1].text, &call->a.type, err) ||
        !dtype_parse(types[2].text, &call->d.type, err))
        return false;
    call->c = call->d;
    return true;
}

/* What follows a scaled operator's leading dimensions: rw_1_bias_BFloat16. */
static bool take_scaling(const char **rest, const char *out_type, Epilogue *epilogue, Error *err) {
    bool row_wise = take_word(rest, "rw_1");
    if (!row_wise) take_word(rest, "rw_0");
    *epilogue =
        row_wise ? (Epilogue){2, {STEP_ROW_SCALE, STEP_COL_SCALE}} : (Epilogue){1, {STEP_TENSOR_SCALE}};
    if (take_word(rest, "bias") && !take_word(rest, "None")) {
        if (!take_word(rest, out_type))
            return error_set(err, ERR_UNSUPPORTED, "a bias whose type is not the output's is not supported");
        epilogue->steps[epilogue->count++] = STEP_BIAS;
    }
    return !**rest ||
           error_set(err, ERR_UNSUPPORTED, "the scaled GEMM options '%.60s' are not supported", *rest);
}

static bool parse_row(Reader *reader, const char *name, const char *signature, BlasCall *call, Error *err) {
    const char *rest = name;
    bool batched = take_word(&rest, "GemmStridedBatchedTunableOp");
    bool bias = rest == name && take_word(&rest, "GemmAndBiasTunableOp");
    bool scaled = rest == name && take_word(&rest, "ScaledGemmTunableOp");
    if (rest == name && !take_word(&rest, "GemmTunableOp"))
        return error_set(err, ERR_UNSUPPORTED, "the operator %.*s is not supported",
                         (int)MIN(strcspn(name, "_"), 60), name);
    FieldText types[3];
    for (int i = 0; i < 3; i++)
        types[i] = i == 0 || scaled ? take_type(&rest) : types[0];

    *call = (BlasCall){.batch = 1, .alpha = 1, .epilogue = {bias, {STEP_BIAS}}};
    if (!take_sizes(reader, &signature, batched, call, err)) return false;
    bool transa, transb;
    if (!take_transposes(&rest, &transa, &transb) || *rest || transa != call->a.transposed ||
        transb != call->b.transposed)
        return error_set(err, ERR_INPUT, "%.80s does not end with its signature's transposes", name);
    if (scaled && !take_scaling(&signature, types[2].text, &call->epilogue, err)) return false;
    if (*signature) return error_set(err, ERR_INPUT, "the signature ends with '%.60s'", signature);
    return set_types(types, call, err);
}

static bool read_row(Reader *reader, char *line, Error *err) {
    bool is_row = tunableop_is_row(line);
    char *rest;
    const char *name = strtok_r(line, separators, &rest);
    if (!name || name[0] == '#' || strcasecmp(name, "Validator") == 0) return true;
    const char *signature = strtok_r(NULL, separators, &rest);
    if (!is_row || !signature)
        return error_set(err, ERR_INPUT, "a TunableOp row is an operator and a signature");
    BlasCall call;
    return parse_row(reader, name, signature, &call, err) ? reader_add_call(reader, &call, err)
                                                          : reader_pass_over(reader, err);
}

bool read_tunableop(Reader *reader, Lines *lines, Error *err) {
    while (lines->text)
        if (!read_row(reader, lines->text, err) || !reader_next_line(reader, lines, err)) return false;
    return true;
}
