/* What a tile-level statement reads from shared memory, copies must write. A view stands for the box that it
 * sweeps as its coordinates go through their ranges. */
#include "base/numbers.h"
#include "engine/ir/verifier.h"

#include <inttypes.h>

enum { MAX_WRITES = 64 };

typedef struct {
    int64_t begin[RANK], end[RANK];
} Box;

typedef struct {
    Box boxes[MAX_WRITES];
    int count;
    bool untracked; /* instructions write it too, at byte offsets; or there are too many copies to follow */
} Writes;

static Box box_of(const Operand *view) {
    int extent[RANK] = {1, view->rows, view->cols};
    Box box;
    for (int dim = 0; dim < RANK; dim++)
        box.begin[dim] = view->values[dim]->min, box.end[dim] = view->values[dim]->max + extent[dim];
    return box;
}

static void find_writes(Stmt *list, const Buffer *buffer, Writes *writes) {
    FOR_EACH_STMT (s, list) {
        for (int i = 0; s->kind == STMT_INSTR && i < s->operand_count; i++) {
            char use = instructions[s->opcode].operands[i];
            writes->untracked |= s->operands[i].buffer == buffer && (use == 's' || use == 'S');
        }
        if (s->kind == STMT_COPY && s->operands[0].buffer == buffer) {
            writes->untracked |= writes->count == MAX_WRITES;
            if (writes->count < MAX_WRITES) writes->boxes[writes->count++] = box_of(&s->operands[0]);
        }
        find_writes(s->body, buffer, writes);
    }
}

/* Cuts off the parts of `box` that lie beside the first write, and looks for them in the others. */
static bool find_gap(Box box, const Box *writes, int count, Box *gap) {
    for (int dim = 0; dim < RANK; dim++)
        if (box.begin[dim] >= box.end[dim]) return false;
    if (count == 0) return *gap = box, true;
    for (int dim = 0; dim < RANK; dim++) {
        Box before = box, after = box;
        before.end[dim] = MIN(box.end[dim], writes->begin[dim]);
        after.begin[dim] = MAX(box.begin[dim], writes->end[dim]);
        if (find_gap(before, writes + 1, count - 1, gap) || find_gap(after, writes + 1, count - 1, gap))
            return true;
        box.begin[dim] = MAX(box.begin[dim], writes->begin[dim]);
        box.end[dim] = MIN(box.end[dim], writes->end[dim]);
    }
    return false;
}

static bool check_read(const Ir *ir, const Stmt *s, const Operand *view, Error *err) {
    if (!view->buffer || view->buffer->storage != STORAGE_SHARED || !view->rows) return true;
    Writes writes = {0};
    Box gap;
    find_writes(ir->body, view->buffer, &writes);
    if (writes.untracked || !find_gap(box_of(view), writes.boxes, writes.count, &gap)) return true;
    return verify_reject(s, err, "it reads %s[%" PRId64 ", %" PRId64 ", %" PRId64 "], which no copy writes",
                         view->buffer->name, gap.begin[DIM_LAYER], gap.begin[DIM_ROW], gap.begin[DIM_COL]);
}

static bool check_reads(const Ir *ir, Stmt *list, Error *err) {
    FOR_EACH_STMT (s, list) {
        if (s->kind == STMT_MMA && !check_read(ir, s, &s->operands[0], err)) return false;
        if ((s->kind == STMT_MMA || s->kind == STMT_COPY) && !check_read(ir, s, &s->operands[1], err))
            return false;
        if (!check_reads(ir, s->body, err)) return false;
    }
    return true;
}

bool verify_stages(const Ir *ir, Error *err) {
    return check_reads(ir, ir->body, err);
}
