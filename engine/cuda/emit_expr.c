/* Expressions in CUDA. An integer is an int unless its range needs a long long. */
#include "engine/cuda/emit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* $N is an argument and $v the node's constant; $uN is an argument that is never negative, as unsigned. */
static const char *const spellings[OP_COUNT] = {
    [OP_WIDE_ARG] = "args.wides[$v]",
    [OP_FLOAT_ARG] = "args.floats[$v]",
    [OP_BLOCK_COUNT] = "int(gridDim.x)",
    [OP_ELECT] = "elect()",
    [OP_MUL] = "($0 * $1)",
    [OP_DIV] = "($u0 / $v)",
    [OP_MOD] = "($u0 % $v)",
    [OP_DIVIDE] = "(u64($u0) * $1 >> $2)",
    [OP_MIN] = "min($0, $1)",
    [OP_MAX] = "max($0, $1)",
    [OP_XOR] = "($0 ^ $1)",
    [OP_SHIFT] = "($0 << $1)",
    [OP_ABOVE] = "($0 > $v)",
    [OP_EQUAL] = "($0 == $v)",
    [OP_AND] = "($0 & $1)",
    [OP_OR] = "($0 | $1)",
    [OP_SELECT] = "($0 ? $1 : $2)",
    [OP_FADD] = "($0 + $1)",
    [OP_FMUL] = "($0 * $1)",
    [OP_FMA] = "__fmaf_rn($0, $1, $2)",
    [OP_FMAX] = "max_nan($0, $1)",
    [OP_FMIN] = "min_nan($0, $1)",
    [OP_EXP2] = "exp2_fast($0)",
    [OP_RECIPROCAL] = "reciprocal($0)",
    [OP_ERF] = "erff($0)",
    [OP_NONZERO] = "($0 != 0)",
    [OP_PACK_BF16] = "pack_bf16($0, $1)",
    [OP_PACK_FP16] = "pack_fp16($0, $1)",
    [OP_LOW_BF16] = "__uint_as_float($0 << 16)",
    [OP_HIGH_BF16] = "__uint_as_float($0 & 0xffff0000u)",
    [OP_LOW_FP16] = "widen_fp16($0)",
    [OP_HIGH_FP16] = "widen_fp16($0 >> 16)",
    [OP_AS_F32] = "__uint_as_float($0)",
    [OP_AS_BITS] = "__float_as_uint($0)",
    [OP_FLIP_NEGATIVE] = "flip_negative($0)",
    [OP_FUNNEL] = "__funnelshift_r($0, $1, $2)",
    [OP_PERMUTE] = "__byte_perm($0, $1, $2)",
};

void emit_helpers(FILE *out) {
    fputs("typedef unsigned u32;\n"
          "typedef long long i64;\n"
          "typedef unsigned long long u64;\n"
          "#define HELPER static __device__ __forceinline__\n"
          "HELPER float max_nan(float a, float b) { asm(\"max.NaN.f32 %0, %0, %1;\" : \"+f\"(a) : \"f\"(b)); "
          "return a; }\n"
          "HELPER float min_nan(float a, float b) { asm(\"min.NaN.f32 %0, %0, %1;\" : \"+f\"(a) : \"f\"(b)); "
          "return a; }\n"
          "HELPER float exp2_fast(float a) { asm(\"ex2.approx.ftz.f32 %0, %0;\" : \"+f\"(a)); return a; }\n"
          "HELPER float reciprocal(float a) { asm(\"rcp.approx.ftz.f32 %0, %0;\" : \"+f\"(a)); return a; }\n"
          "HELPER u32 pack_bf16(float a, float b) {\n"
          "  u32 r; asm(\"cvt.rn.bf16x2.f32 %0, %2, %1;\" : \"=r\"(r) : \"f\"(a), \"f\"(b)); return r;\n}\n"
          "HELPER u32 pack_fp16(float a, float b) {\n"
          "  u32 r; asm(\"cvt.rn.f16x2.f32 %0, %2, %1;\" : \"=r\"(r) : \"f\"(a), \"f\"(b)); return r;\n}\n"
          "HELPER float widen_fp16(u32 a) {\n"
          "  float r; asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(r) : \"h\"((unsigned short)a)); return r;\n}\n"
          "HELPER u32 flip_negative(u32 a) { return int(a) < 0 ? a ^ 0x7fffffffu : a; }\n"
          "HELPER int elect() {\n"
          "  int r; asm volatile(\"{.reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p;}\" : \"=r\"(r)); "
          "return r;\n}\n",
          out);
}

