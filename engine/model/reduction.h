/* The model of reductions. Their knobs describe how A is read, so they have their own seeds, moves and cost.
 */
#pragma once

#include "engine/model/cost.h"
#include "engine/model/moves.h"
#include "engine/model/shortlist.h"

Prediction reduction_predict(const Problem *problem, const Outline *outline, const Gpu *gpu);
void reduction_seed(const Goal *goal, Shortlist *list);
/* As FamilyModel's `derive`, stages included. */
void reduction_derive(Config *config, KnobSet open);
void reduction_moves_visit(const Goal *goal, const Config *from, KnobSet movable, MoveVisitor *visit,
                           void *context);
