// Checks only the copy of its result, as many programs do.
#include <cstdio>

__global__ void answer(int *value) { *value = 42; }

int main()
{
    int *value, copy;
    cudaMalloc(&value, sizeof copy);
    answer<<<1, 1>>>(value);
    printf("%s\n", cudaGetErrorName(cudaMemcpy(&copy, value, sizeof copy, cudaMemcpyDefault)));
}
