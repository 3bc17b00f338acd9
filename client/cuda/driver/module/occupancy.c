/* Occupancy by NVIDIA's own calculator, from the device's attributes: no round trip. */
#include <cuda_occupancy.h>

#include "client/cuda/driver/module/libraries.h"

typedef struct model {
    cudaOccDeviceProp device;
    cudaOccFuncAttributes function;
    cudaOccDeviceState state;
} model;

static cudaOccDeviceProp describe_device(const tk_cuda_device *device)
{
#define ITS(name) tk_cuda_attribute(device, CU_DEVICE_ATTRIBUTE_##name)
    return (cudaOccDeviceProp){
        .computeMajor = ITS(COMPUTE_CAPABILITY_MAJOR),
        .computeMinor = ITS(COMPUTE_CAPABILITY_MINOR),
        .maxThreadsPerBlock = ITS(MAX_THREADS_PER_BLOCK),
        .maxThreadsPerMultiprocessor = ITS(MAX_THREADS_PER_MULTIPROCESSOR),
        .regsPerBlock = ITS(MAX_REGISTERS_PER_BLOCK),
        .regsPerMultiprocessor = ITS(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .warpSize = ITS(WARP_SIZE),
        .sharedMemPerBlock = (size_t)ITS(MAX_SHARED_MEMORY_PER_BLOCK),
        .sharedMemPerMultiprocessor = (size_t)ITS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .numSms = ITS(MULTIPROCESSOR_COUNT),
        .sharedMemPerBlockOptin = (size_t)ITS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .reservedSharedMemPerBlock = (size_t)ITS(RESERVED_SHARED_MEMORY_PER_BLOCK),
    };
}

static CUresult build_model(CUfunction function, model *made)
{
    CUresult result = tk_function_find(&function, NULL);
    if (result)
        return result;
    *made = (model){
        .device = describe_device(function->context->device),
        .function = {.maxThreadsPerBlock = (int)function->max_threads,
                     .numRegs = (int)function->registers,
                     .sharedSizeBytes = function->info->shared_size,
                     .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                     .maxDynamicSharedSizeBytes = (size_t)function->max_dynamic_shared,
                     .numBlockBarriers = 1},
        .state = {.carveoutConfig = function->carveout},
    };
    return CUDA_SUCCESS;
}

static CUresult result_of(cudaOccError error)
{
    if (error == CUDA_OCC_ERROR_UNKNOWN_DEVICE)
        return tk_cuda_refuse("occupancy on a GPU newer than the toolkit that built Telekern");
    return error == CUDA_OCC_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_size)
{
    model it;
    cudaOccResult occupancy = {0};
    CUresult result = build_model(function, &it);
    if (!result)
        result = result_of(cudaOccMaxActiveBlocksPerMultiprocessor(
            &occupancy, &it.device, &it.function, &it.state, threads, shared_size));
    return tk_cuda_answer(result, blocks, occupancy.activeBlocksPerMultiprocessor);
}

CUresult cuOccupancyMaxPotentialBlockSize(int *blocks, int *threads, CUfunction function,
                                          CUoccupancyB2DSize shared_for, size_t shared_size,
                                          int thread_limit)
{
    model it;
    CUresult result = build_model(function, &it);
    if (result || !blocks || !threads || thread_limit < 0)
        return result ? result : CUDA_ERROR_INVALID_VALUE;
    if (thread_limit > 0)
        it.function.maxThreadsPerBlock = TK_MIN(it.function.maxThreadsPerBlock, thread_limit);
    return result_of(cudaOccMaxPotentialOccupancyBlockSize(
        blocks, threads, &it.device, &it.function, &it.state, shared_for, shared_size));
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *shared_size, CUfunction function,
                                                 int blocks, int threads)
{
    model it;
    CUresult result = build_model(function, &it);
    if (result || !shared_size)
        return result ? result : CUDA_ERROR_INVALID_VALUE;
    return result_of(cudaOccAvailableDynamicSMemPerBlock(shared_size, &it.device, &it.function,
                                                         &it.state, blocks, threads));
}

/* The one flag concerns the caching of global loads on Maxwell. */
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function,
                                                              int threads, size_t shared_size,
                                                              unsigned flags)
{
    if (flags > CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)
        return CUDA_ERROR_INVALID_VALUE;
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_size);
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *blocks, int *threads, CUfunction function,
                                                   CUoccupancyB2DSize shared_for,
                                                   size_t shared_size, int thread_limit,
                                                   unsigned flags)
{
    if (flags > CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)
        return CUDA_ERROR_INVALID_VALUE;
    return cuOccupancyMaxPotentialBlockSize(blocks, threads, function, shared_for, shared_size,
                                            thread_limit);
}
