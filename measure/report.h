/* A benchmark's figures as text: a row of CSV for each problem, and a table of groups. */
#pragma once

#include "results/entry.h"

#include <stdio.h>

void report_csv_header(FILE *out);
/* `match` says how the config was chosen. Absent figures are empty cells. */
void report_csv_row(const Entry *entry, const char *match, FILE *out);

/* For each group and for all: the geometric means of the ratios to cuBLASLt and of the floor's share of the
 * time, and the problem with the worst ratio. Sorts the entries by group. */
void report_groups(Entry *entries, int count, FILE *out);