const char *emit_type(const Expr *e) {
    return e->type == TYPE_F32 ? "float" : e->type == TYPE_BITS ? "u32" : expr_is_wide(e) ? "i64" : "int";
}

static void emit_as(const Expr *e, const char *type, FILE *out) {
    bool converts = e->type == TYPE_INT && strcmp(emit_type(e), type) != 0;
    if (converts) fprintf(out, "%s(", type);
    emit_expr(e, out);
    if (converts) fputc(')', out);
}

static void emit_sum(const Expr *e, const char *type, FILE *out) {
    fputc('(', out);
    for (int i = 0; i < e->count; i++) {
        fputs(e->scales[i] < 0 ? (i ? " - " : "-") : (i ? " + " : ""), out);
        emit_as(e->args[i], type, out);
        if (llabs(e->scales[i]) != 1) fprintf(out, " * %lld", llabs(e->scales[i]));
    }
    if (e->value) fprintf(out, " %c %lld", e->value < 0 ? '-' : '+', llabs(e->value));
    fputc(')', out);
}

static void emit_spelling(const Expr *e, bool wide, FILE *out) {
    for (const char *c = spellings[e->op]; *c; c++) {
        if (*c != '$')
            fputc(*c, out);
        else if (*++c == 'v')
            fprintf(out, "%" PRId64, e->value);
        else if (*c == 'u')
            emit_as(e->args[*++c - '0'], wide ? "u64" : "u32", out);
        else
            emit_as(e->args[*c - '0'], wide ? "i64" : "int", out);
    }
}

static void emit_operation(const Expr *e, FILE *out) {
    bool wide = expr_is_wide(e);
    for (int i = 0; i < e->count; i++)
        wide |= expr_is_wide(e->args[i]);
    bool converts = e->op == OP_DIV || e->op == OP_MOD || e->op == OP_DIVIDE ||
                    (e->type == TYPE_INT && wide && !expr_is_wide(e));
    if (converts) fputs(emit_type(e), out), fputc('(', out);
    if (e->op == OP_SUM)
        emit_sum(e, wide ? "i64" : "int", out);
    else
        emit_spelling(e, wide, out);
    if (converts) fputc(')', out);
}

void emit_expr(const Expr *e, FILE *out) {
    switch (e->op) {
    case OP_CONST:
        if (e->type == TYPE_INT)
            fprintf(out, "%" PRId64 "%s", e->value, expr_is_wide(e) ? "ll" : "");
        else
            fprintf(out, e->type == TYPE_F32 ? "__uint_as_float(0x%" PRIx64 "u)" : "0x%" PRIx64 "u",
                    e->value);
        break;
    case OP_VAR: fprintf(out, "%s_%d", e->name, e->id); break;
    case OP_INT_ARG: fprintf(out, "%s(args.ints[%" PRId64 "])", emit_type(e), e->value); break;
    case OP_REGISTER:
        fprintf(out, "%s_r%d_%" PRId64, e->buffer->name, e->buffer->id, e->args[0]->value);
        break;
    case OP_MISALIGNMENT: fprintf(out, "int(args.pointers[%d] & 15)", (int)e->buffer->pointer); break;
    default: emit_operation(e, out);
    }
}
