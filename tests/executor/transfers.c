/* The instructions by which threads move data. */
#include "tests/executor/elements.h"
#include "tests/executor/machine.h"

#include <string.h>

enum { MAX_WORDS = 4, MATRIX_ROWS = 8, ROW_BYTES = 16 };

typedef struct {
    Word of[WARP_THREADS][MAX_WORDS];
} LaneWords;

static Place place_of(Warp *warp, int operand, Word offset, int bytes) {
    const Buffer *buffer = warp->stmt->operands[operand].buffer;
    if (buffer->storage == STORAGE_SHARED)
        return shared_place(warp, warp->block, buffer, buffer->offset + offset, bytes, bytes);
    return global_place(warp, warp->machine->args.pointers[buffer->pointer] + (uint64_t)offset, bytes);
}

/* `bytes` is what operand 0 holds in each lane. */
static int checked_width(Warp *warp, int64_t bytes) {
    int count = warp->stmt->operands[0].count;
    if (bytes < 1 || bytes > ROW_BYTES || bytes & (bytes - 1) || count != CEIL_DIV(bytes, 4))
        warp_fault(warp, FAULT_ILLEGAL, "%d registers do not make an access of %ld bytes", count, bytes);
    return (int)bytes;
}

static void gather_sources(Warp *warp, LaneWords *words) {
    for (int i = 0; i < warp->stmt->operands[0].count; i++) {
        Value value = operand_data(warp, 0, i);
        for (int lane = 0; lane < WARP_THREADS; lane++)
            words->of[lane][i] = lane_of(&value, lane);
    }
}

static void scatter_results(Warp *warp, const LaneWords *words) {
    const Operand *results = &warp->stmt->operands[0];
    for (int i = 0; i < results->count; i++) {
        Value value = {.last = WARP_THREADS - 1};
        FOR_EACH_LANE (lane, warp->active) {
            Word word = words->of[lane][i];
            if (results->values[i]->type == TYPE_INT)
                word = garbage_bytes(word) ? UNSET_INTEGER : (int32_t)word;
            value.lanes[lane] = word;
        }
        register_write(warp, results->values[i], &value);
    }
}

bool run_load(Warp *warp) {
    int bytes = checked_width(warp, operand_uniform(warp, 2, 0));
    Value offset = operand_value(warp, 1, 0);
    LaneWords words = {0};
    FOR_EACH_LANE (lane, warp->active) {
        Touch touch = touch_begin(warp, 1u << lane, ACCESS_READ, TRACK_THREAD);
        read_words(&touch, place_of(warp, 1, lane_of(&offset, lane), bytes), bytes, words.of[lane]);
    }
    scatter_results(warp, &words);
    return true;
}

bool run_prefetch(Warp *warp) {
    Value offset = operand_value(warp, 0, 0);
    FOR_EACH_LANE (lane, warp->active) {
        Touch touch = touch_begin(warp, 1u << lane, ACCESS_READ, TRACK_THREAD);
        touch_bytes(&touch, place_of(warp, 0, lane_of(&offset, lane), 1), 0);
    }
    return true;
}

bool run_store(Warp *warp) {
    int bytes = checked_width(warp, operand_uniform(warp, 2, 0));
    Value offset = operand_value(warp, 1, 0);
    LaneWords words = {0};
    gather_sources(warp, &words);
    FOR_EACH_LANE (lane, warp->active) {
        Touch touch = touch_begin(warp, 1u << lane, ACCESS_WRITE, TRACK_THREAD);
        write_words(&touch, place_of(warp, 1, lane_of(&offset, lane), bytes), bytes, words.of[lane]);
    }
    return true;
}

static Word join_halves(Word low, Word high, int half) {
    unsigned bad = (garbage_bytes(low) >> 2 * half & 3) | (garbage_bytes(high) >> 2 * half & 3) << 2;
    return (low >> 16 * half & 0xffff) | (high >> 16 * half & 0xffff) << 16 |
           garbage(garbage_origin(MAX(low, high)), bad);
}

/* In each 8x8 matrix, lane 4 * row + i holds the row's elements 2 * i and 2 * i + 1. */
static void transpose(LaneWords *words, int matrices) {
    const LaneWords before = *words;
    for (int m = 0; m < matrices; m++)
        for (int lane = 0; lane < WARP_THREADS; lane++) {
            int row = lane / 4, source = lane % 4 * 8 + row / 2;
            words->of[lane][m] = join_halves(before.of[source][m], before.of[source + 4][m], row % 2);
        }
}

/* Lane 8 * m + row gives the address of that row of matrix m. */
bool run_load_matrix(Warp *warp) {
    int matrices = checked_width(warp, 4 * operand_uniform(warp, 2, 0)) / 4;
    Value offset = operand_value(warp, 1, 0);
    Touch touch = touch_begin(warp, ALL_LANES, ACCESS_READ, TRACK_THREAD);
    LaneWords words = {0};
    for (int lane = 0; lane < matrices * MATRIX_ROWS; lane++) {
        Word row[MAX_WORDS];
        read_words(&touch, place_of(warp, 1, lane_of(&offset, lane), ROW_BYTES), ROW_BYTES, row);
        for (int i = 0; i < MAX_WORDS; i++)
            words.of[lane % MATRIX_ROWS * 4 + i][lane / MATRIX_ROWS] = row[i];
    }
    if (operand_uniform(warp, 3, 0)) transpose(&words, matrices);
    scatter_results(warp, &words);
    return true;
}

