/*
 * What only the Driver API has, through the drop-in libcuda. Usage: system_driver_api CASE, in a
 * folder with the files that test_drop_in.py builds.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <string.h>
#include <telekern.h>

#include "tests/unit/unit.h"

#define OK(call) assert_int_equal(call, CUDA_SUCCESS)

static CUcontext context;

/* The parameters of the kernel `answer`, which stores 42 for these. */
static struct arguments {
    CUdeviceptr out;
    char small;
    double half;
} given = {0, 40, 0.5};

static void *pointers[] = {&given.out, &given.small, &given.half};

static int start(void **state)
{
    (void)state;
    assert_int_equal(cuDeviceGetCount(&(int){0}), CUDA_ERROR_NOT_INITIALIZED);
    OK(cuInit(0));
    assert_int_equal(cuMemAlloc(&given.out, 1), CUDA_ERROR_INVALID_CONTEXT);
    OK(cuCtxCreate(&context, NULL, 0, 0));
    OK(cuMemAlloc(&given.out, sizeof(int)));
    return 0;
}

static void expect_answer(int expected)
{
    int got;
    OK(cuMemcpyDtoH(&got, given.out, sizeof got));
    assert_int_equal(got, expected);
    OK(cuMemsetD32(given.out, 0, 1));
}

static CUfunction load(const char *path)
{
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoad(&module, path));
    assert_int_equal(cuModuleGetFunction(&function, module, "absent"), CUDA_ERROR_NOT_FOUND);
    OK(cuModuleGetFunction(&function, module, "answer"));
    return function;
}

static CUresult launch(CUfunction function)
{
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, pointers, NULL);
}

static void test_kinds_of_image(void **state)
{
    static const char *const paths[] = {"whole.ptx", "whole.fatbin", "whole.cubin"};
    CUmodule module;
    (void)state;
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        OK(launch(load(paths[i])));
        expect_answer(42);
    }
    assert_int_equal(cuModuleLoad(&module, "absent.ptx"), CUDA_ERROR_FILE_NOT_FOUND);
    assert_int_equal(cuModuleLoadData(&module, "x"), CUDA_ERROR_INVALID_IMAGE);
    static const uint32_t cut_short[] = {0xBA55ED50, 0x100001, 8, 0, 1, 80};
    assert_int_equal(cuModuleLoadData(&module, cut_short), CUDA_ERROR_INVALID_IMAGE);
}

static void test_ptx_from_before_address_size(void **state)
{
    CUmodule module;
    CUfunction function;
    (void)state;
    OK(cuModuleLoadData(&module, ".version 1.4\n.target sm_10\n.entry old(.param .u64 out) {\n"
                                 ".reg .u64 %p; .reg .u32 %n; ld.param.u64 %p, [out];\n"
                                 "cvt.u32.u16 %n, %ntid.x; st.global.u32 [%p], %n; exit; }"));
    OK(cuModuleGetFunction(&function, module, "old"));
    OK(launch(function));
    expect_answer(1);
}

static void test_error_log(void **state)
{
    char log[512] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    const char *ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { frobnicate; }";
    (void)state;
    assert_int_equal(cuModuleLoadDataEx(&(CUmodule){0}, ptx, 2, options, values),
                     CUDA_ERROR_INVALID_PTX);
    assert_non_null(strstr(log, "frobnicate"));
    assert_int_equal((size_t)values[1], strlen(log));
}

static void test_forms_of_launch(void **state)
{
    CUfunction function = load("whole.ptx");
    size_t size = sizeof given;
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &given, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                      CU_LAUNCH_PARAM_END};
    (void)state;
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, packed));
    expect_answer(42);
    size--;
    assert_int_equal(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, packed),
                     CUDA_ERROR_INVALID_VALUE);

    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .numAttrs = 0};
    OK(cuLaunchKernelEx(&config, function, pointers, NULL));
    expect_answer(42);

    OK(cuFuncSetBlockShape(function, 1, 1, 1));
    OK(cuParamSetv(function, 0, &given, sizeof given));
    OK(cuParamSetSize(function, sizeof given));
    OK(cuLaunchGrid(function, 1, 1));
    expect_answer(42);
}

