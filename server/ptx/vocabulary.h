/* Tells a misspelt instruction from one that merely has no row in opcodes.def. */
#ifndef TK_SERVER_PTX_VOCABULARY_H
#define TK_SERVER_PTX_VOCABULARY_H

#include "server/ptx/ptx.h"

/* TK_ERROR_COMPILE if an instruction has a name that the module's version of PTX cannot have. */
tk_status tk_ptx_check_vocabulary(const tk_ptx_module *module, tk_error *error);

#endif
