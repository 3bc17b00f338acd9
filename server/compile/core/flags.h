/*
 * The options that a client may give, and what each means to each tool. Only these reach a tool:
 * nvcc has options that run programs, and passes its arguments through a shell.
 */
#ifndef TK_SERVER_COMPILE_CORE_FLAGS_H
#define TK_SERVER_COMPILE_CORE_FLAGS_H

#include "base/words.h"

/* One -gencode option. */
typedef struct tk_gencode {
    const char *source; /* "sm_80", whose __CUDA_ARCH__ the source sees */
    const char *code;   /* "sm_86" */
} tk_gencode;

typedef struct tk_compiler_flags {
    tk_words macros; /* "-DN=4" and "-UN", in order */
    tk_words nvrtc;
    tk_words nvcc;
    tk_words nvvm;
    tk_words ptxas;
    tk_words host; /* for nvcc's preprocessor */
    TK_LIST(tk_gencode) targets;
    bool relocatable;
    bool use_nvcc;
    bool use_nvrtc;
    bool default_device; /* unmarked functions are device code; only NVRTC has this */
    bool defines_late;   /* define the macros after nvcc's own cuda_runtime.h */
    bool use_nvvm;
    bool flush_to_zero;
} tk_compiler_flags;

tk_status tk_read_flags(tk_words given, tk_compiler_flags *flags, tk_arena *arena, tk_error *error);

/* What -maxrregcount says, or 0. */
uint32_t tk_max_registers(const tk_compiler_flags *flags);

/* The -D and -U options as #define and #undef lines. */
const char *tk_macro_lines(const tk_compiler_flags *flags, tk_arena *arena);

#endif
