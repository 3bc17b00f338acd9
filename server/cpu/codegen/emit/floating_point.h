/* What the floating-point instructions share. Half-precision numbers are computed as floats. */
#ifndef TK_SERVER_CPU_CODEGEN_EMIT_FLOATING_POINT_H
#define TK_SERVER_CPU_CODEGEN_EMIT_FLOATING_POINT_H

#include "server/cpu/codegen/emit/emitter.h"

/* The first four are in the order of the processor's control field. */
typedef enum tk_rounding {
    TK_NEAREST,
    TK_DOWN,
    TK_UP,
    TK_TOWARDS_ZERO,
    TK_TO_ODD, /* so that rounding again, to fewer bits, is as good as rounding once */
} tk_rounding;

tk_rounding tk_rounding_of(const tk_emitter *e);

/* f16x2, bf16x2 and f32x2 hold two elements; any other type is its own one. */
unsigned tk_element_count(tk_ptx_type type);
tk_ptx_type tk_element_type(tk_ptx_type type);

/* These two apply the instruction's .ftz; the second also its .sat, .relu and rounding. */
ir_value tk_read_float(tk_emitter *e, size_t index, tk_ptx_type type, unsigned element);
ir_value tk_finish_float(tk_emitter *e, ir_value value, tk_ptx_type type);

/* A subnormal number becomes a zero of its sign. */
ir_value tk_flush(tk_emitter *e, ir_value value, tk_ptx_type type);
ir_value tk_widen_float(tk_emitter *e, ir_value value, tk_ptx_type type);
ir_value tk_round_float(tk_emitter *e, ir_value value, tk_ptx_type type, tk_rounding rounding);
ir_value tk_round_to_whole(tk_emitter *e, ir_value value); /* as the instruction says */
ir_value tk_clamp_float(tk_emitter *e, ir_value value,
                        tk_ptx_type type); /* .sat, .relu and .satfinite */

/* A NaN loses to any number, and -0 is less than +0. */
ir_value tk_extreme_float(tk_emitter *e, ir_value a, ir_value b, bool is_greater);

/* Emits a whole instruction from a function of its sources' elements. */
typedef ir_value tk_float_function(tk_emitter *e, const ir_value *sources);
void tk_emit_float_operation(tk_emitter *e, tk_float_function *function);

/* Defines the emitter float_NAME from the tk_float_function NAME. */
#define TK_FLOAT_EMITTER(name)               \
    void tk_emit_float_##name(tk_emitter *e) \
    {                                        \
        tk_emit_float_operation(e, name);    \
    }

#endif
