/* The tensor memory accelerator: boxes between global and shared memory. */
#include "tests/executor/elements.h"
#include "tests/executor/machine.h"

enum { CHUNK_BYTES = 16, BOX_ALIGN = 128, TF32_DROPPED_BITS = 13 };

typedef struct {
    const TensorMap *map;
    uint64_t address;
    int element_bytes, row_bytes, bytes;
    int64_t at[3];
} Box;

/* cuTensorMapEncodeTiled's rules. */
static const char *map_defect(const TensorMap *map, uint64_t address) {
    int row_bytes = map->box[0] * dtype_bytes(map->dtype), swizzle = map->swizzle_bytes;
    if (address % CHUNK_BYTES) return "its address is not a multiple of 16";
    for (int i = 0; i < 3; i++)
        if (map->extent[i] < 1 || map->extent[i] > 1LL << 32) return "an extent is not from 1 to 2^32";
    for (int i = 0; i < 2; i++) {
        int64_t stride = map->stride_bytes[i];
        if (stride < 0 || stride % CHUNK_BYTES || stride >= 1LL << 40)
            return "a stride is not a multiple of 16 below 2^40";
        if (map->box[i] < 1 || map->box[i] > 256) return "a side of its box is not from 1 to 256";
    }
    if (row_bytes % CHUNK_BYTES) return "its box's rows are not a multiple of 16 bytes";
    if (swizzle && swizzle != 32 && swizzle != 64 && swizzle != 128) return "there is no such swizzle";
    /* The driver takes narrower rows too, but does not say how they lie in shared memory. */
    if (swizzle && row_bytes != swizzle) return "its box's rows are not as wide as its swizzle";
    if (map->round_to_tf32 && map->dtype != DTYPE_FP32) return "only fp32 rounds to tf32";
    return NULL;
}

void check_tensor_map(Machine *machine, int slot) {
    const TensorMap *map = &machine->launch->maps[slot];
    const char *defect = map->used ? map_defect(map, machine->map_addresses[slot]) : NULL;
    if (defect)
        machine_fault(machine, FAULT_ILLEGAL,
                      "tensor map %d (%ldx%ldx%ld, strides %ld and %ld, box %dx%d, swizzle %d): %s", slot,
                      map->extent[0], map->extent[1], map->extent[2], map->stride_bytes[0],
                      map->stride_bytes[1], map->box[0], map->box[1], map->swizzle_bytes, defect);
}

/* The map is in `operand`, and the coordinates in the next. */
static Box box_of(Warp *warp, int lane, int operand) {
    TensorMapSlot slot = warp->stmt->operands[operand].buffer->map;
    Box box = {.map = &warp->machine->launch->maps[slot], .address = warp->machine->map_addresses[slot]};
    if (!box.map->used) warp_fault(warp, FAULT_ILLEGAL, "the launch has no such tensor map");
    box.element_bytes = dtype_bytes(box.map->dtype);
    box.row_bytes = box.map->box[0] * box.element_bytes;
    box.bytes = box.row_bytes * box.map->box[1];
    for (int i = 0; i < 3; i++) {
        Value coordinate = operand_value(warp, operand + 1, i);
        box.at[i] = (int32_t)lane_of(&coordinate, lane);
    }
    if (box.at[0] * box.element_bytes % CHUNK_BYTES)
        warp_fault(warp, FAULT_ILLEGAL, "a box starts at element %ld of a row, which is not on 16 bytes",
                   box.at[0]);
    return box;
}

/* How many of the 16 bytes at `offset` in the box lie inside the tensor, and where. */
static int chunk_place(Warp *warp, const Box *box, int offset, Place *place) {
    const TensorMap *map = box->map;
    int64_t byte = box->at[0] * box->element_bytes + offset % box->row_bytes;
    int64_t row = box->at[1] + offset / box->row_bytes, layer = box->at[2];
    int64_t inside = MIN(map->extent[0] * box->element_bytes - byte, CHUNK_BYTES);
    if (byte < 0 || inside <= 0 || row < 0 || row >= map->extent[1] || layer < 0 || layer >= map->extent[2])
        return 0;
    int64_t distance = byte + row * map->stride_bytes[0] + layer * map->stride_bytes[1];
    *place = global_place(warp, box->address + (uint64_t)distance, CHUNK_BYTES);
    return (int)inside;
}

