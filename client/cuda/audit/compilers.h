/* Puts libtelekern_compilers.so between the program and NVIDIA's compilers. */
#ifndef TK_CUDA_AUDIT_COMPILERS_H
#define TK_CUDA_AUDIT_COMPILERS_H

#include "client/cuda/audit/object.h"

/* For every object, before anything binds to it. NVRTC and nvJitLink are known by their symbols. */
void tk_wrap_compiler_library(const tk_object *object);

/* For every object that is being unloaded. */
void tk_forget_compiler_library(uintptr_t base);

/* For every process, just before its main. */
void tk_wrap_compiler_program(void);

#endif
