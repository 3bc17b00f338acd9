/* Floating-point arithmetic that is rounded correctly. */
#include <math.h>

#include "server/cpu/codegen/emit/ir.h"
#include "server/cpu/codegen/emit/x86.h"
#include "server/cpu/codegen/instructions/emitters.h"

static ir_value binary(tk_emitter *e, LLVMOpcode opcode, const char *stem, const ir_value *x)
{
    if (tk_rounding_of(e) != TK_NEAREST)
        return tk_x86_rounded(e, stem, tk_rounding_of(e), x, 2);
    return LLVMBuildBinOp(e->builder, opcode, x[0], x[1], "");
}

static ir_value add(tk_emitter *e, const ir_value *x)
{
    return binary(e, LLVMFAdd, "vadd", x);
}

static ir_value subtract(tk_emitter *e, const ir_value *x)
{
    return binary(e, LLVMFSub, "vsub", x);
}

static ir_value multiply(tk_emitter *e, const ir_value *x)
{
    return binary(e, LLVMFMul, "vmul", x);
}

static ir_value divide(tk_emitter *e, const ir_value *x)
{
    return binary(e, LLVMFDiv, "vdiv", x);
}

static ir_value reciprocal(tk_emitter *e, const ir_value *x)
{
    return divide(e, (ir_value[]){ir_float(x[0], 1), x[0]});
}

static ir_value square_root(tk_emitter *e, const ir_value *x)
{
    if (tk_rounding_of(e) != TK_NEAREST)
        return tk_x86_rounded(e, "vsqrt", tk_rounding_of(e), x, 1);
    return IR_APPLY(e, "sqrt", x[0]);
}

/* Knuth's two-sum tells on which side of the rounded sum the exact one lies. */
static ir_value add_rounding_to_odd(tk_emitter *e, ir_value a, ir_value b)
{
    ir_value sum = ir_fadd(e, a, b), b_part = ir_fsub(e, sum, a);
    ir_value lost = ir_fadd(e, ir_fsub(e, a, ir_fsub(e, sum, b_part)), ir_fsub(e, b, b_part));
    ir_value bits = ir_as_int(e, sum);
    ir_value inwards = ir_ashr_n(e, ir_xor(e, bits, ir_as_int(e, lost)), ir_bits(bits) - 1);
    ir_value odd = ir_as(e, ir_or_n(e, ir_add(e, bits, inwards), 1), ir_element(sum));
    return ir_select(e, ir_fcmp_n(e, LLVMRealONE, lost, 0), odd, sum);
}

/* A product of two f16 is exact as a float, and of two bf16 as a double. */
static ir_value fuse_halves(tk_emitter *e, const ir_value *x)
{
    tk_ptx_type exact = tk_element_type(e->type) == TK_PTX_F16 ? TK_PTX_F32 : TK_PTX_F64;
    ir_value wide[3];
    for (size_t i = 0; i < TK_COUNT(wide); i++)
        wide[i] = tk_round_float(e, x[i], exact, TK_NEAREST);
    return add_rounding_to_odd(e, ir_fmul(e, wide[0], wide[1]), wide[2]);
}

static ir_value fuse(tk_emitter *e, const ir_value *x)
{
    if (tk_ptx_type_bits(tk_element_type(e->type)) == 16)
        return fuse_halves(e, x);
    if (tk_rounding_of(e) != TK_NEAREST)
        return tk_x86_rounded(e, "vfmadd213", tk_rounding_of(e), x, 3);
    return ir_apply(e, "llvm.fma", x, 3);
}

/* The processor flushes only what it computes with, so the rest must be done for it. */
static ir_value flushed(tk_emitter *e, ir_value value)
{
    return e->plan->header.flushes ? tk_flush(e, value, TK_PTX_F32) : value;
}

static ir_value absolute(tk_emitter *e, const ir_value *x)
{
    return flushed(e, IR_APPLY(e, "fabs", x[0]));
}

static ir_value negate(tk_emitter *e, const ir_value *x)
{
    return flushed(e, ir_neg(e, x[0]));
}

static ir_value copy_sign(tk_emitter *e, const ir_value *x)
{
    return IR_APPLY(e, "copysign", x[1], x[0]);
}

/* Of two sources or three. With .xorsign the result has the sign of their product. */
static ir_value extreme(tk_emitter *e, const ir_value *x, bool is_greater)
{
    ir_value best = NULL, has_nan = ir_is_nan(e, x[0]);
    for (size_t i = 0; i < (x[2] ? 3 : 2); i++) {
        ir_value next = tk_has(e, TK_MOD_ABS) ? IR_APPLY(e, "fabs", x[i]) : x[i];
        best = best ? tk_extreme_float(e, best, next, is_greater) : next;
        has_nan = ir_or(e, has_nan, ir_is_nan(e, next));
    }
    if (tk_has(e, TK_MOD_XORSIGN)) {
        ir_value signs = ir_xor(e, ir_as_int(e, x[0]), ir_as_int(e, x[1]));
        best = IR_APPLY(e, "copysign", best, ir_as(e, signs, ir_element(best)));
    }
    best = flushed(e, best);
    return tk_has(e, TK_MOD_PROPAGATE_NAN) ? ir_select(e, has_nan, ir_float(best, NAN), best)
                                           : best;
}

static ir_value minimum(tk_emitter *e, const ir_value *x)
{
    return extreme(e, x, false);
}

static ir_value maximum(tk_emitter *e, const ir_value *x)
{
    return extreme(e, x, true);
}

TK_FLOAT_EMITTER(add)
TK_FLOAT_EMITTER(subtract)
TK_FLOAT_EMITTER(multiply)
TK_FLOAT_EMITTER(divide)
TK_FLOAT_EMITTER(fuse)
TK_FLOAT_EMITTER(reciprocal)
TK_FLOAT_EMITTER(square_root)
TK_FLOAT_EMITTER(absolute)
TK_FLOAT_EMITTER(negate)
TK_FLOAT_EMITTER(minimum)
TK_FLOAT_EMITTER(maximum)
TK_FLOAT_EMITTER(copy_sign)
