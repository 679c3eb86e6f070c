/* `mmtune record` and `mmtune run` on a cuBLAS program, with a fake driver and a fake cuBLAS that print what
 * reaches them. The program's buffers are numbered A=1, B=2, C=3, D=4, bias=5. */
#include "base/numbers.h"
#include "tests/support/invented.h"
#include "tests/support/shell.h"

#include <stdio.h>
#include <string.h>

#define FAKES                                                                                                \
    "export FAKE_CUDA_LOG=1 LD_LIBRARY_PATH=\"$MMTUNE_BUILD/tests/fakes\" "                                  \
    "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0; "
#define CLIENT "\"$MMTUNE_BUILD/tests/cublas_client\" "
#define RUN FAKES "mmtune run tuned.json --report -- " CLIENT
#define RECORD FAKES "mmtune record -o out.csv -- "
#define LAYER "m=128,k=512,ta" /* a linear layer; n is our M */

static int set_up(void **state) {
    if (scratch_enter(state) != 0) return -1;
    Gpu gpu = named_gpu("h100");
    const char *pins = "tile_m=16 tile_n=64 tile_k=64 split_k=2 reduction=last";
    Problem fused = problem_matmul(16, 128, 512, "TN", DTYPE_BF16);
    fused.epilogue = (Epilogue){2, {STEP_BIAS, STEP_GELU}};
    Entry entries[] = {invented_entry(problem_matmul(8, 128, 512, "TN", DTYPE_BF16), &gpu, pins, 1.2),
                       invented_entry(problem_matmul(16, 128, 512, "TN", DTYPE_BF16), &gpu, pins, 1.2),
                       invented_entry(problem_matmul(32, 128, 512, "TN", DTYPE_BF16), &gpu, pins, 1.01),
                       invented_entry(fused, &gpu, pins, 1.2)};
    save_entries(entries, COUNT_OF(entries), "tuned.json");
    return 0;
}

static void record_mirrors_each_kind_of_call(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"m=24,n=16,k=40,ta", "16x24x40 --layout TN --dtype bf16"},
        {"m=24,n=16,k=40,tb,beta=2", "16x24x40 --layout NT --dtype bf16 --beta 1"},
        {"m=24,n=16,k=40,pad=8", "16x24x40 --layout TT --dtype bf16 --lda 48 --ldb 32 --ldd 32"},
        {"m=24,n=1,k=40,ta,tb", "1x24x40 --layout TN --dtype bf16"},
        {"m=24,n=16,k=40,shift=1,batch=3", "16x24x40 --layout TT --dtype bf16 --batch 3 --align-b 2"},
        {"m=24,n=16,k=40,math=19", "16x24x40 --layout TT --dtype bf16"},
        {"sgemm,m=24,n=16,k=40,math=3", "16x24x40 --layout TT --dtype fp32 --math tf32"},
        {"sgemm,m=24,n=16,k=40,batch=2", "16x24x40 --layout TT --dtype fp32 --batch 2"},
        {"lt,m=24,n=16,k=40,ta,tb,epilogue=6", "16x24x40 --layout NN --dtype bf16 --epilogue bias+relu"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        ShellResult recorded = shell(RECORD CLIENT "%s", cases[i][0]);
        assert_contains(recorded.output, "cublas ");
        assert_contains(recorded.output, "wrote 1 problems");
        assert_string_equal(shell("mmtune problems out.csv 2>/dev/null").output,
                            shell("mmtune problems %s 2>/dev/null", cases[i][1]).output);
    }
}

static void record_adds_up_processes_even_killed_ones(void **state) {
    (void)state;
    ShellResult result = shell(RECORD "sh -c '$0 n=16," LAYER " n=16," LAYER " & $0 --private n=16," LAYER
                                      ",kill; wait; exit 7' " CLIENT);
    assert_int_equal(result.status, 7);
    assert_contains(result.output, "wrote 1 problems, from 3 calls");
}

static void record_keeps_the_old_file_when_it_saw_nothing(void **state) {
    (void)state;
    ShellResult result = shell("echo old > out.csv; " RECORD "true");
    assert_int_equal(result.status, 1);
    assert_contains(result.output, "no matmul call");
    assert_string_equal(shell("cat out.csv").output, "old\n");
    assert_lacks(shell("mmtune record -o nowhere/out.csv -- echo started").output, "started");
    assert_int_equal(shell("mmtune record true").status, 2);
    assert_contains(shell(RECORD "no-such-program").output, "cannot run no-such-program");
}

