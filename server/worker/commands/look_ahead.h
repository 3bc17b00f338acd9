/* Starts the builds that the rest of a batch will need, so that they overlap. For the CPU device.
 */
#ifndef TK_SERVER_WORKER_COMMANDS_LOOK_AHEAD_H
#define TK_SERVER_WORKER_COMMANDS_LOOK_AHEAD_H

#include "server/worker/core/session.h"

/* Call it before a kernel's first build. A wrong guess costs time and changes nothing else. */
void tk_look_ahead(tk_worker_session *session);

#endif
