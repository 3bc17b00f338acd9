/* Tells debuggers of code, through gdb's interface for just-in-time compilers. */
#ifndef TK_SERVER_CPU_DRIVER_TOOLS_JIT_SYMBOLS_H
#define TK_SERVER_CPU_DRIVER_TOOLS_JIT_SYMBOLS_H

#include "server/cpu/debug_abi.h"
#include "server/cpu/driver/exec/loader.h"
#include "server/cpu/driver/exec/module.h"

typedef struct tk_jit_symbols tk_jit_symbols;

/* `object` is the file that `code` was loaded from. */
tk_jit_symbols *tk_jit_symbols_register(const tk_native_code *code, tk_view object,
                                        const tk_module_part *part, const tk_debug_view *view);
void tk_jit_symbols_unregister(tk_jit_symbols *symbols);

/* For a signal handler. False if there is no breakpoint in debug code at this address. */
bool tk_jit_remove_breakpoint(uint8_t *address);

#endif
