/* The tensor cores. Each warp computes its own 16 rows, in fp32 whatever the inputs' type. */
#include "tests/executor/elements.h"
#include "tests/executor/machine.h"

#include <string.h>

enum { WARP_ROWS = 16, MAX_SIDE = 256, MAX_DEPTH = 32, DEPTH_BYTES = 32, CHUNK_BYTES = 16, CORE_ROWS = 8 };

/* Part of A or B: `at[k][i]` is in row or column i of the product. */
typedef struct {
    float at[MAX_DEPTH][MAX_SIDE];
    uint32_t origins[MAX_SIDE]; /* of garbage in each */
} Side;

typedef struct {
    int64_t start, leading, stride;
    int swizzle_bytes;
} Descriptor;

/* Most of the executor's time is spent here, on arrays of fixed size, so sanitizers are kept out. */
__attribute__((no_sanitize("address", "undefined"))) static void
multiply_row(const Side *a, const Side *b, int depth, int row, int col, float sums[CORE_ROWS]) {
    float partial[CORE_ROWS] = {0};
    for (int k = 0; k < depth; k++)
        for (int i = 0; i < CORE_ROWS; i++)
            partial[i] += a->at[k][row] * b->at[k][col + i];
    memcpy(sums, partial, sizeof partial);
}

/* Eight columns from `col`. Lane l holds rows l / 4 and l / 4 + 8, and the pair that starts at l % 4 * 2. */
static void multiply(const Side *a, const Side *b, int depth, int col, Register *sums[4], bool accumulate) {
    for (int row = 0; row < WARP_ROWS; row++) {
        float products[CORE_ROWS];
        multiply_row(a, b, depth, row, col, products);
        for (int i = 0; i < CORE_ROWS; i++) {
            Word *sum = &sums[row / 8 * 2 + i % 2]->value.lanes[row % 8 * 4 + i / 2];
            Word before = accumulate ? *sum : 0;
            uint32_t origin = MAX(garbage_origin(before), MAX(a->origins[row], b->origins[col + i]));
            *sum = bits_of(float_of((uint32_t)before) + products[i]) | garbage(origin, ALL_BYTES);
        }
    }
}

/* Register r of lane l has a pair along K. Registers go down the `side` first, eight at a time, then along K.
 */
static void unpack_fragment(Warp *warp, int operand, DType type, int side, Side *into) {
    memset(into->origins, 0, sizeof into->origins);
    for (int r = 0; r < side / 4; r++) {
        Value pairs = operand_data(warp, operand, r);
        for (int lane = 0; lane < WARP_THREADS; lane++) {
            int i = r * 8 % side + lane / 4, k = r * 8 / side * 8 + lane % 4 * 2;
            Word pair = lane_of(&pairs, lane);
            into->at[k][i] = element_value(type, (uint32_t)pair);
            into->at[k + 1][i] = element_value(type, (uint32_t)pair >> 16);
            into->origins[i] = MAX(into->origins[i], garbage_origin(pair));
        }
    }
}

bool run_mma(Warp *warp) {
    const Operand *operands = warp->stmt->operands;
    DType type = (DType)operand_uniform(warp, 3, 0);
    if (operands[0].count != 4 || operands[1].count != 4 || operands[2].count != 2 || dtype_bytes(type) != 2)
        warp_fault(warp, FAULT_ILLEGAL, "these are not the operands of an m16n8k16");
    Side a, b;
    unpack_fragment(warp, 1, type, WARP_ROWS, &a);
    unpack_fragment(warp, 2, type, CORE_ROWS, &b);
    Register *sums[4];
    for (int i = 0; i < COUNT_OF(sums); i++)
        sums[i] = register_use(warp, operands[0].values[i]);
    multiply(&a, &b, 16, 0, sums, true);
    return true;
}

static Descriptor decode_descriptor(Warp *warp, int operand) {
    static const int swizzles[] = {0, 128, 64, 32};
    const uint64_t field = 0x3fff, defined = field | field << 16 | field << 32 | 3ULL << 62;
    int64_t start = warp->stmt->operands[operand].buffer->offset + 16 * operand_uniform(warp, operand, 0);
    uint64_t bits = (uint64_t)operand_uniform(warp, operand, 1) + (uint64_t)(start / 16);
    if (start % 16 || bits & ~defined)
        warp_fault(warp, FAULT_ILLEGAL, "descriptor %#lx has stray bits", bits);
    warpgroup_trace(warp, bits);
    return (Descriptor){(int64_t)(bits & field) * 16, (int64_t)(bits >> 16 & field) * 16,
                        (int64_t)(bits >> 32 & field) * 16, swizzles[bits >> 62]};
}

/* The ISA's canonical layouts. A line runs along the contiguous dimension, in chunks of 16 bytes, and eight
 * lines make a core matrix. */
static int64_t chunk_address(const Descriptor *d, bool k_major, int line, int chunk) {
    int pitch = MAX(d->swizzle_bytes, CHUNK_BYTES), chunks = pitch / CHUNK_BYTES;
    bool exchanged = !k_major && !d->swizzle_bytes;
    int64_t address = d->start + line % CORE_ROWS * pitch + chunk % chunks * CHUNK_BYTES +
                      line / CORE_ROWS * (exchanged ? d->leading : d->stride) +
                      chunk / chunks * (exchanged ? d->stride : d->leading);
    return swizzle_address(address, d->swizzle_bytes);
}

