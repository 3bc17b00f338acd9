/* The entries of the environment's search paths by which processes get the drop-in. */
#ifndef TK_CLIENT_LIB_CONNECT_DROP_IN_PATHS_H
#define TK_CLIENT_LIB_CONNECT_DROP_IN_PATHS_H

#include "base/arena.h"

/* A "NAME=value" without any installation's entries. NULL if it had no others. */
char *tk_without_drop_in(char *variable, tk_arena *arena);

#endif
