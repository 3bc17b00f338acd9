// A part of a program or library. It prints the runtime's major version, 42 and 7.
#include <cstdio>

__global__ void multiply(int *value, int factor) { *value *= factor; }

// It ignores every status, as many programs do.
static int product(int value, int factor)
{
    int *cell = nullptr;
    cudaMalloc(&cell, sizeof value);
    cudaMemcpy(cell, &value, sizeof value, cudaMemcpyHostToDevice);
    multiply<<<1, 1>>>(cell, factor);
    cudaMemcpy(&value, cell, sizeof value, cudaMemcpyDeviceToHost);
    cudaFree(cell);
    return value;
}

// Not the runtime's, whatever its name says.
extern "C" __attribute__((noinline, visibility("hidden"))) int cudaSeven(void)
{
    volatile int seven = 7;
    return seven;
}

static const int six = product(2, 3);

extern "C" void part(void)
{
    int version = 0;
    cudaRuntimeGetVersion(&version);
    printf("%d %d %d\n", version / 1000, product(six, 7), cudaSeven());
}
