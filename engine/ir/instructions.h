/* The hardware instructions that lowered kernels use. The emitter, the passes and the tests' executor all
 * read this one table. */
#pragma once

#include "engine/ir/expr.h"

typedef enum {
    I_LOAD_GLOBAL,
    I_LOAD_L2,
    I_PREFETCH,
    I_STORE_GLOBAL,
    I_LOAD_SHARED,
    I_STORE_SHARED,
    I_LOAD_MATRIX,
    I_STORE_MATRIX,
    I_STORE_PEER,
    I_SHUFFLE,
    I_SHUFFLE_XOR,

    I_ATOMIC_ADD,
    I_ATOMIC_ADD_VECTOR,
    I_ATOMIC_MAX,
    I_COUNT_UP,
    I_COUNT_SIGNAL,
    I_COUNT_WAIT,

    I_SYNC_WARP,
    I_SYNC_THREADS,
    I_SYNC_CLUSTER,
    I_FENCE_PROXY,
    I_FENCE_BARRIER_INIT,
    I_BARRIER_INIT,
    I_BARRIER_ARRIVE,
    I_BARRIER_ARRIVE_PEER,
    I_BARRIER_EXPECT,
    I_BARRIER_WAIT,
    I_BARRIER_WAIT_PEERS,
    I_GRID_WAIT,
    I_GRID_TRIGGER,
    I_REGISTERS_TAKE,
    I_REGISTERS_GIVE,

    I_COPY_ASYNC,
    I_COPY_ASYNC_L2,
    I_COPY_COMMIT,
    I_COPY_WAIT,
    I_COPY_ARRIVE,
    I_MAP_PREFETCH,
    I_TMA_PREFETCH,
    I_TMA_LOAD,
    I_TMA_MULTICAST,
    I_TMA_STORE,
    I_TMA_COMMIT,
    I_TMA_WAIT_READ,

    I_MMA,
    I_WGMMA_16,
    I_WGMMA_8,
    I_WGMMA_TF32,
    I_WGMMA_FENCE,
    I_WGMMA_COMMIT,
    I_WGMMA_WAIT,
    I_PIN,
    OPCODE_COUNT
} Opcode;

/* `operands` has one letter for each operand, and $N in `ptx` stands for the Nth:
 *   o  registers written        x  registers read and written        i  32-bit values        l  a 64-bit
 * value n  a constant               y  a constant DType                  t  a constant: 1 transposes w  a
 * constant width in bytes: 1 and 2 use a register's low end, and loads fill the rest with zeros g  a global
 * buffer and a byte offset            m  a global buffer, meaning its tensor map r  a shared buffer and a
 * byte offset, read      s  the same, written         b  the same, an mbarrier R, S  as r and s, but
 * asynchronously d  a matrix descriptor, read asynchronously: a shared buffer, an offset in units of 16
 * bytes, and a constant with the descriptor's other bits A constant that `ptx` leaves out tells the passes
 * and the executor what the kernel relies on. */
typedef struct {
    const char *name;
    Scope scope; /* whose threads must all execute it together */
    int min_arch, max_arch;
    const char *operands;
    const char *ptx;
    bool polls; /* `ptx` is one try, which sets the predicate `done`; it repeats until then */
} Instruction;

extern const Instruction instructions[OPCODE_COUNT];
