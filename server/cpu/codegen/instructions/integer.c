/* Integer arithmetic. */
#include "server/cpu/codegen/emit/divide.h"
#include "server/cpu/codegen/emit/ir.h"
#include "server/cpu/codegen/instructions/emitters.h"

/* The intrinsic for a sum or a difference with .sat, or NULL without. */
static const char *saturating(const tk_emitter *e, bool subtracts)
{
    static const char *const names[2][2] = {{"llvm.uadd.sat", "llvm.usub.sat"},
                                            {"llvm.sadd.sat", "llvm.ssub.sat"}};
    return tk_has(e, TK_MOD_SAT) ? names[tk_is_signed(e->type)][subtracts] : NULL;
}

/* a + b or a - b, with the carry. As on a GPU, the flag of a subtraction is set for no borrow. */
static void finish_sum(tk_emitter *e, ir_value a, ir_value b, bool subtracts)
{
    if (tk_has(e, TK_MOD_SAT)) {
        tk_result(e, ir_apply(e, saturating(e, subtracts), IR_LIST(a, b)));
        return;
    }
    ir_value sum = subtracts ? ir_sub(e, a, b) : ir_add(e, a, b), total = sum;
    if (tk_ptx_does(e->ptx, TK_PTX_READS_CARRY)) {
        ir_value carry = ir_resize(e, ir_xor_n(e, tk_read_carry(e), subtracts), ir_bits(a), false);
        total = subtracts ? ir_sub(e, sum, carry) : ir_add(e, sum, carry);
    }
    tk_result(e, total);
    if (!tk_has(e, TK_MOD_CC))
        return;
    LLVMIntPredicate wrapped = subtracts ? LLVMIntUGT : LLVMIntULT;
    ir_value flag = ir_or(e, ir_cmp(e, wrapped, sum, a), ir_cmp(e, wrapped, total, sum));
    tk_write_carry(e, ir_xor_n(e, flag, subtracts));
}

void tk_emit_add(tk_emitter *e)
{
    finish_sum(e, tk_read(e, 1), tk_read(e, 2), false);
}

void tk_emit_subtract(tk_emitter *e)
{
    finish_sum(e, tk_read(e, 1), tk_read(e, 2), true);
}

static ir_value wide_product(tk_emitter *e, ir_value a, ir_value b, bool is_signed)
{
    unsigned bits = 2 * ir_bits(a);
    return ir_mul(e, ir_resize(e, a, bits, is_signed), ir_resize(e, b, bits, is_signed));
}

/* Vectors have no 128-bit product, so it is made from four of 64 bits. */
static ir_value high_product_in_halves(tk_emitter *e, ir_value a, ir_value b, bool is_signed)
{
    ir_value a0 = ir_and_n(e, a, UINT32_MAX), a1 = ir_lshr_n(e, a, 32);
    ir_value b0 = ir_and_n(e, b, UINT32_MAX), b1 = ir_lshr_n(e, b, 32);
    ir_value first = ir_add(e, ir_mul(e, a1, b0), ir_lshr_n(e, ir_mul(e, a0, b0), 32));
    ir_value second = ir_add(e, ir_mul(e, a0, b1), ir_and_n(e, first, UINT32_MAX));
    ir_value high =
        ir_add(e, ir_mul(e, a1, b1), ir_add(e, ir_lshr_n(e, first, 32), ir_lshr_n(e, second, 32)));
    if (!is_signed)
        return high;
    return ir_sub(e, high,
                  ir_add(e, ir_and(e, ir_ashr_n(e, a, 63), b), ir_and(e, ir_ashr_n(e, b, 63), a)));
}

static ir_value low_24_bits(tk_emitter *e, ir_value value)
{
    return tk_is_signed(e->type) ? ir_ashr_n(e, ir_shl_n(e, value, 8), 8)
                                 : ir_and_n(e, value, 0xFFFFFF);
}

static ir_value product(tk_emitter *e)
{
    ir_value a = tk_read(e, 1), b = tk_read(e, 2);
    unsigned bits = ir_bits(a);
    bool is_signed = tk_is_signed(e->type);
    if (e->ptx->opcode == TK_OP_MUL24 || e->ptx->opcode == TK_OP_MAD24) {
        ir_value whole = wide_product(e, low_24_bits(e, a), low_24_bits(e, b), is_signed);
        return ir_field(e, whole, tk_has(e, TK_MOD_HI) ? 16 : 0, bits);
    }
    if (tk_has(e, TK_MOD_WIDE))
        return wide_product(e, a, b, is_signed);
    if (!tk_has(e, TK_MOD_HI))
        return ir_mul(e, a, b);
    if (bits == 64 && ir_lanes(a) > 1)
        return high_product_in_halves(e, a, b, is_signed);
    return ir_field(e, wide_product(e, a, b, is_signed), bits, bits);
}

