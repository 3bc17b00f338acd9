#include "client/cuda/audit/object.h"

#include <sys/mman.h>

/* The words that a DT_GNU_HASH table starts with. Its filter, buckets and chains follow. */
enum {
    BUCKET_COUNT,
    FIRST_HASHED,
    FILTER_SIZE,
    HEADER_WORDS = 4
};

/* The dynamic linker relocates these entries only where their section is writable. */
static void *table_at(const struct link_map *map, const Elf64_Dyn *entry)
{
    uintptr_t address = entry->d_un.d_ptr;
    return (void *)(address < map->l_addr ? address + map->l_addr : address);
}

tk_object tk_object_of(const struct link_map *map)
{
    tk_object object = {.path = map->l_name, .soname = "", .base = map->l_addr};
    const Elf64_Dyn *soname = NULL;
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            object.symbols = table_at(map, entry);
        else if (entry->d_tag == DT_STRTAB)
            object.names = table_at(map, entry);
        else if (entry->d_tag == DT_GNU_HASH)
            object.gnu_hash = table_at(map, entry);
        else if (entry->d_tag == DT_HASH)
            object.sysv_hash = table_at(map, entry);
        else if (entry->d_tag == DT_SONAME)
            soname = entry;
    }
    if (soname && object.names)
        object.soname = object.names + soname->d_un.d_val;
    return object;
}

static bool is_named(const tk_object *object, size_t index, const char *name, bool is_defined)
{
    const Elf64_Sym *symbol = &object->symbols[index];
    return (symbol->st_shndx != SHN_UNDEF) == is_defined &&
           strcmp(object->names + symbol->st_name, name) == 0;
}

static Elf64_Sym *find_hashed(const tk_object *object, const char *name, bool is_defined)
{
    const uint32_t *header = object->gnu_hash;
    if (!header || !header[BUCKET_COUNT])
        return NULL;
    const uint32_t *buckets = header + HEADER_WORDS + 2 * (size_t)header[FILTER_SIZE];
    const uint32_t *chains = buckets + header[BUCKET_COUNT];
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;

    for (uint32_t index = buckets[hash % header[BUCKET_COUNT]]; index; index++) {
        uint32_t link = chains[index - header[FIRST_HASHED]];
        if ((link | 1) == (hash | 1) && is_named(object, index, name, is_defined))
            return &object->symbols[index];
        if (link & 1)
            break;
    }
    return NULL;
}

/* GNU's table leaves out the first symbols, which are imports. The older one gives only a count. */
static Elf64_Sym *find_unhashed(const tk_object *object, const char *name, bool is_defined)
{
    size_t count = object->gnu_hash    ? object->gnu_hash[FIRST_HASHED]
                   : object->sysv_hash ? object->sysv_hash[1]
                                       : 0;
    for (size_t index = 1; index < count; index++) {
        if (is_named(object, index, name, is_defined))
            return &object->symbols[index];
    }
    return NULL;
}

Elf64_Sym *tk_object_find(const tk_object *object, const char *name)
{
    return object->gnu_hash ? find_hashed(object, name, true) : find_unhashed(object, name, true);
}

void *tk_object_address(const tk_object *object, const char *name)
{
    const Elf64_Sym *symbol = tk_object_find(object, name);
    return symbol ? (void *)(object->base + symbol->st_value) : NULL;
}

bool tk_object_imports(const tk_object *object, const char *name)
{
    return find_unhashed(object, name, false) || find_hashed(object, name, false);
}

/* A library's first segment starts at its base, with the file's headers. */
static int protection_at(const tk_object *library, uintptr_t address)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)library->base;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(library->base + header->e_phoff);
    for (const Elf64_Phdr *each = segments; each < segments + header->e_phnum; each++) {
        if (each->p_type == PT_LOAD && address - library->base - each->p_vaddr < each->p_memsz)
            return PROT_READ | (each->p_flags & PF_W ? PROT_WRITE : 0) |
                   (each->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return PROT_READ;
}

bool tk_object_redefine(const tk_object *library, Elf64_Sym *symbol, const void *address)
{
    uintptr_t place = (uintptr_t)&symbol->st_value;
    if (!tk_protect(place, sizeof symbol->st_value, PROT_READ | PROT_WRITE))
        return false;
    symbol->st_value = (uintptr_t)address - library->base;
    return tk_protect(place, sizeof symbol->st_value, protection_at(library, place));
}
