/*
 * Turns `@p add d, a, b` into `add t, a, b; selp d, t, d, p`. A guard would otherwise become a
 * branch, whose blocks and masks cost more to build and to run than the instruction itself.
 */
#ifndef TK_SERVER_CPU_CODEGEN_INSTRUMENT_IF_CONVERSION_H
#define TK_SERVER_CPU_CODEGEN_INSTRUMENT_IF_CONVERSION_H

#include "server/ptx/ptx.h"

void tk_convert_guards(tk_arena *arena, tk_ptx_function *function);

#endif
