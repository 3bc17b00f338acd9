// Copies and fills, by cuda.h and cuda_runtime_api.h.
#include <cstring>
#include <vector>

#include "../helpers.cuh"

__device__ int variable;

enum { PITCH = 16, ROWS = 4, SLICES = 3, SIZE = PITCH * ROWS * SLICES };

static char *zeros(size_t size = SIZE)
{
    char *made;
    OK(cudaMalloc(&made, size));
    OK(cudaMemset(made, 0, size));
    return made;
}

CASE(null_empty_and_too_long)
{
    char own[SIZE + 1], *device = zeros();
    OK(cuMemcpyHtoD((CUdeviceptr)device, nullptr, 0));
    OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyDeviceToHost));
    OK(cudaMemset(device, 1, 0));
    INVALID(cuMemcpyHtoD((CUdeviceptr)device, nullptr, 1));
    INVALID(cudaMemcpy(own, device, SIZE + 1, cudaMemcpyDeviceToHost));
    INVALID(cudaMemset(device + 1, 1, SIZE));
    INVALID(cudaMemset(nullptr, 1, 1));
    INVALID(cuMemsetD32((CUdeviceptr)device + 2, 1, 1));
}

CASE(batches_of_copies)
{
    int own = 5, *cells[] = {cell(), cell()};
    const void *from[] = {&own, cell(6)};
    size_t sizes[] = {sizeof own, sizeof own}, starts[] = {0, 1};
    cudaMemcpyAttributes attributes[] = {{cudaMemcpySrcAccessOrderDuringApiCall},
                                         {cudaMemcpySrcAccessOrderStream}};
    cudaStream_t stream = new_stream();
    OK(cudaMemcpyBatchAsync((void **)cells, from, sizes, 2, attributes, starts, 2, stream));
    own = 0;
    EXPECT(fetch(cells[0]) == 5 && fetch(cells[1]) == 6);
    INVALID(cudaMemcpyBatchAsync((void **)cells, from, sizes, 2, attributes, starts + 1, 1, stream));
}

CASE(directions_and_symbols)
{
    int own = 0;
    RETURNS(cudaErrorInvalidMemcpyDirection, cudaMemcpy(cell(), &own, 4, (cudaMemcpyKind)7));
    RETURNS(cudaErrorInvalidMemcpyDirection,
            cudaMemcpyToSymbol(variable, &own, 4, 0, cudaMemcpyDeviceToHost));
    RETURNS(cudaErrorInvalidMemcpyDirection,
            cudaMemcpyFromSymbol(&own, variable, 4, 0, cudaMemcpyHostToDevice));
    INVALID(cudaMemcpyFromSymbol(&own, variable, 4, 1));

    CUmodule module;
    OK(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n.global .u32 v;"));
    INVALID(cuModuleGetGlobal(nullptr, nullptr, module, "v"));
}

CASE(peers_must_exist)
{
    int count, *from = cell(6), *to = cell();
    OK(cudaGetDeviceCount(&count));
    RETURNS(cudaErrorInvalidDevice, cudaMemcpyPeer(to, count, from, 0, 4));
    RETURNS(cudaErrorInvalidDevice, cudaMemcpyPeerAsync(to, 0, from, -1, 4));
    cudaMemcpy3DPeerParms box = {nullptr, {}, {from, 4, 4, 1}, 0, nullptr, {}, {to, 4, 4, 1}, count,
                                 {4, 1, 1}};
    RETURNS(cudaErrorInvalidDevice, cudaMemcpy3DPeer(&box));
    EXPECT(fetch(to) == 0);
    OK(cudaMemcpyPeer(to, 0, from, 0, 4));
    EXPECT(fetch(to) == 6);
}

// Both sides have room to spare, so only the shape can be at fault.
template <typename Change> static CUresult copy_changed(Change change)
{
    static char own[2 * SIZE];
    CUDA_MEMCPY3D shape = {};
    shape.srcMemoryType = CU_MEMORYTYPE_HOST, shape.srcHost = own;
    shape.dstMemoryType = CU_MEMORYTYPE_DEVICE, shape.dstDevice = (CUdeviceptr)zeros(2 * SIZE);
    shape.srcPitch = shape.dstPitch = PITCH, shape.srcHeight = shape.dstHeight = ROWS;
    shape.WidthInBytes = PITCH - 2, shape.Height = ROWS - 1, shape.Depth = 2;
    change(shape);
    return cuMemcpy3D(&shape);
}

CASE(box_must_fit_its_rows_and_slices)
{
    OK(copy_changed([](auto &it) { it.srcXInBytes = it.dstXInBytes = 2, it.srcY = it.dstY = 1; }));
    INVALID(copy_changed([](auto &it) { it.srcXInBytes = 3; }));
    INVALID(copy_changed([](auto &it) { it.dstXInBytes = 3; }));
    INVALID(copy_changed([](auto &it) { it.dstY = 2; }));
    INVALID(copy_changed([](auto &it) { it.dstY = 2, it.Depth = 1; }));
    INVALID(copy_changed([](auto &it) { it.Height = 1, it.srcPitch = 4; }));
    INVALID(copy_changed([](auto &it) { it.srcPitch = size_t(1) << 32; }));
    INVALID(copy_changed([](auto &it) { it.srcHost = nullptr, it.srcXInBytes = 1; }));
    INVALID(copy_changed([](auto &it) { it.dstZ = 1 << 20; }));
    INVALID(copy_changed([](auto &it) { it.dstLOD = 1; }));
    INVALID(cuMemcpy3D(nullptr));
}

CASE(runtime_names_a_bad_pitch)
{
    char own[SIZE], *device = zeros();
    RETURNS(cudaErrorInvalidPitchValue,
            cudaMemcpy2D(own, PITCH - 1, device, PITCH, PITCH, ROWS, cudaMemcpyDeviceToHost));
    cudaMemcpy3DParms box = {nullptr, {}, {device, 4, 4, 1}, nullptr, {}, {own, 8, 8, 1}, {8, 1, 2},
                             cudaMemcpyDeviceToHost};
    RETURNS(cudaErrorInvalidPitchValue, cudaMemcpy3D(&box));
}

CASE(refused_fill_writes_nothing)
{
    char *device = zeros();
    cudaPitchedPtr box = {device, PITCH, PITCH, ROWS};
    INVALID(cudaMemset3D(box, 1, {PITCH, ROWS, SLICES + 1}));
    INVALID(cudaMemset3D(box, 1, {PITCH + 1, 1, 2}));
    INVALID(cudaMemset2D(device, PITCH, 1, PITCH + 1, 2));
    OK(cudaMemset3D(box, 1, {0, ROWS + 1, 2}));
    EXPECT(fetch((int *)device) == 0);
}

// More than any buffer on the way holds, so that each is used again.
CASE(ordinary_source_is_free_when_the_copy_returns)
{
    std::vector<char> own(1 << 20), back(16 << 20);
    char *device = zeros(back.size());
    for (size_t at = 0; at < back.size(); at += own.size()) {
        memset(own.data(), 1 + at / own.size(), own.size());
        OK(cudaMemcpy(device + at, own.data(), own.size(), cudaMemcpyHostToDevice));
    }
    OK(cudaMemcpy(back.data(), device, back.size(), cudaMemcpyDeviceToHost));
    for (size_t at = 0; at < back.size(); at++)
        EXPECT(back[at] == char(1 + at / own.size()));
}
