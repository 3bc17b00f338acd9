/* NVIDIA's compilers hand over each result by a pair of calls: one for its size, one for a copy. */
#ifndef TK_CUDA_COMPILERS_OUTPUT_H
#define TK_CUDA_COMPILERS_OUTPUT_H

#include "base/arena.h"

/* Empty if either call fails. */
tk_view tk_fetch_output(void *handle, int (*get_size)(void *handle, size_t *size),
                        int (*get)(void *handle, void *output), tk_arena *arena);

#endif
