/* Lays out shared memory. The most aligned buffers go first, so nothing is lost to padding. */
#include "base/numbers.h"
#include "engine/passes/passes.h"

void allocate_shared(Ir *ir) {
    for (int alignment = SWIZZLE_ALIGN; alignment >= 1; alignment /= 2)
        for (Buffer *b = ir->buffers; b; b = b->next) {
            if (b->storage != STORAGE_SHARED || b->within || buffer_alignment(b) != alignment) continue;
            b->offset = ROUND_UP(ir->smem_bytes, alignment);
            ir->smem_bytes = b->offset + buffer_bytes(b);
        }
    for (Buffer *b = ir->buffers; b; b = b->next)
        if (b->within) b->offset += b->within->offset;
}
