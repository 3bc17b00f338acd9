/* Loading modules, and looking into them. */
#ifndef TK_SERVER_WORKER_COMMANDS_MODULES_H
#define TK_SERVER_WORKER_COMMANDS_MODULES_H

#include "server/worker/core/session.h"

tk_action tk_do_load_module, tk_do_try_module, tk_do_get_kernel, tk_do_get_variable,
    tk_do_get_resources;

#endif
