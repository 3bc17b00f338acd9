/* Advice must fit its reader: nobody can build a wheel again. */
#ifndef TK_CLIENT_CUDA_DRIVER_CORE_ADVICE_H
#define TK_CLIENT_CUDA_DRIVER_CORE_ADVICE_H

#include <string.h>

#define TK_ADVICE_NATIVE \
    "on a machine with a GPU, 'telekern exec --native' runs it on NVIDIA's driver"

static inline const char *tk_advice_for(const char *path, const char *for_its_builder)
{
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/")
               ? "Another build of the package, such as conda-forge's, may work"
               : for_its_builder;
}

#endif
