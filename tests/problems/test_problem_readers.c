/* Each format gives the right problems, and a bad one an error with its place and cause. */
#include "base/words.h"
#include "problems/read/reader.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define SAMPLES "tests/problems/samples/"

/* A line for each problem and each skip, or else the error. */
static void expect_outcome(Workload *workload, bool ok, const Error *err, const char *expected) {
    char text[4096] = "";
    for (int i = 0; ok && i < workload->count; i++) {
        const WorkloadItem *item = &workload->items[i];
        string_append(text, sizeof text, "%s", problem_label(&item->problem).text);
        if (item->calls != 1) string_append(text, sizeof text, " *%" PRId64, item->calls);
        string_append(text, sizeof text, "%s%s\n", item->name[0] ? " # " : "", item->name);
    }
    for (const WorkloadSkip *skip = workload->skips; ok && skip && skip->rows; skip++)
        string_append(text, sizeof text, "%" PRId64 " at %s: %s\n", skip->rows, strrchr(skip->first, ':') + 1,
                      skip->reason);
    workload_free(workload);
    assert_string_equal(ok ? text : err->text, expected);
}

static void expect_with(const char *argument, WorkloadOptions options, const char *expected) {
    Workload workload = {0};
    Error err;
    expect_outcome(&workload, workload_read(&workload, argument, &options, &err), &err, expected);
}

static void expect(const char *argument, const char *expected) {
    expect_with(argument, (WorkloadOptions){0}, expected);
}

static void expect_text_with(const char *text, WorkloadOptions options, const char *expected) {
    Workload workload = {0};
    Error err;
    Reader reader = {.workload = &workload, .options = &options, .source = "f"};
    FILE *file = fmemopen((void *)text, strlen(text), "r");
    bool ok = read_stream(&reader, file, &err);
    fclose(file);
    expect_outcome(&workload, ok, &err, expected);
}

static void expect_text(const char *text, const char *expected) {
    expect_text_with(text, (WorkloadOptions){0}, expected);
}

static void shapes_and_ranges(void **state) {
    (void)state;
    expect("1..5x8x16", "1x8x16 TN bf16\n2x8x16 TN bf16\n4x8x16 TN bf16\n");
    expect("3x8..24+16x1..9*9", "3x8x1 TN bf16\n3x24x1 TN bf16\n3x8x9 TN bf16\n3x24x9 TN bf16\n");
    expect("2,2X4X8", "2x4x8 TN bf16 *2\n");
    expect_with("sum+max:64x32:cols", (WorkloadOptions){.defaults.text[FIELD_INITIAL] = "-inf"},
                "sum+max:64x32:cols bf16 initial=-inf\n");
    expect("8..4x1x1", "8..4x1x1: 4 is not between 8 and 1073741824");
    expect("4,096x1x1", "4,096x1x1: a comma separates sizes, so write thousands without one");
    expect("mean:8x8:all", "mean:8x8:all: reduce: 'mean' is not one of sum, max, min");
    expect("1..999999+1x1x1", "1..999999+1x1x1: more than the limit of 65536 sizes");
    expect("1..2000+1x1..2000+1x1", "1..2000+1x1..2000+1x1: 4000000 problems; the limit is 1000000");
}

static void suites(void **state) {
    (void)state;
    static const struct {
        const char *name;
        int count;
    } sizes[] = {{"scoreboard", 69}, {"matmul", 69}, {"decode", 19}, {"fused", 12},
                 {"gated", 3},       {"demo", 8},    {"reduce", 10}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        Workload workload = {0};
        assert_true(workload_read(&workload, sizes[i].name, &(WorkloadOptions){0}, &(Error){0}));
        assert_int_equal(workload.count, sizes[i].count);
        workload_free(&workload);
    }
}

static void tables_as_saved(void **state) {
    (void)state;
    expect(SAMPLES "sheet.csv", "16x512x256 TN bf16 beta=0.5 *1200 # up; \"fused\"\n"
                                "8x24x40 NT fp16 *7 # =1+1\n"
                                "1 at 7: double is not supported\n");
    static const char *const alike[] = {
        "\xEF\xBB\xBFM,N,K\r\n8,4096,2\r\n",
        "k\tn\tm\r2\t4096\t8",
        "sep=,\n\"m\",\"n\",\"k\",\n\"8\",\"4,096\",\"2\",\n",
        "# m, n, k\n# 1,1,1\n#2,2,2\n8.0, 4.096e+03, 2\n",
        "m,n,k,type,note\n8,4096,2,attention,\"two\nlines\"\n",
        "m,n,k\nk,m,n\n2,8,4096\n",
    };
    for (size_t i = 0; i < sizeof alike / sizeof *alike; i++)
        expect_text(alike[i], "8x4096x2 TN bf16\n");
    expect_text("m,n,k,ldc,type\n2,4,8,16,tf32\n", "2x4x8 TN fp32 tf32 ldd=16\n");
}

