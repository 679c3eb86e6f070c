/* interleave=on. Rows c, c + classes, c + 2 * classes, ... of an unaligned matrix all start the same distance
 * past a sector. A tile made of one such class, and started that much early, is aligned: TMA can move it, and
 * nothing is repacked. Kernels see each class as a layer of a batch. */
#pragma once

#include "engine/plan/operand.h"
#include "engine/plan/outline.h"

/* Amends an outline whose spec was made as if the knob were off. */
bool interleave_outline(const Problem *problem, Outline *outline, Error *err);
/* Elements by which a tile can start early. */
int interleave_most_shift(const KernelSpec *spec);
/* Amends a launch's arguments, and the matrices that its tensor maps are about to be made from. */
void interleave_launch(const KernelSpec *spec, Matrix matrices[MAP_COUNT], Launch *launch);
