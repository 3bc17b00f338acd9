// Compiles a kernel to a cubin while it runs, and loads that: as it is, or linked.
#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include "cases.cuh"

static std::string linked(const std::string &input, const char *arch)
{
    nvJitLinkHandle link;
    size_t size;
    OK(nvJitLinkCreate(&link, 1, &arch));
    OK(nvJitLinkAddData(link, NVJITLINK_INPUT_CUBIN, input.data(), input.size(), nullptr));
    OK(nvJitLinkComplete(link));
    OK(nvJitLinkGetLinkedCubinSize(link, &size));
    std::string cubin(size, 0);
    OK(nvJitLinkGetLinkedCubin(link, cubin.data()));
    OK(nvJitLinkDestroy(&link));
    return cubin;
}

static void compile_and_launch(bool links)
{
    CUcontext context;
    int major, minor, answer;
    OK(cuInit(0));
    OK(cuCtxCreate(&context, nullptr, 0, 0));
    OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    OK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));

    nvrtcProgram program;
    size_t size;
    std::string arch = "-arch=sm_" + std::to_string(10 * major + minor);
    const char *options[] = {arch.c_str(), "-DANSWER=42", "-rdc=true"};
    const char *source = "extern \"C\" __global__ void put(int *out) { *out = ANSWER; }";
    OK(nvrtcCreateProgram(&program, source, "put.cu", 0, nullptr, nullptr));
    OK(nvrtcCompileProgram(program, 2 + links, options));
    OK(nvrtcGetCUBINSize(program, &size));
    std::string cubin(size, 0);
    OK(nvrtcGetCUBIN(program, cubin.data()));
    if (links)
        cubin = linked(cubin, arch.c_str());

    CUmodule module;
    CUfunction put;
    CUdeviceptr out;
    void *arguments[] = {&out};
    OK(cuModuleLoadData(&module, cubin.data()));
    OK(cuModuleGetFunction(&put, module, "put"));
    OK(cuMemAlloc(&out, sizeof answer));
    OK(cuLaunchKernel(put, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    OK(cuMemcpyDtoH(&answer, out, sizeof answer));
    EXPECT(answer == 42);
}

CASE(compiled)
{
    compile_and_launch(false);
}

CASE(compiled_and_linked)
{
    compile_and_launch(true);
}
