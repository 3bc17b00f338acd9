/*
 * Where a module's statements are, and what each declares. Bodies and initial values are skipped
 * unread, so making it takes a hundredth of the time of parsing. excerpt.h cuts kernels out by it.
 */
#ifndef TK_SERVER_PTX_INDEX_H
#define TK_SERVER_PTX_INDEX_H

#include "base/arena.h"
#include "base/map.h"

typedef enum tk_index_kind {
    TK_INDEX_DIRECTIVE, /* .version, .file and the like, which hold for all kernels */
    TK_INDEX_SECTION,
    TK_INDEX_GLOBAL,
    TK_INDEX_CONSTANT,
    TK_INDEX_SHARED,
    TK_INDEX_FUNCTION, /* or an alias for one */
    TK_INDEX_KERNEL,
} tk_index_kind;

typedef struct tk_index_entry {
    tk_index_kind kind;
    tk_view text;
    tk_view name;
    uint32_t line;
    size_t namesake;    /* one more than the index of an earlier entry with this name, or 0 */
    bool takes_address; /* of a function */
} tk_index_entry;

typedef struct tk_ptx_index {
    tk_arena arena;
    tk_view text;

    /*
     * It has DWARF, which points into every function, or a form that only the parser can judge. Its
     * entries then mean nothing, and each of its excerpts is the whole text.
     */
    bool is_indivisible;
    TK_LIST(tk_index_entry) entries;
    tk_map names;         /* to one more than the index of the last entry with that name */
    bool knows_addresses; /* `takes_address` is set only once an excerpt needs it */
} tk_ptx_index;

/* The text may be anything. It must end in a zero byte, and outlive the index. */
tk_ptx_index tk_ptx_index_of(const char *text);
void tk_ptx_index_free(tk_ptx_index *index);

#endif
