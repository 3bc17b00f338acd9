/* telekern exec: the program learns all that it needs from its environment. */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "client/cli/common/command.h"
#include "client/cli/exec/child.h"
#include "client/cli/exec/inject.h"
#include "client/cli/profile/profiler.h"
#include "client/lib/drop_in.h"
#include "client/lib/drop_in_files.h"

/* As with env and timeout: Telekern's own failure, apart from any usual status of a program. */
enum {
    EXIT_OWN_FAILURE = 125
};

typedef struct exec_settings {
    const char *device;
    bool is_checked;
    bool is_profiled;
    bool is_native;
    tk_profile_settings profile;
} exec_settings;

static const tk_option device_options[] = {
    {"--device", "DEVICE", "auto, cpu, gpu, cpu:N, gpu:N or a UUID; or TELEKERN_DEVICE",
     tk_set_text, TK_FIELD(exec_settings, device)},
    {"--check", NULL,
     "report bad accesses to memory, and races; compile with -lineinfo for their lines",
     tk_set_true, TK_FIELD(exec_settings, is_checked)},
};

static const tk_option_group device_group = {"Device", TK_OPTION_ROWS(device_options)};

static const tk_option profile_options[] = {
    {"--profile", NULL,
     "profile it, with its Kokkos and NVTX events; any option below implies this", tk_set_true,
     TK_FIELD(exec_settings, is_profiled)},
    {"--native", NULL, "leave it on NVIDIA's own libraries, and only profile it", tk_set_true,
     TK_FIELD(exec_settings, is_native)},
};

static const tk_option_group profile_group = {"Profiling", TK_OPTION_ROWS(profile_options)};

static void export(const char *name, const char *value)
{
    if (value)
        setenv(name, value, true);
}

/* The file's path is made absolute, since the program may change its folder. */
static tk_status export_server(tk_invocation *call, tk_error *error)
{
    export("TELEKERN_VIA", call->via);
    const char *file =
        tk_arena_strdup(&call->arena, tk_text_or(call->server, getenv("TELEKERN_SERVER")));
    if (tk_is_empty(file))
        return TK_OK;
    if (access(file, R_OK) != 0)
        return tk_fail_errno(error, TK_ERROR_NOT_FOUND, "cannot read the connection file %s", file);
    char *folder = *file == '/' ? NULL : realpath(".", NULL);
    export("TELEKERN_SERVER", folder ? tk_arena_printf(&call->arena, "%s/%s", folder, file) : file);
    free(folder);
    return TK_OK;
}

static const char *const *program_words(tk_invocation *call)
{
    *tk_list_add(&call->arena, &call->words.operands) = NULL;
    return call->words.operands.items;
}

/* A program's own failure stays the result, even if its profile cannot be shown. */
static tk_status run_profiled(tk_invocation *call, tk_error *error)
{
    const exec_settings *settings = call->settings;
    tk_profiler profiler = {.settings = &settings->profile, .arena = &call->arena};
    int ending = 0;
    tk_profiler_protect(&profiler, call->words.operands);
    tk_status status = tk_profiler_plan(&profiler, error);
    if (!status)
        status = tk_inject_profiler(&profiler, settings->is_native, error);
    if (!status)
        status = tk_child_supervise(program_words(call), &ending, error);
    if (!status)
        status = tk_profiler_present(&profiler, stderr, error);
    tk_profiler_free(&profiler);
    if (!status || ending)
        call->exit_status = tk_child_imitate(ending);
    return status;
}

static tk_status execute(tk_invocation *call, tk_error *error)
{
    const exec_settings *settings = call->settings;
    call->exit_status = EXIT_OWN_FAILURE;
    export("TELEKERN_DEVICE", settings->device);
    export("TELEKERN_CHECK", settings->is_checked ? "1" : NULL);
    if (settings->is_checked && settings->is_native)
        return tk_fail(
            error, TK_ERROR_INVALID,
            "--native only observes: run the program under compute-sanitizer to check it");
    tk_status status = export_server(call, error);
    if (settings->is_native)
        tk_drop_in_leave_paths();
    else if (!status)
        status = tk_drop_in_join_paths(error);
    if (!status && (settings->is_profiled || settings->is_native ||
                    tk_profile_is_asked_for(&settings->profile)))
        return run_profiled(call, error);
    return status ? status : tk_child_become(program_words(call), error);
}

static void refuse(tk_invocation *call, const tk_error *refusal TK_UNUSED)
{
    call->exit_status = EXIT_OWN_FAILURE;
}

const tk_command tk_exec_command = {
    .name = "exec",
    .summary = "run a CUDA program as it is, with its CUDA calls sent through Telekern",
    .operands = "-- PROGRAM [ARG...]",
    .details = "The programs that it starts in turn are sent through Telekern too.\n"
               "Exit status: the program's own, or 125 if it could not be started.\n",
    .examples =
        "nvcc app.cu -o app && telekern exec -- ./app\n"
        "telekern exec --server node.connect -- python numba_script.py\n"
        "srun telekern exec --native --metrics achieved_occupancy --trace %r.json -- ./app\n",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .settings_size = sizeof(exec_settings),
    .options = {{&device_group, 0},
                {&profile_group, 0},
                {&tk_profile_output_group, offsetof(exec_settings, profile)},
                {&tk_profile_choice_group, offsetof(exec_settings, profile)}},
    .run = execute,
    .on_refusal = refuse,
};
