/* <<<...>>> and the calls that launch. */
#include <limits.h>

#include "client/cuda/dropped_work.h"
#include "client/cuda/runtime/generated_code.h"

/* A launch's arguments are evaluated after its configuration, and may launch kernels themselves. */
#define NESTING_LIMIT 16

static _Thread_local struct {
    size_t count;
    cudaLaunchConfig_t items[NESTING_LIMIT];
} pending;

static bool fits(dim3 shape, CUdevice_attribute x_limit, CUdevice device)
{
    const unsigned sizes[] = {shape.x, shape.y, shape.z};
    for (unsigned i = 0; i < TK_COUNT(sizes); i++) {
        int limit = 0;
        cuDeviceGetAttribute(&limit, x_limit + i, device);
        if (sizes[i] == 0 || sizes[i] > (unsigned)limit)
            return false;
    }
    return true;
}

/* The driver has one code for a bad shape and for a bad argument; the runtime has two. */
static bool is_shape_valid(dim3 grid, dim3 block)
{
    CUdevice device = 0;
    int threads = 0;
    cuCtxGetDevice(&device);
    cuDeviceGetAttribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device);
    return fits(grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, device) &&
           fits(block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, device) &&
           block.x * block.y * block.z <= (unsigned)threads;
}

static int launch(CUfunction kernel, const cudaLaunchConfig_t *config, void **values)
{
    dim3 grid = config->gridDim;
    dim3 block = config->blockDim;
    CUlaunchConfig own = {
        grid.x,
        grid.y,
        grid.z,
        block.x,
        block.y,
        block.z,
        (unsigned)TK_MIN(config->dynamicSmemBytes, UINT_MAX),
        tk_stream_of(config->stream),
        (CUlaunchAttribute *)config->attrs,
        config->numAttrs,
    };
    CUresult result = cuLaunchKernelEx(&own, kernel, values, NULL);
    if (result == CUDA_ERROR_INVALID_VALUE && !is_shape_valid(grid, block))
        return cudaErrorInvalidConfiguration;
    return (int)result;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function,
                                void **values)
{
    CUfunction kernel;
    if (!config)
        return tk_note(cudaErrorInvalidValue);
    return TK_IN_CONTEXT(tk_cuda_note_unqueued(tk_kernel_of(function, &kernel))
                             ?: launch(kernel, config, values));
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **values,
                             size_t shared_size, cudaStream_t stream)
{
    cudaLaunchConfig_t config = {grid, block, shared_size, stream, NULL, 0};
    return cudaLaunchKernelExC(&config, function, values);
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block, void **values,
                                        size_t shared_size, cudaStream_t stream)
{
    cudaLaunchAttribute together = {.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
    cudaLaunchConfig_t config = {grid, block, shared_size, stream, &together, 1};
    return cudaLaunchKernelExC(&config, function, values);
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_size, CUstream stream)
{
    if (pending.count == NESTING_LIMIT) {
        tk_cuda_say("launches may be nested %d deep in each other's arguments", NESTING_LIMIT);
        return tk_note(cudaErrorInvalidConfiguration);
    }
    pending.items[pending.count++] =
        (cudaLaunchConfig_t){grid, block, shared_size, stream, NULL, 0};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_size,
                                       CUstream *stream)
{
    if (pending.count == 0)
        return tk_note(cudaErrorMissingConfiguration);
    const cudaLaunchConfig_t *config = &pending.items[--pending.count];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared_size = config->dynamicSmemBytes;
    *stream = config->stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(tk_entity **kernel, const void *stub)
{
    *kernel = tk_entity_find(stub);
    return *kernel ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

cudaError_t __cudaLaunchKernel(tk_entity *kernel, dim3 grid, dim3 block, void **values,
                               size_t shared_size, CUstream stream)
{
    CUfunction found;
    cudaLaunchConfig_t config = {grid, block, shared_size, stream, NULL, 0};
    return TK_IN_CONTEXT(tk_cuda_note_unqueued(tk_kernel_of_entity(kernel, &found))
                             ?: launch(found, &config, values));
}

cudaError_t __cudaLaunchKernel_ptsz(tk_entity *kernel, dim3 grid, dim3 block, void **values,
                                    size_t shared_size, CUstream stream)
{
    return __cudaLaunchKernel(kernel, grid, block, values, shared_size,
                              stream ? stream : CU_STREAM_PER_THREAD);
}

/* NOLINTEND(bugprone-reserved-identifier) */
