#include "client/cuda/audit/static_tls.h"

#include <sys/syscall.h>

#include "client/cuda/audit/object_file.h"
#include "client/cuda/audit/startup.h"

#define TUNABLE "glibc.rtld.optional_static_tls"

/* glibc reads every GLIBC_TUNABLES, and passes over unknown names. So ours can be told apart. */
#define REQUEST "GLIBC_TUNABLES=telekern=1:" TUNABLE "="

/* What takes its place: children would otherwise carry that much in each of their threads. */
static char spent_request[] = "TELEKERN_RESTARTED=1"; /* bash writes to its environment */

/* The tunable's default. The rest of glibc's surplus is left to libraries that are opened later. */
#define USUAL_ROOM 512

/* So that the next few libraries need no restart of their own. */
#define SPARE_ROOM 4096

static uint64_t room = USUAL_ROOM;
static uint64_t needed;

/* The last setting counts, and ours comes after the user's. */
static void read_room(const char *settings)
{
    for (; settings && *settings; settings++) {
        const char *digits = tk_after(settings, TUNABLE "=");
        if (!digits)
            continue;
        for (room = 0; *digits >= '0' && *digits <= '9'; digits++)
            room = room * 10 + (uint64_t)(*digits - '0');
    }
}

void tk_static_tls_start(void)
{
    for (char **entry = tk_program_environment(); *entry; entry++) {
        read_room(tk_after(*entry, "GLIBC_TUNABLES="));
        if (tk_after(*entry, REQUEST))
            *entry = spent_request;
    }
}

/* Returns only if it cannot be done. The dynamic linker then finds out whether it was needed. */
static void restart_with(uint64_t size)
{
    char digits[TK_DECIMAL_SIZE];
    char request[sizeof REQUEST + sizeof digits];
    TK_JOIN(request, REQUEST, tk_decimal(size, digits));

    char **old = tk_program_environment();
    size_t count = 0;
    while (old[count])
        count++;
    char **new = __builtin_alloca((count + 2) * sizeof *new);
    char **end = new;
    for (; *old; old++) {
        if (strcmp(*old, spent_request) != 0)
            *end++ = *old;
    }
    *end++ = request;
    *end = NULL;
    tk_syscall(SYS_execve, (long)tk_program_path(), (long)tk_program_arguments(), (long)new, 0, 0);
}

/* A program reaches any library's thread-local variables at fixed offsets. */
static bool serves(const tk_object *library, const tk_object *program)
{
    for (size_t i = 1; i < program->import_end; i++) {
        const Elf64_Sym *symbol = &program->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS &&
            tk_object_find(library, program->names + symbol->st_name))
            return true;
    }
    return false;
}

void tk_static_tls_add(const tk_object *library, const tk_object *program)
{
    /* glibc counts a C library for each auditor, and this one has none. */
    if (strcmp(library->soname, "libc.so.6") == 0 ||
        !(library->has_static_tls || serves(library, program)))
        return;
    tk_mapping file = tk_object_map(library);
    needed += tk_tls_size(file);
    tk_unmap(file);
    if (needed > room && !tk_program_is_argument())
        restart_with(room + needed + SPARE_ROOM);
}
