/* `telekern serve`: the far end of `telekern connect`. */
#include <inttypes.h>
#include <string.h>

#include "base/launcher.h"
#include "client/cli/allocation/node_server.h"
#include "client/cli/common/command.h"
#include "client/cli/common/console.h"
#include "client/cli/common/interrupt.h"
#include "client/lib/drop_in.h"

static tk_status announce(const tk_connection *connection, tk_error *error)
{
    char *text = tk_connection_text(connection);
    for (char *end = text; (end = strchr(end, '\n'));)
        *end = ' ';
    printf(TK_SERVER_ANNOUNCEMENT "%" PRIu64 " %s\n", tk_rank_from_environment().size, text);
    free(text);
    return tk_stdout_flush(error);
}

static void interrupt(void *server)
{
    tk_node_server_interrupt(server);
}

static tk_status serve(tk_invocation *call, tk_error *error)
{
    tk_node_server server = {0};
    tk_drop_in_leave_paths(); /* a script that `exec` runs may have started this */
    tk_status status = tk_node_server_start(&server, call->settings, error);
    if (status)
        return status;
    tk_interrupt_watch(interrupt, &server);
    status = announce(&server.connection, error);
    if (status)
        tk_node_server_interrupt(&server);
    tk_status ending = tk_node_server_wait(&server, status ? NULL : error);
    tk_interrupt_finish();
    return status ? status : ending;
}

const tk_command tk_serve_command = {
    .name = "serve",
    .summary = "run a server in a job's step, for `telekern connect`",
    .details =
        "The server listens on every interface, with TLS. Its connection file, token and all,\n"
        "goes to standard output. For a server that stays, run telekernd.\n",
    .examples = "srun --gres=gpu:1 telekern serve\n",
    .settings_size = sizeof(tk_node_server_settings),
    .options = {{&tk_node_server_option_group, 0}},
    .run = serve,
};
