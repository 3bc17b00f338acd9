#include "client/cuda/audit/object_file.h"

#include <linux/limits.h>
#include <sys/mman.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* Linkers write 8 to 20 bytes. */
#define BUILD_ID_LIMIT 64

/* NULL unless all of the entries lie in the file. Those wider than a byte must be aligned. */
static const void *entries_at(tk_mapping file, uint64_t offset, uint64_t count, size_t size)
{
    bool fits = offset <= file.size && count <= (file.size - offset) / size;
    return fits && (size == 1 || offset % 8 == 0) ? file.data + offset : NULL;
}

static const Elf64_Ehdr *header_of(tk_mapping file)
{
    const Elf64_Ehdr *header = entries_at(file, 0, 1, sizeof *header);
    return header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 ? header : NULL;
}

/* NULL beyond the last. */
static const Elf64_Shdr *section_at(tk_mapping file, size_t index)
{
    const Elf64_Ehdr *header = header_of(file);
    const Elf64_Shdr *sections =
        header ? entries_at(file, header->e_shoff, header->e_shnum, sizeof *sections) : NULL;
    return sections && index < header->e_shnum ? &sections[index] : NULL;
}

static tk_mapping contents_of(tk_mapping file, const Elf64_Shdr *section)
{
    const char *data = section ? entries_at(file, section->sh_offset, section->sh_size, 1) : NULL;
    return (tk_mapping){data, data ? section->sh_size : 0};
}

static tk_mapping strings_at(tk_mapping file, size_t index)
{
    tk_mapping strings = contents_of(file, section_at(file, index));
    return strings.size && !strings.data[strings.size - 1] ? strings : (tk_mapping){0};
}

static const char *string_at(tk_mapping strings, size_t offset)
{
    return offset < strings.size ? strings.data + offset : "";
}

tk_symbol_table tk_symbol_table_of(tk_mapping file, uint32_t type)
{
    const Elf64_Shdr *section;
    for (size_t i = 0; (section = section_at(file, i)); i++) {
        size_t count = section->sh_size / sizeof(Elf64_Sym);
        const Elf64_Sym *symbols = entries_at(file, section->sh_offset, count, sizeof *symbols);
        if (section->sh_type == type && symbols)
            return (tk_symbol_table){symbols, count, strings_at(file, section->sh_link)};
    }
    return (tk_symbol_table){0};
}

const char *tk_function_name(const tk_symbol_table *table, const Elf64_Sym *symbol)
{
    bool is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
    return is_function ? string_at(table->names, symbol->st_name) : "";
}

/* NULL beyond the last. */
static const Elf64_Phdr *segment_at(tk_mapping file, size_t index)
{
    const Elf64_Ehdr *header = header_of(file);
    const Elf64_Phdr *segments =
        header ? entries_at(file, header->e_phoff, header->e_phnum, sizeof *segments) : NULL;
    return segments && index < header->e_phnum ? &segments[index] : NULL;
}

int tk_protection_of(tk_mapping file, uint64_t start, uint64_t size)
{
    const Elf64_Phdr *segment;
    for (size_t i = 0; (segment = segment_at(file, i)); i++) {
        if (segment->p_type == PT_LOAD && size <= segment->p_memsz &&
            start - segment->p_vaddr <= segment->p_memsz - size)
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return 0;
}

uint64_t tk_tls_size(tk_mapping file)
{
    const Elf64_Phdr *segment;
    for (size_t i = 0; (segment = segment_at(file, i)); i++) {
        if (segment->p_type == PT_TLS)
            return segment->p_memsz + segment->p_align;
    }
    return 0;
}

static tk_mapping section_named(tk_mapping file, const char *name)
{
    const Elf64_Shdr *section;
    for (size_t i = 0; (section = section_at(file, i)); i++) {
        tk_mapping names = strings_at(file, header_of(file)->e_shstrndx);
        if (strcmp(string_at(names, section->sh_name), name) == 0)
            return contents_of(file, section);
    }
    return (tk_mapping){0};
}

static tk_mapping build_id_of(tk_mapping file)
{
    size_t start = sizeof(Elf64_Nhdr) + sizeof ELF_NOTE_GNU;
    tk_mapping note = section_named(file, ".note.gnu.build-id");
    return note.size > start && note.size - start <= BUILD_ID_LIMIT
               ? (tk_mapping){note.data + start, note.size - start}
               : (tk_mapping){0};
}

/* "ab/cdef…" */
static void spell_build_id(tk_mapping id, char *out)
{
    for (size_t i = 0; i < id.size; i++) {
        *out++ = "0123456789abcdef"[(unsigned char)id.data[i] / 16];
        *out++ = "0123456789abcdef"[(unsigned char)id.data[i] % 16];
        if (i == 0)
            *out++ = '/';
    }
    *out = '\0';
}

tk_mapping tk_map_debug_file(tk_mapping file, const char *path)
{
    tk_mapping id = build_id_of(file);
    tk_mapping link = section_named(file, ".gnu_debuglink");
    char folder[PATH_MAX];
    if (!id.size || !TK_JOIN(folder, path))
        return (tk_mapping){0};
    folder[tk_base_name(folder) - folder] = '\0';
    char digits[2 * BUILD_ID_LIMIT + 2];
    spell_build_id(id, digits);

    /* The name is followed by a zero, and in the end by a checksum of 4 bytes. */
    const char *name = link.size > 4 && !link.data[link.size - 5] ? link.data : NULL;
    const char *const places[][4] = {
        {DEBUG_ROOT "/.build-id/", digits, ".debug"},
        {folder, name},
        {folder, ".debug/", name},
        {DEBUG_ROOT, folder, name},
    };
    for (size_t i = 0; i < (name ? TK_COUNT(places) : 1); i++) {
        char place[PATH_MAX];
        tk_mapping found =
            tk_join(place, sizeof place, places[i]) ? tk_map_file(place) : (tk_mapping){0};
        tk_mapping its_id = build_id_of(found);
        if (its_id.size == id.size && memcmp(its_id.data, id.data, id.size) == 0)
            return found;
        tk_unmap(found);
    }
    return (tk_mapping){0};
}
