// NVML, held against what CUDA says of the same devices.
#include <nvml.h>
#include <sys/wait.h>

#include <cstring>
#include <vector>

#include "helpers.cuh"

const size_t HELD = 96 << 20;

static nvmlDevice_t start()
{
    nvmlDevice_t device;
    OK(nvmlInit());
    OK(nvmlDeviceGetHandleByIndex(0, &device));
    return device;
}

CASE(agrees_with_cuda)
{
    unsigned count;
    int cuda_count, version, cuda_version;
    start();
    OK(nvmlDeviceGetCount(&count));
    OK(nvmlSystemGetCudaDriverVersion(&version));
    OK(cudaGetDeviceCount(&cuda_count));
    OK(cudaDriverGetVersion(&cuda_version));
    EXPECT((int)count == cuda_count && version == cuda_version);

    for (int i = 0; i < cuda_count; i++) {
        cudaDeviceProp it;
        char text[96] = "GPU-", bus_id[16];
        OK(cudaGetDeviceProperties(&it, i));
        OK(cudaDeviceGetPCIBusId(bus_id, sizeof bus_id, i));
        for (int k = 0; k < 16; k++)
            sprintf(text + strlen(text), k > 3 && k < 11 && k % 2 == 0 ? "-%02hhx" : "%02hhx",
                    it.uuid.bytes[k]);

        nvmlDevice_t device, again;
        nvmlMemory_v2_t memory = {nvmlMemory_v2};
        nvmlPciInfo_t pci;
        unsigned index;
        int major, minor;
        OK(nvmlDeviceGetHandleByUUID(text, &device));
        OK(nvmlDeviceGetIndex(device, &index));
        OK(nvmlDeviceGetHandleByIndex(index, &again));
        EXPECT(again == device);
        OK(nvmlDeviceGetName(device, text, sizeof text));
        OK(nvmlDeviceGetMemoryInfo_v2(device, &memory));
        OK(nvmlDeviceGetCudaComputeCapability(device, &major, &minor));
        EXPECT(!strcmp(text, it.name) && memory.total == it.totalGlobalMem);
        EXPECT(major == it.major && minor == it.minor);
        OK(nvmlDeviceGetHandleByPciBusId(bus_id, &again));
        OK(nvmlDeviceGetPciInfo(again, &pci));
        EXPECT((int)pci.bus == it.pciBusID && !strcasecmp(pci.busIdLegacy, bus_id));
    }
}

CASE(mistakes)
{
    unsigned number;
    char text[4];
    RETURNS(NVML_ERROR_UNINITIALIZED, nvmlDeviceGetCount(&number));
    start();
    nvmlDevice_t device = start(), other;
    RETURNS(NVML_ERROR_INVALID_ARGUMENT, nvmlDeviceGetHandleByIndex(999, &other));
    RETURNS(NVML_ERROR_NOT_FOUND, nvmlDeviceGetHandleByUUID("GPU-0", &other));
    RETURNS(NVML_ERROR_NOT_FOUND, nvmlDeviceGetHandleByPciBusId("0000:fe:00.0", &other));
    RETURNS(NVML_ERROR_INVALID_ARGUMENT, nvmlDeviceGetIndex((nvmlDevice_t)text, &number));
    RETURNS(NVML_ERROR_INVALID_ARGUMENT, nvmlDeviceGetMemoryInfo(device, nullptr));
    RETURNS(NVML_ERROR_INSUFFICIENT_SIZE, nvmlDeviceGetUUID(device, text, sizeof text));
    nvmlMemory_v2_t memory = {};
    RETURNS(NVML_ERROR_ARGUMENT_VERSION_MISMATCH, nvmlDeviceGetMemoryInfo_v2(device, &memory));
    OK(nvmlShutdown());
    RETURNS(NVML_ERROR_NOT_SUPPORTED, nvmlDeviceGetPowerUsage(device, &number));
    OK(nvmlShutdown());
    RETURNS(NVML_ERROR_UNINITIALIZED, nvmlDeviceGetIndex(device, &number));
    RETURNS(NVML_ERROR_UNINITIALIZED, nvmlShutdown());
}

// That is why frameworks count devices with NVML.
CASE(a_child_may_still_use_cuda)
{
    nvmlMemory_t memory;
    nvmlDevice_t device = start();
    OK(nvmlDeviceGetMemoryInfo(device, &memory));
    if (fork() == 0)
        exit(fetch(cell(9)) != 9 || nvmlDeviceGetMemoryInfo(device, &memory));
    int status = -1;
    wait(&status);
    OK(status);
    EXPECT(wait(nullptr) == -1);
}

// It prints its id, and then runs its argument.
CASE(memory_and_processes)
{
    nvmlDevice_t device = start();
    nvmlMemory_t memory;
    nvmlProcessInfo_t process;
    unsigned count = 0;
    OK(nvmlDeviceGetMemoryInfo(device, &memory));
    OK(nvmlDeviceGetComputeRunningProcesses(device, &count, nullptr));
    EXPECT(memory.used == 0 && count == 0);

    void *held;
    OK(cudaMalloc(&held, HELD));
    OK(cudaDeviceSynchronize());
    OK(nvmlDeviceGetMemoryInfo(device, &memory));
    EXPECT(memory.used >= HELD && memory.used + memory.free == memory.total);
    RETURNS(NVML_ERROR_INSUFFICIENT_SIZE, nvmlDeviceGetComputeRunningProcesses(device, &count, nullptr));
    EXPECT(count == 1);
    OK(nvmlDeviceGetComputeRunningProcesses(device, &count, &process));
    EXPECT((int)process.pid == getpid() && process.usedGpuMemory == memory.used);
    printf("%d %llu\n", getpid(), memory.used >> 20);
    fflush(stdout);
    OK(system(arguments[0]));
}

__global__ void spin(volatile int *stop)
{
    while (!*stop) {
    }
}

// However little of the machine it gets, the figure has to rise, and to fall again.
CASE(utilization)
{
    nvmlDevice_t device = start();
    nvmlUtilization_t rates;
    OK(nvmlDeviceGetUtilizationRates(device, &rates));
    EXPECT(rates.gpu == 0);
    int *stop;
    OK(cudaMallocHost(&stop, sizeof *stop));
    *stop = 0;
    spin<<<256, 1>>>(stop);
    while (rates.gpu == 0)
        OK(nvmlDeviceGetUtilizationRates(device, &rates));
    EXPECT(rates.gpu <= 100);
    *stop = 1;
    OK(cudaDeviceSynchronize());
    while (rates.gpu > 0)
        OK(nvmlDeviceGetUtilizationRates(device, &rates));
}

CASE(lists_indices)
{
    unsigned count;
    nvmlDevice_t device;
    OK(nvmlInit());
    OK(nvmlDeviceGetCount(&count));
    for (unsigned i = 0; i < count; i++)
        printf("%s\n", nvmlErrorString(nvmlDeviceGetHandleByIndex(i, &device)));
}
