/* Finding devices, and what never changes about them. */
#include <stdio.h>
#include <string.h>

#include "client/cuda/nvml/library.h"

/* The body of a query. `value` may use `device`. */
#define ANSWER(handle, output, value)                            \
    const tk_surveyed_device *device;                            \
    nvmlReturn_t result = tk_nvml_find(handle, output, &device); \
    if (!result)                                                 \
        *(output) = (value);                                     \
    return result

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    const tk_survey *survey;
    nvmlReturn_t result = count ? tk_nvml_enter(&survey) : NVML_ERROR_INVALID_ARGUMENT;
    if (!result)
        *count = survey->devices[survey->device_count - 1].index + 1;
    return result;
}

static nvmlReturn_t hand_out(const tk_surveyed_device *device, nvmlReturn_t if_absent,
                             nvmlDevice_t *handle)
{
    if (!handle || !device)
        return handle ? if_absent : NVML_ERROR_INVALID_ARGUMENT;
    *handle = (nvmlDevice_t)device;
    return NVML_SUCCESS;
}

/* A gap in the numbers is a GPU that the server may not use. */
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *handle)
{
    const tk_survey *survey;
    unsigned count = 0;
    return tk_nvml_enter(&survey)
               ?: nvmlDeviceGetCount_v2(&count)
               ?: hand_out(tk_survey_find_index(survey, index),
                           index < count ? NVML_ERROR_NO_PERMISSION : NVML_ERROR_INVALID_ARGUMENT,
                           handle);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *handle)
{
    const tk_survey *survey;
    nvmlReturn_t result = uuid ? tk_nvml_enter(&survey) : NVML_ERROR_INVALID_ARGUMENT;
    return result ?: hand_out(tk_survey_find_uuid(survey, uuid), NVML_ERROR_NOT_FOUND, handle);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *handle)
{
    const tk_survey *survey;
    nvmlReturn_t result = id ? tk_nvml_enter(&survey) : NVML_ERROR_INVALID_ARGUMENT;
    return result ?: hand_out(tk_survey_find_pci_id(survey, id), NVML_ERROR_NOT_FOUND, handle);
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count)
{
    return nvmlDeviceGetCount_v2(count);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *handle)
{
    return nvmlDeviceGetHandleByIndex_v2(index, handle);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *id, nvmlDevice_t *handle)
{
    return nvmlDeviceGetHandleByPciBusId_v2(id, handle);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t handle, char *name, unsigned size)
{
    const tk_surveyed_device *device;
    return tk_nvml_find(handle, name, &device) ?: tk_nvml_copy_text(device->name, name, size);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t handle, char *uuid, unsigned size)
{
    const tk_surveyed_device *device;
    return tk_nvml_find(handle, uuid, &device) ?: tk_nvml_copy_text(device->uuid, uuid, size);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t handle, unsigned *index)
{
    ANSWER(handle, index, device->index);
}

/* Programs share a device through the server, whatever its own mode. */
nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t handle, nvmlComputeMode_t *mode)
{
    ANSWER(handle, mode, NVML_COMPUTEMODE_DEFAULT);
}

/* A MIG instance is shown as a device of its own, with no parent to ask about. */
nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t handle, unsigned *is_instance)
{
    ANSWER(handle, is_instance, false);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t handle, int *major, int *minor)
{
    const tk_surveyed_device *device;
    nvmlReturn_t result = tk_nvml_find(handle, major ? minor : NULL, &device);
    if (!result) {
        *major = (int)device->major;
        *minor = (int)device->minor;
    }
    return result;
}

static nvmlReturn_t answer_if_known(unsigned value, unsigned *output)
{
    if (value)
        *output = value;
    return value ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMemoryBusWidth(nvmlDevice_t handle, unsigned *width)
{
    const tk_surveyed_device *device;
    return tk_nvml_find(handle, width, &device) ?: answer_if_known(device->memory_bus_width, width);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t handle, nvmlClockType_t type, unsigned *mhz)
{
    const tk_surveyed_device *device;
    nvmlReturn_t result = tk_nvml_find(handle, mhz, &device);
    if (result || type >= NVML_CLOCK_COUNT)
        return result ? result : NVML_ERROR_INVALID_ARGUMENT;
    const unsigned clocks[NVML_CLOCK_COUNT] = {[NVML_CLOCK_GRAPHICS] = device->clock_mhz,
                                               [NVML_CLOCK_SM] = device->clock_mhz,
                                               [NVML_CLOCK_MEM] = device->memory_clock_mhz};
    return answer_if_known(clocks[type], mhz);
}

/* Earlier versions' structs end before the longer id. */
static nvmlReturn_t describe_pci(nvmlDevice_t handle, nvmlPciInfo_t *pci, size_t size)
{
    const tk_surveyed_device *device;
    nvmlReturn_t result = tk_nvml_find(handle, pci, &device);
    if (result)
        return result;
    nvmlPciInfo_t all = {
        .domain = device->pci_domain,
        .bus = device->pci_bus,
        .device = device->pci_device,
        .pciDeviceId = device->pci_device_id,
        .pciSubSystemId = device->pci_subsystem_id,
    };
    snprintf(all.busIdLegacy, sizeof all.busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT,
             all.domain & UINT16_MAX, all.bus & UINT8_MAX, all.device & UINT8_MAX);
    snprintf(all.busId, sizeof all.busId, "%s", tk_surveyed_pci_id(device).text);
    memcpy(pci, &all, size);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t handle, nvmlPciInfo_t *pci)
{
    return describe_pci(handle, pci, sizeof *pci);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v2(nvmlDevice_t handle, nvmlPciInfo_t *pci)
{
    return describe_pci(handle, pci, offsetof(nvmlPciInfo_t, busId));
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t handle, nvmlPciInfo_t *pci)
{
    return nvmlDeviceGetPciInfo_v2(handle, pci);
}

/* The server does not tell a device's PCI class, and 0 stands for none. */
nvmlReturn_t nvmlDeviceGetPciInfoExt(nvmlDevice_t handle, nvmlPciInfoExt_t *pci)
{
    nvmlPciInfo_t it;
    nvmlReturn_t result = nvmlDeviceGetPciInfo_v3(handle, pci ? &it : NULL);
    if (result || pci->version != nvmlPciInfoExt_v1)
        return result ? result : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    *pci = (nvmlPciInfoExt_t){pci->version, it.domain,      it.bus,
                              it.device,    it.pciDeviceId, .pciSubSystemId = it.pciSubSystemId};
    memcpy(pci->busId, it.busId, sizeof it.busId);
    return NVML_SUCCESS;
}
