/* Jumps to our runtime's functions. Like a PLT's, each is bound by its first call. */
#ifndef TK_CUDA_AUDIT_SLOTS_H
#define TK_CUDA_AUDIT_SLOTS_H

#include "client/cuda/audit/system.h"

#define TK_JUMP_SIZE 13

/*
 * Writes code that continues in a library's function, or in its refusal of that name. `library`
 * must last, and is compared by address. False if there are too many names, or this is too long.
 * The caller holds the dynamic linker's lock.
 */
bool tk_write_jump(void *code, const char *library, const char *name, size_t length);

#endif
