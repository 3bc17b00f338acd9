#include "client/cuda/driver/memory/pool.h"

#include "client/cuda/driver/core/handles.h"

/* One that is destroyed keeps its memory, since its allocations may outlive it. */
struct CUmemPoolHandle_st {
    tk_tag tag;
    tk_cuda_device *device;
    size_t max_size;                  /* 0 for no limit */
    _Atomic CUmemoryPool replacement; /* of a default pool, as the device's current one */
    _Atomic uint64_t settings[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
};

static struct CUmemPoolHandle_st *default_pools; /* by device */

static void initialise(CUmemoryPool pool, tk_cuda_device *device)
{
    pool->tag = TK_TAG_POOL;
    pool->device = device;
    for (int policy = 1; policy < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; policy++)
        pool->settings[policy] = true;
}

static void create_default_pools(void)
{
    default_pools = tk_alloc((size_t)tk_cuda_process.device_count, sizeof *default_pools);
    for (int i = 0; i < tk_cuda_process.device_count; i++)
        initialise(&default_pools[i], &tk_cuda_process.devices[i]);
}

static CUmemoryPool default_pool(const tk_cuda_device *device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_default_pools);
    return &default_pools[device->ordinal];
}

CUmemoryPool tk_pool_of(tk_cuda_device *device)
{
    CUmemoryPool chosen = default_pool(device)->replacement;
    return tk_pool_device(chosen) ? chosen : default_pool(device);
}

tk_cuda_device *tk_pool_device(CUmemoryPool pool)
{
    return tk_has_tag(pool, TK_TAG_POOL) ? pool->device : NULL;
}

bool tk_pool_has_room(CUmemoryPool pool, size_t size)
{
    uint64_t used = pool->settings[CU_MEMPOOL_ATTR_USED_MEM_CURRENT];
    return !pool->max_size || size <= pool->max_size - TK_MIN(used, pool->max_size);
}

void tk_pool_count(CUmemoryPool pool, int64_t change)
{
    _Atomic uint64_t *settings = pool->settings;
    pool->device->pooled += (uint64_t)change;
    uint64_t now = settings[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] += (uint64_t)change;
    settings[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = now;
    if (now > settings[CU_MEMPOOL_ATTR_USED_MEM_HIGH])
        settings[CU_MEMPOOL_ATTR_USED_MEM_HIGH] = now;
    if (now > settings[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH])
        settings[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = now;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice ordinal)
{
    tk_cuda_device *device;
    CUresult result = tk_cuda_device_find(ordinal, &device);
    return tk_cuda_answer(result, pool, default_pool(device));
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice ordinal)
{
    tk_cuda_device *device;
    CUresult result = tk_cuda_device_find(ordinal, &device);
    return tk_cuda_answer(result, pool, tk_pool_of(device));
}

CUresult cuDeviceSetMemPool(CUdevice ordinal, CUmemoryPool pool)
{
    tk_cuda_device *device;
    CUresult result = tk_cuda_device_find(ordinal, &device);
    if (result || !tk_has_tag(pool, TK_TAG_POOL) || pool->device != device)
        return result ? result : CUDA_ERROR_INVALID_VALUE;
    default_pool(device)->replacement = pool;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *wanted)
{
    CUresult result = tk_cuda_ready();
    if (result || !pool || !wanted || !wanted->allocType || !wanted->location.type)
        return result ? result : CUDA_ERROR_INVALID_VALUE;
    if (wanted->allocType != CU_MEM_ALLOCATION_TYPE_PINNED || wanted->handleTypes ||
        wanted->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return tk_cuda_refuse("cuMemPoolCreate for host, managed or shareable memory");
    tk_cuda_device *device;
    if (tk_cuda_device_find(wanted->location.id, &device))
        return CUDA_ERROR_INVALID_VALUE;
    *pool = tk_alloc(1, sizeof **pool);
    initialise(*pool, device);
    (*pool)->max_size = wanted->maxSize;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    if (!tk_pool_device(pool) || pool == default_pool(pool->device))
        return CUDA_ERROR_INVALID_VALUE;
    pool->tag = TK_TAG_NONE;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t size TK_UNUSED)
{
    return tk_has_tag(pool, TK_TAG_POOL) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* There is no peer access, so only its own device can reach it. */
CUresult cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool pool, CUmemLocation *location)
{
    tk_cuda_device *device;
    if (!tk_pool_device(pool) || !location || location->type != CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = tk_cuda_device_find(location->id, &device);
    return tk_cuda_answer(result, flags,
                          device == pool->device ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                                 : CU_MEM_ACCESS_FLAGS_PROT_NONE);
}

static bool is_setting(CUmemoryPool pool, CUmemPool_attribute which, const void *value)
{
    return tk_has_tag(pool, TK_TAG_POOL) && value && which > 0 && which < TK_COUNT(pool->settings);
}

/* The policies on reuse are ints; from the threshold on they are sizes. */
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void *value)
{
    if (!is_setting(pool, which, value))
        return CUDA_ERROR_INVALID_VALUE;
    if (which < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(int *)value = (int)pool->settings[which];
    else
        *(cuuint64_t *)value = pool->settings[which];
    return CUDA_SUCCESS;
}

/* Of the counts, only the high marks can be set, and only to 0, which resets them. */
static bool can_set(CUmemPool_attribute which, const void *value)
{
    if (which == CU_MEMPOOL_ATTR_USED_MEM_HIGH || which == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
        return *(const cuuint64_t *)value == 0;
    return which <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void *value)
{
    if (!is_setting(pool, which, value) || !can_set(which, value))
        return CUDA_ERROR_INVALID_VALUE;
    pool->settings[which] =
        which < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? *(int *)value != 0 : *(cuuint64_t *)value;
    tk_pool_count(pool, 0);
    return CUDA_SUCCESS;
}
