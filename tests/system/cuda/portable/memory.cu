// Allocating, pinning and asking about memory, by cuda.h and cuda_runtime_api.h.
#include <sys/mman.h>

#include "../helpers.cuh"

static const size_t page = getpagesize();

static char *pages(size_t count, int access = PROT_READ | PROT_WRITE)
{
    return (char *)mmap(nullptr, count * page, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

template <typename T> static T attribute(CUpointer_attribute which, const void *pointer)
{
    T value{};
    OK(cuPointerGetAttribute(&value, which, (CUdeviceptr)pointer));
    return value;
}

CASE(sizes)
{
    void *memory;
    CUdeviceptr address;
    size_t pitch, unused, total;
    RETURNS(cudaErrorMemoryAllocation, cudaMalloc(&memory, SIZE_MAX));
    INVALID(cudaMallocPitch(&memory, &pitch, SIZE_MAX, 1));
    RETURNS(cudaErrorMemoryAllocation, cudaMallocPitch(&memory, &pitch, 1, SIZE_MAX));
    INVALID(cuMemAlloc(&address, 0));
    INVALID(cuMemAllocPitch(&address, &pitch, 0, 1, 4));
    INVALID(cuMemAllocPitch(&address, &pitch, 1, 1, 12));
    OK(cuMemHostAlloc(&memory, 0, 0));
    OK(cudaMemGetInfo(&unused, &total));
    EXPECT(unused > 0 && unused <= total);
}

CASE(each_kind_has_its_own_free)
{
    char *device = (char *)cell(), *own = pages(2), *pinned;
    OK(cudaMallocHost(&pinned, 64));
    OK(cudaHostRegister(own, 2 * page, 0));
    for (char *wrong : {device + 1, pinned, own})
        INVALID(cudaFree(wrong));
    for (char *wrong : {device, own})
        INVALID(cudaFreeHost(wrong));
    for (char *wrong : {(char *)nullptr, pinned, own + page})
        INVALID(cudaHostUnregister(wrong));

    OK(cudaFree(device));
    OK(cudaFreeHost(pinned));
    OK(cudaHostUnregister(own));
    INVALID(cudaFree(device));
    INVALID(cudaFreeHost(pinned));
    RETURNS(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(own));
    OK(cuMemFree(0));
    OK(cuMemFreeHost(nullptr));
}

CASE(pinned_memory_is_always_mapped)
{
    char *pinned;
    unsigned flags;
    for (unsigned asked = 0; asked < 8; asked++) {
        OK(cudaHostAlloc(&pinned, 64, asked));
        OK(cudaHostGetFlags(&flags, pinned + 1));
        EXPECT(flags == (asked | cudaHostAllocMapped));
    }
    INVALID(cudaHostGetFlags(nullptr, pinned));
    INVALID(cudaHostGetFlags(&flags, cell()));
    INVALID(cudaHostGetDevicePointer(&pinned, pinned, 1));
}

CASE(only_the_programs_own_memory_can_be_registered)
{
    char *own = pages(4), *pinned;
    OK(cudaMallocHost(&pinned, page));
    INVALID(cudaHostRegister(pinned, page, 0));
    INVALID(cudaHostRegister(cell(), sizeof(int), 0));
    INVALID(cudaHostRegister(nullptr, 1, 0));
    INVALID(cudaHostRegister(own, 0, 0));
    INVALID(cudaHostRegister(own, page, 0xF0));
    munmap(own + 3 * page, page);
    INVALID(cudaHostRegister(own + 2 * page, 2 * page, 0));
    OK(cudaHostRegister(own, 2 * page, 0));
    RETURNS(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(own + page, 2 * page, 0));
}

CASE(read_only_memory_can_be_registered)
{
    int is_supported, *device = cell(1);
    char *zeros = pages(1, PROT_READ);
    OK(cudaDeviceGetAttribute(&is_supported, cudaDevAttrHostRegisterReadOnlySupported, 0));
    RETURNS(is_supported ? cudaSuccess : cudaErrorNotSupported,
            cudaHostRegister(zeros, page, cudaHostRegisterReadOnly));
    OK(cudaMemcpyAsync(device, zeros, sizeof(int), cudaMemcpyHostToDevice));
    EXPECT(fetch(device) == 0);
}

CASE(registered_memory_is_mapped_by_default)
{
    int *own = (int *)pages(1), *seen;
    OK(cudaHostRegister(own, page, cudaHostRegisterDefault));
    OK(cudaMemcpyAsync(own + 3, cell(4), sizeof(int), cudaMemcpyDeviceToHost));
    OK(cudaHostGetDevicePointer(&seen, own + 3, 0));
    step<<<1, 1>>>(seen, 2);
    OK(cudaDeviceSynchronize());
    EXPECT(own[3] == 42);
    EXPECT(attribute<int *>(CU_POINTER_ATTRIBUTE_HOST_POINTER, seen) == own + 3);
}

CASE(pointer_attributes)
{
    int *device = cell();
    CUdeviceptr address = (CUdeviceptr)device, answer;
    CUpointer_attribute which = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
    void *place = &answer;
    EXPECT(!attribute<unsigned>(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device));
    for (unsigned wanted : {1, 0}) {
        OK(cuPointerSetAttribute(&wanted, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address));
        EXPECT(attribute<unsigned>(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device) == wanted);
    }
    EXPECT(!attribute<uint64_t>(CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, device));
    attribute<uint64_t>(CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE, device);
    INVALID(cuPointerGetAttribute(&answer, CU_POINTER_ATTRIBUTE_HOST_POINTER, address));
    INVALID(cuPointerGetAttribute(&answer, (CUpointer_attribute)999, address));
    INVALID(cuPointerGetAttributes(0, &which, &place, address));
    OK(cuCtxSetCurrent(nullptr));
    RETURNS(CUDA_ERROR_INVALID_CONTEXT, cuPointerGetAttribute(&answer, which, address));
}

CASE(default_pool_settings)
{
    cudaMemPool_t pool;
    int is_enabled;
    uint64_t size = 1;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    for (auto policy : {cudaMemPoolReuseFollowEventDependencies, cudaMemPoolReuseAllowOpportunistic,
                        cudaMemPoolReuseAllowInternalDependencies}) {
        OK(cudaMemPoolGetAttribute(pool, policy, &is_enabled));
        EXPECT(is_enabled == 1);
    }
    INVALID(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &size));
    INVALID(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReservedMemHigh, &size));
    size = 0;
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &size));
}