static void test_clusters_are_refused(void **state)
{
    CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {2, 1, 1}};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .attrs = &cluster, .numAttrs = 1};
    (void)state;
    assert_int_equal(cuLaunchKernelEx(&config, load("whole.ptx"), pointers, NULL),
                     CUDA_ERROR_NOT_SUPPORTED);
}

static void test_peer_copy_needs_real_contexts(void **state)
{
    CUdeviceptr memory;
    CUstream stream;
    (void)state;
    OK(cuStreamCreate(&stream, 0));
    OK(cuMemAlloc(&memory, 8));
    OK(cuMemcpyPeer(memory, context, memory + 4, context, 4));
    assert_int_equal(cuMemcpyPeer(memory, (CUcontext)stream, memory + 4, context, 4),
                     CUDA_ERROR_INVALID_CONTEXT);
    assert_int_equal(cuMemcpyPeerAsync(memory, context, memory + 4, (CUcontext)stream, 4, stream),
                     CUDA_ERROR_INVALID_CONTEXT);
    OK(cuMemFree(memory));
    OK(cuStreamDestroy(stream));
}

static void link_with(CUjitInputType type, const char *callee)
{
    CUlinkState link;
    CUmodule module;
    CUfunction function;
    void *code;
    OK(cuLinkCreate(0, NULL, NULL, &link));
    OK(cuLinkAddFile(link, CU_JIT_INPUT_PTX, "caller.ptx", 0, NULL, NULL));
    assert_int_not_equal(cuLinkComplete(link, &code, NULL), CUDA_SUCCESS);
    OK(cuLinkAddFile(link, type, callee, 0, NULL, NULL));
    OK(cuLinkComplete(link, &code, NULL));
    OK(cuModuleLoadData(&module, code));
    OK(cuLinkDestroy(link));
    OK(cuModuleGetFunction(&function, module, "answer"));
    OK(launch(function));
    OK(cuModuleUnload(module));
    expect_answer(42);
}

static void test_linker(void **state)
{
    (void)state;
    link_with(CU_JIT_INPUT_PTX, "callee.ptx");
    link_with(CU_JIT_INPUT_LIBRARY, "callee.a");
}

static void test_library_has_variables_in_each_context(void **state)
{
    CUlibrary library;
    CUkernel kernel;
    CUcontext second;
    CUdeviceptr offset;
    (void)state;
    OK(cuLibraryLoadFromFile(&library, "whole.fatbin", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "answer"));
    OK(cuLibraryGetGlobal(&offset, NULL, library, "offset"));
    OK(cuMemsetD32(offset, 100, 1));

    OK(cuCtxCreate(&second, NULL, 0, 0));
    OK(launch((CUfunction)kernel));
    expect_answer(42);
    OK(cuCtxDestroy(second));
    OK(launch((CUfunction)kernel));
    expect_answer(140);

    size_t start;
    OK(cuKernelGetParamInfo(kernel, 2, &start, NULL));
    assert_int_equal(start, 16);
    OK(cuCtxPopCurrent(&second));
    assert_int_not_equal(cuKernelGetParamInfo(kernel, 2, &start, NULL), CUDA_SUCCESS);
    OK(cuCtxPushCurrent(second));
    OK(cuLibraryUnload(library));
}

