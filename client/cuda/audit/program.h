/* Our libraries, in the program's own namespace. */
#ifndef TK_CUDA_AUDIT_PROGRAM_H
#define TK_CUDA_AUDIT_PROGRAM_H

#include <linux/limits.h>

#include "client/cuda/audit/object.h"
#include "client/cuda/audit/startup.h"

/* `library` is the audit library's own path, which another path may follow after a colon. */
void tk_program_set_folder(const char *library);

/* Any object of the program's namespace. The first call counts. */
void tk_program_set_namespace(const struct link_map *member);

/* The first of them, which is the program itself. */
const struct link_map *tk_program_objects(void);

/* The path of a file among our libraries. False if there is none. */
bool tk_program_locate(const char *library, char path[PATH_MAX]);

/* Whether the path is that of one of them. */
bool tk_program_is_ours(const char *path);

/*
 * The first definition in the program's namespace, or NULL. It takes no lock, so it is for names of
 * libc and Python, which come before any object that another thread could be closing.
 */
void *tk_program_symbol(const char *name);

/*
 * Loads one of our libraries, unless that has been done, and finds a name in it. NULL if it lacks
 * the name. If it cannot be loaded, the process ends with the reason. Not for use before
 * constructors run.
 */
void *tk_program_lookup(const char *library, const char *name);

#endif
