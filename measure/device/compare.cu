/* Kernels that judge a call. Poison is all ones, which is a NaN in every type. */

__device__ inline bool is_poison(unsigned bits, int type) {
    return bits == ~0u >> (32 - 8 * bytes_of(type));
}

__device__ inline bool close_enough(double got, double expected, double tolerance, int type) {
    if (expected != expected) return got != got;
    if (got == expected) return true;
    double error = fabs(saturate(got, type) - saturate(expected, type));
    return tolerance > 0 && error <= tolerance && !isinf(error);
}

__device__ inline bool matches(const CompareArgs &args, unsigned got, unsigned expected) {
    int type = args.d.type;
    if (got == expected || is_poison(expected, type)) return got == expected;
    double value = decode(expected, type);
    double tolerance = args.tolerance.relative * fabs(saturate(value, type)) + args.tolerance.absolute;
    return close_enough(decode(got, type), value, tolerance, type);
}

/* Counts the words that are not `value`, and mends them for the next call. */
__device__ inline void expect_filled(Span span, unsigned value, unsigned *dirty) {
    unsigned *words = (unsigned *)span.address;
    FOR_EACH_INDEX(i, span.bytes / 4) {
        if (words[i] == value) continue;
        words[i] = value;
        atomicAdd(dirty, 1);
    }
}

__device__ inline u64 checksum(Span span) {
    u64 sum = 0;
    FOR_EACH_INDEX(i, span.bytes / 16) {
        uint4 word = ((const uint4 *)span.address)[i];
        sum += (word.x + 3ull * word.y + 5ull * word.z + 7ull * word.w) * (2 * i + 1);
    }
    return sum;
}

/* Compares whole words, and looks at the elements only of those that differ. */
__device__ inline u64 count_different(const CompareArgs &args) {
    int type = args.d.type, per_word = 16 / bytes_of(type);
    u64 count = 0;
    FOR_EACH_INDEX(i, args.output.bytes / 16) {
        uint4 got = ((const uint4 *)args.output.address)[i], expected = ((const uint4 *)args.expected)[i];
        if (got.x == expected.x && got.y == expected.y && got.z == expected.z && got.w == expected.w)
            continue;
#pragma unroll 1
        for (i64 j = i * per_word; j < (i + 1) * per_word; j++)
            count +=
                !matches(args, load_bits(args.output.address, j, type), load_bits(args.expected, j, type));
    }
    return count;
}

/* The one pass that every candidate gets. */
KERNEL measure_audit(ARGUMENTS CompareArgs args) {
    Findings *findings = (Findings *)args.findings;
    expect_filled(args.counters, 0, &findings->dirty_counters);
    for (Span guard : args.guards)
        expect_filled(guard, ~0u, &findings->dirty_guards);
    u64 different = warp_sum(count_different(args)), sum = warp_sum(checksum(args.inputs));
    if (threadIdx.x % 32 != 0) return;
    if (different) atomicAdd(&findings->different, different);
    if (sum) atomicAdd(&findings->input_checksum, sum);
}

/* One thread's wrong elements. */
struct Tally {
    u64 wrong, skipped, end[3], start_inverted[3];
};

__device__ inline void note(const CompareArgs &args, Tally &tally, i64 index, unsigned got, float expected) {
    Findings *findings = (Findings *)args.findings;
    unsigned slot = tally.wrong == 0 ? atomicAdd(&findings->shown, 1) : SHOWN_MISMATCHES;
    if (slot < SHOWN_MISMATCHES) findings->mismatches[slot] = {index, decode(got, args.d.type), expected};
    tally.wrong++;
    tally.skipped += is_poison(got, args.d.type);
    Place at = place_of(index, args.d.rows, args.d.cols);
    u64 place[3] = {(u64)at.batch, (u64)at.row, (u64)at.col};
    for (int i = 0; i < 3; i++) {
        tally.end[i] = max(tally.end[i], place[i]);
        tally.start_inverted[i] = max(tally.start_inverted[i], ~place[i]);
    }
}

__device__ inline void publish(const Tally &tally, Findings *findings) {
    if (tally.wrong == 0) return;
    atomicAdd(&findings->wrong, tally.wrong);
    atomicAdd(&findings->skipped, tally.skipped);
    for (int i = 0; i < 3; i++) {
        atomicMax(&findings->box_end[i], tally.end[i]);
        atomicMax(&findings->box_start_inverted[i], tally.start_inverted[i]);
    }
}

/* After a failed audit: where in D the wrong elements lie. */
KERNEL measure_locate(ARGUMENTS CompareArgs args) {
    const Matrix &d = args.d;
    u64 image = args.expected + (d.address - args.output.address);
    Tally tally = {};
    FOR_EACH_INDEX(i, size_of(d)) {
        i64 offset = offset_of(d, place_of(i, d.rows, d.cols));
        unsigned got = load_bits(d.address, offset, d.type), expected = load_bits(image, offset, d.type);
        if (!matches(args, got, expected)) note(args, tally, i, got, decode(expected, d.type));
    }
    publish(tally, (Findings *)args.findings);
}

KERNEL measure_compare_probes(ARGUMENTS CompareArgs args) {
    const Matrix &d = args.d;
    Findings *findings = (Findings *)args.findings;
    Tally tally = {};
    FOR_EACH_INDEX(i, args.probe_count) {
        Probe probe = ((const Probe *)args.probes)[i];
        unsigned bits = load_bits(d.address, offset_of(d, place_of(probe.index, d.rows, d.cols)), d.type);
        double got = decode(bits, d.type), expected = saturate(probe.expected, d.type);
        if (is_poison(bits, d.type) || !close_enough(got, probe.expected, probe.tolerance, d.type))
            note(args, tally, probe.index, bits, probe.expected);
        if (!isfinite(expected)) continue;
        double error = saturate(got, d.type) - expected;
        atomicAdd(&findings->error_squares, error * error);
        atomicAdd(&findings->expected_squares, expected * expected);
    }
    publish(tally, findings);
}
