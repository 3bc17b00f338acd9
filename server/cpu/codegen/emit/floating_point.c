#include "server/cpu/codegen/emit/floating_point.h"

#include "server/cpu/codegen/emit/ir.h"
#include "server/cpu/codegen/emit/operand.h"

enum {
    HALF_NAN = 0x7FFF /* the one that a GPU makes, in either format */
};

tk_rounding tk_rounding_of(const tk_emitter *e)
{
    int index = TK_PTX_WHICH(e->ptx, TK_MOD_RN, TK_MOD_RM, TK_MOD_RP, TK_MOD_RZ, TK_MOD_RNI,
                             TK_MOD_RMI, TK_MOD_RPI, TK_MOD_RZI);
    return index < 0 ? TK_NEAREST : (tk_rounding)(index % 4);
}

unsigned tk_element_count(tk_ptx_type type)
{
    return tk_element_type(type) != type ? 2 : 1;
}

tk_ptx_type tk_element_type(tk_ptx_type type)
{
    return type == TK_PTX_F16X2    ? TK_PTX_F16
           : type == TK_PTX_BF16X2 ? TK_PTX_BF16
           : type == TK_PTX_F32X2  ? TK_PTX_F32
                                   : type;
}

ir_value tk_flush(tk_emitter *e, ir_value value, tk_ptx_type type)
{
    uint64_t sign = UINT64_C(1) << (ir_bits(value) - 1);
    unsigned fraction = type == TK_PTX_F64    ? 52
                        : type == TK_PTX_F16  ? 10
                        : type == TK_PTX_BF16 ? 7
                                              : 23;
    ir_value bits = ir_as_int(e, value);
    ir_value is_small =
        ir_cmp_n(e, LLVMIntEQ, ir_and_n(e, bits, sign - (UINT64_C(1) << fraction)), 0);
    return ir_as(e, ir_select(e, is_small, ir_and_n(e, bits, sign), bits), ir_element(value));
}

/* In a conversion, .ftz concerns only floats. */
static ir_value flush_if_asked(tk_emitter *e, ir_value value, tk_ptx_type type)
{
    bool applies = type == TK_PTX_F32 || e->ptx->opcode != TK_OP_CVT;
    return tk_has(e, TK_MOD_FTZ) && applies && !e->plan->header.flushes ? tk_flush(e, value, type)
                                                                        : value;
}

ir_value tk_widen_float(tk_emitter *e, ir_value value, tk_ptx_type type)
{
    if (type == TK_PTX_F16) {
        /* Without the fence LLVM compares the halves instead, and calls fminf to choose one. */
        ir_value half = ir_as(e, value, LLVMHalfTypeInContext(e->context));
        return IR_APPLY(e, "arithmetic.fence", ir_cast(e, LLVMFPExt, half, e->f32));
    }
    if (type == TK_PTX_BF16)
        return ir_as(e, ir_shl_n(e, ir_resize(e, value, 32, false), 16), e->f32);
    return ir_is_float(value) ? value : ir_fit(e, value, e->f32, false);
}

ir_value tk_read_float(tk_emitter *e, size_t index, tk_ptx_type type, unsigned element)
{
    ir_value value = tk_read_as(e, index, type);
    unsigned half = tk_ptx_type_bits(type) / 2;
    if (tk_element_count(type) > 1)
        value = ir_field(e, value, half * element, half);
    type = tk_element_type(type);
    return tk_widen_float(e, flush_if_asked(e, value, type), type);
}

static ir_value round_to_nearest(tk_emitter *e, ir_value value, tk_ptx_type type)
{
    if (type == TK_PTX_F32)
        return ir_cast(e, LLVMFPTrunc, value, e->f32);
    ir_value half, bits = ir_as_int(e, value);
    if (type == TK_PTX_F16) {
        half = ir_as_int(e, ir_cast(e, LLVMFPTrunc, value, LLVMHalfTypeInContext(e->context)));
    } else {
        ir_value bias = ir_add_n(e, ir_and_n(e, ir_lshr_n(e, bits, 16), 1), 0x7FFF);
        half = ir_field(e, ir_add(e, bits, bias), 16, 16);
    }
    return ir_select(e, ir_is_nan(e, value), ir_int(half, HALF_NAN), half);
}

/* The nearest number is at most one step from the one that is wanted. */
static ir_value redirect(tk_emitter *e, ir_value exact, ir_value nearest, tk_ptx_type type,
                         tk_rounding rounding)
{
    ir_value back =
        LLVMBuildFPCast(e->builder, tk_widen_float(e, nearest, type), LLVMTypeOf(exact), "");
    ir_value size = IR_APPLY(e, "fabs", exact), rounded_size = IR_APPLY(e, "fabs", back);
    ir_value over = ir_fcmp(e, LLVMRealOGT, rounded_size, size);
    ir_value under = ir_fcmp(e, LLVMRealOLT, rounded_size, size);
    ir_value outwards = rounding == TK_UP     ? ir_fcmp_n(e, LLVMRealOGT, exact, 0)
                        : rounding == TK_DOWN ? ir_fcmp_n(e, LLVMRealOLT, exact, 0)
                                              : ir_int(over, 0);
    ir_value bits = ir_as_int(e, nearest);
    bits = ir_select(e, ir_and(e, under, outwards), ir_add_n(e, bits, 1), bits);
    bits = ir_select(e, ir_and(e, over, ir_not(e, outwards)), ir_sub_n(e, bits, 1), bits);
    if (rounding == TK_TO_ODD)
        bits = ir_select(e, ir_or(e, over, under), ir_or_n(e, bits, 1), bits);
    return ir_as(e, bits, ir_element(nearest));
}

