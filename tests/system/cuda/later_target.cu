// A program that carries PTX for a later GPU alone. Build for compute_120f.
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <cstring>
#include <vector>

#include "cases.cuh"

template <typename T> std::vector<T> run(void (*kernel)(T *), int blocks, int threads)
{
    std::vector<T> results(blocks * threads);
    T *out;
    OK(cudaMalloc(&out, results.size() * sizeof(T)));
    kernel<<<blocks, threads>>>(out);
    OK(cudaMemcpy(results.data(), out, results.size() * sizeof(T), cudaMemcpyDeviceToHost));
    return results;
}

// The host's side of NVIDIA's headers converts in software, and the device's with cvt.
struct small_floats {
    unsigned char codes[8];
    unsigned short halves[6];

    small_floats() = default;
    __host__ __device__ small_floats(unsigned number)
    {
        unsigned bits = number << 16 | (number % 3 == 0);
        float x;
        memcpy(&x, &bits, sizeof x);
        codes[0] = __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E4M3);
        codes[1] = __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E5M2);
        codes[2] = __nv_cvt_float_to_fp6(x, __NV_E2M3, cudaRoundNearest);
        codes[3] = __nv_cvt_float_to_fp6(x, __NV_E3M2, cudaRoundNearest);
        codes[4] = __nv_cvt_float_to_fp4(x, __NV_E2M1, cudaRoundNearest);
        codes[5] = __nv_cvt_float_to_e8m0(x, __NV_SATFINITE, cudaRoundPosInf);
        codes[6] = __nv_cvt_float_to_e8m0(x, __NV_NOSAT, cudaRoundPosInf);
        codes[7] = __nv_cvt_float_to_e8m0(x, __NV_NOSAT, cudaRoundZero);
        halves[0] = __nv_cvt_fp8_to_halfraw(number, __NV_E4M3).x;
        halves[1] = __nv_cvt_fp8_to_halfraw(number, __NV_E5M2).x;
        halves[2] = __nv_cvt_fp6_to_halfraw(number % 64, __NV_E2M3).x;
        halves[3] = __nv_cvt_fp6_to_halfraw(number % 64, __NV_E3M2).x;
        halves[4] = __nv_cvt_fp4_to_halfraw(number % 16, __NV_E2M1).x;
        halves[5] = __nv_cvt_e8m0_to_bf16raw(number).x;
    }
};

__global__ void convert(small_floats *out)
{
    unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
    out[number] = number;
}

CASE(small_floats_are_the_hosts)
{
    std::vector<small_floats> got = run(convert, 256, 256);
    for (unsigned number = 0; number < got.size(); number++) {
        small_floats expected = number;
        EXPECT(memcmp(&got[number], &expected, sizeof expected) == 0);
    }
}

__device__ __align__(16) int squares[64];

// For this target the libraries use a bulk copy, elect and griddepcontrol.
__global__ void reverse_squares(int *out)
{
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ __align__(16) int copy[64];
    auto block = cooperative_groups::this_thread_block();
    cudaGridDependencySynchronize();
    cooperative_groups::invoke_one(block, [&] { init(&barrier, block.size()); });
    squares[threadIdx.x] = threadIdx.x * threadIdx.x;
    block.sync();
    cuda::memcpy_async(block, copy, squares, cuda::aligned_size_t<16>(sizeof copy), barrier);
    barrier.arrive_and_wait();
    out[threadIdx.x] = copy[63 - threadIdx.x];
}

CASE(libraries_use_later_instructions)
{
    std::vector<int> got = run(reverse_squares, 1, 64);
    for (int i = 0; i < 64; i++)
        EXPECT(got[63 - i] == i * i);
}

__global__ void load_everywhere(int *place)
{
    asm volatile("multimem.ld_reduce.add.u32 %0, [%1];" : "=r"(*place) : "l"(place));
}

CASE(a_refused_kernel_is_an_error)
{
    load_everywhere<<<1, 1>>>(nullptr);
    EXPECT(cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess);
}
