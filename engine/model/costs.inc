/* Every constant of the cost model. They affect only which configs are tried first, never which are legal.
 * scripts/fit_model.py rewrites those that its trials bear on. Rates are bytes a cycle for one SM. */

/* clang-format off */
/* Things that overlap combine as a norm; a higher power is nearer their maximum. */
COST(compute_power, 5.18) /* arithmetic and shared memory */
COST(load_power, 1.46) /* the limits on loads */
COST(overlap_power, 6.05) /* those two groups */
COST(dram_power, 3.02) /* all that and DRAM */

/* Launching. */
COST(launch_us, 2.02) /* until the first load returns */
COST(stage_start_us, 0.00359)
COST(first_stage_share, 0.295) /* of a stage's loads, before the first can be used */
COST(cluster_launch_us, 0.0929)
COST(peer_launch_us, 0.0108) /* for each block of a cluster */
COST(block_start_us, 1.48) /* of a later wave's block */
COST(no_pdl_us, 0.8)
COST(exit_pdl_us, 0.3) /* what a race shows of pdl=exit and screening does not */
COST(early_alone_us, 0.451) /* what an early trigger adds to a lone call */
COST(crowded_overlap_us, 0.18) /* the next call's blocks must wait for shared memory */
COST(roomy_overlap_us, 0.257)
COST(doubling_share, 0.156) /* how often two of an early launch's blocks share an SM */

/* Loads. */
COST(sm_load_rate, 351)
COST(received_share, 0.333) /* the cost of a byte that a peer multicasts */
COST(row_cycles, 0.271) /* to ask for one row of a tile */
COST(straddle_cycles, 1.39) /* more for a row across two lines */
COST(sector_straddle_share, 0.496) /* for rows that are 32-byte aligned, not just 16 */
COST(half_straddle_share, 0.388) /* 64-byte aligned */
COST(outside_row_cycles, 3.88) /* for a row past the edge, K-major */
COST(outside_column_cycles, 2.86) /* the same, not K-major */
COST(outside_depth_cycles, 1.62) /* more for a row past K's end */
COST(edge_wait_share, 0.265) /* of the edge tile's delay that one wave feels */
COST(gpc_rate, 639) /* for a whole GPC */
COST(gpc_imbalance, 0.284) /* of a cluster, since GPCs hold whole ones */
COST(packed_miss_share, 0.161) /* of the lines that could be shared in a GPC and are not */
COST(scattered_miss_share, 0.179)
COST(cluster_miss_share, 0.546)
COST(patch_spill, 0.694) /* columns that an uneven patch adds */
COST(straddle_waste, 0.327)
COST(short_row_waste, 0.308)
COST(l2_usable_share, 0.441) /* of its capacity, for operands that are read again */
COST(reread_share, 0.807) /* of what no longer fits */
COST(drift_share, 0.00479) /* of repeated loads that miss L2 */
COST(stream_k_drift_share, 0.262)
COST(graph_kept_share, 0.133) /* of L2 */
COST(alone_kept_share, 0.269)
COST(repack_kept_share, 0.194)
COST(dram_factor, 1.03)
COST(l2_latency_us, 0.274)
COST(dram_latency_us, 0.644)
COST(multicast_latency_us, 0.0804)
COST(stage_held_steps, 0.625) /* for which the tensor cores keep a stage */
COST(lag_held_steps, 0.414)
COST(load_held_steps, 0.6)

/* The main loop. */
COST(step_cycles, 215) /* a stage's barriers */
COST(smem_rate, 128)
COST(smem_fill_share, 0.312)
COST(wgmma_smem_rate, 163)
COST(wgmma_row_reads, 1.45)
COST(wgmma_burst_factor, 0.815) /* a short call is not throttled */
COST(throttle_share, 0.219) /* what the tensor cores lose once power limits the clock */
COST(throttle_us, 166) /* by when half of that is lost */
COST(wgmma_issue_cycles, 19.5) /* the least that an instruction takes */
COST(wgmma_step_cycles, 11.4) /* idle at each stage */
COST(wgmma_lone_cycles, 20.9) /* with no second warpgroup to fill the gap */
COST(wgmma_drain_cycles, 200) /* and with mma_lag=0 too */
COST(realign_rate, 10.9)
COST(realign_cycles, 150)
COST(wgmma_promote_share, 0.12) /* added by moving sums to fp32 registers */

