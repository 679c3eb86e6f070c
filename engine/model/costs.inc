/* Every constant of the cost model. They affect only which configs are tried first, never which are legal.
 * scripts/fit_model.py rewrites those that its trials bear on. Rates are bytes a cycle for one SM. */

/* clang-format off */
/* Things that overlap combine as a norm; a higher power is nearer their maximum. */
COST(compute_power, 5.85) /* arithmetic and shared memory */
COST(load_power, 2.42) /* the limits on loads */
COST(overlap_power, 4.78) /* those two groups */
COST(dram_power, 2.68) /* all that and DRAM */

/* Launching. */
COST(launch_us, 2.02) /* until the first load returns */
COST(stage_start_us, 0.00313)
COST(first_stage_share, 0.412)
COST(cluster_launch_us, 0.1)
COST(peer_launch_us, 0.0103) /* for each block of a cluster */
COST(block_start_us, 1.36) /* of a later wave's block */
COST(no_pdl_us, 0.8)
COST(early_alone_us, 0.433)
COST(crowded_overlap_us, 0.19) /* the next call's blocks must wait for shared memory */
COST(roomy_overlap_us, 0.35)
COST(doubling_share, 0.25)

/* Loads. */
COST(sm_load_rate, 183)
COST(received_share, 0.416) /* the cost of a byte that a peer multicasts */
COST(row_cycles, 0.412) /* to ask for one row of a tile */
COST(straddle_cycles, 1.53)
COST(sector_straddle_share, 0.603) /* for rows that are 32-byte aligned, not just 16 */
COST(half_straddle_share, 0.399) /* 64-byte aligned */
COST(outside_row_cycles, 3.64)
COST(outside_column_cycles, 2.77)
COST(outside_depth_cycles, 2.29)
COST(edge_wait_share, 0.517)
COST(gpc_rate, 754) /* for a whole GPC */
COST(gpc_imbalance, 0.315) /* of a cluster, since GPCs hold whole ones */
COST(packed_miss_share, 0.102) /* of the lines that could be shared in a GPC and are not */
COST(scattered_miss_share, 0.201)
COST(cluster_miss_share, 0.823)
COST(patch_spill, 0.696)
COST(straddle_waste, 0.294)
COST(short_row_waste, 0.219)
COST(l2_usable_share, 0.483) /* of its capacity, for operands that are read again */
COST(reread_share, 0.799)
COST(drift_share, 0.00496)
COST(stream_k_drift_share, 0.207)
COST(graph_kept_share, 0.109) /* of L2 */
COST(alone_kept_share, 0.276)
COST(repack_kept_share, 0.195)
COST(dram_factor, 1.03)
COST(l2_latency_us, 0.422)
COST(dram_latency_us, 0.861)
COST(multicast_latency_us, 0.0978)
COST(stage_held_steps, 0.803) /* for which the tensor cores keep a stage */
COST(lag_held_steps, 0.611)
COST(load_held_steps, 1.04)

/* The main loop. */
COST(step_cycles, 233) /* a stage's barriers */
COST(smem_rate, 128)
COST(smem_fill_share, 0.369)
COST(wgmma_smem_rate, 143)
COST(wgmma_row_reads, 1.07)
COST(wgmma_burst_factor, 0.778) /* a short call is not throttled */
COST(wgmma_issue_cycles, 17.9) /* the least that an instruction takes */
COST(wgmma_step_cycles, 11.9) /* idle at each stage */
COST(wgmma_lone_cycles, 27.6) /* with no second warpgroup to fill the gap */
COST(wgmma_drain_cycles, 212) /* and with mma_lag=0 too */
COST(wgmma_promote_share, 0.12) /* added by moving sums to fp32 registers */

/* The epilogue. */
COST(tile_end_cycles, 209) /* draining the tensor cores and finding the next tile */
COST(staging_cycles, 142)
COST(smem_reuse_cycles, 99.2)
COST(direct_store_rate, 5.87)
COST(swapped_store_rate, 5.52)
COST(accumulator_store_rate, 17.4)
COST(output_store_rate, 29)
COST(one_buffer_share, 0.252)
COST(few_warps_share, 0.993)
COST(overhang_share, 0.435) /* the cost of a value past D's edge */
COST(unaligned_direct_factor, 1.79)
COST(unaligned_staged_factor, 2.47)
COST(unaligned_swapped_factor, 4.17)
COST(interleaved_factor, 1.34)
COST(unswizzled_conflicts, 8)
COST(step_cycles_per_value, 0.012)
COST(activation_cycles_per_value, 0.09)
COST(store_stall_share, 0.251)
COST(hidden_share, 1.01)
COST(pingpong_exposed_share, 0.58)
COST(neighbour_exposed_share, 0.657)
COST(last_hidden_share, 0.278) /* of the last epilogue, behind other blocks' loads */

/* Split K, and repacking. */
COST(cluster_reduce_us, 0.211)
COST(cluster_reuse_us, 0.203)
COST(peer_rate, 15.9)
COST(last_us, 1.23)
COST(last_part_us, 0.0269)
COST(last_write_passes, 1.06)
COST(turn_us, 1.37)
COST(atomic_us, 2.12)
COST(partial_rate, 42.7)
COST(atomic_rate, 9.75)
COST(finish_us, 1.93)
COST(finish_rate, 17.3)
COST(repack_launch_us, 2.07)
COST(repack_efficiency, 0.87)

/* Reductions as problems. The rate is warps' instructions a cycle. */
COST(narrow_row_bytes, 20) /* what a row costs beyond its own length */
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
COST(mma_stage_cycles, 40)
COST(simt_efficiency, 0.96) /* what conflicts in the register file leave */
COST(simt_k_inner_factor, 1.1)
COST(simt_long_loop_factor, 1.02) /* it outgrows the instruction cache */
COST(simt_stage_instructions, 35)
COST(simt_group_instructions, 5)
