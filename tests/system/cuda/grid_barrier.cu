// Calls the device runtime's grid barrier by name, as Numba does. Build it with -rdc=true.
#include <cstdio>

__global__ void pass_on(int *values)
{
    values[blockIdx.x] = blockIdx.x + 41;
    cudaCGSynchronize(cudaCGGetIntrinsicHandle(cudaCGScopeGrid), 0);
    if (blockIdx.x == 0)
        values[2] = values[1];
}

int main()
{
    int *values = nullptr, result = 0;
    void *arguments[] = {&values};
    cudaMalloc(&values, 3 * sizeof result);
    cudaError_t status = cudaLaunchCooperativeKernel((void *)pass_on, 2, 1, arguments);
    cudaMemcpy(&result, values + 2, sizeof result, cudaMemcpyDeviceToHost);
    printf("%s %d\n", cudaGetErrorName(status), result);
}
