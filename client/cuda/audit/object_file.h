/* What an object's file says, and its memory does not. The file may be anything. */
#ifndef TK_CUDA_AUDIT_OBJECT_FILE_H
#define TK_CUDA_AUDIT_OBJECT_FILE_H

#include <elf.h>

#include "client/cuda/audit/system.h"

typedef struct tk_symbol_table {
    const Elf64_Sym *symbols;
    size_t count;
    tk_mapping names; /* it ends with a zero */
} tk_symbol_table;

/* `type` is SHT_SYMTAB or SHT_DYNSYM. Empty if the file has no such table. */
tk_symbol_table tk_symbol_table_of(tk_mapping file, uint32_t type);

/* "" unless the symbol is a function that the object defines. */
const char *tk_function_name(const tk_symbol_table *table, const Elf64_Sym *symbol);

/* For mprotect. 0 unless the bytes lie in one segment. `start` counts from the object's base. */
int tk_protection_of(tk_mapping file, uint64_t start, uint64_t size);

/* The most that its thread-local variables take, with their alignment. */
uint64_t tk_tls_size(tk_mapping file);

/*
 * The file that a stripped object's symbols were moved to, where gdb would look for it, if it has
 * the same build id. Else empty.
 */
tk_mapping tk_map_debug_file(tk_mapping file, const char *path);

#endif
