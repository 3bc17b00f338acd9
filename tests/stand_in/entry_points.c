#include <dlfcn.h>

#include "base/text.h"
#include "tests/stand_in/stand_in.h"

/* No function here has changed its form since CUDA 12.0, so any version of it will do. */
CUresult cuGetProcAddress(const char *name, void **function, int version TK_UNUSED,
                          cuuint64_t flags TK_UNUSED, CUdriverProcAddressQueryResult *status)
{
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    char *second = tk_format("%s_v2", name);
    *function = dlsym(self, second);
    if (!*function)
        *function = dlsym(self, name);
    free(second);
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

#define NAME(name) [name] = #name
static const char *const names[] = {
    NAME(CUDA_SUCCESS),
    NAME(CUDA_ERROR_INVALID_VALUE),
    NAME(CUDA_ERROR_OUT_OF_MEMORY),
    NAME(CUDA_ERROR_DEVICE_UNAVAILABLE),
    NAME(CUDA_ERROR_INVALID_IMAGE),
    NAME(CUDA_ERROR_INVALID_CONTEXT),
    NAME(CUDA_ERROR_NO_BINARY_FOR_GPU),
    NAME(CUDA_ERROR_ECC_UNCORRECTABLE),
    NAME(CUDA_ERROR_UNSUPPORTED_LIMIT),
    NAME(CUDA_ERROR_JIT_COMPILER_NOT_FOUND),
    NAME(CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
    NAME(CUDA_ERROR_OPERATING_SYSTEM),
    NAME(CUDA_ERROR_NOT_FOUND),
    NAME(CUDA_ERROR_ILLEGAL_ADDRESS),
    NAME(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES),
    NAME(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE),
    NAME(CUDA_ERROR_NOT_SUPPORTED),
    NAME(CUDA_ERROR_MPS_CONNECTION_FAILED),
};

CUresult cuGetErrorName(CUresult result, const char **name)
{
    *name = result < TK_COUNT(names) ? names[result] : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult result TK_UNUSED, const char **meaning)
{
    *meaning = "the stand-in refuses";
    return CUDA_SUCCESS;
}