/* The epilogue. */
COST(tile_end_cycles, 196) /* draining the tensor cores and finding the next tile */
COST(staging_cycles, 112)
COST(smem_reuse_cycles, 96.8)
COST(direct_store_rate, 5.36)
COST(swapped_store_rate, 5.44)
COST(accumulator_store_rate, 15)
COST(output_store_rate, 26.4)
COST(one_buffer_share, 0.239)
COST(few_warps_share, 0.844)
COST(overhang_share, 0.448) /* the cost of a value past D's edge */
COST(unaligned_direct_factor, 1.43)
COST(unaligned_staged_factor, 2.2)
COST(unaligned_swapped_factor, 4.57)
COST(interleaved_factor, 1.49)
COST(unswizzled_conflicts, 8)
COST(step_cycles_per_value, 0.012)
COST(activation_cycles_per_value, 0.0891)
COST(store_stall_share, 0.226) /* of an exposed epilogue, in which DRAM idles */
COST(hidden_share, 0.791) /* an epilogue's own pace, where it is hidden */
COST(pingpong_exposed_share, 0.844)
COST(neighbour_exposed_share, 0.742)
COST(last_hidden_share, 0.233) /* of the last epilogue, behind other blocks' loads */

/* Split K, and repacking. */
COST(cluster_reduce_us, 0.133)
COST(cluster_reuse_us, 0.211)
COST(peer_rate, 16.1)
COST(last_us, 1.12)
COST(last_part_us, 0.0204)
COST(last_write_passes, 1.33)
COST(turn_us, 1.52)
COST(atomic_us, 2.01)
COST(partial_rate, 37.9)
COST(atomic_rate, 10.1)
COST(finish_us, 1.78)
COST(finish_rate, 15.6)
COST(repack_launch_us, 2.3)
COST(repack_efficiency, 0.857)

/* Reductions as problems. The rate is warps' instructions a cycle. */
COST(narrow_row_bytes, 20) /* what a row costs beyond its own length */
COST(fold_load_rate, 62)
COST(fold_l2_latency_us, 0.55)
COST(fold_dram_latency_us, 1)
COST(fold_overlap_power, 7)
COST(fold_last_us, 1.4)
COST(fold_issue_rate, 2.5)
COST(fold_block_instructions, 70)
COST(fold_step_instructions, 20)
COST(fold_load_instructions, 6)
COST(fold_shuffle_instructions, 3)
COST(fold_counter_cycles, 1)
COST(fold_block_us, 0.3)
COST(fold_exposed_share, 0.03) /* of an SM's own work, during which DRAM idles */

/* The mma and simt families. */
COST(copy_instructions, 1.7) /* of a warp's cp.async, with its address */
COST(copy_cycles, 4) /* the same, in L1 */
COST(lone_warp_share, 0.15) /* of its arithmetic's time that a warp with no neighbour waits */
COST(mma_efficiency, 0.95) /* of the tensor cores' rate */
COST(mma_legacy_factor, 1.4) /* where only newer instructions reach that rate */
COST(mma_narrow_factor, 2.5) /* for copies of under 16 bytes, which touch each sector several times */
COST(mma_stage_cycles, 40)
COST(simt_reordered_factor, 1.13) /* this and the next two: conflicts between banks of registers */
COST(simt_turn_share, 0.9)
COST(simt_long_run_factor, 1.03)
COST(simt_k_inner_factor, 1.25)
COST(simt_long_loop_factor, 1.02) /* it outgrows the instruction cache */
COST(simt_stage_instructions, 35)
COST(simt_group_instructions, 5)
