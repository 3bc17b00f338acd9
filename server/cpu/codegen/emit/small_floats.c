#include "server/cpu/codegen/emit/small_floats.h"

#include <math.h>

#include "server/cpu/codegen/emit/floating_point.h"
#include "server/cpu/codegen/emit/ir.h"
#include "server/cpu/codegen/emit/operand.h"

enum {
    FRACTION_BITS = 23, /* these two are a float's */
    BIAS = 127,
    SCALE_NAN = 0xFF,                       /* these two are ue8m0's, which is only an exponent */
    LEAST_SCALE = 1 << (FRACTION_BITS - 1), /* 2^-127 as a float: its code is 0 */
};

typedef struct format {
    tk_ptx_type pair;
    unsigned exponent_bits, fraction_bits;
    unsigned largest;  /* the code of the largest finite number; those above it are not finite */
    unsigned infinity; /* or 0 */
} format;

static const format formats[] = {
    {TK_PTX_E4M3X2, 4, 3, 0x7E, 0}, {TK_PTX_E5M2X2, 5, 2, 0x7B, 0x7C},
    {TK_PTX_E2M3X2, 2, 3, 0x1F, 0}, {TK_PTX_E3M2X2, 3, 2, 0x1F, 0},
    {TK_PTX_E2M1X2, 2, 1, 0x07, 0}, {TK_PTX_UE8M0X2, 8, 0, 0xFE, 0},
};

static const format *format_of(tk_ptx_type pair)
{
    for (size_t i = 0; i < TK_COUNT(formats); i++)
        if (formats[i].pair == pair)
            return &formats[i];
    return NULL;
}

bool tk_is_small_float(tk_ptx_type pair)
{
    return format_of(pair);
}

/* The exponent of its smallest normal number, as a float holds it. */
static unsigned least_exponent(const format *small)
{
    return BIAS + 2 - (1u << (small->exponent_bits - 1));
}

static ir_value decode_scale(tk_emitter *e, ir_value code)
{
    code = ir_and_n(e, code, UINT8_MAX);
    ir_value bits =
        IR_APPLY(e, "umax", ir_shl_n(e, code, FRACTION_BITS), ir_int(code, LEAST_SCALE));
    return ir_as(
        e, ir_select(e, ir_cmp_n(e, LLVMIntEQ, code, SCALE_NAN), ir_int(code, INT32_MAX), bits),
        e->f32);
}

ir_value tk_decode_small_float(tk_emitter *e, ir_value code, tk_ptx_type pair)
{
    if (pair == TK_PTX_UE8M0X2)
        return decode_scale(e, code);
    const format *small = format_of(pair);
    unsigned sign = small->exponent_bits + small->fraction_bits, least = least_exponent(small);
    ir_value size = ir_and_n(e, code, (1u << sign) - 1);
    ir_value normal = ir_add_n(e, ir_shl_n(e, size, FRACTION_BITS - small->fraction_bits),
                               (least - 1) << FRACTION_BITS);
    ir_value subnormal = ir_fmul_n(e, ir_cast(e, LLVMSIToFP, size, e->f32),
                                   ldexp(1, (int)least - BIAS - (int)small->fraction_bits));
    ir_value value = ir_select(e, ir_cmp_n(e, LLVMIntULT, size, 1u << small->fraction_bits),
                               subnormal, ir_as(e, normal, e->f32));
    ir_value beyond = ir_select(e, ir_cmp_n(e, LLVMIntEQ, size, small->infinity),
                                ir_float(value, INFINITY), ir_float(value, NAN));
    value = ir_select(e, ir_cmp_n(e, LLVMIntUGT, size, small->largest), beyond, value);
    return IR_APPLY(e, "copysign", value, ir_as(e, ir_shl_n(e, code, 31 - sign), e->f32));
}

static ir_value encode_scale(tk_emitter *e, ir_value value)
{
    ir_value bits = ir_and_n(e, ir_as_int(e, value), INT32_MAX);
    ir_value code =
        ir_lshr_n(e, ir_add_n(e, bits, tk_rounding_of(e) == TK_UP ? (1u << FRACTION_BITS) - 1 : 0),
                  FRACTION_BITS);
    code = ir_select(e, ir_cmp_n(e, LLVMIntULE, bits, LEAST_SCALE), ir_int(code, 0), code);
    code = IR_APPLY(e, "umin", code, ir_int(code, SCALE_NAN - tk_has(e, TK_MOD_SATFINITE)));
    return ir_select(e, ir_is_nan(e, value), ir_int(code, SCALE_NAN), code);
}

/* The number is counted in steps of its last place. A carry goes into the exponent by itself. */
ir_value tk_encode_small_float(tk_emitter *e, ir_value value, tk_ptx_type pair)
{
    if (pair == TK_PTX_UE8M0X2)
        return encode_scale(e, value);
    const format *small = format_of(pair);
    unsigned sign = small->exponent_bits + small->fraction_bits, least = least_exponent(small);
    ir_value bits = ir_as_int(e, value);
    unsigned too_large = (least + (1u << small->exponent_bits)) << FRACTION_BITS;
    ir_value size = IR_APPLY(e, "umin", ir_and_n(e, bits, INT32_MAX), ir_int(bits, too_large));
    ir_value exponent = IR_APPLY(e, "umax", ir_lshr_n(e, size, FRACTION_BITS), ir_int(size, least));
    ir_value per_step = ir_shl_n(
        e, ir_sub(e, ir_int(size, 2 * BIAS + small->fraction_bits), exponent), FRACTION_BITS);
    ir_value steps =
        tk_round_to_whole(e, ir_fmul(e, ir_as(e, size, e->f32), ir_as(e, per_step, e->f32)));
    ir_value code = ir_add(e, ir_shl_n(e, ir_sub_n(e, exponent, least), small->fraction_bits),
                           ir_cast(e, LLVMFPToSI, steps, e->i32));
    code = IR_APPLY(e, "umin", code, ir_int(code, small->largest));
    code = ir_or(e, code, ir_shl_n(e, ir_lshr_n(e, bits, 31), sign));
    /* All ones is a NaN, or the largest number in a format that has none. */
    return ir_select(e, ir_is_nan(e, value), ir_int(code, (1u << sign) - 1), code);
}
