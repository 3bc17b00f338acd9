/*
 * Parts of a module that are modules themselves: some statements, and all that they can reach.
 * Comments tell the lexer each statement's line in the original. The results live in `arena`.
 */
#ifndef TK_SERVER_PTX_EXCERPT_H
#define TK_SERVER_PTX_EXCERPT_H

#include "server/ptx/index.h"

/* ptxas needs the sections too, since they hold the names of inlined functions. */
tk_view tk_ptx_kernel_excerpt(tk_ptx_index *index, const char *kernel, bool with_sections,
                              tk_arena *arena);

/* The .global and .const variables at module scope. */
tk_view tk_ptx_variables_excerpt(tk_ptx_index *index, tk_arena *arena);

#endif
