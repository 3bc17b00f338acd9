/* Cache keys: SHA-256 over all that affects the output. The daemon computes them, with no child. */
#ifndef TK_SERVER_COMPILE_COMMON_KEY_H
#define TK_SERVER_COMPILE_COMMON_KEY_H

#include "base/digest.h"
#include "server/compile/common/toolchain.h"

/* Like "sm_90" or "sm_100a". */
bool tk_is_arch(const char *arch);

/* Refuses what a compiler must not be given. `size_limit` is on all of the files' bytes. */
tk_status tk_request_check(const tk_pb_CompileRequest *request, uint64_t size_limit,
                           tk_error *error);

/* Whether a source has only its digest, so that only the cache can answer. */
bool tk_request_lacks_data(const tk_pb_CompileRequest *request);

tk_digest_text tk_program_key(const tk_pb_CompileRequest *request, tk_toolchain toolchain);

/* What all native code from one PTX text has in common, and the key of one piece of it. */
tk_digest_text tk_native_family(tk_view ptx);
tk_digest_text tk_native_key(const tk_pb_BuildCode *build, tk_toolchain toolchain);

/* An entry's name, "saxpy.cu" or "a.cu b.cu". */
const char *tk_request_name(const tk_pb_CompileRequest *request, tk_arena *arena);

#endif
