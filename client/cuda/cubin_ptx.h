/*
 * The PTX in a cubin, which is all that the CPU device can run of it. It is there in either of two
 * ways: attached by Telekern as the cubin was made, or copied by ptxas under -lineinfo or -G. That
 * copy lacks source lines and debug information.
 */
#ifndef TK_CUDA_CUBIN_PTX_H
#define TK_CUDA_CUBIN_PTX_H

#include "base/error.h"
#include "client/cuda/elf_file.h"

typedef struct tk_cubin_ptx {
    tk_views modules; /* to be linked with each other; none if the cubin holds no PTX */
    const char *lack; /* instead, why the cubin's maker had no PTX to attach */
} tk_cubin_ptx;

/* The input may be anything. The result may point into it. */
tk_status tk_cubin_read_ptx(tk_view cubin, tk_cubin_ptx *ptx, tk_arena *arena, tk_error *error);

/* A copy that NVIDIA's tools and driver read as they do `cubin`; or else `cubin` itself. */
tk_view tk_cubin_attach_ptx(tk_view cubin, const tk_cubin_ptx *ptx, tk_arena *arena);

/* Whether this is libcudadevrt.a or its PTX, whose code the CPU device never takes. */
bool tk_is_device_runtime(tk_view file);

#endif
