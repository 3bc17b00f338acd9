/* Which of our libraries stands in for which of NVIDIA's. */
#ifndef TK_CUDA_AUDIT_NAMES_H
#define TK_CUDA_AUDIT_NAMES_H

#include "client/cuda/audit/system.h"

typedef struct tk_replacement {
    const char *file;
    const char *stem;   /* of the other names that it replaces, or NULL */
    const char *prefix; /* of its functions */
    bool refuses;       /* whether it can refuse a function by its name */
} tk_replacement;

/* For a library's name or path. NULL if we have none. */
const tk_replacement *tk_replacement_for(const char *library);

/* Whether the name has the form of that library's functions. */
bool tk_is_function_of(const tk_replacement *library, const char *name);

#endif
