// Loads the file that its argument names, and prints what the kernel of caller.cu makes of it.
#include <cstdio>
#include <cuda.h>

int main(int, char **words)
{
    CUcontext context;
    CUmodule module;
    CUfunction answer;
    CUdeviceptr out;
    char small = 40;
    double half = 0.5;
    int result = 0;
    void *arguments[] = {&out, &small, &half};
    if (cuInit(0) || cuCtxCreate(&context, nullptr, 0, 0) || cuModuleLoad(&module, words[1]) ||
        cuModuleGetFunction(&answer, module, "answer") || cuMemAlloc(&out, sizeof result) ||
        cuLaunchKernel(answer, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) ||
        cuMemcpyDtoH(&result, out, sizeof result))
        return 1;
    printf("%d\n", result);
}
