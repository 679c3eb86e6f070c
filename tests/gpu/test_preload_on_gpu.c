/* A cuBLAS program gives the same bits with its calls taken over as it does on the real cuBLAS. */
#include "base/numbers.h"
#include "engine/cuda/driver.h"
#include "problems/workload.h"
#include "tests/support/invented.h"
#include "tests/support/shell.h"

#include <stdio.h>

#define CLIENT "\"$MMTUNE_BUILD/tests/cublas_client\" "
#define SIZES "m=136,n=72,k=200,"
#define CALLS                                                                                                \
    "--private " SIZES "ta " SIZES "ta,stream=1,capture " SIZES "tb,alpha=2,beta=-1,stream=2 " SIZES         \
    "pad=3,shift=1 " SIZES "ta,tb,batch=3 " SIZES "sgemm,ta,math=3 " SIZES "lt,ta,epilogue=6,beta=1 " SIZES  \
    "lt,row_major,alpha=2 m=136,n=1,k=200,ta,tb"
enum { CALL_COUNT = 9 };

static Gpu gpu;

static void taken_calls_match_cublas(void **state) {
    (void)state;
    ShellResult theirs = shell("mmtune record -o calls.csv -- " CLIENT CALLS " 2>log");
    if (theirs.status != 0) fail_msg("on cuBLAS itself: %s%s", theirs.output, shell("cat log").output);

    Workload workload = {0};
    Error err;
    if (!workload_read(&workload, "calls.csv", &(WorkloadOptions){0}, &err)) fail_msg("%s", err.text);
    Entry entries[CALL_COUNT];
    for (int i = 0; i < workload.count; i++)
        entries[i] = invented_entry(workload.items[i].problem, &gpu, "split_k=2 reduction=last", 2);
    save_entries(entries, workload.count, "tuned.json");
    workload_free(&workload);

    ShellResult ours = shell("mmtune run tuned.json --report -- " CLIENT CALLS " 2>log");
    assert_contains(shell("cat log").output, "took 9 calls and passed 0");
    assert_string_equal(ours.output, theirs.output);
}

int main(void) {
    Error err = {ERR_MISSING, "cuBLAS was not found when the tests were built"};
    if (shell("test -x " CLIENT).status != 0 || !gpu_query(0, &gpu, &err)) {
        printf("skipped: %s\n", err.text);
        return 77;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(taken_calls_match_cublas)};
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
