#include "client/cuda/audit/startup.h"

#include <linux/limits.h>
#include <sys/syscall.h>

#define OWN_FILE "/proc/self/exe"

static char **arguments;
static char **environment;

__attribute__((constructor)) static void remember(int count TK_UNUSED, char **words, char **entries)
{
    arguments = words;
    environment = entries;
}

char **tk_program_arguments(void)
{
    return arguments;
}

char **tk_program_environment(void)
{
    return environment;
}

/* "" where there is no /proc. */
static const char *executed_file(void)
{
    static char path[PATH_MAX];
    if (!*path)
        tk_syscall(SYS_readlink, (long)OWN_FILE, (long)path, sizeof path - 1, 0, 0);
    return path;
}

bool tk_program_is_argument(void)
{
    const char *name = tk_base_name(executed_file());
    return tk_after(name, "ld-linux") || tk_after(name, "ld-2.");
}

const char *tk_program_path(void)
{
    if (tk_program_is_argument() || !*executed_file())
        return arguments[0] ?: "";
    return tk_exists(executed_file()) ? executed_file() : OWN_FILE; /* it has been removed */
}
