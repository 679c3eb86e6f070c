/* A kernel as a tree of statements, and the builder that appends to it. A schedule states the kernel in
 * tile-level statements; passes lower those until only the first group below is left. */
#pragma once

#include "base/arena.h"
#include "engine/ir/buffer.h"
#include "engine/ir/instructions.h"
#include "engine/plan/geometry.h"

#include <stdio.h>

typedef enum {
    STMT_BIND,  /* `var` is the index of this `scope` (block in grid; warp or thread in block) over `body` */
    STMT_ROLE,  /* `body` runs in the warps [first_warp, first_warp + warps), if operand 0 holds */
    STMT_FOR,   /* `var` runs from operand 0 to below operand 1 in steps of operand 2 */
    STMT_IF,    /* operand 0 */
    STMT_ALLOC, /* `buffer` exists, uninitialised, for the rest of this body */
    STMT_LET,   /* `var` = operand 0. The var's range may be narrower, which is a promise */
    STMT_SET,   /* register operand 0 = operand 1 */
    STMT_INSTR,

    STMT_PIPE,        /* `pipe_op` of `pipeline` on slot operand 0 */
    STMT_COPY,        /* view 0 = view 1, by `scope`; see ir_copy */
    STMT_MMA,         /* `fragment` += view 0 x view 1 transposed, by `scope`; see ir_mma */
    STMT_ALL_REDUCE,  /* `total` = `fragment`, folded over the block's threads; see ir_all_reduce */
    STMT_GRID_REDUCE, /* `fragment`, over the splits of `work`; `body` runs where the total is, in `total` */
    STMT_EPILOGUE,    /* D's tile of `work` = epilogue(`fragment`) */
} StmtKind;

/* The CUDA compiler may unroll a serial loop, but not a rolled one. A pass writes out the others. */
typedef enum { LOOP_SERIAL, LOOP_ROLLED, LOOP_UNROLLED, LOOP_VIRTUAL_THREAD } LoopKind;

typedef enum {
    PIPE_ACQUIRE, /* the producer waits until the slot is free */
    PIPE_COMMIT,  /* it becomes full when operand 1 bytes have landed in it, or the copies issued so far */
    PIPE_WAIT,    /* a consumer waits until it is full */
    PIPE_RELEASE,
} PipeOp;

/* Values; or a buffer and an offset; or a view, which is a buffer, three coordinates and an extent. */
typedef struct {
    Buffer *buffer;
    int count;
    Expr **values;
    int rows, cols;
} Operand;

/* What the tile scheduler hands to a block. */
typedef struct {
    Expr *batch, *row, *col;        /* where its tile of D starts */
    Expr *k_first, *k_steps;        /* in K tiles */
    Expr *round;                    /* how many pieces of work the block has had before */
    Expr *split, *splits;           /* its place among the blocks that combine this tile in device memory */
    Expr *tile;                     /* a number that those blocks share and no others have */
    Expr *first_slot, *slot_stride; /* split s may use the workspace's slot first_slot + s * slot_stride */
} Work;

typedef struct Stmt Stmt;
struct Stmt {
    StmtKind kind;
    Stmt *next, *body;
    int operand_count;
    Operand *operands; /* every expression that it evaluates, other than through `fragment` and `work` */

    Expr *var;
    Scope scope;
    LoopKind loop;
    Opcode opcode;
    Buffer *buffer;
    const char *name;
    int first_warp, warps;
    Pipeline *pipeline;
    PipeOp pipe_op;
    Fragment *fragment, *total;
    const Work *work;
    int plane;
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `stmt` */
#define FOR_EACH_STMT(stmt, list) for (Stmt *stmt = (list); stmt; stmt = stmt->next)

/* A statement's operand, where that is a single expression. */
static inline Expr *stmt_value(const Stmt *stmt, int operand) {
    return stmt->operands[operand].values[0];
}

enum { MAX_NESTING = 32, EXPR_BUCKETS = 1 << 13, SMALL_INTS = 512 };

struct Ir {
    Arena *arena;
    KernelSpec spec;
    Geometry geometry;
    Stmt *body; /* binds the block, then the thread, then the warp */
    Buffer *buffers;
    int buffer_count, expr_count;
    int smem_bytes; /* set by allocation */
    Expr *block, *thread, *warp, *lane;
    Expr *rank; /* in the cluster */

