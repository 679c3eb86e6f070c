/* Puts the embedded device sources together and compiles them through the cache. */
#include "measure/kernels.h"

#include "base/embedded.h"
#include "base/text.h"
#include "engine/cuda/cache.h"

extern const EmbeddedFile measure_device_files[];

const char *const helper_names[HELPER_COUNT] = {
    [HELPER_FILL] = "measure_fill",
    [HELPER_FLUSH] = "measure_flush",
    [HELPER_GATE] = "measure_gate",
    [HELPER_PACK_SIGNS] = "measure_pack_signs",
    [HELPER_EXACT_PRODUCT] = "measure_exact_product",
    [HELPER_TOTALS] = "measure_totals",
    [HELPER_EXACT_FOLDS] = "measure_exact_folds",
    [HELPER_PROBES] = "measure_probes",
    [HELPER_AUDIT] = "measure_audit",
    [HELPER_LOCATE] = "measure_locate",
    [HELPER_COMPARE_PROBES] = "measure_compare_probes",
};

/* The host's enumerators that device code uses. */
/* clang-format off */
#define SHARED_CONSTANTS(X)                                                                                  \
    X(DTYPE_BF16) X(DTYPE_FP16) X(DTYPE_FP32) X(DTYPE_E4M3) X(DTYPE_E5M2)                                    \
    X(FOLD_SUM) X(FOLD_MAX) X(FOLD_COUNT) X(AXIS_ALL) X(AXIS_ROWS) X(AXIS_COLS)                              \
    X(STEP_BIAS) X(STEP_RELU) X(STEP_GELU) X(STEP_GELU_ERF) X(STEP_SILU) X(STEP_RESIDUAL) X(STEP_ROW_SCALE)  \
    X(STEP_COL_SCALE) X(STEP_TENSOR_SCALE) X(STEP_SWIGLU) X(MAX_STEPS)                                       \
    X(PTR_A) X(PTR_B) X(PTR_C) X(PTR_D) X(PTR_BIAS) X(PTR_RESIDUAL) X(PTR_ROW_SCALE) X(PTR_COL_SCALE)        \
    X(PTR_A_SCALE) X(PTR_B_SCALE) X(PTR_WORKSPACE)
/* clang-format on */
#define PRINT_CONSTANT(name) fprintf(out, "enum { %s = %d };\n", #name, name);

static void print_file(FILE *out, const char *name) {
    fprintf(out, "#line 1 \"%s\"\n%s", name, embedded_find(measure_device_files, name)->text);
}

/* `files` ends with NULL. */
static bool compile(const char *defines, const char *const *files, int arch, Cubin *cubin, Error *err) {
    Text source;
    if (!text_open(&source, err)) return false;
    FILE *out = source.out;
    SHARED_CONSTANTS(PRINT_CONSTANT)
    fputs(defines, out);
    print_file(out, "args.h");
    print_file(out, "elements.cu");
    while (*files)
        print_file(out, *files++);
    bool ok = text_finish(&source, err) && cubin_for_source(source.data, arch, cubin, err);
    text_close(&source);
    return ok || error_context(err, "compiling the measuring kernels");
}

bool helpers_compile(int arch, Cubin *cubin, Error *err) {
    return compile("", (const char *[]){"inputs.cu", "reference.cu", "compare.cu", NULL}, arch, cubin, err);
}

bool finish_compile(const Epilogue *steps, DType type, int width, int arch, Cubin *cubin, Error *err) {
    char defines[256];
    int length = snprintf(defines, sizeof defines,
                          "#define TYPE %d\n#define WIDTH %d\n#define GATED %d\n#define STEPS ", type, width,
                          epilogue_has(steps, STEP_SWIGLU));
    for (int i = 0; i < steps->count; i++)
        length += snprintf(defines + length, sizeof defines - (size_t)length, "%d%c", steps->steps[i],
                           i + 1 < steps->count ? ',' : '\n');
    return compile(defines, (const char *[]){"finish.cu", NULL}, arch, cubin, err);
}
