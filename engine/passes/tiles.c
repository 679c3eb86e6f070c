/* Tile copies become TMA boxes or loads, and tile products become wgmma or mma.sync. Whether an operand is
 * transposed, and every descriptor field, follows from its buffer's layout. */
#include "base/numbers.h"
#include "engine/passes/copies.h"
#include "engine/passes/passes.h"

static void lower_tma_load(Ir *ir, const Stmt *copy) {
    const Operand *to = &copy->operands[0], *from = &copy->operands[1];
    Expr *const *multicast = copy->operand_count > 2 ? copy->operands[2].values : NULL;
    const Buffer *source = from->buffer;
    int inner = buffer_inner_dim(source), outer = buffer_outer_dim(source),
        extent[] = {1, from->rows, from->cols};
    int lines = extent[outer] / (multicast ? (int)multicast[0]->value : 1);
    Operand map = {.buffer = from->buffer};
    Operand policy = operand_of(ir, expr_wide_arg(ir, (WideArg)(WIDE_POLICY_A + source->map)));

    for (int along = 0; along < extent[inner]; along += source->box[0])
        for (int line = 0; line < lines; line += source->box[1]) {
            Expr *at[RANK];
            at[inner] = expr_int(ir, along);
            at[outer] = multicast ? plus(times(multicast[1], lines), line) : expr_int(ir, line);
            Operand box =
                operand_values(ir, RANK,
                               (Expr *[]){plus(from->values[inner], at[inner]),
                                          plus(from->values[outer], at[outer]), from->values[DIM_LAYER]});
            if (!to->buffer) {
                ir_emit(ir, I_TMA_PREFETCH, map, box);
                continue;
            }
            Expr *stage = to->values[DIM_LAYER];
            Operand full = barrier_at(to->buffer->pipeline->full, stage);
            Operand target = operand_at(
                to->buffer, buffer_tile_offset(to->buffer, stage, plus(to->values[DIM_ROW], at[DIM_ROW]),
                                               plus(to->values[DIM_COL], at[DIM_COL])));
            if (multicast)
                ir_emit(ir, I_TMA_MULTICAST, target, map, box, full, policy, operand_of(ir, multicast[2]));
            else
                ir_emit(ir, I_TMA_LOAD, target, map, box, full, policy);
        }
}

static bool is_k_major(const Operand *view) {
    return buffer_inner_dim(view->buffer) == DIM_COL;
}

static Operand descriptor(Ir *ir, const Operand *view, int row, int k) {
    Buffer *b = view->buffer;
    Expr *offset = buffer_tile_offset(b, view->values[DIM_LAYER], plus(view->values[DIM_ROW], row),
                                      plus(view->values[DIM_COL], k));
    int64_t between_slabs = is_k_major(view) ? 16 : b->shape[DIM_COL] * b->slab_bytes,
            between_eights = 8 * b->slab_bytes;
    uint64_t swizzle = b->slab_bytes == 128 ? 1 : b->slab_bytes == 64 ? 2 : 3;
    uint64_t bits =
        (uint64_t)(between_slabs / 16) << 16 | (uint64_t)(between_eights / 16) << 32 | swizzle << 62;
    Operand result = operand_values(ir, 2, (Expr *[]){over(offset, 16), expr_int(ir, (int64_t)bits)});
    result.buffer = b;
    return result;
}

/* The registers of one instruction's block, which starts at (row, col), in the instruction's order. */
static Operand block_sums(const Fragment *f, int plane, int row, int col, int cols) {
    Operand sums = operand_registers(f->values, 0, cols / 2);
    for (int i = 0; i < sums.count; i++) {
        int r = row + i / 2 % 2 * 8, c = col + i / 4 * 8 + i % 2;
        sums.values[i] =
            fragment_value(f, plane, f->transposed ? fragment_find(f, c, r) : fragment_find(f, r, c));
    }
    return sums;
}

static void lower_wgmma(Ir *ir, const Stmt *mma) {
    const Operand *a = &mma->operands[0], *b = &mma->operands[1];
    int element = dtype_bytes(a->buffer->dtype);
    Opcode opcode = element == 2 ? I_WGMMA_16 : element == 1 ? I_WGMMA_8 : I_WGMMA_TF32;
    for (int k = 0; k < a->cols; k += 32 / element)
        for (int row = 0; row < a->rows; row += WGMMA_ROWS) {
            Operand operands[] = {block_sums(mma->fragment, mma->plane, row, 0, b->rows),
                                  descriptor(ir, a, row, k),
                                  descriptor(ir, b, 0, k),
                                  k ? operand_of(ir, 1) : mma->operands[2],
                                  operand_of(ir, MIN(a->rows - row, WGMMA_ROWS)),
                                  operand_of(ir, b->rows),
                                  operand_of(ir, a->buffer->dtype),
                                  operand_of(ir, b->buffer->dtype),
                                  operand_of(ir, !is_k_major(a)),
                                  operand_of(ir, !is_k_major(b))};
            ir_instruction(ir, opcode, COUNT_OF(operands) - (element == 2 ? 0 : 2), operands);
        }
}

static Operand matrices_of(Ir *ir, const Operand *view, int row, int rows) {
    Expr *registers[4];
    for (int i = 0; i < rows / 4; i++)
        registers[i] = buffer_register(view->buffer, view->values[DIM_LAYER],
                                       plus(view->values[DIM_ROW], row + i * 8 % rows),
                                       plus(view->values[DIM_COL], i * 8 / rows * 8));
    return operand_values(ir, rows / 4, registers);
}

/* Back and forth, so that each instruction shares an operand with the one before. */
static void lower_mma_sync(Ir *ir, const Stmt *mma) {
    const Operand *a = &mma->operands[0], *b = &mma->operands[1];
    for (int col = 0; col < b->rows; col += 8)
        for (int done = 0; done < a->rows; done += 16) {
            int row = col / 8 % 2 ? a->rows - 16 - done : done;
            ir_emit(ir, I_MMA, block_sums(mma->fragment, mma->plane, row, col, 8),
                    matrices_of(ir, a, row, 16), matrices_of(ir, b, col, 8),
                    operand_of(ir, a->buffer->dtype));
        }
}

static void lower_copy(Ir *ir, const Stmt *copy) {
    if (copy->operands[1].buffer->storage == STORAGE_GLOBAL)
        (copy->scope == SCOPE_BLOCK ? lower_block_copy : lower_tma_load)(ir, copy);
    else
        (copy->scope == SCOPE_WARP ? lower_warp_copy : lower_thread_copy)(ir, copy);
}

static bool lower_tile(Ir *ir, Stmt *stmt, void *context) {
    (void)context;
    if (stmt->kind == STMT_COPY) lower_copy(ir, stmt);
    if (stmt->kind == STMT_MMA) (stmt->scope == SCOPE_WARP ? lower_mma_sync : lower_wgmma)(ir, stmt);
    return stmt->kind == STMT_COPY || stmt->kind == STMT_MMA;
}

void lower_tiles(Ir *ir) {
    ir_rewrite(ir, ir_thread_body(ir), lower_tile, NULL);
}