static void run_takes_winning_entries_and_the_sizes_between_them(void **state) {
    (void)state;
    ShellResult result = shell(RUN "n=16,alpha=3,stream=1," LAYER " n=11," LAYER " lt,epilogue=36,n=16," LAYER
                                   " n=20," LAYER " n=32," LAYER " n=4," LAYER);
    assert_int_equal(result.status, 0);
    assert_contains(result.output, "launch 16x128x512 a=2 b=1 d=4 bias=0 alpha=3 stream=1");
    assert_contains(result.output, "launch 11x128x512");
    assert_contains(result.output, "launch 16x128x512 a=2 b=1 d=4 bias=5 alpha=1 stream=0");
    assert_contains(result.output, "cublas ex 128x20x512 ld 512 512 128\ncublas ex 128x32x512");
    assert_contains(result.output, "took 3 calls and passed 3");
    assert_contains(result.output, "M=32 ran at 1.010x");
    assert_contains(shell(RUN "lt,row_major,tb,m=16,n=128,k=512").output, "launch 16x128x512 a=1 b=2 d=4");
    assert_contains(shell(RUN "--private n=16," LAYER " n=4," LAYER).output, "took 1 calls and passed 1");
}

static void run_passes_on_whatever_it_does_not_understand(void **state) {
    (void)state;
    const char *changes[] = {"on_device",
                             "math=2",
                             "sm_target=66",
                             "alpha=0",
                             "fp64",
                             "shift=1",
                             "beta=1",
                             "lt,epilogue=164",
                             "lt,epilogue=256",
                             "lt,set=2",
                             "lt,set=5",
                             "lt,set=8",
                             "lt,set=10",
                             "lt,set=15",
                             "lt,set=17",
                             "lt,set=20",
                             "lt,set=21",
                             "lt,set=31",
                             "lt,set_layout=7",
                             "lt,set_layout=2",
                             "lt,set_layout=8",
                             "lt,epilogue=36,set=26"};
    char calls[2048] = "";
    for (int i = 0; i < COUNT_OF(changes); i++)
        snprintf(calls + strlen(calls), sizeof calls - strlen(calls), " n=16," LAYER ",%s", changes[i]);
    ShellResult result = shell(FAKES "mmtune run tuned.json -- " CLIENT "%s", calls);
    assert_int_equal(result.status, 0);
    assert_lacks(result.output, "launch");
    assert_contains(result.output, "took no calls and passed 22");
    assert_string_equal(shell(RUN "%s 2>/dev/null | grep -c '^cublas'", calls).output, "22\n");
    assert_contains(shell(RUN "lt,n=16," LAYER).output, "took 1 calls");
}

static void streams_and_captures_never_share_a_workspace(void **state) {
    (void)state;
#define CALL " n=16," LAYER ",stream="
    ShellResult result =
        shell(RUN CALL "1,capture,keep_graph" CALL "1" CALL "2" CALL "1" CALL "1,capture" CALL
                       "2,capture 2>/dev/null | sed 's/.*workspace=//' | xargs");
    /* The last capture reuses the workspace of the destroyed graph before it. */
    assert_string_equal(result.output, "6 7 8 7 9 9\n");
}

static void run_is_quiet_unless_it_took_nothing(void **state) {
    (void)state;
    assert_lacks(shell(FAKES "mmtune run tuned.json -- " CLIENT "n=16," LAYER).output, "mmtune");
    ShellResult result = shell(FAKES "mmtune run tuned.json -- sh -c 'exit 3'");
    assert_int_equal(result.status, 3);
    assert_contains(result.output, "took no calls");
    result = shell("echo '{' > bad.json; mmtune run bad.json -- echo started");
    assert_int_equal(result.status, 1);
    assert_lacks(result.output, "started");
}

int main(void) {
    if (shell("test -x " CLIENT).status != 0) return 77; /* it is built only where cuBLAS is installed */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(record_mirrors_each_kind_of_call),
        cmocka_unit_test(record_adds_up_processes_even_killed_ones),
        cmocka_unit_test(record_keeps_the_old_file_when_it_saw_nothing),
        cmocka_unit_test(run_takes_winning_entries_and_the_sizes_between_them),
        cmocka_unit_test(run_passes_on_whatever_it_does_not_understand),
        cmocka_unit_test(streams_and_captures_never_share_a_workspace),
        cmocka_unit_test(run_is_quiet_unless_it_took_nothing),
    };
    return cmocka_run_group_tests(tests, set_up, scratch_leave);
}
