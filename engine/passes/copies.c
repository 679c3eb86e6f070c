/* How wide each access is, and whether it transposes, follows from the two buffers' allocation orders. */
#include "engine/passes/copies.h"

#include "base/numbers.h"

#include <assert.h>

static CopyShare share_of(const Stmt *copy) {
    const Operand *o = &copy->operands[2];
    return (CopyShare){o->values[0], (int)o->values[1]->value, o->count > 2 ? o->values[2] : NULL};
}

static int view_extent(const Operand *view, int dim) {
    return dim == DIM_ROW ? view->rows : view->cols;
}

static bool transposes(const Stmt *copy) {
    return buffer_inner_dim(copy->operands[0].buffer) != buffer_inner_dim(copy->operands[1].buffer);
}

static Operand shared_at(const Operand *view, Expr *const at[RANK]) {
    return operand_at(view->buffer, buffer_offset(view->buffer, view->values[DIM_LAYER],
                                                  plus(view->values[DIM_ROW], at[DIM_ROW]),
                                                  plus(view->values[DIM_COL], at[DIM_COL])));
}

/* Rows past the end repeat the last ones, whose products are never stored. K past the end must be zeros. */
static void copy_piece(Ir *ir, const Stmt *copy, Expr *const own[RANK], const int shift[RANK], int length) {
    const Operand *from = &copy->operands[1];
    Buffer *source = from->buffer;
    int element = dtype_bytes(source->dtype), rows = buffer_inner_dim(source) == DIM_ROW ? length : 1;
    Expr *at[RANK] = {NULL, plus(own[DIM_ROW], shift[DIM_ROW]), plus(own[DIM_COL], shift[DIM_COL])};
    Expr *last_row = times(over(greater(minus(source->extent[DIM_ROW], 1), 0), rows), rows);
    Expr *row = lesser(plus(from->values[DIM_ROW], at[DIM_ROW]), last_row), *zero = expr_int(ir, 0);
    /* Apart, the thread's term is fixed and the tile's is the same in all threads. */
    Expr *offset = plus(buffer_offset(source, from->values[DIM_LAYER], row, own[DIM_COL]),
                        buffer_offset(source, zero, zero, plus(from->values[DIM_COL], shift[DIM_COL])));
    Expr *is_inside = share_of(copy).is_inside, *bytes;
    if (is_inside) {
        bytes = choose(is_inside, length * element, 0);
    } else {
        Expr *left = minus(source->extent[DIM_COL], plus(from->values[DIM_COL], at[DIM_COL]));
        bytes = times(greater(lesser(left, length / rows), 0), rows * element);
        offset = choose(is_less(zero, left), offset, 0);
    }
    ir_emit(ir, length * element == 16 ? I_COPY_ASYNC_L2 : I_COPY_ASYNC, shared_at(&copy->operands[0], at),
            operand_at(source, offset), operand_of(ir, length * element), operand_of(ir, bytes));
}

void lower_block_copy(Ir *ir, const Stmt *copy) {
    const Operand *from = &copy->operands[1];
    CopyShare share = share_of(copy);
    int inner = buffer_inner_dim(from->buffer), outer = buffer_outer_dim(from->buffer);
    int length = transposes(copy) ? 1 : from->buffer->align / dtype_bytes(from->buffer->dtype);
    int pieces = view_extent(from, inner) / length, lines = view_extent(from, outer);
    int threads = ir->geometry.footprint.threads;
    int along = (int)gcd(pieces, inner == DIM_COL ? COPY_THREADS_ALONG_K : threads), across = threads / along;
    assert(across > 0);
    int rounds = CEIL_DIV(lines, across) * pieces / along;

    Expr *own[RANK] = {0};
    own[inner] = times(modulo(ir->thread, along), length), own[outer] = over(ir->thread, along);
    for (int round = 0; round < rounds; round++) {
        int shift[RANK] = {0};
        shift[inner] = round % (pieces / along) * along * length;
        shift[outer] = round / (pieces / along) * across;
        ir_if(ir, is_equal(share.part, round * share.parts / rounds));
        ir_if(ir, is_less(plus(own[outer], shift[outer]), lines));
        copy_piece(ir, copy, own, shift, length);
        ir_end(ir), ir_end(ir);
    }
}

static Expr *register_at(const Operand *view, int row, int col) {
    return buffer_register(view->buffer, view->values[DIM_LAYER], plus(view->values[DIM_ROW], row),
                           plus(view->values[DIM_COL], col));
}

/* One instruction takes up to 16 x 16 elements as 8 x 8 matrices, each eight lanes giving the lines of one.
 * They come in the order that mma.sync takes its registers: A's go down the rows first, and B's along K. */
void lower_warp_copy(Ir *ir, const Stmt *copy) {
    const Operand *to = &copy->operands[0], *from = &copy->operands[1];
    for (int col = 0; col < from->cols; col += MMA_DEPTH)
        for (int row = 0; row < from->rows; row += 16) {
            int count = from->rows - row >= 16 ? 4 : 2;
            bool rows_first = from->buffer->map == MAP_A;
            Expr *matrix = modulo(over(ir->lane, 8), count), *low = modulo(matrix, 2),
                 *high = over(matrix, 2);
            Expr *at[RANK] = {NULL, plus(times(rows_first ? low : high, 8), row),
                              plus(times(rows_first ? high : low, 8), col)};
            int outer = buffer_outer_dim(from->buffer);
            at[outer] = plus(at[outer], modulo(ir->lane, 8));
            Expr *registers[4];
            for (int i = 0; i < count; i++)
                registers[i] = register_at(to, row + 8 * (rows_first ? i % 2 : i / 2),
                                           col + 8 * (rows_first ? i / 2 : i % 2));
            ir_emit(ir, I_LOAD_MATRIX, operand_values(ir, count, registers), shared_at(from, at),
                    operand_of(ir, count), operand_of(ir, transposes(copy)));
        }
}

void lower_thread_copy(Ir *ir, const Stmt *copy) {
    const Operand *to = &copy->operands[0], *from = &copy->operands[1];
    bool along_k = buffer_inner_dim(from->buffer) == DIM_COL;
    int length = power_of_two_dividing(along_k ? from->cols : from->rows, 4);
    for (int col = 0; col < from->cols; col += along_k ? length : 1)
        for (int row = 0; row < from->rows; row += along_k ? 1 : length) {
            Expr *registers[4];
            for (int i = 0; i < length; i++)
                registers[i] = register_at(to, along_k ? row : row + i, along_k ? col + i : col);
            ir_emit(ir, I_LOAD_SHARED, operand_values(ir, length, registers),
                    shared_at(from, (Expr *[]){NULL, expr_int(ir, row), expr_int(ir, col)}),
                    operand_of(ir, 4 * length));
        }
}
