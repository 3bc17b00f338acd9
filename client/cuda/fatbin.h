/*
 * nvcc's fat binaries: a header, then entries that each hold PTX or a cubin for one architecture.
 * NVIDIA does not document the layout; this is what `fatbinary` writes in CUDA 11 to 13.
 */
#ifndef TK_CUDA_FATBIN_H
#define TK_CUDA_FATBIN_H

#include "base/arena.h"
#include "base/error.h"

#define TK_FATBIN_HEADER_SIZE 16

/* Of one entry, unpacked. The largest in NVIDIA's own libraries have tens of MiB. */
#define TK_FATBIN_CODE_LIMIT (256 * TK_MIB)

typedef enum tk_fatbin_kind {
    TK_FATBIN_PTX = 1,
    TK_FATBIN_CUBIN = 2,
} tk_fatbin_kind;

/* Which devices can run it, from the most to the fewest. */
typedef enum tk_fatbin_target {
    TK_FATBIN_GENERIC,  /* as PTX, all later ones */
    TK_FATBIN_FAMILY,   /* sm_100f: later ones of the same major version */
    TK_FATBIN_SPECIFIC, /* sm_90a: that architecture alone */
} tk_fatbin_target;

typedef struct tk_fatbin_entry {
    tk_fatbin_kind kind;
    unsigned arch; /* 80 for sm_80 */
    tk_fatbin_target target;
    uint64_t flags;
    tk_view stored;
    uint64_t code_size;
} tk_fatbin_entry;

typedef TK_LIST(tk_fatbin_entry) tk_fatbin_entries;

/* The size that a header claims for its whole fat binary, or 0 if it is not one. */
uint64_t tk_fatbin_size(tk_view start);

/* Lists the PTX and cubins, which point into `fatbin`. The input may be anything. */
tk_status tk_fatbin_read(tk_view fatbin, tk_fatbin_entries *entries, tk_arena *arena,
                         tk_error *error);

/* The best for a GPU: a cubin if it runs one, else the newest PTX. NULL if none will do. */
const tk_fatbin_entry *tk_fatbin_choose(tk_fatbin_entries entries, unsigned arch);

/*
 * The CPU device takes any target: the newest up to its own, else the oldest beyond. With no PTX,
 * this gives a cubin by the same rule, which may hold some.
 */
const tk_fatbin_entry *tk_fatbin_choose_for_cpu(tk_fatbin_entries entries);

/* Yields a cubin, or PTX without its padding. A zero byte follows either. */
tk_status tk_fatbin_unpack(const tk_fatbin_entry *entry, tk_view *code, tk_arena *arena,
                           tk_error *error);

#endif
