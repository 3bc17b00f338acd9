/*
 * libtelekern_compilers.so stands between a program and NVIDIA's compilers, and attaches to each
 * cubin the PTX that it was made from. The compilers get just what the program gave them.
 *
 * The audit library, which has no libc, includes this too.
 */
#ifndef TK_CUDA_COMPILERS_WRAPPERS_H
#define TK_CUDA_COMPILERS_WRAPPERS_H

#include <stddef.h>
#include <stdint.h>

#define TK_COMPILERS_LIBRARY "libtelekern_compilers.so"

/*
 * As in nvrtc.h and nvJitLink.h of CUDA 11 to 13, with plain types for their handles and enums:
 * a name, its parameters, and the same as arguments. All return 0 for success.
 */
#define TK_WRAPPED_FUNCTIONS(X, ...)                                                               \
    X(nvrtcGetCUBINSize, (void *program, size_t *size), (program, size), __VA_ARGS__)              \
    X(nvrtcGetCUBIN, (void *program, void *cubin), (program, cubin), __VA_ARGS__)                  \
    X(nvJitLinkCreate, (void **handle, uint32_t count, const char *const *options),                \
      (handle, count, options), __VA_ARGS__)                                                       \
    X(nvJitLinkDestroy, (void **handle), (handle), __VA_ARGS__)                                    \
    X(nvJitLinkAddData, (void *handle, int type, const void *data, size_t size, const char *name), \
      (handle, type, data, size, name), __VA_ARGS__)                                               \
    X(nvJitLinkAddFile, (void *handle, int type, const char *path), (handle, type, path),          \
      __VA_ARGS__)                                                                                 \
    X(nvJitLinkGetLinkedCubinSize, (void *handle, size_t *size), (handle, size), __VA_ARGS__)      \
    X(nvJitLinkGetLinkedCubin, (void *handle, void *cubin), (handle, cubin), __VA_ARGS__)

/* Those that the wrappers only call. */
#define TK_CALLED_FUNCTIONS(X, ...)                                                         \
    X(nvrtcGetPTXSize, (void *program, size_t *size), (program, size), __VA_ARGS__)         \
    X(nvrtcGetPTX, (void *program, void *ptx), (program, ptx), __VA_ARGS__)                 \
    X(nvJitLinkComplete, (void *handle), (handle), __VA_ARGS__)                             \
    X(nvJitLinkGetLinkedPtxSize, (void *handle, size_t *size), (handle, size), __VA_ARGS__) \
    X(nvJitLinkGetLinkedPtx, (void *handle, void *ptx), (handle, ptx), __VA_ARGS__)

#define TK_UNPARENTHESISE(...) __VA_ARGS__

/* The original functions of one copy of NVRTC or of nvJitLink. */
typedef struct tk_compiler {
#define TK_MEMBER(name, parameters, ...) int(*name) parameters; /* NOLINT(bugprone-macro-*) */
    TK_WRAPPED_FUNCTIONS(TK_MEMBER, )
    TK_CALLED_FUNCTIONS(TK_MEMBER, )
#undef TK_MEMBER
} tk_compiler;

#pragma GCC visibility push(default)

#define TK_DECLARE(name, parameters, ...) \
    int tk_wrap_##name(const tk_compiler *original, TK_UNPARENTHESISE parameters);
TK_WRAPPED_FUNCTIONS(TK_DECLARE, )
#undef TK_DECLARE

/* For such a process to call before its main. `words` is its command line, and ends with NULL. */
void tk_wrap_ptxas(char *const *words);
void tk_wrap_nvlink(char *const *words);

#pragma GCC visibility pop

#endif
