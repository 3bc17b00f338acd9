/* Conversions between types. */
#include <math.h>

#include "server/cpu/codegen/emit/ir.h"
#include "server/cpu/codegen/emit/small_floats.h"
#include "server/cpu/codegen/emit/x86.h"
#include "server/cpu/codegen/instructions/emitters.h"

typedef struct range {
    int64_t lowest;
    uint64_t highest;
} range;

static range range_of(unsigned bits, bool is_signed)
{
    uint64_t highest = UINT64_MAX >> (64 - bits + is_signed);
    return (range){is_signed ? -(int64_t)highest - 1 : 0, highest};
}

static ir_value saturate(tk_emitter *e, ir_value value, bool is_signed, range wanted)
{
    range had = range_of(ir_bits(value), is_signed);
    if (had.lowest < wanted.lowest)
        value = IR_APPLY(e, "smax", value, ir_int(value, (uint64_t)wanted.lowest));
    if (had.highest > wanted.highest)
        value = ir_apply(e, is_signed ? "llvm.smin" : "llvm.umin",
                         IR_LIST(value, ir_int(value, wanted.highest)));
    return value;
}

static ir_value integer_from_integer(tk_emitter *e, tk_ptx_type from)
{
    unsigned bits = tk_ptx_type_bits(e->type);
    ir_value value = tk_read_as(e, 1, from);
    if (tk_has(e, TK_MOD_SAT))
        value = saturate(e, value, tk_is_signed(from), range_of(bits, tk_is_signed(e->type)));
    return ir_resize(e, value, bits, tk_is_signed(from));
}

/* It saturates. A NaN gives 0, or just the top bit where either side has 64 bits. */
static ir_value integer_from_float(tk_emitter *e, tk_ptx_type from)
{
    unsigned bits = tk_ptx_type_bits(e->type);
    bool is_signed = tk_is_signed(e->type);
    range limits = range_of(bits, is_signed);
    ir_value real = tk_read_float(e, 1, from, 0);
    if (tk_rounding_of(e) != TK_TOWARDS_ZERO)
        real = tk_round_to_whole(e, real);
    ir_value value =
        ir_cast(e, is_signed ? LLVMFPToSI : LLVMFPToUI, real, tk_scalar_type(e, e->type));
    value = ir_select(e, ir_fcmp_n(e, LLVMRealOGE, real, ldexp(1, (int)(bits - is_signed))),
                      ir_int(value, limits.highest), value);
    value = ir_select(e, ir_fcmp_n(e, LLVMRealOLE, real, (double)limits.lowest),
                      ir_int(value, (uint64_t)limits.lowest), value);
    uint64_t for_nan = from == TK_PTX_F64 || bits == 64 ? UINT64_C(1) << (bits - 1) : 0;
    return ir_select(e, ir_is_nan(e, real), ir_int(value, for_nan), value);
}

/* A double that rounds to fewer bits as the 64-bit integer itself would. */
static ir_value sticky_double(tk_emitter *e, ir_value value, LLVMOpcode how)
{
    ir_value sticky = ir_and_n(e, ir_or(e, value, ir_add_n(e, ir_and_n(e, value, 0x7FF), 0x7FF)),
                               ~UINT64_C(0x7FF));
    ir_value rough = ir_cast(e, how, value, e->f64);
    return ir_select(e, ir_fcmp_n(e, LLVMRealOLT, IR_APPLY(e, "fabs", rough), 0x1p53), rough,
                     ir_cast(e, how, sticky, e->f64));
}

static ir_value float_from_integer(tk_emitter *e, tk_ptx_type from)
{
    ir_value value = tk_read_as(e, 1, from);
    LLVMOpcode how = tk_is_signed(from) ? LLVMSIToFP : LLVMUIToFP;
    if (tk_rounding_of(e) == TK_NEAREST && (e->type == TK_PTX_F32 || e->type == TK_PTX_F64))
        return ir_cast(e, how, value, tk_scalar_type(e, e->type));
    if (ir_bits(value) < 64)
        return ir_cast(e, how, value, ir_bits(value) < 32 ? e->f32 : e->f64);
    if (e->type != TK_PTX_F64)
        return sticky_double(e, value, how);
    ir_value high = ir_cast(e, how, ir_and_n(e, value, ~(uint64_t)UINT32_MAX), e->f64);
    ir_value low = ir_cast(e, how, ir_and_n(e, value, UINT32_MAX), e->f64);
    return tk_x86_rounded(e, "vadd", tk_rounding_of(e), IR_LIST(high, low));
}

static ir_value float_from_float(tk_emitter *e, tk_ptx_type from)
{
    ir_value value = tk_read_float(e, 1, from, 0);
    if (TK_PTX_WHICH(e->ptx, TK_MOD_RNI, TK_MOD_RZI, TK_MOD_RMI, TK_MOD_RPI) >= 0)
        return tk_round_to_whole(e, value);
    return e->plan->header.flushes ? tk_flush(e, value, from) : value;
}

