/* Why a config is good, poor or illegal, in words. */
#pragma once

#include "engine/model/pick.h"

/* The config that the pins describe, the model choosing whatever they leave open. One that compiles is
 * preferred. Where there is none, the error says what is illegal. */
bool explain_choose(const Goal *goal, Pick *pick, Error *err);

/* What bounds it, its waves, shared memory, registers and workspace, and any padding that would pay. */
bool explain_summary(const Goal *goal, const Config *config, FILE *out, Error *err);

/* The knobs' values, the size of the space, and the model's ranking. */
void explain_space(const Goal *goal, FILE *out);
