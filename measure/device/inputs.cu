/* Kernels that set the stage for a call: its inputs, a cold L2, and a queue that is already full. */

__device__ inline float uniform(unsigned bits) {
    return ((bits >> 8) + 1) * 0x1p-24f;
}

__device__ inline float normal(u64 bits) {
    return sqrtf(fabsf(2 * __logf(uniform(bits)))) * __cosf(6.2831853f * uniform(bits >> 32));
}

/* About one result in five meets a special value. The single result of AXIS_ALL meets none, since it would
 * hide everything else. */
__device__ inline float one_sided(const FillArgs &args, Place at, u64 bits) {
    i64 result = args.axis == AXIS_ROWS ? at.row : args.axis == AXIS_COLS ? at.col : 0;
    i64 length = args.axis == AXIS_ROWS ? args.matrix.cols : args.matrix.rows;
    u64 lot = hash(bits) % (16 * length);
    if (args.axis != AXIS_ALL && lot < 3)
        return __uint_as_float(lot == 0 ? 0x7f800000 : lot == 1 ? 0xff800000 : 0x7fc00000);
    float size = 1 + fabsf(normal(bits));
    return (result + args.negative) % 2 ? -size : size;
}

__device__ inline float element(const FillArgs &args, Place at) {
    const Matrix &m = args.matrix;
    i64 half = (m.cols + 1) / 2;
    bool echoes = (args.fill == FILL_REPEATED || args.fill == FILL_CANCELLING) && at.col >= half;
    i64 col = at.col - (echoes ? half : 0), index = (at.batch * m.rows + at.row) * m.cols + col;
    if (args.fill == FILL_CANCELLING && (int)(col / 64) % args.period != 0) return 0;
    u64 bits = hash(index + ((u64)args.seed << 48));
    float sign = bits >> 63 ? -1 : 1;
    switch (args.fill) {
    case FILL_SIGNS: return sign;
    case FILL_INTEGERS: return sign * (1 + __clz((int)bits));
    case FILL_POWERS: return sign / (1 << (unsigned)bits % 3);
    case FILL_UNIFORM: return 0.5f + 0.5f * uniform(bits);
    case FILL_ONE_SIDED: return one_sided(args, at, bits);
    }
    float value = normal(bits);
    return args.fill == FILL_CANCELLING && echoes ? normal(hash(bits)) / 64 - value : value;
}

KERNEL measure_fill(ARGUMENTS FillArgs args) {
    const Matrix &m = args.matrix;
    bool by_columns = m.row_stride == 1;
    FOR_EACH_INDEX(i, size_of(m)) {
        Place at = place_of(i, by_columns ? m.cols : m.rows, by_columns ? m.rows : m.cols);
        if (by_columns) at = {at.batch, at.col, at.row};
        store(m, at, element(args, at));
    }
}

/* Reads over the L2, which leaves no dirty line for the next kernel to write back. The buffer is all zeros,
 * so the store never happens; it keeps the loads alive. */
KERNEL measure_flush(ARGUMENTS Span buffer) {
    unsigned seen = 0;
    FOR_EACH_INDEX(i, buffer.bytes / 16) {
        uint4 word = __ldcg((const uint4 *)buffer.address + i);
        seen |= word.x | word.y | word.z | word.w;
    }
    if (seen) *(unsigned *)buffer.address = 0;
}

/* Holds the stream until the host has enqueued what follows, so that its launch rate never shows in a time.
 * It gives up after about 10 ms, in case the host is waiting for the stream. */
KERNEL measure_gate(ARGUMENTS GateArgs args) {
    if (threadIdx.x != 0) return;
    i64 start = clock64();
    while ((int)(*(volatile unsigned *)args.word - args.ticket) < 0 && clock64() - start < 20000000) {
    }
}