void tk_emit_convert(tk_emitter *e)
{
    tk_ptx_type from = e->ptx->types[1];
    bool from_float = tk_ptx_type_class(from) == TK_PTX_FLOATING;
    if (!from)
        tk_refuse(e, "a type is missing");
    else if (tk_ptx_type_class(e->type) != TK_PTX_FLOATING)
        tk_result(e, (from_float ? integer_from_float : integer_from_integer)(e, from));
    else
        tk_result(e,
                  tk_finish_float(e, (from_float ? float_from_float : float_from_integer)(e, from),
                                  e->type));
}

/* The first source becomes the upper half. */
void tk_emit_convert_pair(tk_emitter *e)
{
    tk_ptx_type type = tk_element_type(e->type);
    ir_value high = tk_finish_float(e, tk_read_float(e, 1, TK_PTX_F32, 0), type);
    ir_value low = tk_finish_float(e, tk_read_float(e, 2, TK_PTX_F32, 0), type);
    if (tk_element_count(e->type) == 2)
        tk_result(e, ir_pack(e, IR_LIST(low, high)));
    else
        tk_refuse(e, "its result is not a pair");
}

/* Two floats stand for a pair, of which the first is the upper half. */
static ir_value narrow_element(tk_emitter *e, tk_ptx_type from, unsigned element)
{
    ir_value value = tk_read_float(e, from == TK_PTX_F32 ? 2 - element : 1, from, element);
    if (tk_has(e, TK_MOD_RELU))
        value = ir_select(e, ir_fcmp_n(e, LLVMRealUGT, value, 0), value, ir_float(value, 0));
    return ir_resize(e, tk_encode_small_float(e, value, e->type), tk_ptx_type_bits(e->type) / 2,
                     false);
}

static ir_value read_small_float(tk_emitter *e, size_t index, tk_ptx_type pair, unsigned element)
{
    ir_value codes = ir_resize(e, tk_read_as(e, index, pair), 32, false);
    return tk_decode_small_float(e, ir_lshr_n(e, codes, element * tk_ptx_type_bits(pair) / 2),
                                 pair);
}

static ir_value widen_element(tk_emitter *e, tk_ptx_type from, unsigned element)
{
    ir_value value = read_small_float(e, 1, from, element);
    if (tk_has(e, TK_MOD_SCALED))
        value = ir_fmul(e, value, read_small_float(e, 2, TK_PTX_UE8M0X2, element));
    return tk_finish_float(e, value, tk_element_type(e->type));
}

void tk_emit_convert_small_pair(tk_emitter *e)
{
    tk_ptx_type from = e->ptx->types[1];
    bool narrows =
        tk_is_small_float(e->type) && !tk_has(e, TK_MOD_SCALED) && tk_ptx_type_bits(from) == 32;
    if (!narrows && !(tk_is_small_float(from) && tk_element_count(e->type) == 2)) {
        tk_refuse(e, "the CPU device does not support this conversion");
        return;
    }
    ir_value (*convert)(tk_emitter *, tk_ptx_type, unsigned) =
        narrows ? narrow_element : widen_element;
    ir_value low = convert(e, from, 0), high = convert(e, from, 1);
    tk_result(e, ir_pack(e, IR_LIST(low, high)));
}

/* tf32 is a float with 10 bits of fraction. With .rna, ties go away from zero. */
void tk_emit_convert_to_tensor(tk_emitter *e)
{
    enum {
        LOST_BITS = 13,
        HALF_STEP = 1 << (LOST_BITS - 1)
    };
    ir_value real = tk_clamp_float(e, tk_read_as(e, 1, TK_PTX_F32), TK_PTX_TF32);
    ir_value bits = ir_as_int(e, real), bias = ir_int(bits, tk_has(e, TK_MOD_RNA) ? HALF_STEP : 0);
    if (tk_has(e, TK_MOD_RN))
        bias = ir_add_n(e, ir_and_n(e, ir_lshr_n(e, bits, LOST_BITS), 1), HALF_STEP - 1);
    ir_value rounded =
        ir_select(e, ir_is_nan(e, real), ir_int(bits, INT32_MAX), ir_add(e, bits, bias));
    tk_result(e, ir_and_n(e, rounded, UINT64_MAX << LOST_BITS));
}

void tk_emit_pack(tk_emitter *e)
{
    unsigned bits = tk_ptx_type_bits(e->type);
    if (bits == 0 || bits > 16) {
        tk_refuse(e, "it packs numbers of 2, 4, 8 or 16 bits");
        return;
    }
    ir_value result = bits < 16 ? tk_read_as(e, 3, TK_PTX_B32) : tk_broadcast(e, ir_i32(e, 0));
    for (size_t i = 1; i <= 2; i++) {
        ir_value value =
            saturate(e, tk_read_as(e, i, TK_PTX_S32), true, range_of(bits, tk_is_signed(e->type)));
        result = ir_or(e, ir_shl_n(e, result, bits), ir_and_n(e, value, (1u << bits) - 1));
    }
    tk_result(e, result);
}
