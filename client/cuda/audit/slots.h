/* Jumps to our libraries' functions. Like a PLT's, each is bound by its first call. */
#ifndef TK_CUDA_AUDIT_SLOTS_H
#define TK_CUDA_AUDIT_SLOTS_H

#include <elf.h>

#include "client/cuda/audit/system.h"

#define TK_JUMP_SIZE 13

/* Compilers align functions so, and the padding gives the shortest ones room for a jump. */
#define TK_FUNCTION_ALIGNMENT 16

static inline bool tk_has_room_for_jump(const Elf64_Sym *function)
{
    return function->st_size >= TK_JUMP_SIZE || function->st_value % TK_FUNCTION_ALIGNMENT == 0;
}

/*
 * Writes code that continues in a library's function, or in its refusal of that name. `library`
 * must last. False if there are too many names, or this is too long.
 */
bool tk_write_jump(void *code, const char *library, const char *name, size_t length);

/* The address of such code, or NULL. */
const void *tk_slot_entry(const char *library, const char *name);

#endif