static void flags_fill_what_is_open(void **state) {
    (void)state;
    WorkloadOptions options = {
        .defaults.text = {[FIELD_DTYPE] = "fp32", [FIELD_MATH] = "split", [FIELD_BATCH] = "2"}};
    expect_text_with("m,n,k,dtype,reduce,axis\n1,2,3,,,\n1,2,3,half,,\n1,2,,,max,all\n", options,
                     "1x2x3 TN fp32 batch=2 split\n1x2x3 TN fp16 batch=2\nmax:1x2:all fp32\n");
}

static void malformed_tables(void **state) {
    (void)state;
    expect_text("m,n,k\r\n\r\n1,2,x\r\n", "f:3: k: 'x' is not a whole number in plain digits");
    expect_text("m,n,k\n1,2,0\n", "f:2: k: 0 is not between 1 and 1073741824");
    expect_text("m,n,k\n1,,3\n", "f:2: n is missing");
    expect_text("m,n,k\n4,096,2,2\n", "f:2: the row has 4 cells and the header has 3");
    expect_text("m,n,k,batch\n1,2,3\n", "f:2: the row has 3 cells and the header has 4");
    expect_text("m;n;k\n4.000;2;2\n", "f:2: m: '4.000' is not a whole number in plain digits");
    expect_text("m,n,k\n4.10E+03,2,2\n", "f:2: m: '4.10E+03' is not a whole number in plain digits");
    expect_text("m,n,k\n#REF!,2,2\n", "f:2: m: '#REF!' is not a whole number in plain digits");
    expect_text("name,m,n,k\nTotal,9,9,9\n", "f:2: a row of totals is not a problem; remove or rename it");
    expect_text("m,n,k,name\n1,1,1,\"a\n2,2,2,\"b\"\n", "f:2: a quoted cell is never closed");
    expect_text("m,n,k,name\n1,1,1,\"a\n", "f:2: a quoted cell is never closed");
    expect_text("m,n,k,name\n1,1,1,caf\xE9\n",
                "f:2: a name or group is not UTF-8; save the file as CSV UTF-8");
    expect_text("m,n,k,M\n", "f:1: the columns 'm' and 'M' mean the same; remove one");
    expect_text("1,2,3\nm,n,k\n", "f:1: a row of sizes comes before the header on line 2");
    expect_text("m,n,k,dtype\n1,1,1,bf61\n", "f:2: dtype: 'bf61' is not one of bf16, fp16, fp32, e4m3, e5m2");
    expect_text("m,n,k,dtype,batch\n1,1,1,fp64,-1\n", "f:2: batch: -1 is not between 1 and 16777216");
    expect_text("\n \n", "f: the file is empty");
}

static void tunableop_files(void **state) {
    (void)state;
    expect(SAMPLES "tunableop.csv", "5x96x48 TN fp16 lda=64 ldb=56 ldd=104\n"
                                    "16x24x8 NT fp32 tf32\n"
                                    "40x72x24 TT bf16 bias\n"
                                    "16x32x8 TN bf16 batch=6\n"
                                    "32x64x128 TN e5m2 b_dtype=e4m3 row_scale+col_scale+bias\n"
                                    "1 at 7: c10::complex<float> is not supported\n");
    expect_text("GemmTunableOp_Half_NN,tn_8_8_8\n",
                "f:1: GemmTunableOp_Half_NN does not end with its signature's transposes");
    expect_text("GemmTunableOp_Half_NN,nn_8_8_8_ld_8_8\n",
                "f:1: the signature's leading dimension: '' is not a whole number in plain digits");
    expect_text("GemmTunableOp_Half_NN,nn_8_8_8_new_1\n", "f:1: the signature ends with 'new_1'");
}

static void cublaslt_logs(void **state) {
    (void)state;
    expect(SAMPLES "cublaslt.log", "40x72x24 TT bf16 bias *2\n"
                                   "16x32x8 TN bf16 batch=6\n"
                                   "5x96x48 TN fp16 relu lda=64 align_a=4 beta=1\n"
                                   "32x64x128 TN e5m2 b_dtype=e4m3 tensor_scale fast_accum\n"
                                   "2 at 9: fp64 (R_64F) is not supported\n");
    expect_text("hello\n[cublasLt][1][Trace][cublasLtMatmul] A=0X0 Adesc=[type=R_16F ro",
                "f:2: the call has no whole Adesc=[...]; is the line cut short?");
    expect_text("[cublasLt][1][Api][cublasLtCreate]\n",
                "f: the log has no [Trace] line of a matmul; record it with CUBLASLT_LOG_LEVEL=2");
}

