/* Logic, shifts and bit fields. PTX defines shifts by any amount, which LLVM does not. */
#include "server/cpu/codegen/emit/ir.h"
#include "server/cpu/codegen/instructions/emitters.h"

static ir_value read_u32(tk_emitter *e, size_t index)
{
    return tk_read_as(e, index, TK_PTX_U32);
}

static ir_value at_most(tk_emitter *e, ir_value value, uint64_t limit)
{
    return IR_APPLY(e, "umin", value, ir_int(value, limit));
}

static ir_value shift(tk_emitter *e, LLVMOpcode how, ir_value value, ir_value amount)
{
    unsigned bits = ir_bits(value);
    ir_value fitted = how == LLVMAShr ? at_most(e, amount, bits - 1) : amount;
    ir_value shifted =
        LLVMBuildBinOp(e->builder, how, value, ir_resize(e, fitted, bits, false), "");
    if (how == LLVMAShr)
        return shifted;
    return ir_select(e, ir_cmp_n(e, LLVMIntULT, amount, bits), shifted, ir_int(value, 0));
}

/* The lowest `count` bits of a value such as `like`. */
static ir_value low_bits(tk_emitter *e, ir_value like, ir_value count)
{
    return ir_not(e, shift(e, LLVMShl, ir_int(like, UINT64_MAX), count));
}

void tk_emit_and(tk_emitter *e)
{
    tk_result(e, ir_and(e, tk_read(e, 1), tk_read(e, 2)));
}

void tk_emit_or(tk_emitter *e)
{
    tk_result(e, ir_or(e, tk_read(e, 1), tk_read(e, 2)));
}

void tk_emit_xor(tk_emitter *e)
{
    tk_result(e, ir_xor(e, tk_read(e, 1), tk_read(e, 2)));
}

void tk_emit_not(tk_emitter *e)
{
    tk_result(e, ir_not(e, tk_read(e, 1)));
}

void tk_emit_is_zero(tk_emitter *e)
{
    tk_result(e, ir_cmp_n(e, LLVMIntEQ, tk_read(e, 1), 0));
}

/* `table` has a bit for each combination of the `count` inputs; the first is the highest. */
static ir_value look_up(tk_emitter *e, uint64_t table, const ir_value *inputs, unsigned count)
{
    if (count == 0)
        return ir_int(inputs[-1], table & 1 ? UINT64_MAX : 0);
    ir_value if_clear = look_up(e, table, inputs + 1, count - 1);
    ir_value if_set = look_up(e, table >> (1u << (count - 1)), inputs + 1, count - 1);
    return ir_xor(e, if_clear, ir_and(e, inputs[0], ir_xor(e, if_clear, if_set)));
}

void tk_emit_any_logic(tk_emitter *e)
{
    if (tk_operand(e, 4)->kind != TK_PTX_INTEGER)
        tk_refuse(e, "its table must be a constant");
    ir_value result =
        look_up(e, tk_operand(e, 4)->value, IR_LIST(tk_read(e, 1), tk_read(e, 2), tk_read(e, 3)));
    if (e->ptx->opcode == TK_OP_LOP3) {
        tk_result(e, result);
        return;
    }
    ir_value is_set = ir_cmp_n(e, LLVMIntNE, result, 0), other = tk_read_as(e, 5, TK_PTX_PRED);
    tk_result_pair(e, result,
                   ir_binary(e, tk_has(e, TK_MOD_AND) ? LLVMAnd : LLVMOr, is_set, other));
}

void tk_emit_shift_left(tk_emitter *e)
{
    tk_result(e, shift(e, LLVMShl, tk_read(e, 1), read_u32(e, 2)));
}

void tk_emit_shift_right(tk_emitter *e)
{
    tk_result(e,
              shift(e, tk_is_signed(e->type) ? LLVMAShr : LLVMLShr, tk_read(e, 1), read_u32(e, 2)));
}

void tk_emit_funnel_shift(tk_emitter *e)
{
    ir_value low = read_u32(e, 1), high = read_u32(e, 2), amount = read_u32(e, 3);
    bool is_left = tk_has(e, TK_MOD_LEFT);
    ir_value result = ir_apply(e, is_left ? "llvm.fshl" : "llvm.fshr", IR_LIST(high, low, amount));
    if (tk_has(e, TK_MOD_CLAMP))
        result = ir_select(e, ir_cmp_n(e, LLVMIntULT, amount, 32), result, is_left ? low : high);
    tk_result(e, result);
}

static ir_value leading_zeros(tk_emitter *e, ir_value value)
{
    return IR_APPLY(e, "ctlz", value, LLVMConstNull(e->i1));
}

void tk_emit_count_ones(tk_emitter *e)
{
    tk_result(e, IR_APPLY(e, "ctpop", tk_read(e, 1)));
}

void tk_emit_count_zeros(tk_emitter *e)
{
    tk_result(e, leading_zeros(e, tk_read(e, 1)));
}

void tk_emit_reverse(tk_emitter *e)
{
    tk_result(e, IR_APPLY(e, "bitreverse", tk_read(e, 1)));
}

void tk_emit_find_highest(tk_emitter *e)
{
    ir_value a = tk_read(e, 1);
    unsigned top = ir_bits(a) - 1;
    if (tk_is_signed(e->type))
        a = ir_xor(e, a, ir_ashr_n(e, a, top));
    ir_value zeros = ir_resize(e, leading_zeros(e, a), 32, false);
    ir_value found = tk_has(e, TK_MOD_SHIFTAMT) ? zeros : ir_xor_n(e, zeros, top);
    tk_result(e, ir_select(e, ir_cmp_n(e, LLVMIntEQ, a, 0), ir_int(found, UINT32_MAX), found));
}

