#include "engine/ir/instructions.h"

#define SINCE(arch) arch, 999
#define HOPPER_ONLY 90, 90
#define TENSOR_LOAD "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
#define WGMMA(shape_and_types, transposes)                                                                   \
    "{.reg .pred p; setp.ne.b32 p, $3, 0; wgmma.mma_async.sync.aligned.m64n$5" shape_and_types               \
    " {$0}, $1, $2, p, 1, 1" transposes ";}"

/* clang-format off */
const Instruction instructions[OPCODE_COUNT] = {
    [I_LOAD_GLOBAL] = {"load", SCOPE_THREAD, SINCE(80), "ogw", "ld.global$2 {$0}, [$1];", false},
    [I_LOAD_L2] = {"load.l2", SCOPE_THREAD, SINCE(80), "ogw", "ld.global.cg$2 {$0}, [$1];", false},
    [I_PREFETCH] = {"prefetch", SCOPE_THREAD, SINCE(80), "g", "prefetch.global.L2 [$0];", false},
    [I_STORE_GLOBAL] = {"store", SCOPE_THREAD, SINCE(80), "igw", "st.global$2 [$1], {$0};", false},
    [I_LOAD_SHARED] = {"load.shared", SCOPE_THREAD, SINCE(80), "orw", "ld.shared$2 {$0}, [$1];", false},
    [I_STORE_SHARED] = {"store.shared", SCOPE_THREAD, SINCE(80), "isw", "st.shared$2 [$1], {$0};", false},
    /* registers, this lane's row, how many 8x8 matrices, transposed */
    [I_LOAD_MATRIX] = {"ldmatrix", SCOPE_WARP, SINCE(80), "ornt",
                       "ldmatrix.sync.aligned.m8n8.x$2$3.shared.b16 {$0}, [$1];", false},
    [I_STORE_MATRIX] = {"stmatrix", SCOPE_WARP, SINCE(90), "isnt",
                        "stmatrix.sync.aligned.m8n8.x$2$3.shared.b16 [$1], {$0};", false},
    /* four words, where they go, the barrier that counts their bytes, the rank of the block that has both */
    [I_STORE_PEER] = {"store.peer", SCOPE_THREAD, SINCE(90), "iSbi",
                      "{.reg .b32 a, b; mapa.shared::cluster.u32 a, $1, $3; mapa.shared::cluster.u32 b, $2, $3; "
                      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [a], {$0}, [b];}", false},
    [I_SHUFFLE] = {"shuffle", SCOPE_WARP, SINCE(80), "oii", "shfl.sync.idx.b32 $0, $1, $2, 31, -1;", false},
    [I_SHUFFLE_XOR] = {"shuffle.xor", SCOPE_WARP, SINCE(80), "oii", "shfl.sync.bfly.b32 $0, $1, $2, 31, -1;", false},

    [I_ATOMIC_ADD] = {"atomic.add", SCOPE_THREAD, SINCE(80), "ig", "red.relaxed.gpu.global.add.f32 [$1], $0;", false},
    [I_ATOMIC_ADD_VECTOR] = {"atomic.add4", SCOPE_THREAD, SINCE(90), "ig",
                             "red.relaxed.gpu.global.add.v4.f32 [$1], {$0};", false},
    [I_ATOMIC_MAX] = {"atomic.max", SCOPE_THREAD, SINCE(80), "ig", "red.relaxed.gpu.global.max.s32 [$1], $0;", false},
    /* A counter goes up by one, or back to zero from the limit given last. */
    [I_COUNT_UP] = {"count.up", SCOPE_THREAD, SINCE(80), "ogi", "atom.acq_rel.gpu.global.inc.u32 $0, [$1], $2;", false},
    [I_COUNT_SIGNAL] = {"count.signal", SCOPE_THREAD, SINCE(80), "gi", "red.release.gpu.global.inc.u32 [$0], $1;", false},
    [I_COUNT_WAIT] = {"count.wait_at_least", SCOPE_THREAD, SINCE(80), "gi",
                      ".reg .b32 v; ld.acquire.gpu.global.u32 v, [$0]; setp.ge.u32 done, v, $1;", true},

    [I_SYNC_WARP] = {"sync.warp", SCOPE_WARP, SINCE(80), "", "bar.warp.sync -1;", false},
    /* barrier number, threads: 0 is the whole block's, and 1 a role's */
    [I_SYNC_THREADS] = {"sync.threads", SCOPE_BLOCK, SINCE(80), "nn", "bar.sync $0, $1;", false},
    /* Orders only what I_FENCE_BARRIER_INIT has published. */
    [I_SYNC_CLUSTER] = {"sync.cluster", SCOPE_CLUSTER, SINCE(90), "",
                        "barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;", false},
    [I_FENCE_PROXY] = {"fence.proxy", SCOPE_THREAD, SINCE(90), "", "fence.proxy.async.shared::cta;", false},
    [I_FENCE_BARRIER_INIT] = {"fence.barrier_init", SCOPE_THREAD, SINCE(90), "",
                              "fence.mbarrier_init.release.cluster;", false},
    [I_BARRIER_INIT] = {"barrier.init", SCOPE_THREAD, SINCE(90), "bn", "mbarrier.init.shared::cta.b64 [$0], $1;", false},
    [I_BARRIER_ARRIVE] = {"barrier.arrive", SCOPE_THREAD, SINCE(90), "b",
                          "mbarrier.arrive.shared::cta.b64 _, [$0];", false},
    [I_BARRIER_ARRIVE_PEER] = {"barrier.arrive_peer", SCOPE_THREAD, SINCE(90), "bi",
                               "{.reg .b32 a; mapa.shared::cluster.u32 a, $0, $1; "
                               "mbarrier.arrive.shared::cluster.b64 _, [a];}", false},
    [I_BARRIER_EXPECT] = {"barrier.arrive_expecting", SCOPE_THREAD, SINCE(90), "bi",
                          "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;", false},
    /* Both wait for the end of the phase with this parity; the second also sees peers' stores. */
    [I_BARRIER_WAIT] = {"barrier.wait", SCOPE_THREAD, SINCE(90), "bi",
                        "mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;", true},
    [I_BARRIER_WAIT_PEERS] = {"barrier.wait_peers", SCOPE_THREAD, SINCE(90), "bi",
                              "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [$0], $1;", true},
    /* Its operand is never negative, which the compiler cannot know: so that is computed before the wait. */
    [I_GRID_WAIT] = {"grid.wait", SCOPE_THREAD, SINCE(90), "i",
                     "{.reg .pred p; setp.ge.s32 p, $0, 0; @p griddepcontrol.wait;}", false},
    [I_GRID_TRIGGER] = {"grid.trigger", SCOPE_THREAD, SINCE(90), "", "griddepcontrol.launch_dependents;", false},
    [I_REGISTERS_TAKE] = {"registers.take", SCOPE_WARPGROUP, HOPPER_ONLY, "n", "setmaxnreg.inc.sync.aligned.u32 $0;", false},
    [I_REGISTERS_GIVE] = {"registers.give", SCOPE_WARPGROUP, HOPPER_ONLY, "n", "setmaxnreg.dec.sync.aligned.u32 $0;", false},

    /* to, from, bytes (4, 8 or 16; only 16 past L1), how many of them to read: the rest become zeros */
    [I_COPY_ASYNC] = {"copy.async", SCOPE_THREAD, SINCE(80), "Sgni", "cp.async.ca.shared.global [$0], [$1], $2, $3;", false},
    [I_COPY_ASYNC_L2] = {"copy.async.l2", SCOPE_THREAD, SINCE(80), "Sgni",
                         "cp.async.cg.shared.global.L2::128B [$0], [$1], $2, $3;", false},
    [I_COPY_COMMIT] = {"copy.commit", SCOPE_THREAD, SINCE(80), "", "cp.async.commit_group;", false},
    [I_COPY_WAIT] = {"copy.wait", SCOPE_THREAD, SINCE(80), "n", "cp.async.wait_group $0;", false},
    /* Each lane arrives once its copies so far have landed. */
    [I_COPY_ARRIVE] = {"copy.arrive", SCOPE_WARP, SINCE(90), "b",
                       "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", false},
    [I_MAP_PREFETCH] = {"map.prefetch", SCOPE_THREAD, SINCE(90), "m", "prefetch.tensormap [$0];", false},
    [I_TMA_PREFETCH] = {"tma.prefetch", SCOPE_THREAD, SINCE(90), "mi",
                        "cp.async.bulk.prefetch.tensor.3d.L2.global [$0, {$1}];", false},
    /* to, map, coordinates (innermost first), barrier, L2 policy, and for multicast the mask of ranks */
    [I_TMA_LOAD] = {"tma.load", SCOPE_THREAD, SINCE(90), "Smibl",
                    TENSOR_LOAD ".L2::cache_hint [$0], [$1, {$2}], [$3], $4;", false},
    [I_TMA_MULTICAST] = {"tma.multicast", SCOPE_THREAD, SINCE(90), "Smibli",
                         "{.reg .b16 mask; cvt.u16.u32 mask, $5; " TENSOR_LOAD
                         ".multicast::cluster.L2::cache_hint [$0], [$1, {$2}], [$3], mask, $4;}", false},
    [I_TMA_STORE] = {"tma.store", SCOPE_THREAD, SINCE(90), "Rmil",
                     "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint [$1, {$2}], [$0], $3;", false},
    [I_TMA_COMMIT] = {"tma.commit", SCOPE_THREAD, SINCE(90), "", "cp.async.bulk.commit_group;", false},
    [I_TMA_WAIT_READ] = {"tma.wait_read", SCOPE_THREAD, SINCE(90), "n", "cp.async.bulk.wait_group.read $0;", false},

    [I_MMA] = {"mma", SCOPE_WARP, SINCE(80), "xiiy",
               "mma.sync.aligned.m16n8k16.row.col.f32.$3.$3.f32 {$0}, {$1}, {$2}, {$0};", false},
    /* Accumulators, A, B, whether to add to the accumulators, rows of A that matter (the sums of the others
     * are garbage), N, A's type, B's type, and for 16 bits whether A and whether B is not K-major. */
    [I_WGMMA_16] = {"wgmma", SCOPE_WARPGROUP, HOPPER_ONLY, "xddinnyynn", WGMMA("k16.f32.$6.$7", ", $8, $9"), false},
    [I_WGMMA_8] = {"wgmma.fp8", SCOPE_WARPGROUP, HOPPER_ONLY, "xddinnyy", WGMMA("k32.f32.$6.$7", ""), false},
    [I_WGMMA_TF32] = {"wgmma.tf32", SCOPE_WARPGROUP, HOPPER_ONLY, "xddinnyy", WGMMA("k8.f32.tf32.tf32", ""), false},
    [I_WGMMA_FENCE] = {"wgmma.fence", SCOPE_WARPGROUP, HOPPER_ONLY, "", "wgmma.fence.sync.aligned;", false},
    [I_WGMMA_COMMIT] = {"wgmma.commit", SCOPE_WARPGROUP, HOPPER_ONLY, "", "wgmma.commit_group.sync.aligned;", false},
    [I_WGMMA_WAIT] = {"wgmma.wait", SCOPE_WARPGROUP, HOPPER_ONLY, "n", "wgmma.wait_group.sync.aligned $0;", false},
    /* Nothing, except that the compiler cannot move a use of these registers across it. */
    [I_PIN] = {"pin", SCOPE_THREAD, SINCE(80), "x", "", false},
};
/* clang-format on */
