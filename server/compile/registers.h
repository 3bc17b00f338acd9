/* The registers and local memory that one kernel of an unassembled module would use on a GPU. */
#ifndef TK_SERVER_COMPILE_REGISTERS_H
#define TK_SERVER_COMPILE_REGISTERS_H

#include "server/compile/core/compilation.h"

/* The result's one kernel has no registers if ptxas cannot read it. That is worth caching too. */
tk_status tk_count_registers(tk_compilation *comp, const tk_pb_BuildCode *build, tk_error *error);

#endif
