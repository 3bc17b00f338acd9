/* What went into one link by nvJitLink or nvlink, and the PTX that stands for it. */
#ifndef TK_CUDA_COMPILERS_LINK_INPUTS_H
#define TK_CUDA_COMPILERS_LINK_INPUTS_H

#include "base/words.h"
#include "client/cuda/compilers/wrappers.h"
#include "client/cuda/cubin_ptx.h"

/* Starts as {0}, and owns copies of all that it is given. */
typedef struct tk_link_inputs {
    tk_arena arena;
    tk_words options;
    tk_cubin_ptx ptx;
    tk_views lto_ir; /* bare or in fat binaries, and not yet compiled to PTX */
} tk_link_inputs;

/* Anything that they accept. `name` is for messages. */
void tk_link_inputs_add(tk_link_inputs *inputs, tk_view input, const char *name);
void tk_link_inputs_add_file(tk_link_inputs *inputs, const char *path);

/* Completes `inputs->ptx`, by having `linker` compile the LTO IR once more, to PTX. */
void tk_link_inputs_compile(tk_link_inputs *inputs, const tk_compiler *linker);

#endif
