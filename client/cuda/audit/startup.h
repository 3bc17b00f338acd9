/* What the audited process was started with. Once it runs, it may overwrite these. */
#ifndef TK_CUDA_AUDIT_STARTUP_H
#define TK_CUDA_AUDIT_STARTUP_H

#include "client/cuda/audit/system.h"

char **tk_program_arguments(void);
char **tk_program_environment(void);

/* The file of the program itself. */
const char *tk_program_path(void);

/* Whether it was started as `ld.so PROGRAM`, or by a tool that loads it in that way. */
bool tk_program_is_argument(void);

#endif
