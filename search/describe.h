/* A sweep's texts: the options that identify it, and the command that repeats one of its trials. */
#pragma once

#include "search/sweep.h"

/* For Entry.options. Equal texts mean equal searches. */
bool describe_options(const SweepOptions *options, char *text, size_t size, Error *err);

typedef struct {
    char text[2048];
} Complaint;

/* What went wrong with a trial, and the command that reproduces it. */
Complaint describe_bug(const Trial *trial, const PlanOptions *plan);

/* Copies a user's label, cut between characters if it is too long. */
void label_copy(char *to, size_t size, const char *label);
