/* Calls the `part` that it is linked with, if any, then that of each library that it is given. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

__attribute__((weak)) void part(void);

static int has_writable_code(void)
{
    char line[4096];
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        found |= strstr(line, " rwx") != NULL;
    if (maps)
        fclose(maps);
    return found;
}

int main(int count, char **words)
{
    if (part)
        part();
    for (int i = 1; i < count; i++) {
        void *library = dlopen(words[i], RTLD_NOW);
        if (!library) {
            fprintf(stderr, "%s\n", dlerror());
            return 3;
        }
        ((void (*)(void))dlsym(library, "part"))();
        dlclose(library);
    }
    return has_writable_code() ? 4 : 0;
}
