#include "client/lib/connect/drop_in_paths.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "client/lib/drop_in.h"
#include "client/lib/drop_in_files.h"

/* glibc passes over a longer entry of LD_AUDIT, and says nothing. */
#define AUDIT_PATH_LIMIT 254

#define AUDIT_ENTRY "/" TK_DROP_IN_AUDIT

static const struct search_path {
    const char *variable;
    const char *entry; /* after the drop-in's folder */
} search_paths[] = {
    {"LD_LIBRARY_PATH", ""},
    {"PATH", "/bin"},
#ifdef __x86_64__
    {"LD_AUDIT", AUDIT_ENTRY},
#endif
};

/* NULL if there are none. An empty entry is kept, since it means the working directory. */
static char *others_in(const char *list, tk_arena *arena)
{
    char *others = NULL;
    for (char *rest = list ? tk_arena_strdup(arena, list) : NULL; rest;) {
        char *entry = strsep(&rest, ":");
        if (!strstr(entry, TK_DROP_IN_FOLDER))
            others = others ? tk_arena_printf(arena, "%s:%s", others, entry) : entry;
    }
    return others;
}

char *tk_without_drop_in(char *variable, tk_arena *arena)
{
    for (size_t i = 0; i < TK_COUNT(search_paths); i++) {
        const char *start = tk_arena_printf(arena, "%s=", search_paths[i].variable);
        if (tk_starts_with(variable, start)) {
            const char *others = others_in(variable + strlen(start), arena);
            return others ? tk_arena_printf(arena, "%s%s", start, others) : NULL;
        }
    }
    return variable;
}

void tk_drop_in_leave_paths(void)
{
    tk_arena arena = {0};
    for (size_t i = 0; i < TK_COUNT(search_paths); i++) {
        const char *others = others_in(getenv(search_paths[i].variable), &arena);
        if (others)
            setenv(search_paths[i].variable, others, true);
        else
            unsetenv(search_paths[i].variable);
    }
    tk_arena_free(&arena);
}

static tk_status check_folder(const char *folder, tk_arena *arena, tk_error *error)
{
    if (access(tk_arena_printf(arena, "%s/libcuda.so.1", folder), R_OK) != 0)
        return tk_fail(error, TK_ERROR_UNSUPPORTED,
                       "the drop-in CUDA libraries are not in %s: they are built on Linux, with "
                       "the CUDA headers",
                       folder);
    if (strpbrk(folder, ":;") || strlen(folder) + strlen(AUDIT_ENTRY) > AUDIT_PATH_LIMIT)
        return tk_fail(error, TK_ERROR_UNSUPPORTED,
                       "the dynamic linker takes no path with ':' or ';' in it, or of more than "
                       "%zu bytes: move the installation that holds %s",
                       AUDIT_PATH_LIMIT - strlen(AUDIT_ENTRY), folder);
    return TK_OK;
}

/* With no PATH, programs are looked for in the system's own folders. */
static const char *value_of(const char *variable)
{
    return getenv(variable) ?: strcmp(variable, "PATH") == 0 ? "/bin:/usr/bin" : NULL;
}

tk_status tk_drop_in_join_paths(tk_error *error)
{
    tk_arena arena = {0};
    char *folder = tk_installed_path(TK_DROP_IN_FOLDER);
    tk_status status = check_folder(folder, &arena, error);
    for (size_t i = 0; !status && i < TK_COUNT(search_paths); i++) {
        const struct search_path *path = &search_paths[i];
        const char *others = tk_text_or(others_in(value_of(path->variable), &arena), "");
        setenv(path->variable,
               tk_arena_printf(&arena, "%s%s%s%s", folder, path->entry, *others ? ":" : "", others),
               true);
    }
    free(folder);
    tk_arena_free(&arena);
    return status;
}
