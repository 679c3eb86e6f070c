/* Scalar expressions. They are immutable and interned, so equal expressions are the same pointer, and integer
 * ones are simplified as they are built. Integers are mathematical: each knows its range, from which the
 * emitter picks 32 or 64 bits. */
#pragma once

#include "engine/plan/args.h"

#include <stdbool.h>

typedef struct Ir Ir;
typedef struct Buffer Buffer;
typedef struct Expr Expr;

/* Widest first. */
typedef enum { SCOPE_GRID, SCOPE_CLUSTER, SCOPE_BLOCK, SCOPE_WARPGROUP, SCOPE_WARP, SCOPE_THREAD } Scope;

typedef enum {
    TYPE_INT, /* truth values are 0 and 1 */
    TYPE_F32,
    TYPE_BITS, /* 32 of them: packed narrow elements, or data passing through */
} Type;

typedef enum {
    OP_CONST,        /* `value`; for F32 and BITS, the bit pattern */
    OP_VAR,          /* `name`, given its value by one let, for or bind */
    OP_INT_ARG,      /* KernelArgs.ints[value]; a divisor's multiplier is BITS */
    OP_WIDE_ARG,     /* KernelArgs.wides[value] */
    OP_FLOAT_ARG,    /* KernelArgs.floats[value] */
    OP_BLOCK_COUNT,  /* blocks in the launch */
    OP_ELECT,        /* 1 in one lane of the warp, the same each time; all 32 must evaluate it together */
    OP_REGISTER,     /* buffer[args[0]], as it is when the statement runs; the index ends up constant */
    OP_MISALIGNMENT, /* the low four bits of global `buffer`'s address */

    OP_SUM, /* value + the sum of scales[i] * args[i] */
    OP_MUL,
    OP_DIV,    /* args[0] / value, with args[0] >= 0 and value > 1 */
    OP_MOD,    /* likewise */
    OP_DIVIDE, /* (args[0] * multiplier args[1]) >> args[2], in 64 bits: division by a run-time divisor */
    OP_MIN,
    OP_MAX,
    OP_XOR,   /* of non-negative integers */
    OP_SHIFT, /* args[0] << args[1] */
    OP_ABOVE, /* args[0] > value */
    OP_EQUAL, /* args[0] == value */
    OP_AND,
    OP_OR,
    OP_SELECT, /* args[0] ? args[1] : args[2], of any type */

    OP_FADD,
    OP_FMUL,
    OP_FMA,
    OP_FMAX, /* NaN, as 0x7fffffff, if either is */
    OP_FMIN,
    OP_EXP2,
    OP_RECIPROCAL,
    OP_ERF,
    OP_NONZERO,   /* of an F32 */
    OP_PACK_BF16, /* two F32 rounded to nearest even, args[0] in the low half */
    OP_PACK_FP16,
    OP_LOW_BF16, /* one half of a BITS, as F32 */
    OP_HIGH_BF16,
    OP_LOW_FP16,
    OP_HIGH_FP16,
    OP_AS_F32,
    OP_AS_BITS,
    OP_FLIP_NEGATIVE, /* x < 0 ? x ^ 0x7fffffff : x, which makes floats' bits order as signed integers */
    OP_FUNNEL,        /* the low word of (args[1]:args[0]) >> (args[2] % 32) */
    OP_PERMUTE,       /* bytes of (args[1]:args[0]) chosen by the four low nibbles of args[2] */
    OP_COUNT
} Op;

typedef struct {
    const char *name;
    int arity; /* -1 where it varies */
    Type type; /* of the result, where the operation fixes it */
} OpInfo;

extern const OpInfo op_info[OP_COUNT];

struct Expr {
    Ir *ir;
    int id; /* 0 to ir->expr_count - 1, in order of creation: an argument's is below its user's */
    Op op;
    Type type;
    int count;
    Expr **args;
    int64_t *scales;
    int64_t value;
    const char *name;
    Buffer *buffer;