static void test_context_takes_its_objects_along(void **state)
{
    CUcontext second;
    CUcontext current;
    CUdeviceptr memory;
    CUevent event;
    CUfunction foreign = load("whole.ptx");
    (void)state;
    OK(cuCtxCreate(&second, NULL, 0, 0));
    OK(cuMemAlloc(&memory, 1));
    OK(cuEventCreate(&event, 0));
    OK(cuPointerGetAttribute(&current, CU_POINTER_ATTRIBUTE_CONTEXT, memory));
    assert_ptr_equal(current, second);
    assert_int_equal(launch(foreign), CUDA_ERROR_INVALID_HANDLE);

    OK(cuCtxDestroy(second));
    OK(cuCtxGetCurrent(&current));
    assert_ptr_equal(current, context);
    assert_int_equal(cuMemFree(memory), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuEventQuery(event), CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(cuCtxPushCurrent(second), CUDA_ERROR_INVALID_CONTEXT);
}

static void test_versions(void **state)
{
    static const struct {
        const char *name;
        int version;
        unsigned per_thread;
        const char *symbol;
    } rows[] = {
        {"cuMemAlloc", 3020, 0, "cuMemAlloc_v2"},
        {"cuMemAlloc", 13000, 1, "cuMemAlloc_v2"},
        {"cuMemcpyHtoD", 12000, 1, "cuMemcpyHtoD_v2_ptds"},
        {"cuLaunchKernel", 13000, 0, "cuLaunchKernel"},
        {"cuLaunchKernel", 7000, 1, "cuLaunchKernel_ptsz"},
        {"cuCtxCreate", 11030, 0, "cuCtxCreate_v2"},
        {"cuCtxCreate", 13000, 0, "cuCtxCreate_v4"},
        {"cuCtxSynchronize", 12090, 0, "cuCtxSynchronize"},
        {"cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2"},
        {"cuGetProcAddress", 11030, 0, "cuGetProcAddress"},
    };
    void *address;
    CUdriverProcAddressQueryResult found;
    (void)state;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        cuuint64_t flags = rows[i].per_thread * CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
        OK(cuGetProcAddress(rows[i].name, &address, rows[i].version, flags, NULL));
        assert_non_null(address);
        assert_ptr_equal(address, dlsym(RTLD_DEFAULT, rows[i].symbol));
    }
    OK(cuGetProcAddress("cuLibraryUnload", &address, 11080, 0, &found));
    assert_true(!address && found == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    OK(cuGetProcAddress("cuAbsent", &address, 13000, 0, &found));
    assert_true(!address && found == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

/* The first release's drop-in relies on this after a reset. */
static void test_c_api_may_resize_a_heap_in_use(void **state)
{
    static const char code[] = "__global__ void k(void **p) { *p = malloc(1); }";
    tk_client *client;
    tk_session *session;
    tk_module *module;
    tk_kernel *kernel;
    tk_buffer *buffer;
    uint64_t size;
    (void)state;
    assert_false(tk_connect(NULL, &client, NULL));
    assert_false(tk_session_open(client, NULL, &session, NULL));
    assert_false(tk_module_compile(session, &(tk_source){"k.cu", code, 0}, 1, NULL, &module, NULL));
    assert_false(tk_module_kernel(module, "k", &kernel, NULL));
    assert_false(tk_buffer_allocate(session, sizeof(void *), &buffer, NULL));
    assert_false(tk_launch(kernel,
                           TK_OPTIONS(tk_launch_options, .grid = {1, 1, 1}, .block = {1, 1, 1}),
                           &(tk_argument){.buffer = buffer}, 1, NULL));

    bool is_cpu = tk_session_describe(session)->device->kind == TK_DEVICE_CPU;
    assert_int_equal(tk_session_set_limit(session, TK_LIMIT_HEAP, 1 << 24, NULL),
                     is_cpu ? TK_OK : TK_ERROR_INVALID);
    assert_false(tk_session_limit(session, TK_LIMIT_HEAP, &size, NULL));
    assert_int_equal(size == 1 << 24, is_cpu);
    tk_session_close(session);
    tk_disconnect(client);
}

#define CASE(name) cmocka_unit_test(name)

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {
        CASE(test_kinds_of_image),
        CASE(test_ptx_from_before_address_size),
        CASE(test_error_log),
        CASE(test_forms_of_launch),
        CASE(test_clusters_are_refused),
        CASE(test_peer_copy_needs_real_contexts),
        CASE(test_linker),
        CASE(test_library_has_variables_in_each_context),
        CASE(test_context_takes_its_objects_along),
        CASE(test_versions),
        CASE(test_c_api_may_resize_a_heap_in_use),
    };
    if (count > 1)
        cmocka_set_test_filter(words[1]);
    return cmocka_run_group_tests(tests, start, NULL);
}