ir_value tk_round_float(tk_emitter *e, ir_value value, tk_ptx_type type, tk_rounding rounding)
{
    unsigned bits = tk_ptx_type_bits(type);
    if (bits != 16 && bits >= ir_bits(value))
        return LLVMBuildFPCast(e->builder, value,
                               ir_vector_type(bits == 64 ? e->f64 : e->f32, ir_lanes(value)), "");
    if (bits == 16 && ir_bits(value) == 64)
        value = tk_round_float(e, value, TK_PTX_F32, TK_TO_ODD);
    ir_value nearest = round_to_nearest(e, value, bits == 16 ? type : TK_PTX_F32);
    return rounding == TK_NEAREST ? nearest : redirect(e, value, nearest, type, rounding);
}

static ir_value keep_if(tk_emitter *e, LLVMRealPredicate test, ir_value value, double bound)
{
    return ir_select(e, ir_fcmp_n(e, test, value, bound), value, ir_float(value, bound));
}

ir_value tk_clamp_float(tk_emitter *e, ir_value value, tk_ptx_type type)
{
    if (tk_has(e, TK_MOD_SAT))
        value = keep_if(e, LLVMRealOLT, keep_if(e, LLVMRealOGT, value, 0), 1);
    if (tk_has(e, TK_MOD_RELU))
        value = keep_if(e, LLVMRealUGT, value, 0);
    if (!tk_has(e, TK_MOD_SATFINITE))
        return value;
    double largest = type == TK_PTX_F16    ? 0x1.FFCp15
                     : type == TK_PTX_TF32 ? 0x1.FFCp127
                                           : 0x1.FEp127;
    return keep_if(e, LLVMRealULT, keep_if(e, LLVMRealUGT, value, -largest), largest);
}

ir_value tk_finish_float(tk_emitter *e, ir_value value, tk_ptx_type type)
{
    value = tk_clamp_float(e, value, type);
    return flush_if_asked(e, tk_round_float(e, value, type, tk_rounding_of(e)), type);
}

ir_value tk_round_to_whole(tk_emitter *e, ir_value value)
{
    static const char *const names[] = {"llvm.roundeven", "llvm.floor", "llvm.ceil", "llvm.trunc"};
    return ir_apply(e, names[tk_rounding_of(e)], &value, 1);
}

ir_value tk_extreme_float(tk_emitter *e, ir_value a, ir_value b, bool is_greater)
{
    ir_value best = ir_select(e, ir_fcmp(e, is_greater ? LLVMRealOGT : LLVMRealOLT, a, b), a, b);
    ir_value either = LLVMBuildBinOp(e->builder, is_greater ? LLVMAnd : LLVMOr, ir_as_int(e, a),
                                     ir_as_int(e, b), "");
    best = ir_select(e, ir_fcmp(e, LLVMRealOEQ, a, b), ir_as(e, either, ir_element(a)), best);
    return ir_select(e, ir_is_nan(e, b), a, best);
}

/* With a second type, that is the type of all sources but the last. */
void tk_emit_float_operation(tk_emitter *e, tk_float_function *function)
{
    bool has_third =
        (e->ptx->opcode == TK_OP_FMIN || e->ptx->opcode == TK_OP_FMAX) && e->ptx->operand_count > 3;
    size_t source_count = tk_ptx_source_count(e->ptx) + has_third;
    if (e->ptx->operand_count > source_count + 1)
        tk_refuse(e, "it has too many operands");
    bool is_mixed = e->type == TK_PTX_F32 && tk_ptx_type_bits(e->ptx->types[1]) == 16;
    if (e->ptx->types[1] && !is_mixed)
        tk_refuse(e, "it has too many types");
    unsigned count = tk_element_count(e->type);
    ir_value results[2];
    for (unsigned element = 0; element < count; element++) {
        ir_value sources[3] = {0};
        for (unsigned i = 0; i < source_count; i++)
            sources[i] =
                tk_read_float(e, 1 + i, e->ptx->types[is_mixed && i + 1 < source_count], element);
        results[element] = tk_finish_float(e, function(e, sources), tk_element_type(e->type));
    }
    tk_result(e, count == 1
                     ? results[0]
                     : ir_pack(e, IR_LIST(ir_as_int(e, results[0]), ir_as_int(e, results[1]))));
}
