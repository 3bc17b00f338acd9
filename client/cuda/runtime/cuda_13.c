/* What libcudart.so.13 does not share with libcudart.so.12. */
#include "client/cuda/runtime/runtime.h"

const int tk_runtime_version = CUDART_VERSION;

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    _Static_assert(sizeof *properties <= TK_PROPERTIES_SIZE_12, "the larger layout holds both");
    return TK_AFTER_INIT(tk_describe_device(device, TK_LAYOUT_13, properties, sizeof *properties));
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    return TK_AFTER_INIT(tk_describe_pointer(pointer, attributes, sizeof *attributes));
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **dependencies,
                                     const cudaGraphEdgeData **edges, size_t *count)
{
    return tk_describe_capture(stream, status, id, graph, dependencies, edges, count);
}

TK_EXPORTED __typeof__(cudaStreamGetCaptureInfo) cudaStreamGetCaptureInfo_ptsz;
TK_PER_THREAD(cudaError_t, cudaStreamGetCaptureInfo_ptsz,
              (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
               cudaGraph_t *graph, const cudaGraphNode_t **dependencies,
               const cudaGraphEdgeData **edges, size_t *count),
              tk_describe_capture(stream, status, id, graph, dependencies, edges, count))
