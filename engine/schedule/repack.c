/* Copies operands that the main kernel cannot read in place into the workspace: realigned, and where it needs
 * that, transposed or split into bf16 pieces. Threads move 16-byte chunks, and read nothing outside a line.
 */
#include "base/numbers.h"
#include "engine/ir/words.h"
#include "engine/schedule/schedule.h"

typedef struct {
    Ir *ir;
    Buffer *from, *to;
    int element; /* bytes, in `from` */
    int args;    /* from A's arguments to this operand's */
} Copy;

typedef struct {
    Expr *place;    /* of its first element in the line */
    Expr *left;     /* elements from there on; none if the chunk does not exist */
    Expr *is_inner; /* the aligned chunks that cover it lie wholly in the line */
    Buffer *words;  /* those chunks, or else its elements one by one */
} Chunk;

static Expr *copy_arg(const Copy *c, IntArg of_a) {
    return expr_int_arg(c->ir, (IntArg)((int)of_a + c->args));
}

static Expr *element_offset(const Buffer *b, Expr *layer, Expr *line, Expr *place) {
    Expr *ld = expr_wide_arg(b->ir, (WideArg)(WIDE_LDA + b->pointer));
    Expr *stride = expr_wide_arg(b->ir, (WideArg)(WIDE_STRIDE_A + b->pointer));
    return times(plus(plus(times(layer, stride), times(line, ld)), place), dtype_bytes(b->dtype));
}

static Buffer *zeroed_words(const Copy *c) {
    return ir_zeroed_words(c->ir, "words", MAX(8, 16 / c->element));
}

/* One register for each element of a chunk, as far as `left` elements go. */
static void gather(const Copy *c, Buffer *words, Expr *first, Expr *step, Expr *left) {
    for (int i = 0; i < 16 / c->element; i++) {
        ir_if(c->ir, is_less(expr_int(c->ir, i), left));
        ir_emit(c->ir, I_LOAD_GLOBAL, operand_registers(words, i, 1),
                operand_at(c->from, plus(first, times(step, i))), operand_of(c->ir, c->element));
        ir_end(c->ir);
    }
}

static Expr *joined(Buffer *elements, int first, int count, int bytes) {
    if (count == 1) return reg(elements, first);
    Expr *low = joined(elements, first, count / 2, bytes),
         *high = joined(elements, first + count / 2, count / 2, bytes);
    return expr_op(OP_PERMUTE, low, high, expr_bits(elements->ir, count * bytes == 4 ? 0x5410 : 0x40));
}

static Operand gathered_chunk(const Copy *c, Buffer *elements) {
    Operand words = operand_registers(elements, 0, 4);
    for (int i = 0; i < 4; i++)
        words.values[i] = joined(elements, i * 4 / c->element, 4 / c->element, c->element);
    return words;
}

/* `line` is the byte offset of the chunk's line, which starts `shift` bytes past a 16-byte boundary. */
static Chunk load_chunk(const Copy *c, Expr *line, Expr *shift, Expr *place, Expr *length) {
    Ir *ir = c->ir;
    Chunk k = {.place = place, .left = ir_let("left", minus(length, place)), .words = zeroed_words(c)};
    Expr *from = plus(line, times(place, c->element)), *is_shifted = is_less(expr_int(ir, 0), shift);
    Expr *reach = over(minus(times(plus(is_shifted, 1), 16), shift), c->element);
    k.is_inner = ir_let("is_inner", both(either(is_not(is_shifted), is_less(expr_int(ir, 0), place)),
                                         is_less(reach, plus(k.left, 1))));
    for (int half = 0; half < 2; half++) {
        ir_if(ir, half ? both(k.is_inner, is_shifted) : k.is_inner);
        ir_emit(ir, I_LOAD_GLOBAL, operand_registers(k.words, 4 * half, 4),
                operand_at(c->from, plus(minus(from, shift), 16 * half)), operand_of(ir, 16));
        ir_end(ir);
    }
    ir_if(ir, is_not(k.is_inner));
    gather(c, k.words, from, expr_int(ir, c->element), k.left);
    ir_end(ir);
    return k;
}

static Expr *difference(Expr *a, Expr *b) {
    return expr_op(OP_FMA, b, expr_f32(a->ir, -1), a);
}

/* x == pieces[0] + pieces[1] + pieces[2]. The first is cut off, not rounded, so it cannot overflow. An
 * infinity or NaN goes in the last, which meets only the other operand's first piece, and leaves its sign in
 * the first: so it is never multiplied by a zero that the true product does not have. */
static void split_value(Expr *word, Expr *pieces[SPLIT_PIECES]) {
    Ir *ir = word->ir;
    Expr *x = expr_op(OP_AS_F32, word, NULL, NULL), *high = expr_op(OP_HIGH_BF16, word, NULL, NULL);
    Expr *is_special = ir_let("is_special", expr_op(OP_NONZERO, difference(x, x), NULL, NULL));
    Expr *sign = expr_op(OP_FMIN, expr_op(OP_FMAX, x, expr_f32(ir, -1), NULL), expr_f32(ir, 1), NULL);
    Expr *rest = ir_let("rest", choose(is_special, expr_f32(ir, 0), difference(x, high)));
    pieces[0] = choose(is_special, sign, high);
    pieces[1] = ir_let("middle", expr_op(OP_HIGH_BF16, expr_op(OP_PACK_BF16, rest, rest, NULL), NULL, NULL));
    pieces[2] = choose(is_special, x, difference(rest, pieces[1]));
}

