#include "engine/banks/trace.h"

#include "base/numbers.h"
#include "engine/banks/phases.h"
#include "engine/ir/evaluate.h"

#include <string.h>

enum { SAMPLED_BLOCKS = 32, SAMPLED_ITERATIONS = 6 };

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `lane` */
#define FOR_EACH_LANE_OF(lane, lanes)                                                                        \
    for (int lane = 0; (lane) < WARP_THREADS; (lane)++)                                                      \
        if ((lanes) >> (lane)&1)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct {
    Ir *ir;
    const Launch *launch;
    int64_t **variables, **registers; /* by id; a value for each lane */
    int block, warp, lane;
    int arrivals;   /* where this warp stands among those that step a counter */
    int64_t posted; /* the last integer stored in shared memory, which is how a block shares its ticket */
} Tracer;

static bool is_integer_register(const Stmt *s) {
    return s->operand_count && s->operands[0].count && !s->operands[0].buffer &&
           stmt_value(s, 0)->op == OP_REGISTER && stmt_value(s, 0)->type == TYPE_INT;
}

static char shared_use(const Stmt *s) {
    if (s->kind != STMT_INSTR) return 0;
    const char *letters = instructions[s->opcode].operands, *use = strpbrk(letters, "rsS");
    return (char)(use && !strchr(letters, 'm') ? *use : 0); /* TMA does not go through the lanes' banks */
}

static Site *sites_of(Ir *ir, Stmt *list, bool *touches) {
    Site *first = NULL, **end = &first;
    FOR_EACH_STMT (s, list) {
        Site site = {.stmt = s, .body = sites_of(ir, s->body, touches), .use = shared_use(s)};
        bool defines =
            s->kind == STMT_LET ? s->var->type != TYPE_F32 : s->kind >= STMT_SET && is_integer_register(s);
        if (!site.body && !site.use && !defines) continue;
        *touches |= site.use != 0;
        *end = ARENA_NEW(ir->arena, Site, 1);
        **end = site;
        end = &(*end)->next;
    }
    return first;
}

Site *trace_sites(Ir *ir) {
    bool touches = false;
    Site *sites = sites_of(ir, ir->body, &touches);
    return touches ? sites : NULL;
}

/* The lanes of a variable or an integer register. */
static int64_t *lanes_of(Tracer *t, const Expr *e) {
    bool is_register = e->op == OP_REGISTER;
    int64_t **storage = is_register ? &t->registers[e->buffer->id] : &t->variables[e->id];
    if (!*storage)
        *storage = ARENA_NEW(t->ir->arena, int64_t, WARP_THREADS * (is_register ? e->buffer->count : 1));
    return *storage + (is_register ? e->args[0]->value * WARP_THREADS : 0);
}

static int64_t leaf_value(const Expr *e, void *context) {
    Tracer *t = context;
    switch (e->op) {
    case OP_VAR: return lanes_of(t, e)[t->lane];
    case OP_REGISTER: return e->type == TYPE_INT ? lanes_of(t, e)[t->lane] : 0;
    case OP_INT_ARG: return t->launch->args.ints[e->value];
    case OP_WIDE_ARG: return t->launch->args.wides[e->value];
    case OP_BLOCK_COUNT: return t->launch->blocks;
    case OP_ELECT: return t->lane == 0;
    case OP_MISALIGNMENT: return t->launch->pointers[e->buffer->pointer].offset & 15;
    default: return 0;
    }
}

static int64_t in_lane(Tracer *t, const Expr *e, int lane) {
    t->lane = lane;
    return expr_evaluate(e, leaf_value, t);
}

static void evaluate_lanes(Tracer *t, const Expr *e, uint32_t lanes, int64_t *values) {
    int64_t common = in_lane(t, e, __builtin_ctz(lanes));
    FOR_EACH_LANE_OF(lane, lanes) values[lane] = e->uniform == SCOPE_THREAD ? in_lane(t, e, lane) : common;
}

static void count_access(Tracer *t, Site *site, uint32_t lanes, double weight) {
    const Stmt *s = site->stmt;
    const char *letters = instructions[s->opcode].operands;
    const Operand *place = &s->operands[strchr(letters, site->use) - letters];
    WarpAccess access = {.lanes = lanes, .width = 16, .may_share = s->opcode == I_LOAD_SHARED};
    if (s->opcode == I_LOAD_MATRIX || s->opcode == I_STORE_MATRIX) /* eight lanes address each matrix */
        access.lanes = (uint32_t)((1ULL << 8 * stmt_value(s, 2)->value) - 1);
    else if (s->opcode != I_STORE_PEER)
        access.width = (int)stmt_value(s, 2)->value;
    evaluate_lanes(t, place->values[0], access.lanes, access.addresses);
    FOR_EACH_LANE_OF(lane, access.lanes) access.addresses[lane] += place->buffer->offset;
    Service service = banks_serve(&access);
    site->runs += weight;
    site->phases += weight * service.phases;
    site->conflicts += weight * service.conflicts;
    site->ways = MAX(site->ways, service.ways);
}

