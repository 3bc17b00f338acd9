/* What the drop-in reads of cubins, object files and archives. The input may be anything. */
#ifndef TK_CUDA_ELF_FILE_H
#define TK_CUDA_ELF_FILE_H

#include "base/arena.h"

/* What these functions list points into the file. */
typedef TK_LIST(tk_view) tk_views;

bool tk_is_elf(tk_view start);
bool tk_is_cubin(tk_view file);
bool tk_is_archive(tk_view file);

/* CUDA takes a cubin by its address alone. `start.size` is how far it may be read; 0 if damaged. */
size_t tk_elf_size(tk_view start);

/* Empty if there is none. */
tk_view tk_elf_section(tk_view file, const char *name);

/* `patterns` are those of tk_matches_any. */
tk_views tk_elf_sections(tk_view file, const char *patterns, tk_arena *arena);

/* Where the first of the tables of sections and segments is; 0 if the file is damaged. */
size_t tk_elf_tables_start(tk_view file);

/* A copy in which `bytes` end where the tables start. Empty unless the tables come last. */
tk_view tk_elf_insert_before_tables(tk_view file, tk_view bytes, tk_arena *arena);

/* The ELF files in an archive. */
tk_views tk_archive_objects(tk_view file, tk_arena *arena);

#endif
