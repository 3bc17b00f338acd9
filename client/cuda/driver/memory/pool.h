/* Pools for stream-ordered allocation. They keep nothing back, so they only count. */
#ifndef TK_CLIENT_CUDA_DRIVER_MEMORY_POOL_H
#define TK_CLIENT_CUDA_DRIVER_MEMORY_POOL_H

#include "client/cuda/driver/core/device.h"

/* The one that cuMemAllocAsync uses. */
CUmemoryPool tk_pool_of(tk_cuda_device *device);

/* NULL for what is no pool. */
tk_cuda_device *tk_pool_device(CUmemoryPool pool);

bool tk_pool_has_room(CUmemoryPool pool, size_t size);
void tk_pool_count(CUmemoryPool pool, int64_t change);

#endif