bool run_store_matrix(Warp *warp) {
    int matrices = checked_width(warp, 4 * operand_uniform(warp, 2, 0)) / 4;
    Value offset = operand_value(warp, 1, 0);
    Touch touch = touch_begin(warp, ALL_LANES, ACCESS_WRITE, TRACK_THREAD);
    LaneWords words = {0};
    gather_sources(warp, &words);
    if (operand_uniform(warp, 3, 0)) transpose(&words, matrices);
    for (int lane = 0; lane < matrices * MATRIX_ROWS; lane++) {
        Word row[MAX_WORDS];
        for (int i = 0; i < MAX_WORDS; i++)
            row[i] = words.of[lane % MATRIX_ROWS * 4 + i][lane / MATRIX_ROWS];
        write_words(&touch, place_of(warp, 1, lane_of(&offset, lane), ROW_BYTES), ROW_BYTES, row);
    }
    return true;
}

bool run_store_peer(Warp *warp) {
    int bytes = checked_width(warp, ROW_BYTES);
    Value offset = operand_value(warp, 1, 0), barrier = operand_value(warp, 2, 0);
    Value rank = operand_value(warp, 3, 0);
    LaneWords words = {0};
    gather_sources(warp, &words);
    FOR_EACH_LANE (lane, warp->active) {
        Block *peer = peer_block(warp, lane_of(&rank, lane));
        Touch touch = touch_counted(warp, lane, peer, 2, lane_of(&barrier, lane), bytes);
        Place place = {&peer->shared, place_of(warp, 1, lane_of(&offset, lane), bytes).offset};
        write_words(&touch, place, bytes, words.of[lane]);
    }
    return true;
}

/* A register is taken as it is, since only the lanes that are read need to have set it. */
bool run_shuffle(Warp *warp) {
    const Expr *source = stmt_value(warp->stmt, 1);
    Value data = source->op == OP_REGISTER ? register_use(warp, source)->value : operand_value(warp, 1, 0);
    Value which = operand_value(warp, 2, 0);
    LaneWords words = {0};
    for (int lane = 0; lane < WARP_THREADS; lane++) {
        int from = (int)(lane_of(&which, lane) & 31) ^ (warp->stmt->opcode == I_SHUFFLE_XOR ? lane : 0);
        Word word = lane_of(&data, from);
        if (source->type == TYPE_INT)
            word = word == UNSET_INTEGER ? garbage(garbage_here(warp), ALL_BYTES) : (uint32_t)word;
        words.of[lane][0] = word;
    }
    scatter_results(warp, &words);
    return true;
}

bool run_atomic(Warp *warp) {
    Opcode opcode = warp->stmt->opcode;
    int bytes = checked_width(warp, opcode == I_ATOMIC_ADD_VECTOR ? 16 : 4);
    Value offset = operand_value(warp, 1, 0);
    LaneWords words = {0};
    gather_sources(warp, &words);
    FOR_EACH_LANE (lane, warp->active) {
        Place place = place_of(warp, 1, lane_of(&offset, lane), bytes);
        for (int i = 0; i < bytes / 4; i++, place.offset += 4) {
            Touch touch = touch_begin(warp, 1u << lane, ACCESS_ATOMIC, TRACK_THREAD);
            touch.access.origin = garbage_origin(words.of[lane][i]);
            touch_bytes(&touch, place, 4);
            uint32_t held, given = (uint32_t)words.of[lane][i];
            memcpy(&held, place.region->data + place.offset, sizeof held);
            held = opcode == I_ATOMIC_MAX ? (uint32_t)MAX((int32_t)held, (int32_t)given)
                                          : bits_of(float_of(held) + float_of(given));
            memcpy(place.region->data + place.offset, &held, sizeof held);
        }
    }
    return true;
}

/* The aligned chunk in which an unaligned line starts is on the line's page, so it may be read. What precedes
 * the line is garbage. */
static void read_chunk(Touch *touch, Place place, int bytes, Word *words) {
    bool may_start_early = touch->warp->machine->ir->spec.config.family == FAMILY_WGMMA;
    int lead = 0;
    for (int64_t i = 0, at = place.offset; may_start_early && i < bytes - 1 && at < place.region->size;
         i++, at++)
        if (at < 0 || place.region->history[at] == PADDING) lead = (int)i + 1;
    for (int i = 0; i < lead; i++)
        words[i / 4] |=
            garbage(garbage_origin(words[i / 4]) ? garbage_origin(words[i / 4]) : garbage_here(touch->warp),
                    1u << i % 4);
    if (!lead) read_words(touch, place, bytes, words);
    for (int i = lead; lead && i < bytes; i++) {
        Word byte;
        read_words(touch, (Place){place.region, place.offset + i}, 1, &byte);
        words[i / 4] |= (byte & 0xff) << 8 * (i % 4);
    }
}

bool run_copy_async(Warp *warp) {
    int bytes = (int)operand_uniform(warp, 2, 0);
    if (bytes != 16 && (warp->stmt->opcode == I_COPY_ASYNC_L2 || (bytes != 4 && bytes != 8)))
        warp_fault(warp, FAULT_ILLEGAL, "it cannot copy %d bytes", bytes);
    Value to = operand_value(warp, 0, 0), from = operand_value(warp, 1, 0), given = operand_value(warp, 3, 0);
    FOR_EACH_LANE (lane, warp->active) {
        Word words[MAX_WORDS] = {0}, count = lane_of(&given, lane);
        if (count < 0 || count > bytes)
            warp_fault(warp, FAULT_ILLEGAL, "it reads %ld of %d bytes", count, bytes);
        Touch read = touch_begin(warp, 1u << lane, ACCESS_READ, TRACK_COPY);
        if (count) read_chunk(&read, place_of(warp, 1, lane_of(&from, lane), bytes), (int)count, words);
        Touch write = touch_begin(warp, 1u << lane, ACCESS_WRITE, TRACK_COPY);
        write_words(&write, place_of(warp, 0, lane_of(&to, lane), bytes), bytes, words);
    }
    return true;
}