CASE(a_pool_of_ones_own)
{
    cudaMemPool_t own, usual, current;
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned};
    properties.location = {cudaMemLocationTypeDevice, 0};
    properties.maxSize = 64 << 20;
    int *first, *second;
    uint64_t used;
    cudaMemAccessFlags access;
    OK(cudaMemPoolCreate(&own, &properties));
    OK(cudaMemPoolGetAccess(&access, own, &properties.location));
    EXPECT(access == cudaMemAccessFlagsProtReadWrite);
    OK(cudaMallocFromPoolAsync(&first, 1 << 20, own, nullptr));
    EXPECT(cudaMallocFromPoolAsync(&second, 1 << 30, own, nullptr) == cudaErrorMemoryAllocation);
    OK(cudaDeviceSetMemPool(0, own));
    OK(cudaMallocAsync(&second, 1 << 20, nullptr));
    EXPECT(attribute<CUmemoryPool>(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, second) == own);
    OK(cudaMemPoolGetAttribute(own, cudaMemPoolAttrUsedMemCurrent, &used));
    EXPECT(used == 2 << 20);
    OK(cudaDeviceGetDefaultMemPool(&usual, 0));
    OK(cudaMemPoolGetAttribute(usual, cudaMemPoolAttrUsedMemCurrent, &used));
    EXPECT(used == 0);

    OK(cudaMemPoolDestroy(own));
    OK(cudaDeviceGetMemPool(&current, 0));
    EXPECT(current == usual);
    OK(cudaMemsetAsync(first, 1, sizeof(int)));
    EXPECT(fetch(first) == 0x01010101);
    OK(cudaFreeAsync(first, nullptr));
    OK(cudaFreeAsync(second, nullptr));
    INVALID(cudaMemPoolDestroy(usual));
}

CASE(freeing_memory_from_the_pool_waits_for_nothing)
{
    void *pooled;
    OK(cudaMallocAsync(&pooled, 64, nullptr));
    OK(cudaDeviceSynchronize());
    Gate gate(new_stream());
    OK(cudaFree(pooled));
    gate.is_open = true;
    OK(cudaDeviceSynchronize());
}

CASE(memory_from_the_pool_outlives_a_reset)
{
    int *pooled;
    OK(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    OK(cudaMallocAsync(&pooled, sizeof(int), nullptr));
    OK(cudaMemsetAsync(pooled, 1, sizeof(int)));
    OK(cudaDeviceSynchronize());
    EXPECT(!attribute<CUcontext>(CU_POINTER_ATTRIBUTE_CONTEXT, pooled));
    OK(cudaDeviceReset());
    EXPECT(fetch(pooled) == 0x01010101);
    OK(cudaFree(pooled));
}
