/* Seeded mutation of the sample files. Whatever comes in, a reader either explains its refusal or gives valid
 * problems that survive being written and read again. MMTUNE_FUZZ_ROUNDS makes a longer run. */
#include "base/files.h"
#include "base/numbers.h"
#include "problems/read/reader.h"
#include "tests/support/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MAX_BYTES = 8192 };

typedef struct {
    char bytes[MAX_BYTES];
    size_t size;
} Input;

static size_t below(Random *random, size_t limit) {
    return (size_t)random_below(random, (int)limit);
}

static void replace(Input *input, size_t start, size_t length, const char *text, size_t text_length) {
    if (input->size - length + text_length >= MAX_BYTES) return;
    memmove(input->bytes + start + text_length, input->bytes + start + length, input->size - start - length);
    memcpy(input->bytes + start, text, text_length);
    input->size += text_length - length;
    input->bytes[input->size] = '\0';
}

static void mutate(Input *input, Random *random) {
    static const char *const numbers[] = {
        "0", "1", "7", "-1", "16777216", "1073741824", "2147483647", "9223372036854775807", "1e400", "1.0e1"};
    static const char *const marks[] = {"\"", ",", ";", "\n", "\r", "_", "]", "=",
                                        "'",  "#", " ", "x",  "..", "+", ":", "\xC2\xA0"};
    size_t start = below(random, input->size + 1), length = below(random, MIN(input->size - start, 12) + 1);
    const char *number = numbers[below(random, COUNT_OF(numbers))],
               *mark = marks[below(random, COUNT_OF(marks))];
    Input copy = *input;
    size_t from = below(random, copy.size + 1);
    switch (below(random, 6)) {
    case 0: replace(input, start, length, "", 0); break;
    case 1: replace(input, start, MIN(length, 1), &(char){(char)below(random, 256)}, 1); break;
    case 2: replace(input, start, 0, mark, strlen(mark)); break;
    case 3:
        replace(input, start, length, copy.bytes + from, below(random, MIN(copy.size - from, 200) + 1));
        break;
    default:
        start += strcspn(input->bytes + start, "0123456789");
        replace(input, start, strspn(input->bytes + start, "0123456789"), number, strlen(number));
    }
}

static bool read_bytes(Workload *workload, char *bytes, size_t size, Error *err) {
    const WorkloadOptions options = {.tokens = "1,48", .tp = 2};
    Reader reader = {.workload = workload, .options = &options, .source = "f"};
    FILE *file = fmemopen(bytes, size, "r");
    bool ok = read_stream(&reader, file, err);
    fclose(file);
    return ok;
}

static void expect_round_trip(const Workload *workload) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    workload_write_csv(workload, out);
    fclose(out);
    Workload again = {0};
    Error err;
    if (!read_bytes(&again, text, size, &err)) fail_msg("%s in\n%s", err.text, text);
    assert_int_equal(again.count, workload->count);
    for (int i = 0; i < again.count; i++) {
        const WorkloadItem *before = &workload->items[i], *after = &again.items[i];
        assert_true(problem_check(&before->problem, &err));
        assert_int_equal(problem_compare(&before->problem, &after->problem), 0);
        assert_int_equal(before->calls, after->calls);
        assert_string_equal(before->name, after->name);
        assert_string_equal(before->group, after->group);
    }
    workload_free(&again);
    free(text);
}

static void fuzz(const char *sample, bool is_shape) {
    const char *rounds_text = getenv("MMTUNE_FUZZ_ROUNDS");
    long rounds = rounds_text ? strtol(rounds_text, NULL, 10) : 600, accepted = 0;
    for (long round = 0; round < rounds; round++) {
        Random random = {.seed = (uint64_t)round};
        Input input = {.size = 0};
        replace(&input, 0, 0, sample, strlen(sample));
        for (long edits = 1 + round % 4; edits > 0; edits--)
            mutate(&input, &random);
        Workload workload = {0};
        Error err = {ERR_NONE, ""};
        const WorkloadOptions options = {0};
        Reader reader = {.workload = &workload, .options = &options, .source = "f"};
        bool ok = is_shape ? read_shape(&reader, input.bytes, &err)
                           : read_bytes(&workload, input.bytes, input.size, &err);
        if (ok)
            expect_round_trip(&workload);
        else
            assert_true((err.kind == ERR_INPUT || err.kind == ERR_USAGE) && err.text[0]);
        accepted += ok;
        workload_free(&workload);
    }
    assert_in_range(accepted, rounds / 50, rounds - rounds / 50); /* both outcomes were reached */
}

static void mutated_files(void **state) {
    (void)state;
    static const char *const paths[] = {
        "tests/problems/samples/sheet.csv",    "tests/problems/samples/tunableop.csv",
        "tests/problems/samples/cublaslt.log", "tests/problems/samples/config.json",
        "tests/problems/samples/experts.json", "problems/suites/fused.csv",
        "problems/suites/reduce.csv",
    };
    for (int i = 0; i < COUNT_OF(paths); i++) {
        char *sample = file_read(paths[i], MAX_BYTES, &(size_t){0}, &(Error){0});
        assert_non_null(sample);
        fuzz(sample, false);
        free(sample);
    }
}

static void mutated_shapes(void **state) {
    (void)state;
    fuzz("1..8x16,24x2..50*5", true);
    fuzz("sum+max:64x32:cols", true);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(mutated_files), cmocka_unit_test(mutated_shapes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
