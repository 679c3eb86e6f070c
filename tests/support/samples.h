/* Made-up results, for the tests of what stores and draws them. */
#pragma once

#include "results/study.h"
#include "results/tuned.h"
#include "tests/support/shell.h"

/* A full entry. Each index gives another problem, and always the same figures. */
Entry sample_entry(int index, Source source);
/* Every combination of the knobs' usual values, some of them without a time. The caller frees `points`. */
Study sample_study(const char *first_knob, const char *second_knob);

/* The test runs in a new, empty folder. */
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

/* These fail the test if they cannot do it. The caller frees what is read. */
char *scratch_read(const char *path);
void scratch_write(const char *path, const char *text);
