/*
 * The library that `telekern exec` names in LD_AUDIT; see rtld-audit(7). The dynamic linker calls
 * it in every process, with its lock held. It asks to see no bindings, so calls keep their speed.
 */
#include "client/cuda/audit/program.h"
#include "client/cuda/audit/redirect.h"
#include "client/lib/drop_in_files.h"

#define EXPORTED __attribute__((visibility("default")))

/* Runs once for each object, before its constructors. */
static void adopt(const struct link_map *map)
{
    tk_object object = tk_object_of(map);
    tk_redirect_runtime(&object);
}

/* The entry of LD_AUDIT that is this library, or NULL. */
static const char *own_entry(void)
{
    char **variable = tk_program_variable("LD_AUDIT");
    const char *entry = variable ? strchr(*variable, '=') + 1 : "";
    for (const char *at = entry; *at; at++) {
        if (*at == ':')
            entry = at + 1;
        else if (tk_after(at, "/" TK_DROP_IN_AUDIT))
            return entry;
    }
    return NULL;
}

/* Nothing here needs more than the first version. With 0, the library is dropped. */
EXPORTED unsigned la_version(unsigned offered)
{
    const char *entry = own_entry();
    if (entry)
        tk_program_set_folder(entry);
    return entry ? offered : 0;
}

/* Whether the name is the stem, perhaps with the hash that a wheel's tools add, and then ".so". */
static bool is_copy_of(const char *name, const char *stem)
{
    const char *rest = tk_after(name, stem);
    if (rest && *rest == '-') {
        for (rest++; (*rest >= '0' && *rest <= '9') || (*rest >= 'a' && *rest <= 'f');)
            rest++;
    }
    rest = rest ? tk_after(rest, ".so") : NULL;
    return rest && (!*rest || *rest == '.');
}

/*
 * A runtime under any other name is loaded, and then redirected like a static one. Its users'
 * versioned symbols name its file, which the dynamic linker would not find among the loaded ones.
 */
static const char *replacement_for(const char *name)
{
    static const char *const runtimes[] = {"libcudart.so.12", "libcudart.so.13"};
    for (size_t i = 0; i < TK_COUNT(runtimes); i++) {
        if (strcmp(name, runtimes[i]) == 0)
            return runtimes[i];
    }
    return is_copy_of(name, "libcuda")        ? "libcuda.so.1"
           : is_copy_of(name, "libnvidia-ml") ? "libnvidia-ml.so.1"
                                              : NULL;
}

/* This comes before any search path, and sees absolute paths too. */
EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie TK_UNUSED, unsigned stage)
{
    static char path[PATH_MAX];
    const char *ours = stage == LA_SER_ORIG ? replacement_for(tk_base_name(name)) : NULL;
    return ours && tk_program_locate(ours, path) ? path : (char *)name;
}

EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie TK_UNUSED)
{
    if (space == LM_ID_BASE)
        tk_program_set_namespace(map);
    adopt(map);
    return 0;
}
