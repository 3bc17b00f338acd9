/* The drop-in NVML. What never changes comes from the survey that nvmlInit had taken. */
#ifndef TK_CLIENT_CUDA_NVML_LIBRARY_H
#define TK_CLIENT_CUDA_NVML_LIBRARY_H

#define NVML_NO_UNVERSIONED_FUNC_DEFS /* so that every version of a function has its own name */
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include "client/cuda/survey/survey.h"

/* It is never freed, and a handle points to one of its devices. */
nvmlReturn_t tk_nvml_enter(const tk_survey **survey);

nvmlReturn_t tk_nvml_check_handle(nvmlDevice_t handle);

/* How a query starts: it also checks that there is a place for the answer. */
static inline nvmlReturn_t tk_nvml_find(nvmlDevice_t handle, const void *output,
                                        const tk_surveyed_device **device)
{
    *device = (const tk_surveyed_device *)handle;
    return output && handle ? tk_nvml_check_handle(handle) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t tk_nvml_copy_text(const char *text, char *out, unsigned size);

/* What the functions of refusals.py return. That is an ordinary answer, so nothing is printed. */
int tk_nvml_unsupported(void);

#endif
