/* Usage: choose_code FATBIN ARCH. Prints what the drop-in would load on such a GPU, or
 * for 0 on the CPU device. */
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "client/cuda/fatbin.h"

int main(int count, char **words)
{
    tk_bytes file = {0};
    tk_arena arena = {0};
    tk_fatbin_entries entries;
    tk_view code;
    if (count != 3 || tk_file_read(words[1], TK_MIB, &file, NULL) ||
        tk_fatbin_read(tk_bytes_view(&file), &entries, &arena, NULL))
        return EXIT_FAILURE;

    unsigned arch = (unsigned)strtoul(words[2], NULL, 10);
    const tk_fatbin_entry *best =
        arch ? tk_fatbin_choose(entries, arch) : tk_fatbin_choose_for_cpu(entries);
    if (best && best->kind == TK_FATBIN_CUBIN)
        printf("cubin %u\n", best->arch);
    else if (best && !tk_fatbin_unpack(best, &code, &arena, NULL))
        puts((const char *)code.data);
    tk_arena_free(&arena);
    tk_bytes_free(&file);
    return EXIT_SUCCESS;
}
