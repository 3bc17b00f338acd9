#ifndef TK_CLI_EXEC_LINKAGE_H
#define TK_CLI_EXEC_LINKAGE_H

#include <stdbool.h>

typedef struct tk_linkage {
    bool needs_nvrtc;
} tk_linkage;

/* What a program's dynamic section says. All false for a script, or a file that cannot be read. */
tk_linkage tk_linkage_read(const char *program);

#endif