static void model_configs(void **state) {
    (void)state;
    expect_with(SAMPLES "config.json", (WorkloadOptions){.tokens = "4"},
                "4x384x160 TN fp16 bias *3 # qkv_proj\n4x160x256 TN fp16 *3 # o_proj\n"
                "4x896x160 TN fp16 *3 # gate_up_proj\n4x160x448 TN fp16 *3 # down_proj\n"
                "4x1001x160 TN fp16 # lm_head\n");
    expect_with(
        SAMPLES "config.json",
        (WorkloadOptions){.tokens = "4", .tp = 4, .unfused = true, .defaults.text[FIELD_DTYPE] = "bf16"},
        "4x64x160 TN bf16 bias *3 # q_proj\n4x32x160 TN bf16 bias *6 # k_proj\n"
        "4x160x64 TN bf16 *3 # o_proj\n4x112x160 TN bf16 *6 # gate_proj\n"
        "4x160x112 TN bf16 *3 # down_proj\n4x251x160 TN bf16 # lm_head\n");
    expect_with(SAMPLES "experts.json", (WorkloadOptions){.tokens = "24"},
                "24x152x256 TN bf16 *5 # qkv_a_proj\n24x192x96 TN bf16 *5 # q_b_proj\n"
                "24x224x40 TN bf16 *5 # kv_b_proj\n24x256x96 TN bf16 *5 # o_proj\n"
                "24x1408x256 TN bf16 # gate_up_proj\n24x256x704 TN bf16 # down_proj\n"
                "24x16x256 TN bf16 *4 # router\n"
                "3x160x256 TN bf16 *64 # expert.gate_up_proj\n3x256x80 TN bf16 *64 # expert.down_proj\n"
                "24x320x256 TN bf16 *4 # shared_expert.gate_up_proj\n"
                "24x256x160 TN bf16 *4 # shared_expert.down_proj\n24x1000x256 TN bf16 # lm_head\n");
    const char *gpt2 =
        "{\"model_type\": \"gpt2\", \"n_embd\": 8, \"n_head\": 2, \"n_layer\": 1, \"vocab_size\": 9}";
    expect_text_with(
        gpt2, (WorkloadOptions){.tokens = "2", .unfused = true},
        "2x24x8 TT bf16 bias # qkv_proj\n2x8x8 TT bf16 bias # o_proj\n2x32x8 TT bf16 bias # up_proj\n"
        "2x8x32 TT bf16 bias # down_proj\n2x9x8 TN bf16 # lm_head\n");
    expect_text_with(gpt2, (WorkloadOptions){.tokens = "2", .tp = 3},
                     "f: --tp 3 does not divide the 2 attention heads");
    expect_text(gpt2, "f: a model's config gives N and K but not M; add --tokens, as in --tokens 1,16,2048");
    expect_text("{\"model_type\": \"llama\"}", "f: hidden_size is missing or 0");
    expect_text("\n{\n\"a\": 1\n\"b\": 2\n}\n", "f:4: this is not valid JSON");
}

/* The padding puts each byte of a row, its CR included, at the end of a block. */
static void long_files(void **state) {
    (void)state;
    for (int padding = 0; padding < 7; padding++) {
        char *text;
        size_t size;
        FILE *out = open_memstream(&text, &size);
        fprintf(out, "m,n,k%*s\r\n", padding, "");
        for (int i = 0; i < 10000; i++)
            fputs("1,2,3\r\n", out);
        fflush(out);
        expect_text(text, "1x2x3 TN bf16 *10000\n");
        fprintf(out, "%*s", MAX_LINE_BYTES + 1, "");
        fclose(out);
        expect_text(text, "f:10002: the line is longer than the limit of 1048576 bytes");
        free(text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_and_ranges), cmocka_unit_test(suites),
        cmocka_unit_test(tables_as_saved),   cmocka_unit_test(flags_fill_what_is_open),
        cmocka_unit_test(malformed_tables),  cmocka_unit_test(tunableop_files),
        cmocka_unit_test(cublaslt_logs),     cmocka_unit_test(model_configs),
        cmocka_unit_test(long_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
