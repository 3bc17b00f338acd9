/* What changes: each of these asks the server. */
#include <stdlib.h>

#include "client/cuda/nvml/library.h"
#include "client/cuda/survey/ask.h"

/* For a process outside MIG. */
#define NO_INSTANCE UINT32_MAX

/* The device as it is now, in a new survey that the caller frees whatever the result. */
static nvmlReturn_t find_now(nvmlDevice_t handle, const void *output, bool with_load,
                             tk_survey **survey, const tk_surveyed_device **device)
{
    nvmlReturn_t result = tk_nvml_find(handle, output, device);
    *survey = result ? NULL : tk_survey_ask(with_load);
    if (result)
        return result;
    *device = tk_survey_find_uuid(*survey, (*device)->uuid);
    return *device ? NVML_SUCCESS : NVML_ERROR_GPU_IS_LOST;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t handle, nvmlMemory_t *memory)
{
    tk_survey *survey;
    const tk_surveyed_device *device;
    nvmlReturn_t result = find_now(handle, memory, false, &survey, &device);
    if (!result)
        *memory = (nvmlMemory_t){.total = device->memory_size,
                                 .free = device->memory_size - device->memory_used,
                                 .used = device->memory_used};
    free(survey);
    return result;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t handle, nvmlMemory_v2_t *memory)
{
    if (memory && memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    nvmlMemory_t it;
    nvmlReturn_t result = nvmlDeviceGetMemoryInfo(handle, memory ? &it : NULL);
    if (!result)
        *memory =
            (nvmlMemory_v2_t){nvmlMemory_v2, .total = it.total, .free = it.free, .used = it.used};
    return result;
}

/* The struct cannot say that only the memory's figure is unknown. */
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t handle, nvmlUtilization_t *rates)
{
    tk_survey *survey;
    const tk_surveyed_device *device;
    nvmlReturn_t result = find_now(handle, rates, true, &survey, &device);
    if (!result && device->compute_percent == TK_UNKNOWN)
        result = NVML_ERROR_NOT_SUPPORTED;
    if (!result)
        *rates = (nvmlUtilization_t){(unsigned)device->compute_percent,
                                     (unsigned)TK_MAX(device->memory_percent, 0)};
    free(survey);
    return result;
}

/* Fills whichever of the two lists is given. */
static nvmlReturn_t list_processes(nvmlDevice_t handle, unsigned *count, nvmlProcessInfo_v1_t *old,
                                   nvmlProcessInfo_v2_t *current)
{
    if (!count || (*count > 0 && !old && !current))
        return NVML_ERROR_INVALID_ARGUMENT;
    tk_survey *survey;
    const tk_surveyed_device *device;
    nvmlReturn_t result = find_now(handle, count, false, &survey, &device);
    if (!result && !device->knows_processes)
        result = NVML_ERROR_NOT_SUPPORTED;
    unsigned found = 0;
    for (unsigned i = 0; !result && i < survey->process_count; i++) {
        tk_surveyed_process it = survey->processes[i];
        if (it.index != device->index || found++ >= *count)
            continue;
        if (old)
            old[found - 1] = (nvmlProcessInfo_v1_t){it.pid, it.memory_used};
        else
            current[found - 1] =
                (nvmlProcessInfo_v2_t){it.pid, it.memory_used, NO_INSTANCE, NO_INSTANCE};
    }
    free(survey);
    if (result)
        return result;
    bool fits = found <= *count;
    *count = found;
    return fits ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

static nvmlReturn_t list_none(nvmlDevice_t handle, unsigned *count)
{
    nvmlReturn_t result = tk_nvml_find(handle, count, &(const tk_surveyed_device *){NULL});
    if (!result)
        *count = 0;
    return result;
}

/* No program draws through Telekern. */
#define PROCESS_LISTS(suffix, type, old, current)                                           \
    nvmlReturn_t nvmlDeviceGetComputeRunningProcesses##suffix(nvmlDevice_t handle,          \
                                                              unsigned *count, type list[]) \
    {                                                                                       \
        return list_processes(handle, count, old, current);                                 \
    }                                                                                       \
    nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses##suffix(                             \
        nvmlDevice_t handle, unsigned *count, type list[] TK_UNUSED)                        \
    {                                                                                       \
        return list_none(handle, count);                                                    \
    }

PROCESS_LISTS(, nvmlProcessInfo_v1_t, list, NULL)
PROCESS_LISTS(_v2, nvmlProcessInfo_v2_t, NULL, list)
PROCESS_LISTS(_v3, nvmlProcessInfo_v2_t, NULL, list)
