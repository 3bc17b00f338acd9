#include "server/daemon/device/nvml.h"

#include <dlfcn.h>
#include <errno.h>
#include <nvml.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"

/* Far more than a GPU has memory for: each context takes hundreds of megabytes. */
#define PROCESS_LIMIT 512

/* By their versioned names, which keep their meaning from one nvml.h to the next. */
#define NVML_CALLS(X)            \
    X(Init_v2)                   \
    X(Shutdown)                  \
    X(SystemGetDriverVersion)    \
    X(DeviceGetHandleByUUID)     \
    X(DeviceGetUtilizationRates) \
    X(DeviceGetMemoryInfo)       \
    X(DeviceGetComputeRunningProcesses_v3)

#define POINTER(name) __typeof__(nvml##name) *(name);
struct tk_nvml {
    void *library;
    char driver_release[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    NVML_CALLS(POINTER)
};

#define ROW(name) {"nvml" #name, offsetof(tk_nvml, name)},
static const struct {
    const char *symbol;
    size_t offset;
} functions[] = {NVML_CALLS(ROW)};

tk_nvml *tk_nvml_open(void)
{
    tk_nvml *nvml = tk_alloc(1, sizeof *nvml);
    nvml->library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    bool complete = nvml->library;
    for (size_t i = 0; complete && i < TK_COUNT(functions); i++) {
        void *function = dlsym(nvml->library, functions[i].symbol);
        memcpy((char *)nvml + functions[i].offset, &function, sizeof function);
        complete = function;
    }
    if (complete && nvml->Init_v2() == NVML_SUCCESS) {
        nvml->SystemGetDriverVersion(nvml->driver_release, sizeof nvml->driver_release);
        return nvml;
    }

    if (nvml->library)
        dlclose(nvml->library);
    free(nvml);
    return NULL;
}

void tk_nvml_close(tk_nvml *nvml)
{
    if (!nvml)
        return;
    nvml->Shutdown();
    dlclose(nvml->library);
    free(nvml);
}

const char *tk_nvml_driver_release(const tk_nvml *nvml)
{
    return nvml->driver_release;
}

/*
 * A process that cannot be identified counts as ours: in a container NVML may give the host's ids,
 * and an idle worker taken for foreign could block its GPU for good. MPS's server is not counted.
 */
static bool is_foreign(unsigned pid)
{
    char *path = tk_format("/proc/%u/comm", pid);
    tk_bytes name = {0};
    tk_file_read(path, TK_KIB, &name, NULL);
    siginfo_t ignored;
    bool exists = pid > 0 && (kill((pid_t)pid, 0) == 0 || errno == EPERM);
    bool foreign = exists && !tk_starts_with(tk_bytes_text(&name), "nvidia-cuda-mps") &&
                   waitid(P_PID, pid, &ignored, WEXITED | WNOHANG | WNOWAIT) != 0;
    tk_bytes_free(&name);
    free(path);
    return foreign;
}

static void count_processes(tk_nvml *nvml, nvmlDevice_t device, tk_gpu_use *use)
{
    nvmlProcessInfo_t processes[PROCESS_LIMIT];
    unsigned count = PROCESS_LIMIT;
    if (nvml->DeviceGetComputeRunningProcesses_v3(device, &count, processes) != NVML_SUCCESS)
        return;
    for (unsigned i = 0; i < count; i++) {
        if (is_foreign(processes[i].pid))
            use->foreign_programs++;
        else if (processes[i].usedGpuMemory != (unsigned long long)NVML_VALUE_NOT_AVAILABLE)
            use->memory_left += processes[i].usedGpuMemory;
    }
}

bool tk_nvml_sample(tk_nvml *nvml, const char *uuid, tk_gpu_use *use)
{
    nvmlDevice_t device = NULL;
    nvmlMemory_t memory = {0};
    nvmlReturn_t result = nvml->DeviceGetHandleByUUID(uuid, &device);
    if (result == NVML_SUCCESS)
        result = nvml->DeviceGetMemoryInfo(device, &memory);

    bool lost = result == NVML_ERROR_GPU_IS_LOST || result == NVML_ERROR_RESET_REQUIRED;
    if (result != NVML_SUCCESS && !lost)
        return false;
    *use = (tk_gpu_use){.memory_left = memory.free, .lost = lost};
    if (lost)
        return true;
    count_processes(nvml, device, use);
    nvmlUtilization_t rates = {0};
    use->has_utilization = nvml->DeviceGetUtilizationRates(device, &rates) == NVML_SUCCESS;
    use->compute_percent = rates.gpu;
    use->memory_percent = rates.memory;
    return true;
}
