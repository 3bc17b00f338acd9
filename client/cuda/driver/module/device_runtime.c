/*
 * NVIDIA's library calls into its driver from the device. Numba links it for the grid barrier
 * alone, which a cooperative launch provides for anyway; dynamic parallelism stays undefined.
 */
#include "client/cuda/driver/module/device_runtime.h"

#include <string.h>

const char tk_device_runtime_source[] =
    "// The launch's workspace is two words, of which the second is the barrier's.\n"
    "extern \"C\" __device__ unsigned long long cudaCGGetIntrinsicHandle(cudaCGScope)\n"
    "{\n"
    "    unsigned high, low;\n"
    "    asm(\"mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;\" : \"=r\"(high), \"=r\"(low));\n"
    "    return (unsigned long long)high << 32 | low;\n"
    "}\n"
    "\n"
    "// The blocks' shares add up to the top bit, which therefore flips as the last arrives.\n"
    "extern \"C\" __device__ cudaError_t cudaCGSynchronize(unsigned long long handle, unsigned)\n"
    "{\n"
    "    const unsigned top = 1u << 31, others = gridDim.x * gridDim.y * gridDim.z - 1;\n"
    "    unsigned *barrier = (unsigned *)handle + 1;\n"
    "    __syncthreads();\n"
    "    if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) {\n"
    "        bool is_first = (blockIdx.x | blockIdx.y | blockIdx.z) == 0;\n"
    "        __threadfence();\n"
    "        unsigned before = atomicAdd(barrier, is_first ? top - others : 1);\n"
    "        while (((before ^ *(volatile unsigned *)barrier) & top) == 0)\n"
    "            continue;\n"
    "        __threadfence();\n"
    "    }\n"
    "    __syncthreads();\n"
    "    return cudaError_t();\n"
    "}\n";

/* The barrier needs the handle. */
bool tk_calls_device_runtime(tk_view ptx)
{
    static const char name[] = "cudaCGGetIntrinsicHandle";
    return memmem(ptx.data, ptx.size, name, strlen(name));
}
