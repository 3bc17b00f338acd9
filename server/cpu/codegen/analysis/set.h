/* Sets of small numbers, such as registers or blocks. */
#ifndef TK_SERVER_CPU_CODEGEN_ANALYSIS_SET_H
#define TK_SERVER_CPU_CODEGEN_ANALYSIS_SET_H

#include <string.h>

#include "base/arena.h"

#define TK_NONE UINT32_MAX

typedef struct tk_set {
    uint64_t *words;
    size_t word_count;
} tk_set;

static inline tk_set tk_set_create(tk_arena *arena, size_t limit)
{
    return (tk_set){tk_arena_alloc(arena, limit / 64 + 1, sizeof(uint64_t)), limit / 64 + 1};
}

static inline void tk_set_clear(tk_set set)
{
    memset(set.words, 0, set.word_count * sizeof *set.words);
}

/* A set that was never created is empty. */
static inline bool tk_set_has(tk_set set, uint32_t member)
{
    return member / 64 < set.word_count && set.words[member / 64] >> member % 64 & 1;
}

/* Returns whether the set grew, as tk_set_merge does. */
static inline bool tk_set_add(tk_set set, uint32_t member)
{
    bool grew = !tk_set_has(set, member);
    set.words[member / 64] |= UINT64_C(1) << member % 64;
    return grew;
}

static inline bool tk_set_merge(tk_set into, tk_set from)
{
    uint64_t added = 0;
    for (size_t i = 0; i < from.word_count; i++) {
        added |= from.words[i] & ~into.words[i];
        into.words[i] |= from.words[i];
    }
    return added != 0;
}

/* The least member that is at least `from`, or TK_NONE. */
static inline uint32_t tk_set_next(tk_set set, uint32_t from)
{
    uint64_t wanted = UINT64_MAX << from % 64;
    for (size_t i = from / 64; i < set.word_count; i++, wanted = UINT64_MAX)
        if (set.words[i] & wanted)
            return (uint32_t)(64 * i) + (uint32_t)__builtin_ctzll(set.words[i] & wanted);
    return TK_NONE;
}

#define TK_FOR_MEMBERS(member, set)                                  \
    for (uint32_t member = tk_set_next(set, 0); (member) != TK_NONE; \
         (member) = tk_set_next(set, (member) + 1))

#endif
