/* A program that NVRTC has compiled to a cubin still has its PTX, so nothing need be kept here. */
#include <string.h>

#include "client/cuda/compilers/output.h"
#include "client/cuda/compilers/wrappers.h"
#include "client/cuda/cubin_ptx.h"

/* Empty where there is no cubin. The original's answer is then the right one. */
static tk_view cubin_with_ptx(const tk_compiler *nvrtc, void *program, tk_arena *arena)
{
    tk_view cubin = tk_fetch_output(program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN, arena);
    if (cubin.size == 0)
        return cubin;
    tk_view ptx = tk_fetch_output(program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, arena);
    if (ptx.size == 0 || ptx.data[0] == 0)
        return cubin;
    return tk_cubin_attach_ptx(cubin, &(tk_cubin_ptx){.modules = {&ptx, 1}}, arena);
}

int tk_wrap_nvrtcGetCUBINSize(const tk_compiler *original, void *program, size_t *size)
{
    tk_arena arena = {0};
    int result = original->nvrtcGetCUBINSize(program, size);
    if (result == 0 && *size > 0)
        *size = cubin_with_ptx(original, program, &arena).size;
    tk_arena_free(&arena);
    return result;
}

int tk_wrap_nvrtcGetCUBIN(const tk_compiler *original, void *program, void *cubin)
{
    tk_arena arena = {0};
    int result = original->nvrtcGetCUBIN(program, cubin);
    tk_view longer = result == 0 ? cubin_with_ptx(original, program, &arena) : (tk_view){0};
    if (longer.size > 0)
        memcpy(cubin, longer.data, longer.size);
    tk_arena_free(&arena);
    return result;
}
