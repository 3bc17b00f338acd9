/* The driver's own side of dropped_work.h. */
#ifndef TK_CLIENT_CUDA_DRIVER_CORE_DROPPED_H
#define TK_CLIENT_CUDA_DRIVER_CORE_DROPPED_H

#include "client/cuda/driver/core/api.h"
#include "client/cuda/dropped_work.h"

static inline CUresult tk_cuda_queued(CUresult result)
{
    if (result)
        tk_cuda_note_unqueued((int)result);
    return result;
}

/* The result of a wait or a query, with any failure that is owed to the program. */
CUresult tk_cuda_waited(CUresult result);

/* Loading alone drops nothing, since a program may try other code. Launching what it lacks does. */
void tk_cuda_note_unloaded(CUresult result);
void tk_cuda_note_missing_function(void);

#endif
