/* Streams and events. Most of their functions are in aliases.txt. */
#include "client/cuda/runtime/runtime.h"

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return TK_IN_CONTEXT(cuStreamCreate(stream, CU_STREAM_DEFAULT));
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return TK_IN_CONTEXT(cuEventCreate(event, CU_EVENT_DEFAULT));
}

cudaError_t tk_describe_capture(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                unsigned long long *id, cudaGraph_t *graph,
                                const cudaGraphNode_t **dependencies,
                                const cudaGraphEdgeData **edges, size_t *count)
{
    return TK_IN_CONTEXT(cuStreamGetCaptureInfo(
        tk_stream_of(stream), (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph,
        dependencies, (const CUgraphEdgeData **)edges, count));
}
