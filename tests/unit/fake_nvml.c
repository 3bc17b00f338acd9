#include "tests/unit/fake_nvml.h"

#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop
#include <stdio.h>
#include <string.h>

fake_gpu *fake_nvml_gpus(void)
{
    static fake_gpu gpus[2];
    return gpus;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    snprintf(version, length, "595.45.04");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    const fake_gpu *gpu = (fake_gpu *)device;
    if (gpu != fake_nvml_gpus())
        return NVML_ERROR_NOT_SUPPORTED;
    *utilization = (nvmlUtilization_t){gpu->busy_percent, gpu->busy_percent / 2};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    bool slice = strcmp(uuid, "MIG-1") == 0;
    *device = (nvmlDevice_t)&fake_nvml_gpus()[slice];
    return slice || strcmp(uuid, "GPU-0") == 0 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    const fake_gpu *gpu = (fake_gpu *)device;
    memory->free = gpu->free_memory;
    return gpu->lost ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos)
{
    const fake_gpu *gpu = (fake_gpu *)device;
    infos[0] = (nvmlProcessInfo_t){.pid = gpu->pid, .usedGpuMemory = gpu->pid_memory};
    *infoCount = gpu->pid != 0;
    return NVML_SUCCESS;
}
