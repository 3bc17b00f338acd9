#include "client/cli/exec/linkage.h"

#include "base/file.h"
#include "base/text.h"

#ifdef TK_HAS_LIBELF
#include <fcntl.h>
#include <gelf.h>
#include <string.h>

static tk_linkage read_dynamic(Elf *elf, Elf_Data *entries, size_t names)
{
    tk_linkage found = {0};
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry); i++) {
        const char *name =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, names, entry.d_un.d_val) : NULL;
        found.needs_nvrtc |= name && tk_starts_with(name, "libnvrtc.so");
    }
    return found;
}

tk_linkage tk_linkage_read(const char *program)
{
    tk_linkage found = {0};
    int file = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    for (Elf_Scn *section = NULL;
         elf_kind(elf) == ELF_K_ELF && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC)
            found = read_dynamic(elf, elf_getdata(section, NULL), header.sh_link);
    }
    elf_end(elf);
    tk_close(&file);
    return found;
}
#else
/* A build of the client alone has no drop-in libraries to preload. */
tk_linkage tk_linkage_read(const char *program TK_UNUSED)
{
    return (tk_linkage){0};
}
#endif
