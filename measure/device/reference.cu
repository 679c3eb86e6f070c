/* What D should hold: every element exactly, for integer inputs, and a sample in fp64 for any others. */

__device__ inline double apply_step(const Formula &f, int step, Place at, double x) {
    switch (step) {
    case STEP_BIAS: return x + load(f.operands[PTR_BIAS], at);
    case STEP_RESIDUAL: return x + load(f.operands[PTR_RESIDUAL], at);
    case STEP_ROW_SCALE: return x * load(f.operands[PTR_ROW_SCALE], at);
    case STEP_COL_SCALE: return x * load(f.operands[PTR_COL_SCALE], at);
    case STEP_TENSOR_SCALE: return x * load(f.operands[PTR_A_SCALE], at) * load(f.operands[PTR_B_SCALE], at);
    case STEP_RELU: return x < 0 ? 0 : x;
    case STEP_GELU: return x / 2 * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
    case STEP_GELU_ERF: return x / 2 * (1 + erf(x * 0.7071067811865476));
    default: return x / (1 + exp(-x)); /* silu, and swiglu's gate */
    }
}

/* Applies the steps from `first` until a swiglu or the end. */
__device__ __noinline__ double apply_steps(const Formula &f, int first, Place at, double x) {
#pragma unroll 1
    for (int i = first; i < f.step_count; i++) {
        bool is_up = f.steps[i] == STEP_SWIGLU && at.col >= f.operands[PTR_D].cols;
        if (!is_up) x = apply_step(f, f.steps[i], at, x);
        if (f.steps[i] == STEP_SWIGLU) break;
    }
    return x;
}

/* `up` is the sum half of B's width further on, which only swiglu uses. */
__device__ inline double epilogue(const Formula &f, Place at, double sum, double up) {
    double x = f.alpha * sum;
    if (f.beta != 0) x += (double)f.beta * load(f.operands[PTR_C], at);
    if (f.step_count > 0) x = apply_steps(f, 0, at, x);
    if (!f.gated) return x;
    x *= apply_steps(f, 0, {at.batch, at.row, at.col + f.operands[PTR_D].cols}, f.alpha * up);
    return apply_steps(f, f.gated, at, x);
}

/* ---- The exact product. Operands are +1 or -1, so a sum is K less twice the signs that differ. ---- */

__device__ inline i64 padded_rows(const Matrix &m) {
    return (m.rows + SIGN_ROWS - 1) / SIGN_ROWS * SIGN_ROWS;
}

KERNEL measure_pack_signs(ARGUMENTS ReferenceArgs args) {
#pragma unroll 1
    for (int side = 0; side < 2; side++) {
        const Matrix &m = args.formula.operands[side ? PTR_B : PTR_A];
        i64 words = (m.cols + 31) / 32, rows = padded_rows(m);
        FOR_EACH_INDEX(i, m.batch * words * rows) {
            Place packed = place_of(i, words, rows);
            i64 row = packed.col, k = packed.row * 32;
            unsigned signs = 0;
#pragma unroll 4
            for (int bit = 0; bit < 32; bit++)
                if (row < m.rows && k + bit < m.cols)
                    signs |= (load(m, {packed.batch, row, k + bit}) < 0) << bit;
            ((unsigned *)args.signs[side])[i] = signs;
        }
    }
}

__device__ inline void count_differing(const ReferenceArgs &args, Place at, int (&counts)[SIGN_ROWS]) {
    const Matrix &a = args.formula.operands[PTR_A], &b = args.formula.operands[PTR_B];
    i64 words = (a.cols + 31) / 32, a_rows = padded_rows(a), b_rows = padded_rows(b);
    const unsigned *a_signs = (const unsigned *)args.signs[0] + at.batch % a.batch * words * a_rows + at.row;
    const unsigned *b_signs = (const unsigned *)args.signs[1] + at.batch % b.batch * words * b_rows + at.col;
#pragma unroll 4
    for (int word = 0; word < words; word++, a_signs += a_rows, b_signs += b_rows) {
        uint4 low = __ldg((const uint4 *)a_signs), high = __ldg((const uint4 *)a_signs + 1);
        unsigned rows[SIGN_ROWS] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
        unsigned column = __ldg(b_signs);
        for (int i = 0; i < SIGN_ROWS; i++)
            counts[i] += __popc(rows[i] ^ column);
    }
}

KERNEL measure_exact_product(ARGUMENTS ReferenceArgs args) {
    const Matrix &d = args.formula.operands[PTR_D];
    i64 groups = padded_rows(d) / SIGN_ROWS;
    int k = args.formula.operands[PTR_A].cols;
    FOR_EACH_INDEX(i, d.batch * groups * d.cols) {
        Place at = place_of(i, groups, d.cols);
        at.row *= SIGN_ROWS;
        int counts[SIGN_ROWS] = {}, up_counts[SIGN_ROWS] = {};
        count_differing(args, at, counts);
        if (args.formula.gated) count_differing(args, {at.batch, at.row, at.col + d.cols}, up_counts);
#pragma unroll 1
        for (int row = 0; row < SIGN_ROWS && at.row < d.rows; row++, at.row++) {
            store(d, at, epilogue(args.formula, at, k - 2.0 * counts[0], k - 2.0 * up_counts[0]));
            /* Shifting keeps the counts in registers, which indexing by `row` would not. */
            for (int j = 1; j < SIGN_ROWS; j++)
                counts[j - 1] = counts[j], up_counts[j - 1] = up_counts[j];
        }
    }
}