static void decode_chunk(DType type, const uint8_t *data, float *out, int step) {
    uint32_t words[CHUNK_BYTES / 4];
    memcpy(words, data, sizeof words);
    int bits = 8 * dtype_bytes(type);
    for (int i = 0; i < COUNT_OF(words); i++)
        for (int shift = 0; shift < 32; shift += bits, out += step)
            *out = element_value(type, type == DTYPE_FP32 ? words[i] & ~0x1fffu : words[i] >> shift);
}

/* Rows [first, first + count) of an operand. Those from `needed` on may be anything in shared memory. */
static void read_side(Warp *warp, int operand, int first, int count, int needed, Side *side) {
    DType type = (DType)operand_uniform(warp, operand + 5, 0);
    bool k_major = warp->stmt->opcode != I_WGMMA_16 || !operand_uniform(warp, operand + 7, 0);
    Descriptor descriptor = decode_descriptor(warp, operand);
    Touch touch = touch_begin(warp, ALL_LANES, ACCESS_READ, TRACK_WGMMA);
    int run = CHUNK_BYTES / dtype_bytes(type), depth = DEPTH_BYTES / dtype_bytes(type);
    int rows = k_major ? 1 : run;
    memset(side->origins, 0, sizeof side->origins);
    for (int i = 0; i < count; i += rows)
        for (int k = 0; k < depth; k += k_major ? run : 1) {
            int row = first + i;
            int64_t address =
                chunk_address(&descriptor, k_major, k_major ? row : k, (k_major ? k : row) / run);
            if (address + CHUNK_BYTES > warp->block->shared.size)
                warp_fault(warp, FAULT_BOUNDS, "row %d of an operand is at byte %ld, past the block's %ld",
                           row, address, warp->block->shared.size);
            uint32_t origin = row < needed
                                  ? touch_bytes(&touch, (Place){&warp->block->shared, address}, CHUNK_BYTES)
                              : side->origins[0] ? side->origins[0]
                                                 : garbage_here(warp);
            decode_chunk(type, warp->block->shared.data + address, &side->at[k][i], k_major ? MAX_SIDE : 1);
            for (int j = i; origin && j < i + rows; j++)
                side->origins[j] = origin;
        }
}

static void check_shape(Warp *warp, int width) {
    Opcode opcode = warp->stmt->opcode;
    DType a = (DType)operand_uniform(warp, 6, 0), b = (DType)operand_uniform(warp, 7, 0);
    int bytes = opcode == I_WGMMA_8 ? 1 : opcode == I_WGMMA_16 ? 2 : 4;
    if (dtype_bytes(a) != bytes || dtype_bytes(b) != bytes || (bytes > 1 && a != b))
        warp_fault(warp, FAULT_ILLEGAL, "it cannot multiply %s by %s", dtype_names[a], dtype_names[b]);
    if (width < 8 || width > MAX_SIDE || width % 8 || warp->stmt->operands[0].count != width / 2)
        warp_fault(warp, FAULT_ILLEGAL, "there is no N of %d with %d accumulators", width,
                   warp->stmt->operands[0].count);
}

/* Only a wgmma of the same shape may follow another on a register without a wait, or anything else without a
 * fence. */
static Register *claim_accumulator(Warp *warp, const Expr *e, int width) {
    Register *sum = register_of(warp, e);
    const Groups *groups = warp->groups[TRACK_WGMMA];
    if (sum->used_at >= warp->wgmma_fence_at)
        warp_fault(warp, FAULT_IN_FLIGHT, "no wgmma.fence since %s was last used", e->buffer->name);
    if (sum->wgmma_group > groups->done && sum->wgmma_width != width)
        warp_fault(warp, FAULT_IN_FLIGHT, "a wgmma of another shape still has %s", e->buffer->name);
    sum->wgmma_group = groups->committed + 1;
    sum->wgmma_width = width;
    return sum;
}

bool run_wgmma(Warp *warp) {
    int width = (int)operand_uniform(warp, 5, 0), needed = (int)operand_uniform(warp, 4, 0);
    check_shape(warp, width);
    Side a, b;
    read_side(warp, 1, warp->index % WARPGROUP_WARPS * WARP_ROWS, WARP_ROWS, needed, &a);
    /* A warp none of whose rows matter cannot be harmed by what it reads of B either. */
    read_side(warp, 2, 0, width, warp->index % WARPGROUP_WARPS * WARP_ROWS < needed ? width : 0, &b);
    int depth = DEPTH_BYTES / dtype_bytes((DType)operand_uniform(warp, 6, 0));
    bool accumulate = operand_uniform(warp, 3, 0);
    for (int col = 0; col < width; col += CORE_ROWS) {
        Register *sums[4];
        for (int i = 0; i < COUNT_OF(sums); i++)
            sums[i] = claim_accumulator(warp, warp->stmt->operands[0].values[col / 2 + i], width);
        multiply(&a, &b, depth, col, sums, accumulate);
    }
    return true;
}

bool run_wgmma_fence(Warp *warp) {
    warp->wgmma_fence_at = warp->now;
    return true;
}