    Stmt **cursors[MAX_NESTING]; /* where the next statement goes, in each open body */
    int depth;
    Expr *buckets[EXPR_BUCKETS];
    Expr *small_ints[SMALL_INTS]; /* by value: unrolling asks for these all the time */
};

/* An empty kernel, with its cursor inside the three binds. It lives as long as the arena. */
Ir *ir_create(Arena *arena, const KernelSpec *spec, const Geometry *geometry);

/* The statements inside those binds. */
Stmt **ir_thread_body(Ir *ir);

/* Statements. Those with a body leave it open until ir_end. */
Stmt *ir_append(Ir *ir, Stmt stmt, int operand_count, const Operand *operands);
void ir_open(Ir *ir, Stmt *stmt);
void ir_open_at(Ir *ir, Stmt **end_of_list);
void ir_end(Ir *ir);
void ir_role(Ir *ir, const char *name, int first_warp, int warps);
void ir_if(Ir *ir, Expr *condition);
Expr *ir_loop(Ir *ir, const char *name, LoopKind kind, Term begin, Term end, Term step);
#define ir_for(ir, name, begin, end, step) ir_loop(ir, name, LOOP_SERIAL, TERM(begin), TERM(end), TERM(step))
/* Names a value; constants and variables come back as they are. */
Expr *ir_let(const char *name, Expr *value);
/* The same, with a promise that it lies in [0, max]. */
Expr *ir_let_upto(const char *name, Expr *value, int64_t max);
void ir_set(Expr *target, Expr *value);

/* Operands. */
Operand operand_values(Ir *ir, int count, Expr *const *values);
Operand operand_registers(Buffer *buffer, int first, int count);
Operand operand_at(Buffer *buffer, Expr *byte_offset);
Operand operand_view(Buffer *buffer, Expr *layer, Expr *row, Expr *col, int rows, int cols);
Operand operand_term(Ir *ir, Term term);
#define operand_of(ir, x) operand_term(ir, TERM(x))

/* ir_emit(ir, opcode, operands...), with as many as the instruction table gives it. */
void ir_instruction(Ir *ir, Opcode opcode, int count, const Operand *operands);
#define ir_emit(ir, opcode, ...)                                                                             \
    ir_instruction(ir, opcode, (int)(sizeof((Operand[]){__VA_ARGS__}) / sizeof(Operand)),                    \
                   (Operand[]){__VA_ARGS__})
#define ir_emit_bare(ir, opcode) ir_instruction(ir, opcode, 0, NULL)

/* Buffers. Registers are allocated at the cursor, and shared memory at the top of the block. */
Buffer *ir_registers(Ir *ir, const char *name, Type type, int count);
/* TYPE_BITS, for conditional loads: a register that only those set would be live from the kernel's start. */
Buffer *ir_zeroed_words(Ir *ir, const char *name, int count);
Expr *ir_counter(Ir *ir, const char *name, int64_t max, Scope uniform); /* one TYPE_INT register */
/* `layout` gives the name, type, shape and whatever else is not the default: row-major, one slab, dense. */
Buffer *ir_shared(Ir *ir, Buffer layout);
Buffer *ir_barriers(Ir *ir, const char *name, int count, int arrivals);
Operand barrier_at(Buffer *barriers, Expr *index);
/* The buffer behind one of the call's pointers, with the extents and strides that the arguments give it. The
 * same one each time. */
Buffer *ir_global(Ir *ir, Pointer pointer);
/* Each tile that splits has a counter for each of its warps, then one for its tickets. */
Operand workspace_counter(Ir *ir, Expr *tile, Expr *index);
/* With its memory, but no mbarriers yet. */
Pipeline *ir_pipeline(Ir *ir, const char *name, int stages, int stage_bytes);
/* Its registers, with room for the map; the caller fills in the rest. */
Fragment *ir_fragment(Ir *ir, const char *name, int planes, int count);

/* Tile-level statements. */
void ir_pipe(Ir *ir, PipeOp op, Pipeline *pipeline, Expr *slot, int bytes);
/* A SCOPE_THREAD copy from global to a pipeline's stage is a TMA load. `sharers` blocks, of which this is
 * number `share` and whose ranks are in `mask`, each load a part for all. With no `to`, it prefetches into
 * L2. */
typedef struct {
    int sharers;
    Expr *share, *mask;
} Multicast;
void ir_copy(Ir *ir, Scope scope, Operand to, Operand from, const Multicast *multicast);
/* The block's copy from global memory to a pipeline's stage, or rather one of `parts` shares of its
 * instructions. Where `is_inside` is false it writes zeros; if that is NULL, it does so past the end of K. */
typedef struct {
    Expr *part;
    int parts;
    Expr *is_inside;
} CopyShare;
void ir_block_copy(Ir *ir, Operand to, Operand from, CopyShare share);
/* `row_side` and `col_side` are (side, K) views; the first goes to the instruction's M side. The product
 * replaces the plane unless `accumulate` holds. */
void ir_mma(Ir *ir, Scope scope, Fragment *sums, int plane, Operand row_side, Operand col_side,
            Expr *accumulate);
/* Both fragments are one row. `sharers` are the threads whose `partial` values have the same columns. */
void ir_all_reduce(Ir *ir, Fragment *partial, Sharers sharers, Fragment *total);
/* Opens the body that runs with the total, which is returned. Its map is set when it is lowered. A
 * cluster reduction with smem_reuse borrows `pipeline`'s memory. */
Fragment *ir_grid_reduce(Ir *ir, Fragment *partial, const Work *work, Pipeline *pipeline);
/* With smem_reuse it borrows `pipeline`'s memory: the `stage` that has been acquired for it, or if that is
 * NULL all of it, the main loop being over for good. */
void ir_epilogue(Ir *ir, Fragment *total, const Work *work, Pipeline *pipeline, Expr *stage);

/* Visits every statement, outer ones first, with the cursor where it stood. A rewriter that returns true has
 * replaced it with whatever it appended; otherwise the statement stays, after anything appended. */
typedef bool (*Rewriter)(Ir *ir, Stmt *stmt, void *context);
void ir_rewrite(Ir *ir, Stmt **list, Rewriter rewriter, void *context);
/* Moves a list of statements to the cursor. */
void ir_splice(Ir *ir, Stmt *list);

extern const char *const scope_names[];
void expr_print(const Expr *e, FILE *out);
void stmt_print_line(const Stmt *stmt, FILE *out); /* without its body or a newline */
void ir_print(const Ir *ir, FILE *out);
