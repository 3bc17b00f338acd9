/* Preparing and launching kernels. */
#ifndef TK_SERVER_WORKER_COMMANDS_KERNELS_H
#define TK_SERVER_WORKER_COMMANDS_KERNELS_H

#include "server/worker/core/session.h"

tk_action tk_do_prepare, tk_do_best_block, tk_do_launch;

#endif
