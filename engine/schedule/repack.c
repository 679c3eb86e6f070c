/* Copies operands whose lines are not 16-byte aligned into the workspace, where they are. Each thread writes
 * whole 16-byte chunks, and nothing outside a line is read. */
#include "base/numbers.h"
#include "engine/ir/words.h"
#include "engine/schedule/schedule.h"

typedef struct {
    Expr *exists;
    Expr *from, *to;  /* byte offsets */
    Expr *bytes_left; /* in the line, from here */
    Expr *shift;      /* of `from` past a 16-byte boundary */
    Expr *is_inner;   /* the aligned chunks that cover it lie wholly in the line */
    Buffer *words;    /* those chunks, or else its elements one by one */
} Chunk;

static Expr *line_offset(Ir *ir, Pointer pointer, Expr *layer, Expr *line) {
    Expr *ld = expr_wide_arg(ir, (WideArg)(WIDE_LDA + pointer)),
         *stride = expr_wide_arg(ir, (WideArg)(WIDE_STRIDE_A + pointer));
    return times(plus(times(layer, stride), times(line, ld)), dtype_bytes(ir->spec.dtype));
}

static Chunk locate_chunk(Ir *ir, Pointer source, Expr *index) {
    int args = (int)source * REPACK_ARG_STRIDE, element = dtype_bytes(ir->spec.dtype);
    Divisor line_chunks = divisor_arg(ir, (IntArg)(INT_REPACK_A_LINE_CHUNKS + args));
    Divisor lines = divisor_arg(ir, (IntArg)(INT_REPACK_A_LINES + args));
    Expr *lines_before = ir_let("lines_before", divided(index, line_chunks));
    Expr *layer = ir_let("layer", divided(lines_before, lines));
    Expr *line = ir_let_upto("line", minus(lines_before, times(layer, lines.value)), MAX_EXTENT);
    Expr *bytes =
        times(ir_let_upto("chunk", minus(index, times(lines_before, line_chunks.value)), MAX_EXTENT / 4), 16);
    Chunk c = {.exists = is_less(index, expr_int_arg(ir, (IntArg)(INT_REPACK_A_CHUNKS + args))),
               .from = ir_let("from", plus(line_offset(ir, source, layer, line), bytes)),
               .to = plus(line_offset(ir, (Pointer)(PTR_C + source), layer, line), bytes),
               .bytes_left =
                   minus(times(expr_int_arg(ir, (IntArg)(INT_REPACK_A_LINE_LENGTH + args)), element), bytes),
               .words = ir_registers(ir, "words", TYPE_BITS, MAX(8, 16 / element))};
    c.shift = ir_let("shift", modulo(plus(c.from, expr_misalignment(ir, ir_global(ir, source))), 16));
    Expr *reach = choose(is_equal(c.shift, 0), 16, minus(expr_int(ir, 32), c.shift));
    c.is_inner =
        ir_let("is_inner", both(is_less(c.shift, plus(bytes, 1)), is_less(reach, plus(c.bytes_left, 1))));
    return c;
}

static void load_chunk(Ir *ir, Buffer *source, const Chunk *c) {
    int element = dtype_bytes(source->dtype);
    for (int i = 0; i < c->words->count; i++)
        ir_set(reg(c->words, i), expr_bits(ir, 0));
    for (int half = 0; half < 2; half++) {
        ir_if(ir, both(both(c->exists, c->is_inner), is_less(expr_int(ir, half - 1), c->shift)));
        ir_emit(ir, I_LOAD_GLOBAL, operand_registers(c->words, 4 * half, 4),
                operand_at(source, plus(minus(c->from, c->shift), 16 * half)), operand_of(ir, 16));
        ir_end(ir);
    }
    ir_if(ir, both(c->exists, is_not(c->is_inner)));
    for (int i = 0; i < 16 / element; i++) {
        ir_if(ir, is_less(expr_int(ir, i * element), c->bytes_left));
        ir_emit(ir, I_LOAD_GLOBAL, operand_registers(c->words, i, 1),
                operand_at(source, plus(c->from, i * element)), operand_of(ir, element));
        ir_end(ir);
    }
    ir_end(ir);
}

/* A word made of `count` elements, each in the low end of a register. */
static Expr *joined(Buffer *elements, int first, int count, int bytes) {
    if (count == 1) return reg(elements, first);
    Expr *low = joined(elements, first, count / 2, bytes),
         *high = joined(elements, first + count / 2, count / 2, bytes);
    return expr_op(OP_PERMUTE, low, high, expr_bits(elements->ir, count * bytes == 4 ? 0x5410 : 0x40));
}

static void store_chunk(Ir *ir, Buffer *target, const Chunk *c) {
    int element = dtype_bytes(target->dtype);
    ir_if(ir, c->exists);
    Operand words = words_realigned(c->words, c->shift);
    for (int i = 0; i < 4; i++)
        words.values[i] =
            choose(c->is_inner, words.values[i], joined(c->words, i * 4 / element, 4 / element, element));
    ir_emit(ir, I_STORE_GLOBAL, words, operand_at(target, c->to), operand_of(ir, 16));
    ir_end(ir);
}

void schedule_repack(Ir *ir) {
    Expr *a_blocks = expr_int_arg(ir, INT_REPACK_A_BLOCKS), *copies_a = is_less(ir->block, a_blocks);
    for (Pointer source = PTR_A; source <= PTR_B; source++) {
        ir_if(ir, source == PTR_A ? copies_a : is_not(copies_a));
        Expr *block = source == PTR_A ? ir->block : minus(ir->block, a_blocks);
        Expr *first = ir_let_upto("first", times(block, REPACK_THREADS * REPACK_THREAD_CHUNKS), MAX_EXTENT);
        Chunk chunks[REPACK_THREAD_CHUNKS];
        for (int i = 0; i < REPACK_THREAD_CHUNKS; i++)
            chunks[i] = locate_chunk(ir, source, plus(plus(first, ir->thread), i * REPACK_THREADS));
        schedule_await_predecessor(ir, 2, (Expr *[]){chunks[0].shift, chunks[REPACK_THREAD_CHUNKS - 1].is_inner});
        schedule_admit_successor(ir, PDL_EARLY);
        for (int i = 0; i < REPACK_THREAD_CHUNKS; i++)
            load_chunk(ir, ir_global(ir, source), &chunks[i]);
        schedule_admit_successor(ir, PDL_LATE);
        for (int i = 0; i < REPACK_THREAD_CHUNKS; i++)
            store_chunk(ir, ir_global(ir, (Pointer)(PTR_C + source)), &chunks[i]);
        ir_end(ir);
    }
}
