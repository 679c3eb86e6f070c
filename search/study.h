/* A study: one config for each combination of a few knobs' values, all measured alike. */
#pragma once

#include "results/study.h"
#include "search/search.h"

/* Sets study->points, for the caller to free, from study->varied and the pins. Each has only its varied knobs
 * set. */
bool study_lay_out(Study *study, const Goal *goal, Error *err);

/* Completes each point's config from `base`, and predicts its time or says why it is illegal. */
void study_complete(Study *study, const Goal *goal, const Config *base);

/* Finds the best config under the pins, completes the points from it, and measures them. */
bool study_measure(Study *study, Search *search, Error *err);