/* The position of the nth set bit from the bottom, counting from 1, by halving. */
static ir_value nth_set_bit(tk_emitter *e, ir_value bits, ir_value n)
{
    ir_value position = ir_int(bits, 0);
    for (unsigned step = 16; step > 0; step /= 2) {
        ir_value further = ir_add_n(e, position, step);
        ir_value below = IR_APPLY(e, "ctpop", ir_and(e, bits, low_bits(e, bits, further)));
        position = ir_select(e, ir_cmp(e, LLVMIntULT, below, n), further, position);
    }
    return position;
}

void tk_emit_find_nth(tk_emitter *e)
{
    ir_value bits = read_u32(e, 1), base = read_u32(e, 2), offset = read_u32(e, 3);
    ir_value downwards = ir_cmp_n(e, LLVMIntSLT, offset, 0),
             stays = ir_cmp_n(e, LLVMIntEQ, offset, 0);
    ir_value flip = ir_select(e, downwards, ir_int(bits, 31), ir_int(bits, 0));
    ir_value n =
        ir_select(e, stays, ir_int(bits, 1), ir_select(e, downwards, ir_neg(e, offset), offset));
    ir_value reach = ir_select(e, stays, ir_int(bits, 1), ir_int(bits, UINT32_MAX));
    bits = ir_select(e, downwards, IR_APPLY(e, "bitreverse", bits), bits);
    bits = ir_and(e, bits, shift(e, LLVMShl, reach, ir_xor(e, base, flip)));
    tk_result(e, ir_select(e, ir_cmp(e, LLVMIntULE, n, IR_APPLY(e, "ctpop", bits)),
                           ir_xor(e, nth_set_bit(e, bits, n), flip), ir_int(bits, UINT32_MAX)));
}

/* The lowest `length` bits, with the highest of them or zeros above. */
static ir_value extend_field(tk_emitter *e, ir_value value, ir_value length)
{
    if (!tk_is_signed(e->type))
        return ir_and(e, value, low_bits(e, value, length));
    ir_value spare = ir_sub(e, ir_int(length, ir_bits(value)), at_most(e, length, ir_bits(value)));
    return shift(e, LLVMAShr, shift(e, LLVMShl, value, spare), spare);
}

void tk_emit_extract_field(tk_emitter *e)
{
    ir_value position = ir_and_n(e, read_u32(e, 2), 0xFF),
             length = ir_and_n(e, read_u32(e, 3), 0xFF);
    ir_value moved = shift(e, tk_is_signed(e->type) ? LLVMAShr : LLVMLShr, tk_read(e, 1), position);
    tk_result(e, extend_field(e, moved, length));
}

void tk_emit_insert_field(tk_emitter *e)
{
    ir_value a = tk_read(e, 1), b = tk_read(e, 2), position = ir_and_n(e, read_u32(e, 3), 0xFF);
    ir_value field = shift(e, LLVMShl, low_bits(e, a, ir_and_n(e, read_u32(e, 4), 0xFF)), position);
    tk_result(e, ir_or(e, ir_and(e, shift(e, LLVMShl, a, position), field),
                       ir_and(e, b, ir_not(e, field))));
}

static ir_value read_amount(tk_emitter *e, size_t index)
{
    return tk_has(e, TK_MOD_WRAP) ? ir_and_n(e, read_u32(e, index), 31) : read_u32(e, index);
}

void tk_emit_extend(tk_emitter *e)
{
    tk_result(e, extend_field(e, tk_read(e, 1), read_amount(e, 2)));
}

void tk_emit_make_mask(tk_emitter *e)
{
    ir_value position = read_amount(e, 1);
    tk_result(e, shift(e, LLVMShl, low_bits(e, position, read_amount(e, 2)), position));
}

/* A named mode picks one of four selectors by the lowest two bits of the third source. */
static ir_value read_selector(tk_emitter *e)
{
    static const uint64_t modes[] = {
        0x6543543243213210, 0x0123701267015670, 0x3333222211110000,
        0x3333322232113210, 0x3210221011100000, 0x3232101032321010,
    };
    int mode = TK_PTX_WHICH(e->ptx, TK_MOD_F4E, TK_MOD_B4E, TK_MOD_RC8, TK_MOD_ECL, TK_MOD_ECR,
                            TK_MOD_RC16);
    ir_value selector = read_u32(e, 3);
    if (mode < 0)
        return selector;
    ir_value position = ir_resize(e, ir_mul_n(e, ir_and_n(e, selector, 3), 16), 64, false);
    return ir_resize(e, ir_lshr(e, ir_int(position, modes[mode]), position), 32, false);
}

void tk_emit_permute(tk_emitter *e)
{
    ir_value a = read_u32(e, 1), b = read_u32(e, 2), selector = read_selector(e), bytes[4];
    for (unsigned i = 0; i < TK_COUNT(bytes); i++) {
        ir_value choice = ir_lshr_n(e, selector, UINT64_C(4) * i);
        ir_value word = ir_select(e, ir_cmp_n(e, LLVMIntNE, ir_and_n(e, choice, 4), 0), b, a);
        ir_value byte =
            ir_resize(e, ir_lshr(e, word, ir_mul_n(e, ir_and_n(e, choice, 3), 8)), 8, false);
        bytes[i] = ir_select(e, ir_cmp_n(e, LLVMIntNE, ir_and_n(e, choice, 8), 0),
                             ir_ashr_n(e, byte, 7), byte);
    }
    tk_result(e, ir_pack(e, bytes, TK_COUNT(bytes)));
}