void tk_emit_multiply(tk_emitter *e)
{
    tk_result(e, product(e));
}

void tk_emit_multiply_add(tk_emitter *e)
{
    ir_value result = product(e);
    tk_ptx_type type = !tk_has(e, TK_MOD_WIDE) ? e->type
                       : ir_bits(result) == 32 ? TK_PTX_B32
                                               : TK_PTX_B64;
    ir_value addend = tk_read_as(e, 3, type);
    finish_sum(e, ir_resize(e, result, ir_bits(addend), false), addend, false);
}

void tk_emit_divide(tk_emitter *e)
{
    tk_result(e, tk_divide(e, tk_read(e, 1), tk_read(e, 2), tk_is_signed(e->type)));
}

void tk_emit_remainder(tk_emitter *e)
{
    ir_value a = tk_read(e, 1), b = tk_read(e, 2);
    tk_result(e, ir_sub(e, a, ir_mul(e, tk_divide(e, a, b, tk_is_signed(e->type)), b)));
}

void tk_emit_absolute(tk_emitter *e)
{
    tk_result(e, IR_APPLY(e, "abs", tk_read(e, 1), LLVMConstNull(e->i1)));
}

void tk_emit_negate(tk_emitter *e)
{
    tk_result(e, ir_neg(e, tk_read(e, 1)));
}

static ir_value extreme(tk_emitter *e, bool is_greater)
{
    static const char *const names[2][2] = {{"llvm.umin", "llvm.umax"}, {"llvm.smin", "llvm.smax"}};
    return ir_apply(e, names[tk_is_signed(e->type)][is_greater],
                    IR_LIST(tk_read(e, 1), tk_read(e, 2)));
}

void tk_emit_minimum(tk_emitter *e)
{
    tk_result(e, extreme(e, false));
}

void tk_emit_maximum(tk_emitter *e)
{
    tk_result(e, extreme(e, true));
}

/* To each element of a packed type, or to the whole of .s32. With one source, the first is 0. */
static void emit_by_elements(tk_emitter *e, const char *intrinsic, LLVMOpcode otherwise)
{
    unsigned count = e->type == TK_PTX_S32                              ? 1
                     : e->type == TK_PTX_U8X4 || e->type == TK_PTX_S8X4 ? 4
                                                                        : 2;
    unsigned bits = 32 / count;
    size_t last = tk_ptx_source_count(e->ptx);
    ir_value b = tk_read(e, last), a = last > 1 ? tk_read(e, 1) : ir_int(b, 0), results[4];
    for (unsigned i = 0; i < count; i++) {
        ir_value x = ir_field(e, a, i * bits, bits), y = ir_field(e, b, i * bits, bits);
        results[i] =
            intrinsic ? ir_apply(e, intrinsic, IR_LIST(x, y)) : ir_binary(e, otherwise, x, y);
        if (tk_has(e, TK_MOD_RELU))
            results[i] = IR_APPLY(e, "smax", results[i], ir_int(x, 0));
    }
    tk_result(e, ir_pack(e, results, count));
}

void tk_emit_add_elements(tk_emitter *e)
{
    emit_by_elements(e, saturating(e, false), LLVMAdd);
}

void tk_emit_subtract_elements(tk_emitter *e)
{
    emit_by_elements(e, saturating(e, true), LLVMSub);
}

void tk_emit_minimum_of_elements(tk_emitter *e)
{
    emit_by_elements(e, tk_is_signed(e->type) ? "llvm.smin" : "llvm.umin", 0);
}

void tk_emit_maximum_of_elements(tk_emitter *e)
{
    emit_by_elements(e, tk_is_signed(e->type) ? "llvm.smax" : "llvm.umax", 0);
}

void tk_emit_add_difference(tk_emitter *e)
{
    tk_result(e, ir_add(e, tk_read(e, 3), ir_sub(e, extreme(e, true), extreme(e, false))));
}

void tk_emit_dot_product(tk_emitter *e)
{
    unsigned terms = e->ptx->opcode == TK_OP_DP4A ? 4 : 2, bits = 32 / terms;
    unsigned skipped = tk_has(e, TK_MOD_HI) ? 16 : 0;
    ir_value a = tk_read(e, 1), b = tk_read(e, 2), sum = tk_read(e, 3);
    for (unsigned i = 0; i < terms; i++) {
        ir_value x = ir_resize(e, ir_field(e, a, i * bits, bits), 32, tk_is_signed(e->type));
        ir_value y =
            ir_resize(e, ir_field(e, b, skipped + 8 * i, 8), 32, tk_is_signed(e->ptx->types[1]));
        sum = ir_add(e, sum, ir_mul(e, x, y));
    }
    tk_result(e, sum);
}
