/*
 * What libcudart.so.12 does not share with libcudart.so.13. The headers are CUDA 13's, so these
 * functions declare themselves; the tests hold them against those of CUDA 12.
 */
#include "client/cuda/runtime/runtime.h"

/* Exported as `symbol`, whatever the headers say of that name. */
#define OF_12(symbol, parameters)                                       \
    TK_EXPORTED cudaError_t symbol##_of_12 parameters __asm__(#symbol); \
    cudaError_t symbol##_of_12 parameters

/* The same, with its form for per-thread default streams. */
#define WITH_STREAM(symbol, parameters, call)                                       \
    OF_12(symbol, parameters)                                                       \
    {                                                                               \
        return call;                                                                \
    }                                                                               \
    TK_EXPORTED cudaError_t symbol##_own_of_12 parameters __asm__(#symbol "_ptsz"); \
    TK_PER_THREAD(cudaError_t, symbol##_own_of_12, parameters, call)

/* The fields that CUDA 11 had, with which CUDA 12's struct starts. */
#define PROPERTIES_SIZE_11 728

/* Up to the reserved space that CUDA 13 added. */
#define POINTER_ATTRIBUTES_SIZE 24

/* The last of CUDA 12. */
const int tk_runtime_version = 12090;

OF_12(cudaGetDeviceProperties_v2, (void *properties, int device))
{
    return TK_AFTER_INIT(
        tk_describe_device(device, TK_LAYOUT_12, properties, TK_PROPERTIES_SIZE_12));
}

/* The headers rename every call of this, so a caller has found it by name, with a struct of its
 * own making. */
OF_12(cudaGetDeviceProperties, (void *properties, int device))
{
    return TK_AFTER_INIT(tk_describe_device(device, TK_LAYOUT_12, properties, PROPERTIES_SIZE_11));
}

OF_12(cudaPointerGetAttributes, (void *attributes, const void *pointer))
{
    return TK_AFTER_INIT(tk_describe_pointer(pointer, attributes, POINTER_ATTRIBUTES_SIZE));
}

WITH_STREAM(cudaStreamGetCaptureInfo,
            (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id),
            tk_describe_capture(stream, status, id, NULL, NULL, NULL, NULL))

WITH_STREAM(cudaStreamGetCaptureInfo_v2,
            (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
             cudaGraph_t *graph, const cudaGraphNode_t **dependencies, size_t *count),
            tk_describe_capture(stream, status, id, graph, dependencies, NULL, count))

WITH_STREAM(cudaStreamGetCaptureInfo_v3,
            (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
             cudaGraph_t *graph, const cudaGraphNode_t **dependencies,
             const cudaGraphEdgeData **edges, size_t *count),
            tk_describe_capture(stream, status, id, graph, dependencies, edges, count))

#define RENAMED(symbol, parameters, call) \
    OF_12(symbol, parameters)             \
    {                                     \
        return call;                      \
    }

/* clang-format off */
RENAMED(cudaEventElapsedTime_v2, (float *length, cudaEvent_t start, cudaEvent_t end),
        cudaEventElapsedTime(length, start, end))
RENAMED(cudaThreadExit, (void), cudaDeviceReset())
RENAMED(cudaThreadSynchronize, (void), cudaDeviceSynchronize())
RENAMED(cudaThreadGetLimit, (size_t *value, enum cudaLimit limit), cudaDeviceGetLimit(value, limit))
RENAMED(cudaThreadSetLimit, (enum cudaLimit limit, size_t value), cudaDeviceSetLimit(limit, value))
RENAMED(cudaThreadGetCacheConfig, (enum cudaFuncCache *config), cudaDeviceGetCacheConfig(config))
RENAMED(cudaThreadSetCacheConfig, (enum cudaFuncCache config), cudaDeviceSetCacheConfig(config))
/* clang-format on */

/* These converted to and from float, for devices without doubles. */
OF_12(cudaSetDoubleForDevice, (double *value TK_UNUSED))
{
    return cudaSuccess;
}

OF_12(cudaSetDoubleForHost, (double *value TK_UNUSED))
{
    return cudaSuccess;
}
