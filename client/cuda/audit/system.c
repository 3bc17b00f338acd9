#include "client/cuda/audit/system.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = (char)byte;
    return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
    int difference = 0;
    for (size_t i = 0; !difference && i < size; i++)
        difference = ((const unsigned char *)left)[i] - ((const unsigned char *)right)[i];
    return difference;
}

int strncmp(const char *left, const char *right, size_t limit)
{
    size_t i = 0;
    while (i < limit && left[i] && left[i] == right[i])
        i++;
    return i < limit ? (unsigned char)left[i] - (unsigned char)right[i] : 0;
}

int strcmp(const char *left, const char *right)
{
    return strncmp(left, right, PTRDIFF_MAX);
}

char *strchrnul(const char *text, int wanted)
{
    while (*text && *text != (char)wanted)
        text++;
    return (char *)text;
}

char *strchr(const char *text, int wanted)
{
    char *found = strchrnul(text, wanted);
    return *found == (char)wanted ? found : NULL;
}

size_t strlen(const char *text)
{
    return (size_t)(strchrnul(text, '\0') - text);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

long tk_syscall(long number, long first, long second, long third, long fourth, long fifth)
{
    register long r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = fifth;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

const char *tk_after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++) {
        if (*text != *prefix)
            return NULL;
    }
    return text;
}

const char *tk_base_name(const char *path)
{
    for (const char *slash; (slash = strchr(path, '/'));)
        path = slash + 1;
    return path;
}

const char *tk_decimal(uint64_t number, char room[TK_DECIMAL_SIZE])
{
    char *start = room + TK_DECIMAL_SIZE;
    *--start = '\0';
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    return start;
}

bool tk_join(char *out, size_t size, const char *const *texts)
{
    *out = '\0';
    for (size_t used = 0; *texts; texts++) {
        size_t length = strlen(*texts);
        if (length >= size - used)
            return false;
        memcpy(out + used, *texts, length + 1);
        used += length;
    }
    return true;
}

void tk_audit_say(const char *const *texts)
{
    char line[PATH_MAX] = "telekern: ";
    size_t length = strlen(line);
    tk_join(line + length, sizeof line - length, texts);
    length = strlen(line);
    line[length] = '\n';
    tk_syscall(SYS_write, STDERR_FILENO, (long)line, (long)length + 1, 0, 0);
}

bool tk_exists(const char *path)
{
    return tk_syscall(SYS_access, (long)path, F_OK, 0, 0, 0) == 0;
}

tk_mapping tk_map_file(const char *path)
{
    long file =
        tk_syscall(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC | O_NONBLOCK, 0, 0);
    if (file < 0)
        return (tk_mapping){0};
    long size = tk_syscall(SYS_lseek, file, 0, SEEK_END, 0, 0);
    long start = tk_syscall(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, file);
    tk_syscall(SYS_close, file, 0, 0, 0, 0);
    return start < 0 ? (tk_mapping){0} : (tk_mapping){(const char *)start, (size_t)size};
}

void tk_unmap(tk_mapping mapping)
{
    if (mapping.size)
        tk_syscall(SYS_munmap, (long)mapping.data, (long)mapping.size, 0, 0, 0);
}

bool tk_protect(uintptr_t start, size_t size, int protection)
{
    uintptr_t first = start - start % PAGE;
    return tk_syscall(SYS_mprotect, (long)first, (long)(start + size - first), protection, 0, 0) ==
           0;
}

bool tk_overwrite(uintptr_t start, const void *data, size_t size, int protection)
{
    if (!tk_protect(start, size, PROT_READ | PROT_WRITE))
        return false;
    memcpy((void *)start, data, size);
    return tk_protect(start, size, protection);
}
