/*
 * The little of a C library that the audit library needs. It links none: a second libc would cost
 * every process its start-up, and would not fit a program that brings its own dynamic linker.
 * Of string.h there are memcpy, memset, memcmp, strlen, strcmp, strncmp, strchr, strchrnul.
 */
#ifndef TK_CUDA_AUDIT_SYSTEM_H
#define TK_CUDA_AUDIT_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

/* Returns what the kernel does: a negative errno on failure. */
long tk_syscall(long number, long first, long second, long third, long fourth, long fifth);

/* What follows the prefix, or NULL if the text does not start with it. */
const char *tk_after(const char *text, const char *prefix);

const char *tk_base_name(const char *path);

/* Returns where in `room` the digits start. */
#define TK_DECIMAL_SIZE 21
const char *tk_decimal(uint64_t number, char room[TK_DECIMAL_SIZE]);

/* Joins the texts, which NULL ends. False if they do not fit. */
bool tk_join(char *out, size_t size, const char *const *texts);
#define TK_JOIN(array, ...) tk_join(array, sizeof(array), (const char *const[]){__VA_ARGS__, NULL})

/* Prints "telekern: " and the texts as one line. */
void tk_audit_say(const char *const *texts);
#define TK_AUDIT_SAY(...) tk_audit_say((const char *const[]){__VA_ARGS__, NULL})

bool tk_exists(const char *path);

typedef struct tk_mapping {
    const char *data;
    size_t size;
} tk_mapping;

/* A whole file, to read. Empty if it cannot be had. */
tk_mapping tk_map_file(const char *path);
void tk_unmap(tk_mapping mapping);

/* Of the pages that hold these bytes. */
bool tk_protect(uintptr_t start, size_t size, int protection);

/* Writes to pages that have this protection. They are never writable and executable at once. */
bool tk_overwrite(uintptr_t start, const void *data, size_t size, int protection);

#endif