/* ---- Reductions ---- */

/* Unsigned keys in the order of the floats, with 0 for minus infinity. */
__device__ inline unsigned key_of(float x) {
    unsigned bits = __float_as_uint(x);
    return (bits >> 31 ? ~bits : bits | 0x80000000) - 0x007fffff;
}

__device__ inline float value_of(unsigned key) {
    key += 0x007fffff;
    return __uint_as_float(key >> 31 ? key & 0x7fffffff : ~key);
}

__device__ inline void include(Totals &totals, float x) {
    totals.sum += x;
    totals.squares += (double)x * x;
    totals.has_nan |= x != x;
    totals.max_key = max(totals.max_key, key_of(x));
    totals.min_key = max(totals.min_key, key_of(-x));
}

KERNEL measure_totals(ARGUMENTS ReferenceArgs args) {
    const Matrix &a = args.formula.operands[PTR_A];
    int axis = args.formula.axis;
    i64 results = args.formula.operands[PTR_D].cols, length = size_of(a) / results;
    i64 lanes = min((length + 63) / 64, 65536ll);
    FOR_EACH_INDEX(i, results * lanes) {
        i64 result = axis == AXIS_COLS ? i % results : i / lanes;
        Totals own = {};
        for (i64 j = axis == AXIS_COLS ? i / results : i % lanes; j < length; j += lanes) {
            Place at = axis == AXIS_COLS ? Place{0, j, result} : Place{0, result, j};
            include(own, load(a, axis == AXIS_ALL ? place_of(j, a.rows, a.cols) : at));
        }
        Totals *totals = (Totals *)args.totals + result;
        atomicAdd(&totals->sum, own.sum);
        atomicAdd(&totals->squares, own.squares);
        atomicMax(&totals->max_key, own.max_key);
        atomicMax(&totals->min_key, own.min_key);
        if (own.has_nan) totals->has_nan = 1;
    }
}

__device__ inline Probe probe_fold(const ReferenceArgs &args, i64 index) {
    const Formula &f = args.formula;
    i64 results = f.operands[PTR_D].cols;
    Totals totals = ((const Totals *)args.totals)[index % results];
    if (f.has_initial) include(totals, f.initial);
    int fold = f.folds[index / results];
    if (fold == FOLD_SUM || totals.has_nan)
        return {index, totals.sum, args.sum_tolerance * (sqrt(totals.squares) + fabs(totals.sum))};
    return {index, fold == FOLD_MAX ? value_of(totals.max_key) : -value_of(totals.min_key), 0};
}

KERNEL measure_exact_folds(ARGUMENTS ReferenceArgs args) {
    const Matrix &d = args.formula.operands[PTR_D];
    FOR_EACH_INDEX(i, size_of(d)) store(d, place_of(i, d.rows, d.cols), probe_fold(args, i).expected);
}

/* ---- Probes: one block for each ---- */

struct Dot {
    double sum, squares;
};

__device__ inline Dot block_dot(const Formula &f, Place at) {
    const Matrix &a = f.operands[PTR_A], &b = f.operands[PTR_B];
    Dot dot = {};
#pragma unroll 2
    for (i64 k = threadIdx.x; k < a.cols; k += blockDim.x) {
        double product = (double)load(a, {at.batch, at.row, k}) * load(b, {at.batch, at.col, k});
        dot.sum += product;
        dot.squares += product * product;
    }
    __shared__ Dot warps[8];
    __syncthreads();
    dot = {warp_sum(dot.sum), warp_sum(dot.squares)};
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = dot;
    __syncthreads();
    dot = {};
    for (Dot &warp : warps)
        dot = {dot.sum + warp.sum, dot.squares + warp.squares};
    return dot;
}

/* The tolerance is how far the epilogue carries an allowed error in the sums, plus the output's rounding. */
__device__ inline Probe probe_product(const ReferenceArgs &args, i64 index) {
    const Formula &f = args.formula;
    const Matrix &d = f.operands[PTR_D];
    Place at = place_of(index, d.rows, d.cols);
    Dot dot = block_dot(f, at), up = {};
    if (f.gated) up = block_dot(f, {at.batch, at.row, at.col + d.cols});
    if (threadIdx.x >= 32) return {};

    /* Lane 0 takes the sums as they are, and the others the corners of the allowed errors. */
    double reach = args.sum_tolerance;
    if (threadIdx.x > 0) {
        dot.sum += (threadIdx.x & 1 ? reach : -reach) * sqrt(dot.squares);
        up.sum += (threadIdx.x & 2 ? reach : -reach) * sqrt(up.squares);
    }
    double value = epilogue(f, at, dot.sum, up.sum);
    double carried = 0;
    for (int lane = 1; lane <= 4; lane++)
        carried = fmax(carried, fabs(__shfl_sync(~0u, value, lane) - value));
    return {index, value, carried + args.tolerance.relative * fabs(value) + args.tolerance.absolute};
}

KERNEL measure_probes(ARGUMENTS ReferenceArgs args) {
    i64 size = size_of(args.formula.operands[PTR_D]);
    for (int i = blockIdx.x; i < args.probe_count; i += gridDim.x) {
        i64 index = size == args.probe_count ? i : i == 0 ? size - 1 : hash(i) % size;
        Probe probe = args.formula.fold_count ? probe_fold(args, index) : probe_product(args, index);
        if (threadIdx.x == 0) ((Probe *)args.probes)[i] = probe;
    }
}
