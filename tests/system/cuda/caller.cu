// With callee.cu, or alone with -DWHOLE.

#ifdef WHOLE
__device__ int twice(int value) { return 2 * value; }
#else
__device__ int twice(int value);
#endif

__device__ int offset = 2;

extern "C" __global__ void answer(int *out, char small, double half)
{
    out[threadIdx.x] = twice(small * half) + offset;
}

#ifndef __CUDACC_RTC__
#include <cstdio>

int main()
{
    int *out = nullptr, result = 0;
    cudaError_t status = cudaMalloc(&out, sizeof result);
    answer<<<1, 1>>>(out, 40, 0.5);
    status = status ? status : cudaGetLastError();
    cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
    printf("%s %d\n", cudaGetErrorName(status), result);
}
#endif