    int64_t min, max; /* inclusive */
    int64_t multiple; /* divides every value; 0 for the constant 0 */
    Scope uniform;    /* the widest scope whose threads all see the same value */
    bool is_volatile; /* it reads a register or elects, so it must stay where it is written */
    Expr *next_in_bucket;
};

Expr *expr_int(Ir *ir, int64_t value);
Expr *expr_f32(Ir *ir, float value);
Expr *expr_bits(Ir *ir, uint32_t value);
Expr *expr_int_arg(Ir *ir, IntArg slot);
Expr *expr_wide_arg(Ir *ir, WideArg slot);
Expr *expr_float_arg(Ir *ir, int slot);
Expr *expr_block_count(Ir *ir);
Expr *expr_elect(Ir *ir);
Expr *expr_misalignment(Ir *ir, Buffer *buffer);
/* A new variable, distinct from all others. Only its binder should call this. */
Expr *expr_var(Ir *ir, const char *name, int64_t min, int64_t max, Scope uniform);
/* One that can stand for `value`: it has its type, range and uniformity. */
Expr *expr_var_like(const char *name, const Expr *value);

/* The operations from OP_FADD on. Arguments past the arity are NULL. */
Expr *expr_op(Op op, Expr *a, Expr *b, Expr *c);
/* `like` over other arguments, simplified again. */
Expr *expr_rebuild(const Expr *like, Expr **args);
Expr *expr_sum(Ir *ir, int count, Expr *const *terms, const int64_t *scales, int64_t constant);

static inline bool expr_is(const Expr *e, int64_t value) {
    return e->op == OP_CONST && e->value == value;
}

/* Does it, or a step on the way to it, need 64 bits? */
bool expr_is_wide(const Expr *e);

/* An expression or a C integer: TERM(x) takes either, so that index arithmetic reads plainly. */
typedef struct {
    Expr *expr;
    int64_t number;
} Term;

static inline Term term_of_expr(Expr *expr) {
    return (Term){.expr = expr};
}

static inline Term term_of_number(int64_t number) {
    return (Term){.number = number};
}

#define TERM(x) _Generic((x), Expr * : term_of_expr, default : term_of_number)(x)

static inline Expr *term_expr(Ir *ir, Term term) {
    return term.expr ? term.expr : expr_int(ir, term.number);
}

Expr *expr_add_scaled(Expr *a, Term b, int64_t scale);
Expr *expr_mul(Expr *a, Term term);
Expr *expr_extreme(Op op, Expr *a, Term term); /* OP_MIN or OP_MAX */
Expr *expr_xor(Expr *a, Term term);
Expr *expr_less(Expr *a, Term b);
Expr *expr_equal(Expr *a, Term b);
Expr *expr_select(Expr *condition, Term if_true, Term if_false);
Expr *expr_register(Buffer *buffer, Term index);

#define plus(a, b) expr_add_scaled(a, TERM(b), 1)
#define minus(a, b) expr_add_scaled(a, TERM(b), -1)
#define times(a, b) expr_mul(a, TERM(b))
#define lesser(a, b) expr_extreme(OP_MIN, a, TERM(b))
#define greater(a, b) expr_extreme(OP_MAX, a, TERM(b))
#define bit_xor(a, b) expr_xor(a, TERM(b))
#define is_less(a, b) expr_less(a, TERM(b))
#define is_equal(a, b) expr_equal(a, TERM(b))
#define choose(condition, a, b) expr_select(condition, TERM(a), TERM(b))
#define reg(buffer, index) expr_register(buffer, TERM(index))

/* Division rounds down, and a remainder is never negative. */
Expr *over(Expr *a, int64_t divisor);
Expr *modulo(Expr *a, int64_t divisor);
Expr *shifted_left(Expr *a, Expr *bits);
Expr *both(Expr *a, Expr *b);
Expr *either(Expr *a, Expr *b);
Expr *is_not(Expr *a);

/* A run-time divisor that the host has prepared: see DIVISOR_SLOTS. */
typedef struct {
    Expr *value, *multiplier, *shift;
} Divisor;

Divisor divisor_arg(Ir *ir, IntArg first_slot);
Expr *divided(Expr *a, Divisor divisor); /* for 0 <= a < 2^31 */
