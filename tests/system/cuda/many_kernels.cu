// Kernels that reach each other's state in every way that an excerpt has to keep.
using step = int (*)(int);

__device__ int total = 40;
__device__ int *where = &total;
__constant__ int unnamed[2] = {7, 8};
__device__ const int *into_constants = &unnamed[1];
__device__ step chosen;

__device__ __noinline__ int twice(int x)
{
    return 2 * x;
}

__device__ __noinline__ int negated(int x)
{
    return -x;
}

__device__ step listed = negated;

extern "C" {

__global__ void add(int *out)
{
    *out = ++*where;
}

__global__ void choose(int *)
{
    chosen = twice;
}

__global__ void apply(int *out)
{
    *out = listed(chosen(total));
}

__global__ void classify(int *out)
{
    asm("{ .reg .pred p; isspacep.const p, %1; selp.s32 %0, 8, -1, p; }"
        : "=r"(*out)
        : "l"(*(const int *volatile *)&into_constants));
}

// It needs many registers, and local memory.
__global__ void hungry(int *out)
{
    float kept[96], table[50];
    for (int i = 0; i < 50; i++)
        table[i] = out[i];
#pragma unroll
    for (int i = 0; i < 96; i++)
        kept[i] = ((volatile int *)out)[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 96; i++)
        ((volatile int *)out)[95 - i] = kept[95 - i] * kept[95 - i / 2];
    *out = table[out[1]];
}
}
