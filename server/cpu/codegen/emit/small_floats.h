/* Floating-point formats of 8 bits and fewer. A number's code is in the low bits of an i32. */
#ifndef TK_SERVER_CPU_CODEGEN_EMIT_SMALL_FLOATS_H
#define TK_SERVER_CPU_CODEGEN_EMIT_SMALL_FLOATS_H

#include "server/cpu/codegen/emit/emitter.h"

/* Here a format goes by the type of a pair of its numbers, such as e4m3x2. */
bool tk_is_small_float(tk_ptx_type pair);

/* Gives a float, which is exact. Bits above the code are ignored. */
ir_value tk_decode_small_float(tk_emitter *e, ir_value code, tk_ptx_type pair);

/* Rounds a float as the instruction says, and saturates. Only ue8m0 can do without .satfinite. */
ir_value tk_encode_small_float(tk_emitter *e, ir_value value, tk_ptx_type pair);

#endif