static int64_t box_start(Warp *warp, int lane, const Box *box) {
    const Buffer *buffer = warp->stmt->operands[0].buffer;
    Value offset = operand_value(warp, 0, 0);
    return shared_place(warp, warp->block, buffer, buffer->offset + lane_of(&offset, lane), box->bytes,
                        BOX_ALIGN)
        .offset;
}

static void load_box(Warp *warp, int lane, const Box *box, Block *block) {
    int64_t start = box_start(warp, lane, box);
    Value barrier = operand_value(warp, 3, 0);
    Touch write = touch_counted(warp, lane, block, 3, lane_of(&barrier, lane), box->bytes), read = write;
    read.access.kind = ACCESS_READ;
    for (int offset = 0; offset < box->bytes; offset += CHUNK_BYTES) {
        Word words[CHUNK_BYTES / 4] = {0};
        Place from, to = {&block->shared, swizzle_address(start + offset, box->map->swizzle_bytes)};
        int inside = chunk_place(warp, box, offset, &from);
        if (inside) read_words(&read, from, inside, words);
        for (int i = 0; box->map->round_to_tf32 && i < COUNT_OF(words); i++)
            if (!garbage_bytes(words[i]))
                words[i] = round_off((uint32_t)words[i], TF32_DROPPED_BITS) << TF32_DROPPED_BITS;
        write_words(&write, to, CHUNK_BYTES, words);
    }
}

/* A multicast writes, and signals the barrier, at the same offsets in each block of its mask. */
bool run_tma_load(Warp *warp) {
    Value ranks = {.lanes = {1 << warp->block->rank}};
    if (warp->stmt->opcode == I_TMA_MULTICAST) ranks = operand_value(warp, 5, 0);
    FOR_EACH_LANE (lane, warp->active) {
        Box box = box_of(warp, lane, 1);
        for (int rank = 0; rank < 16; rank++)
            if (lane_of(&ranks, lane) >> rank & 1) load_box(warp, lane, &box, peer_block(warp, rank));
    }
    return true;
}

bool run_tma_store(Warp *warp) {
    FOR_EACH_LANE (lane, warp->active) {
        Box box = box_of(warp, lane, 1);
        if (box.at[0] < 0 || box.at[1] < 0 || box.at[2] < 0)
            warp_fault(warp, FAULT_ILLEGAL, "a store cannot start at a negative coordinate");
        int64_t start = box_start(warp, lane, &box);
        Touch read = touch_begin(warp, 1u << lane, ACCESS_READ, TRACK_TMA_STORE);
        Touch write = touch_begin(warp, 1u << lane, ACCESS_WRITE, TRACK_TMA_STORE);
        write.access.time = UINT32_MAX; /* tma.wait_read does not wait for the writes */
        for (int offset = 0; offset < box.bytes; offset += CHUNK_BYTES) {
            Word words[CHUNK_BYTES / 4];
            Place to, from = {&warp->block->shared, swizzle_address(start + offset, box.map->swizzle_bytes)};
            int inside = chunk_place(warp, &box, offset, &to);
            if (!inside) continue;
            read_words(&read, from, inside, words);
            write_words(&write, to, inside, words);
        }
    }
    return true;
}

bool run_tma_prefetch(Warp *warp) {
    FOR_EACH_LANE (lane, warp->active) {
        Box box = box_of(warp, lane, 0);
        Touch touch = touch_begin(warp, 1u << lane, ACCESS_READ, TRACK_THREAD);
        touch_bytes(&touch, global_place(warp, box.address, CHUNK_BYTES), 0);
    }
    return true;
}
