/* A program's kernels and variables, from its PTX and its symbols. */
#ifndef TK_SERVER_COMPILE_DESCRIBE_DESCRIBE_H
#define TK_SERVER_COMPILE_DESCRIBE_DESCRIBE_H

#include "server/compile/core/unit.h"

/* Lists them by symbol and size. Returns a function that a kernel needs and lacks, or NULL. */
const char *tk_describe_ptx(const tk_ptx_module *module, tk_pb_Program *program, tk_arena *arena);

/* Adds names and types, from the symbols and from what the front ends have learnt. */
void tk_describe_names(const tk_unit *units, size_t count, tk_pb_Program *program, tk_arena *arena);

#endif
