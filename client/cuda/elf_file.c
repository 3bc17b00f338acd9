#include "client/cuda/elf_file.h"

#include <ar.h>
#include <gelf.h>
#include <string.h>

#include "base/text.h"

/* libelf only reads the bytes, and its views of sections and members point into them. */
static Elf *open_memory(tk_view file)
{
    elf_version(EV_CURRENT);
    return elf_memory((char *)file.data, file.size);
}

bool tk_is_elf(tk_view start)
{
    return start.size >= SELFMAG && strncmp((const char *)start.data, ELFMAG, SELFMAG) == 0;
}

/* UINT64_MAX if that overflows. */
static uint64_t table_end(uint64_t offset, uint64_t size)
{
    return offset + TK_MIN(size, UINT64_MAX - offset);
}

/* NVIDIA's tools write the two tables after all of the sections. */
size_t tk_elf_size(tk_view start)
{
    Elf *elf = tk_is_elf(start) ? open_memory(start) : NULL;
    GElf_Ehdr header;
    size_t sections;
    uint64_t size = 0;
    if (gelf_getclass(elf) == ELFCLASS64 && gelf_getehdr(elf, &header) &&
        elf_getshdrnum(elf, &sections) == 0) {
        sections = TK_MAX(sections, header.e_shnum); /* libelf counts none in a table cut short */
        size = TK_MAX(table_end(header.e_shoff, sections * sizeof(Elf64_Shdr)),
                      table_end(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)));
    }
    elf_end(elf);
    return size <= start.size ? size : 0;
}

bool tk_is_cubin(tk_view file)
{
    Elf *elf = tk_is_elf(file) ? open_memory(file) : NULL;
    GElf_Ehdr header;
    bool is_cubin = gelf_getehdr(elf, &header) && header.e_machine == EM_CUDA;
    elf_end(elf);
    return is_cubin;
}

tk_views tk_elf_sections(tk_view file, const char *patterns, tk_arena *arena)
{
    tk_views found = {0};
    Elf *elf = tk_is_elf(file) ? open_memory(file) : NULL;
    size_t names;
    bool has_names = elf_getshdrstrndx(elf, &names) == 0;
    for (Elf_Scn *section = NULL; has_names && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data =
            name && tk_matches_any(patterns, name) ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf)
            *tk_list_add(arena, &found) = (tk_view){data->d_buf, data->d_size};
    }
    elf_end(elf);
    return found;
}

tk_view tk_elf_section(tk_view file, const char *name)
{
    tk_arena arena = {0};
    tk_views found = tk_elf_sections(file, name, &arena);
    tk_view first = found.count ? found.items[0] : (tk_view){0};
    tk_arena_free(&arena);
    return first;
}

size_t tk_elf_tables_start(tk_view file)
{
    Elf64_Ehdr header;
    if (file.size < sizeof header || !tk_elf_size(file))
        return 0;
    memcpy(&header, file.data, sizeof header);
    uint64_t start = header.e_phnum ? TK_MIN(header.e_shoff, header.e_phoff) : header.e_shoff;
    return start >= sizeof header ? start : 0;
}

/* Others claim room that they do not take: those for shared memory, say. */
static bool has_contents(const GElf_Shdr *section)
{
    return section->sh_type != SHT_NOBITS &&
           !(section->sh_type >= SHT_LOPROC && section->sh_flags & SHF_WRITE);
}

static bool sections_end_by(tk_view file, size_t end)
{
    Elf *elf = open_memory(file);
    bool fits = true;
    for (Elf_Scn *section = NULL; fits && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        fits = gelf_getshdr(section, &header) &&
               table_end(header.sh_offset, has_contents(&header) ? header.sh_size : 0) <= end;
    }
    elf_end(elf);
    return fits;
}

/* Segments that hold the table of segments move with it. */
static void move_tables(uint8_t *file, size_t distance)
{
    Elf64_Ehdr header;
    memcpy(&header, file, sizeof header);
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        uint8_t *place = file + header.e_phoff + distance + i * sizeof segment;
        memcpy(&segment, place, sizeof segment);
        if (segment.p_offset == header.e_phoff && segment.p_filesz)
            segment.p_offset += distance;
        memcpy(place, &segment, sizeof segment);
    }
    header.e_shoff += distance;
    header.e_phoff += header.e_phnum ? distance : 0;
    memcpy(file, &header, sizeof header);
}

tk_view tk_elf_insert_before_tables(tk_view file, tk_view bytes, tk_arena *arena)
{
    size_t cut = tk_elf_tables_start(file);
    if (cut == 0 || !sections_end_by(file, cut))
        return (tk_view){0};
    size_t distance = tk_round_up(bytes.size, _Alignof(Elf64_Shdr));
    uint8_t *longer = tk_arena_alloc(arena, file.size + distance, 1);
    memcpy(longer, file.data, cut);
    memcpy(longer + cut + distance - bytes.size, bytes.data, bytes.size);
    memcpy(longer + cut + distance, file.data + cut, file.size - cut);
    move_tables(longer, distance);
    return (tk_view){longer, file.size + distance};
}

bool tk_is_archive(tk_view file)
{
    return file.size > SARMAG && memcmp(file.data, ARMAG, SARMAG) == 0;
}

tk_views tk_archive_objects(tk_view file, tk_arena *arena)
{
    tk_views objects = {0};
    Elf *archive = open_memory(file);
    Elf_Cmd next = elf_kind(archive) == ELF_K_AR ? ELF_C_READ_MMAP : ELF_C_NULL;
    for (Elf *member; (member = elf_begin(-1, next, archive)); elf_end(member)) {
        tk_view object;
        object.data = (const uint8_t *)elf_rawfile(member, &object.size);
        if (elf_kind(member) == ELF_K_ELF)
            *tk_list_add(arena, &objects) = object;
        next = elf_next(member);
    }
    elf_end(archive);
    return objects;
}
