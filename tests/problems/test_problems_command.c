/* The command line as a user meets it: help, mistakes, exit statuses and `mmtune problems`. */
#include "tests/support/shell.h"

#include <string.h>

static void every_command_has_help_with_an_example(void **state) {
    (void)state;
    ShellResult names = shell("mmtune --help | sed -n '/^Commands:/,/^$/s/^  \\([a-z]*\\) .*/\\1/p'");
    assert_contains(names.output, "problems\n");
    for (char *rest, *name = strtok_r(names.output, "\n", &rest); name; name = strtok_r(NULL, "\n", &rest)) {
        ShellResult help = shell("mmtune %s --help 2>/dev/null", name);
        assert_int_equal(help.status, 0);
        assert_contains(help.output, "Example:\n  mmtune ");
        ShellResult mistake = shell("mmtune %s --no-such-flag", name);
        assert_int_equal(mistake.status, 2);
        assert_contains(mistake.output, "--help");
    }
    assert_string_equal(shell("mmtune --version").output, "mmtune " MMTUNE_VERSION "\n");
}

static void expect_failure(const char *command, int status, const char *part) {
    ShellResult result = shell("%s", command);
    assert_contains(result.output, part);
    assert_int_equal(result.status, status);
}

static void mistakes_list_what_is_valid(void **state) {
    (void)state;
    expect_failure("mmtune porblems", 2, "  problems ");
    expect_failure("mmtune problems", 2, "Usage: mmtune problems");
    expect_failure("mmtune problems 8x8x8 --layuot TN", 2, "--layout");
    expect_failure("mmtune problems 8x8x8 --layout", 2, "--layout needs a value");
    expect_failure("mmtune problems 8x8x8 --layout NX", 2, "TN, TT, NT, NN");
    expect_failure("mmtune problems 8x8", 2, "MxNxK");
    expect_failure("mmtune problems decod", 2, " decode,");
    expect_failure("mmtune problems absent.csv", 1, "cannot read absent.csv");
    expect_failure("mmtune problems demo > /dev/full", 1, "cannot write");
}

static void bad_rows_stop_and_unsupported_rows_are_counted(void **state) {
    (void)state;
    ShellResult result =
        shell("printf 'm,n,k\\n1,1,1\\n1,x,1\\n' > 'a b.csv'; mmtune problems demo 'a b.csv'");
    assert_int_equal(result.status, 1);
    assert_string_equal(result.output, "mmtune: a b.csv:3: n: 'x' is not a whole number in plain digits\n");
    result = shell("printf 'm,n,k,dtype\\n1,1,1,fp64\\n2,2,2,fp64\\n' > b.csv; mmtune problems b.csv 3x3x3");
    assert_int_equal(result.status, 0);
    assert_contains(result.output, "b.csv:2: fp64 is not supported; skipped 2 such rows");
    assert_contains(result.output, "\n3,3,3,TN,bf16");
    expect_failure("mmtune problems b.csv", 1, "no problem");
    assert_contains(shell("mmtune problems decode --dtype fp16").output, "--dtype changed nothing");
}

static void output_is_safe_and_reads_back(void **state) {
    (void)state;
    ShellResult first = shell("printf 'm,n,k,name\\n1,1,1,\"=SUM(1,2)\"\\n2,2,2,@x\\n' | "
                              "mmtune problems - fused reduce --alpha -2 | tee first.csv");
    assert_contains(first.output, ",\"'=SUM(1,2)\"\n");
    assert_contains(first.output, ",'@x\n");
    assert_string_equal(shell("mmtune problems first.csv").output, first.output);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_has_help_with_an_example),
        cmocka_unit_test(mistakes_list_what_is_valid),
        cmocka_unit_test(bad_rows_stop_and_unsupported_rows_are_counted),
        cmocka_unit_test(output_is_safe_and_reads_back),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