static void store_chunk(const Copy *c, const Spot *spot, Expr *shift, const Chunk *k) {
    Ir *ir = c->ir;
    int pieces = spec_pieces(&ir->spec), count = 16 / c->element;
    Expr *split[SPLIT_PIECES][4];
    ir_if(ir, is_less(expr_int(ir, 0), k->left));
    Operand words = words_realigned(k->words, shift), at_edge = gathered_chunk(c, k->words);
    for (int i = 0; i < 4; i++) {
        Expr *parts[SPLIT_PIECES];
        words.values[i] = ir_let("word", choose(k->is_inner, words.values[i], at_edge.values[i]));
        if (pieces > 1) split_value(words.values[i], parts);
        for (int piece = 0; pieces > 1 && piece < pieces; piece++)
            split[piece][i] = parts[piece];
    }
    for (int piece = 0; piece < pieces; piece++) {
        Expr *to = element_offset(c->to, plus(times(spot->layer, pieces), piece), spot->across, k->place);
        ir_emit(ir, I_STORE_GLOBAL, pieces > 1 ? words_packed(ir, DTYPE_BF16, 4, split[piece]) : words,
                operand_at(c->to, to), operand_of(ir, count * dtype_bytes(c->to->dtype)));
    }
    ir_end(ir);
}

/* A thread's chunks lie in one line, so they share their addresses' arithmetic. */
static void realign(const Copy *c, const Spot *spot) {
    Ir *ir = c->ir;
    Expr *line = ir_let("line", element_offset(c->from, spot->layer, spot->across, expr_int(ir, 0)));
    Expr *shift = ir_let("shift", modulo(plus(line, expr_misalignment(ir, c->from)), 16));
    Expr *length = ir_let("length", choose(spot->exists, copy_arg(c, INT_REPACK_A_LINE_LENGTH), 0));
    Chunk chunks[REPACK_THREAD_CHUNKS];
    schedule_await_predecessor(ir, 2, (Expr *[]){shift, length});
    schedule_admit_successor(ir, PDL_EARLY);
    for (int i = 0; i < REPACK_THREAD_CHUNKS; i++) {
        Expr *chunk = plus(spot->along, times(copy_arg(c, INT_REPACK_A_ALONG), i));
        chunks[i] = load_chunk(c, line, shift,
                               ir_let_upto("place", times(chunk, 16 / c->element), MAX_EXTENT + 64), length);
    }
    schedule_admit_successor(ir, PDL_LATE);
    for (int i = 0; i < REPACK_THREAD_CHUNKS; i++)
        store_chunk(c, spot, shift, &chunks[i]);
}

/* A warp reads neighbours from each of the source's lines, and each pair of lanes writes a whole sector. */
static void transpose(const Copy *c, const Spot *spot) {
    Ir *ir = c->ir;
    int count = 16 / c->element;
    int stride = 2 * count;
    Expr *place = over(spot->along, 2);
    Expr *first_k =
        plus(times(spot->across, stride * REPACK_THREAD_CHUNKS), times(modulo(spot->along, 2), count));
    Expr *left = choose(spot->exists, minus(copy_arg(c, INT_REPACK_A_LINE_LENGTH), first_k), 0);
    Expr *step = element_offset(c->from, expr_int(ir, 0), expr_int(ir, 1), expr_int(ir, 0));
    Expr *from = ir_let("from", element_offset(c->from, spot->layer, first_k, place));
    Buffer *elements[REPACK_THREAD_CHUNKS];
    schedule_await_predecessor(ir, 1, (Expr *[]){spot->across});
    schedule_admit_successor(ir, PDL_EARLY);
    for (int i = 0; i < REPACK_THREAD_CHUNKS; i++)
        gather(c, elements[i] = zeroed_words(c), plus(from, times(step, i * stride)), step,
               minus(left, i * stride));
    schedule_admit_successor(ir, PDL_LATE);
    for (int i = 0; i < REPACK_THREAD_CHUNKS; i++) {
        ir_if(ir, is_less(expr_int(ir, i * stride), left));
        ir_emit(ir, I_STORE_GLOBAL, gathered_chunk(c, elements[i]),
                operand_at(c->to, element_offset(c->to, spot->layer, place, plus(first_k, i * stride))),
                operand_of(ir, 16));
        ir_end(ir);
    }
}

void schedule_repack(Ir *ir) {
    Expr *a_blocks = expr_int_arg(ir, INT_REPACK_A_BLOCKS), *copies_a = is_less(ir->block, a_blocks);
    for (int i = MAP_A; i <= MAP_B; i++) {
        Copy copy = {ir, ir_global(ir, (Pointer)(PTR_A + i)), ir_global(ir, (Pointer)(PTR_C + i)),
                     dtype_bytes(ir->spec.dtype), i * REPACK_ARG_STRIDE};
        ir_if(ir, i == MAP_A ? copies_a : is_not(copies_a));
        Expr *block = i == MAP_A ? ir->block : minus(ir->block, a_blocks);
        Spot spot = schedule_spot(
            ir, copy.args, plus(ir_let_upto("first", times(block, REPACK_THREADS), MAX_EXTENT), ir->thread));
        (buffer_inner_dim(copy.from) == DIM_COL ? realign : transpose)(&copy, &spot);
        ir_end(ir);
    }
}