/* Tickets and arrivals are all the integers that pass through memory. Splits are taken to come in turn. */
static void move_integer(Tracer *t, const Stmt *s, uint32_t lanes) {
    int first = __builtin_ctz(lanes), splits = t->launch->args.ints[INT_SPLITS];
    int64_t value;
    if (s->opcode == I_STORE_SHARED) {
        t->posted = in_lane(t, stmt_value(s, 0), first);
        return;
    }
    if (s->opcode == I_LOAD_SHARED) {
        value = t->posted;
    } else if (s->opcode == I_SHUFFLE) {
        value = in_lane(t, stmt_value(s, 1), (int)(in_lane(t, stmt_value(s, 2), first) & 31));
    } else if (s->opcode == I_COUNT_UP) {
        int64_t limit = in_lane(t, stmt_value(s, 2), first);
        value = limit - t->arrivals++ % (splits > 1 ? splits : MAX(limit, 0) + 1);
    } else {
        return;
    }
    FOR_EACH_LANE_OF(lane, lanes) lanes_of(t, stmt_value(s, 0))[lane] = value;
}

static void follow(Tracer *t, Site *list, uint32_t lanes, double weight);

static uint32_t lanes_where(Tracer *t, const Expr *condition, uint32_t lanes) {
    int64_t holds[WARP_THREADS] = {0};
    uint32_t chosen = 0;
    evaluate_lanes(t, condition, lanes, holds);
    FOR_EACH_LANE_OF(lane, lanes) chosen |= (uint32_t)(holds[lane] != 0) << lane;
    return chosen;
}

static void follow_loop(Tracer *t, Site *site, uint32_t lanes, double weight) {
    const Stmt *s = site->stmt;
    int64_t *index = lanes_of(t, s->var), end[WARP_THREADS] = {0}, step[WARP_THREADS] = {0}, trips = 0;
    evaluate_lanes(t, stmt_value(s, 0), lanes, index);
    evaluate_lanes(t, stmt_value(s, 1), lanes, end);
    evaluate_lanes(t, stmt_value(s, 2), lanes, step);
    FOR_EACH_LANE_OF(lane, lanes) trips = MAX(trips, CEIL_DIV(end[lane] - index[lane], MAX(step[lane], 1)));
    int64_t followed = stmt_value(s, 1)->op == OP_CONST ? trips : MIN(trips, SAMPLED_ITERATIONS);
    for (int64_t i = 0; i < followed; i++) {
        FOR_EACH_LANE_OF(lane, lanes) lanes &= ~((uint32_t)(index[lane] >= end[lane]) << lane);
        follow(t, site->body, lanes, weight * (double)trips / (double)followed);
        FOR_EACH_LANE_OF(lane, lanes) index[lane] += step[lane];
    }
}

static int bound_index(const Tracer *t, Scope scope, int lane) {
    return scope == SCOPE_BLOCK ? t->block : scope == SCOPE_WARP ? t->warp : t->warp * WARP_THREADS + lane;
}

static void follow(Tracer *t, Site *list, uint32_t lanes, double weight) {
    for (Site *site = list; site && lanes; site = site->next) {
        const Stmt *s = site->stmt;
        switch (s->kind) {
        case STMT_BIND:
            FOR_EACH_LANE_OF(lane, lanes) lanes_of(t, s->var)[lane] = bound_index(t, s->scope, lane);
            follow(t, site->body, lanes, weight);
            break;
        case STMT_ROLE:
        case STMT_IF: follow(t, site->body, lanes_where(t, stmt_value(s, 0), lanes), weight); break;
        case STMT_FOR: follow_loop(t, site, lanes, weight); break;
        case STMT_LET: evaluate_lanes(t, stmt_value(s, 0), lanes, lanes_of(t, s->var)); break;
        case STMT_SET: evaluate_lanes(t, stmt_value(s, 1), lanes, lanes_of(t, stmt_value(s, 0))); break;
        default:
            if (site->use) count_access(t, site, lanes, weight);
            if (is_integer_register(s)) move_integer(t, s, lanes);
        }
    }
}

static void follow_cluster(Tracer *t, Site *sites, int cluster, int split, double weight) {
    for (t->block = cluster * t->launch->cluster; t->block < (cluster + 1) * t->launch->cluster; t->block++)
        for (t->warp = 0; t->warp * WARP_THREADS < t->launch->threads; t->warp++) {
            t->arrivals = split;
            follow(t, sites, UINT32_MAX, weight);
        }
}

/* Splits differ in what they do, so each is sampled. */
void trace_launch(Ir *ir, Site *sites, const Launch *launch) {
    Tracer t = {.ir = ir,
                .launch = launch,
                .variables = ARENA_NEW(ir->arena, int64_t *, ir->expr_count),
                .registers = ARENA_NEW(ir->arena, int64_t *, ir->buffer_count)};
    int clusters = launch->blocks / launch->cluster, splits = MAX(1, launch->args.ints[INT_SPLITS]);
    int groups = clusters % splits ? 1 : splits, size = clusters / groups;
    int samples = MIN(size, CEIL_DIV(SAMPLED_BLOCKS, groups * launch->cluster));
    for (int group = 0; group < groups; group++)
        for (int64_t i = 0; i < samples; i++)
            follow_cluster(&t, sites, group * size + (int)(i * size / samples), groups > 1 ? group : (int)i,
                           (double)size / samples);
}
