/*
 * An object is seen before the libraries that it needs, and nothing is called between the last of
 * those and relocation. So an import that no object defines yet is bound to a slot at once, and is
 * given back to the dynamic linker if one turns up that does.
 */
#include "client/cuda/audit/imports.h"

#include "client/cuda/audit/names.h"
#include "client/cuda/audit/slots.h"

/* Several objects' worth of all the functions that CUDA has. Beyond it, imports are left alone. */
#define PENDING_LIMIT 8192

static struct pending {
    const struct link_map *importer;
    Elf64_Sym *symbol;
    const char *name;
} pending[PENDING_LIMIT];
static size_t pending_count;

static bool is_defined_before(const struct link_map *map, const char *name)
{
    for (const struct link_map *each = map->l_prev; each; each = each->l_prev) {
        tk_object object = tk_object_of(each);
        if (tk_object_find(&object, name))
            return true;
    }
    return false;
}

static void bind_to_slots(const struct link_map *map, const tk_object *object,
                          const tk_replacement *library)
{
    for (size_t i = 1; i < object->import_end && pending_count < PENDING_LIMIT; i++) {
        Elf64_Sym *symbol = &object->symbols[i];
        const char *name = object->names + symbol->st_name;
        if (symbol->st_shndx != SHN_UNDEF || symbol->st_value ||
            symbol->st_info != ELF64_ST_INFO(STB_GLOBAL, STT_FUNC) ||
            !tk_is_function_of(library, name) || is_defined_before(map, name))
            continue;
        const void *slot = tk_slot_entry(library->file, name);
        if (slot && tk_object_bind(object, symbol, slot))
            pending[pending_count++] = (struct pending){map, symbol, name};
    }
}

static void give_back_what_it_defines(const tk_object *object)
{
    for (size_t i = pending_count; i-- > 0;) {
        if (!tk_object_find(object, pending[i].name))
            continue;
        tk_object importer = tk_object_of(pending[i].importer);
        tk_object_unbind(&importer, pending[i].symbol);
        pending[i] = pending[--pending_count];
    }
}

void tk_imports_add(const struct link_map *map, const tk_object *object)
{
    give_back_what_it_defines(object);
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        const tk_replacement *library = entry->d_tag == DT_NEEDED
                                            ? tk_replacement_for(object->names + entry->d_un.d_val)
                                            : NULL;
        if (library && library->refuses)
            bind_to_slots(map, object, library);
    }
}

void tk_imports_settle(void)
{
    pending_count = 0;
}
