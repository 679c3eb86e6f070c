/* Orders accesses to shared memory. It follows what is outstanding on each buffer, and puts in the weakest
 * barrier, fence or wait that the next access needs, outside any control that the buffer's sharers might not
 * all follow. Barriers already there are counted, so none is doubled. */
#include "base/numbers.h"
#include "engine/passes/passes.h"

#include <assert.h>
#include <string.h>

enum { MAX_TRACKED = 32 };
typedef uint32_t Set; /* of shared buffers */

typedef struct {
    Set read, written;        /* since their sharers last met */
    Set unfenced;             /* written since the last proxy fence */
    Set storing;              /* a TMA store may still be reading them... */
    int commits[MAX_TRACKED]; /* ...and at least this many groups have been committed since it was issued */
} Outstanding;

typedef struct {
    Set reads, writes, async_reads;
    Set reclaims; /* main-loop memory that is put to another use */
} Accesses;

typedef struct {
    Ir *ir;
    Buffer *tracked[MAX_TRACKED];
    int count;
    Set warp_private;
    const Stmt *role;
    Set settled; /* ordered outside the divergent statement that is being visited */
    Outstanding now;
} Orderer;

static Set set_of(const Orderer *o, const Buffer *b) {
    for (int i = 0; i < o->count; i++)
        if (o->tracked[i] == b) return 1U << i;
    return 0;
}

static void add_accesses(const Orderer *o, const Stmt *s, Accesses *a) {
    for (int i = 0; s->kind == STMT_INSTR && i < s->operand_count; i++) {
        const Buffer *b = s->operands[i].buffer;
        char use = instructions[s->opcode].operands[i];
        if (!b || b->storage != STORAGE_SHARED) continue;
        if (b->self_ordered) {
            if (b->pipeline && (use == 'r' || use == 'd')) a->reads |= set_of(o, b->within);
            continue;
        }
        if (use == 'r') a->reads |= set_of(o, b);
        if (use == 'R') a->async_reads |= set_of(o, b);
        if (use == 's') a->writes |= set_of(o, b);
        if (use == 's' && !b->pipeline) a->reclaims |= set_of(o, b->within);
    }
    FOR_EACH_STMT (child, s->body)
        add_accesses(o, child, a);
}

static void note_effect(Orderer *o, const Stmt *s) {
    Outstanding *now = &o->now;
    bool meets_block =
        s->kind == STMT_PIPE ? s->pipe_op == PIPE_WAIT && !s->pipeline->full : s->opcode == I_SYNC_THREADS;
    if (meets_block) now->read = now->written = 0;
    if (s->kind != STMT_INSTR) return;
    if (s->opcode == I_SYNC_WARP) now->read &= ~o->warp_private, now->written &= ~o->warp_private;
    if (s->opcode == I_FENCE_PROXY) now->unfenced = 0;
    for (int i = 0; i < o->count; i++) {
        Set bit = now->storing & 1U << i;
        if (bit && s->opcode == I_TMA_COMMIT) now->commits[i] = MIN(now->commits[i] + 1, MAX_TRACKED);
        if (bit && s->opcode == I_TMA_WAIT_READ && now->commits[i] > stmt_value(s, 0)->value)
            now->storing &= ~bit, now->read |= bit;
    }
    Accesses a = {0};
    add_accesses(o, s, &a);
    now->read |= a.reads;
    now->written |= a.writes, now->unfenced |= a.writes;
    now->storing |= a.async_reads;
    for (int i = 0; i < o->count; i++)
        if (a.async_reads >> i & 1) now->commits[i] = 0;
}

static void insert(Orderer *o, Opcode opcode, int count, const Operand *operands) {
    note_effect(o, ir_append(o->ir, (Stmt){.kind = STMT_INSTR, .opcode = opcode}, count, operands));
}

static void await_stores(Orderer *o, Set buffers) {
    int later_groups = MAX_TRACKED;
    if (!(buffers & o->now.storing)) return;
    for (int i = 0; i < o->count; i++)
        if ((buffers & o->now.storing) >> i & 1) later_groups = MIN(later_groups, o->now.commits[i] - 1);
    /* Lanes that issued nothing pass at once, so all may wait. */
    insert(o, I_TMA_WAIT_READ, 1, (Operand[]){operand_of(o->ir, later_groups)});
}

