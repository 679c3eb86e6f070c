/* Every constant of the cost model, in one table, so that they can be fitted to trial logs. They affect only
 * which configs are tried first, never which are legal. */
#pragma once

/* Rates are bytes a cycle for one SM. */
static const struct {
    double overlap_power; /* side-by-side terms combine as this norm; a higher one is nearer their maximum */

    double launch_us, no_pdl_us;
    double crowded_pdl_us;       /* the next kernel's blocks find no shared memory until this one's leave */
    double cluster_launch_us;    /* for each doubling of a cluster */
    double multicast_factor;     /* blocks that share loads wait for each other */
    double large_cluster_factor; /* for each doubling past 4: GPCs differ, so some clusters may not fit */
    double block_start_us;       /* barriers, descriptors and the first load's round trip */

    double stage_start_us;
    double stream_k_factor; /* blocks at different depths of K share less in L2 */

    double step_cycles; /* a stage's barriers */
    double smem_rate, smem_fill_share;
    double sm_load_rate;     /* from L2 into one SM */
    double l2_rate;          /* the same while every SM loads */
    double l2_usable_share;  /* of its capacity, for operands that are read again */
    double narrow_row_bytes; /* what a row of a tile costs beyond its own length */
    double l2_latency_us, dram_latency_us;

    double tile_end_cycles; /* draining the tensor cores and finding the next tile */
    double staging_cycles;
    double store_stall_share; /* of the time to write D, in which a block that is not hidden does no math */
    double direct_store_rate, accumulator_store_rate, output_store_rate;
    double unaligned_direct_factor, unaligned_staged_factor;
    double unswizzled_conflicts, one_buffer_factor, smem_reuse_cycles;
    double step_cycles_per_value, activation_cycles_per_value;

    double cluster_reduce_us, peer_rate;
    double last_us, turn_us, atomic_us, partial_rate, atomic_rate;

    double repack_launch_us, repack_efficiency;

    /* Reductions as problems. The rate is warps' instructions a cycle. */
    double fold_issue_rate, fold_block_instructions, fold_step_instructions, fold_load_instructions;
    double fold_shuffle_instructions, fold_counter_cycles, fold_block_us;
    double fold_exposed_share; /* of an SM's own work, during which DRAM idles */

    double wgmma_issue_cycles;  /* the least that an instruction takes */
    double wgmma_lone_factor;   /* no second warpgroup fills this one's gaps */
    double wgmma_promote_share; /* of the tensor time, added by moving sums to fp32 registers */
    double wgmma_step_cycles, wgmma_drain_cycles; /* idle at each stage; more with mma_lag=0 */
    double wgmma_crowded_factor;                  /* accumulators leave few registers for the rest */
    double wgmma_odd_side_factor;                 /* rows of D that end in the middle of a sector */

    double copy_instructions, copy_cycles; /* of a warp's cp.async: with its address, and in L1 */
    double lone_warp_share;                /* of its arithmetic's time that a warp with no neighbour waits */
    double mma_efficiency;                 /* of the tensor cores' rate */
    double mma_legacy_factor;              /* where only newer instructions reach that rate */
    double mma_stage_cycles;
    double simt_reordered_factor, simt_turn_share, simt_long_run_factor; /* conflicts between banks */
    double simt_k_inner_factor, simt_stage_instructions, simt_group_instructions;
    double simt_long_loop_factor; /* it outgrows the instruction cache */
} costs = {
    .overlap_power = 7,

    .launch_us = 0.9,
    .no_pdl_us = 0.8,
    .crowded_pdl_us = 0.3,
    .cluster_launch_us = 0.1,
    .multicast_factor = 1.008,
    .large_cluster_factor = 1.04,
    .block_start_us = 1.0,
    .stage_start_us = 0.002,
    .stream_k_factor = 1.015,

    .step_cycles = 70,
    .smem_rate = 128,
    .smem_fill_share = 0.4,
    .sm_load_rate = 62,
    .l2_rate = 32,
    .l2_usable_share = 0.5,
    .narrow_row_bytes = 20,
    .l2_latency_us = 0.55,
    .dram_latency_us = 1.0,

    .tile_end_cycles = 200,
    .staging_cycles = 250,
    .store_stall_share = 0.25,
    .direct_store_rate = 14,
    .accumulator_store_rate = 26,
    .output_store_rate = 48,
    .unaligned_direct_factor = 3,
    .unaligned_staged_factor = 1.8,
    .unswizzled_conflicts = 8,
    .one_buffer_factor = 1.25,
    .smem_reuse_cycles = 400,
    .step_cycles_per_value = 0.012,
    .activation_cycles_per_value = 0.09,

    .cluster_reduce_us = 0.6,
    .peer_rate = 24,
    .last_us = 1.4,
    .turn_us = 1.3,
    .atomic_us = 2.0,
    .partial_rate = 36,
    .atomic_rate = 10,

    .repack_launch_us = 1.8,
    .repack_efficiency = 0.85,

    .fold_issue_rate = 2.5,
    .fold_block_instructions = 70,
    .fold_step_instructions = 20,
    .fold_load_instructions = 6,
    .fold_shuffle_instructions = 3,
    .fold_counter_cycles = 1,
    .fold_block_us = 0.3,
    .fold_exposed_share = 0.03,

    .wgmma_issue_cycles = 16,
    .wgmma_lone_factor = 1.08,
    .wgmma_promote_share = 0.12,
    .wgmma_step_cycles = 12,
    .wgmma_drain_cycles = 60,
    .wgmma_crowded_factor = 1.025,
    .wgmma_odd_side_factor = 1.03,

    .copy_instructions = 1.7,
    .copy_cycles = 4,
    .lone_warp_share = 0.15,
    .mma_efficiency = 0.95,
    .mma_legacy_factor = 1.4,
    .mma_stage_cycles = 40,
    .simt_reordered_factor = 1.13,
    .simt_turn_share = 0.9,
    .simt_long_run_factor = 1.03,
    .simt_k_inner_factor = 1.25,
    .simt_long_loop_factor = 1.02,
    .simt_stage_instructions = 35,
    .simt_group_instructions = 5,
};
