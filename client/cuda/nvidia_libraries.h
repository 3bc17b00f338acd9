/* NVIDIA's binary libraries, whose code never runs through Telekern. This needs no C library. */
#ifndef TK_CUDA_NVIDIA_LIBRARIES_H
#define TK_CUDA_NVIDIA_LIBRARIES_H

#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

static inline bool tk_is_nvidia_library(const char *file_name)
{
    static const char starts[][12] = {
        "libcublas", "libcudnn",    "libcudss",    "libcufft",    "libcufile",
        "libcurand", "libcusolver", "libcusparse", "libcutensor", "libnccl",
        "libnpp",    "libnvblas",   "libnvinfer",  "libnvjpeg",
    };
    for (size_t i = 0; i < TK_COUNT(starts); i++) {
        if (strncmp(file_name, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

#endif
