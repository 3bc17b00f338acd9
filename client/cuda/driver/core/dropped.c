#include "client/cuda/driver/core/dropped.h"

#include <string.h>

/* One thread may launch and another wait, and a third's wait must not hide it from the first. */
static _Atomic CUresult owed_to_any_thread;
static _Thread_local CUresult owed_to_this_thread;

static _Atomic CUresult load_failure;

/* Other results are for the program's own mistakes, or end the session and so fail every call. */
static bool is_telekerns_failure(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_OUT_OF_MEMORY:
    case CUDA_ERROR_OPERATING_SYSTEM:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_UNKNOWN:
        return true;
    default:
        return false;
    }
}

int tk_cuda_note_unqueued(int result)
{
    if (is_telekerns_failure((CUresult)result))
        owed_to_any_thread = owed_to_this_thread = (CUresult)result;
    return result;
}

/* By its name, so that this holds for functions of a later CUDA too. */
static bool queues_work(const char *function)
{
    static const char *const verbs[] = {"Launch",     "Memcpy",     "Memset",         "Decompress",
                                        "WriteValue", "BatchMemOp", "SignalExternal", "WaitValue"};
    if (strstr(function, "Node"))
        return false; /* it only describes work */
    for (size_t i = 0; i < TK_COUNT(verbs); i++) {
        if (strstr(function, verbs[i]))
            return true;
    }
    return false;
}

void tk_cuda_note_refused(const char *function)
{
    if (queues_work(function))
        tk_cuda_note_unqueued(CUDA_ERROR_NOT_SUPPORTED);
}

void tk_cuda_note_unloaded(CUresult result)
{
    load_failure = result;
}

void tk_cuda_note_missing_function(void)
{
    tk_cuda_note_unqueued((int)load_failure);
}

CUresult tk_cuda_waited(CUresult result)
{
    if (result == CUDA_ERROR_NOT_READY || !(owed_to_this_thread || owed_to_any_thread))
        return result;
    CUresult any = atomic_exchange(&owed_to_any_thread, CUDA_SUCCESS);
    CUresult owed = owed_to_this_thread ? owed_to_this_thread : any;
    owed_to_this_thread = CUDA_SUCCESS;
    return result ? result : owed;
}