static void meet(Orderer *o, Set buffers) {
    Ir *ir = o->ir;
    int threads = o->role ? o->role->warps * WARP_THREADS : ir->geometry.footprint.threads;
    if (buffers & ~o->warp_private)
        insert(o, I_SYNC_THREADS, 2, (Operand[]){operand_of(ir, o->role != NULL), operand_of(ir, threads)});
    else if (buffers)
        insert(o, I_SYNC_WARP, 0, NULL);
}

static void order_before(Orderer *o, const Accesses *a, Set considered) {
    await_stores(o, a->writes & considered);
    Set unfenced = a->async_reads & considered & o->now.unfenced;
    if (unfenced) insert(o, I_FENCE_PROXY, 0, NULL);
    meet(o,
         considered & (unfenced | (a->reads & o->now.written) | ((a->writes | a->reclaims) & o->now.read)));
}

/* A stage that was lent out goes back to TMA, which must find it at rest. */
static void order_before_release(Orderer *o, const Pipeline *pipeline) {
    Set lent = 0;
    for (int i = 0; i < o->count; i++)
        if (o->tracked[i]->pipeline == pipeline) lent |= 1U << i;
    await_stores(o, lent);
    Set touched = lent & (o->now.read | o->now.written | o->now.unfenced);
    if (touched) insert(o, I_FENCE_PROXY, 0, NULL);
    meet(o, touched);
}

/* What may be outstanding after either of two paths. True if `into` grew. */
static bool merge(Outstanding *into, const Outstanding *other) {
    Outstanding before = *into;
    for (int i = 0; i < MAX_TRACKED; i++)
        if (other->storing >> i & 1)
            into->commits[i] =
                into->storing >> i & 1 ? MIN(into->commits[i], other->commits[i]) : other->commits[i];
    into->read |= other->read, into->written |= other->written;
    into->unfenced |= other->unfenced, into->storing |= other->storing;
    return memcmp(&before, into, sizeof before) != 0;
}

static bool order_stmt(Ir *ir, Stmt *s, void *context);

static void order_body(Orderer *o, Stmt *s) {
    Scope uniform = s->kind == STMT_FOR ? s->var->uniform : stmt_value(s, 0)->uniform;
    Set divergent = uniform == SCOPE_THREAD ? ~0U
                    : uniform > SCOPE_BLOCK ? ~o->warp_private
                                            : 0,
        settled = o->settled;
    Accesses inside = {0};
    add_accesses(o, s, &inside);
    order_before(o, &inside, divergent & ~settled);
    o->settled |= divergent;
    Outstanding entry = o->now;
    ir_rewrite(o->ir, &s->body, order_stmt, o);
    while (s->kind == STMT_FOR && merge(&entry, &o->now)) {
        o->now = entry;
        ir_rewrite(o->ir, &s->body, order_stmt, o);
    }
    /* A warp takes a branch that any of its lanes takes. */
    if (uniform != SCOPE_THREAD) merge(&o->now, &entry);
    o->settled = settled;
}

/* Shared memory must outlive the stores that read it. */
static void order_to_end(Orderer *o, Stmt **list) {
    ir_rewrite(o->ir, list, order_stmt, o);
    while (*list)
        list = &(*list)->next;
    ir_open_at(o->ir, list);
    await_stores(o, ~0U);
    ir_end(o->ir);
}

static bool order_stmt(Ir *ir, Stmt *s, void *context) {
    Orderer *o = context;
    if (s->kind == STMT_ROLE) {
        Outstanding entry = o->now;
        o->role = s;
        order_to_end(o, &s->body);
        o->role = NULL, o->now = entry;
    } else if (s->body) {
        order_body(o, s);
    } else if (s->kind == STMT_INSTR || s->kind == STMT_PIPE) {
        Accesses a = {0};
        add_accesses(o, s, &a);
        order_before(o, &a, ~o->settled);
        if (s->kind == STMT_PIPE && s->pipe_op == PIPE_RELEASE) order_before_release(o, s->pipeline);
        note_effect(o, s);
    }
    s->next = NULL;
    ir_splice(ir, s);
    return true;
}

void insert_barriers(Ir *ir) {
    Orderer o = {.ir = ir};
    for (Buffer *b = ir->buffers; b; b = b->next) {
        if (b->storage != STORAGE_SHARED || (b->self_ordered && (b->within || b->arrivals))) continue;
        assert(o.count < MAX_TRACKED);
        if (b->sharers == SCOPE_WARP) o.warp_private |= 1U << o.count;
        o.tracked[o.count++] = b;
    }
    order_to_end(&o, ir_thread_body(ir));
}
