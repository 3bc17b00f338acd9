#ifndef TK_CLIENT_LIB_COMPILE_COMPILE_H
#define TK_CLIENT_LIB_COMPILE_COMPILE_H

#include "client/lib/compile/bundle.h"

/* tk_compile, with more said of what the code is for. */
tk_status tk_compile_for(tk_client *client, tk_compile_purpose purpose, const tk_source *sources,
                         size_t source_count, const tk_compile_options *given, tk_program **program,
                         tk_error *error);

#endif
