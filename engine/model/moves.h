/* A config's neighbours: one knob changed, and those that depend on it derived again. */
#pragma once

#include "engine/model/draft.h"

typedef void MoveVisitor(void *context, const Knob *knob, const Pick *move);

/* Visits the legal moves of the knobs in `movable`. A neighbour may come up more than once. */
void moves_visit(const Goal *goal, const Config *from, KnobSet movable, MoveVisitor *visit, void *context);
