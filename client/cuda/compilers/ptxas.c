/* Inside a ptxas process: as it exits, its inputs are attached to the cubin that it has written. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/ptx_lexer.h"
#include "base/text.h"
#include "base/words.h"
#include "client/cuda/compilers/wrappers.h"
#include "client/cuda/cubin_ptx.h"

/* The PTX of the largest translation units has a few hundred MiB. */
#define FILE_LIMIT (2 * TK_GIB)

/* Of files of options that name others; it ends a circle. */
#define DEPTH_LIMIT 16

typedef struct command {
    tk_arena arena;
    const char *output;
    bool only_informs; /* so the output, if there is one, is an earlier run's */
    tk_cubin_ptx ptx;
} command;

/* Empty for a pipe or a device, which ptxas alone may read. */
static tk_view read_file(const char *path, tk_arena *arena)
{
    struct stat info;
    tk_bytes contents = {0};
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) ||
        tk_file_read(path, FILE_LIMIT, &contents, NULL))
        tk_bytes_free(&contents);
    return contents.size ? tk_arena_take(arena, &contents) : (tk_view){0};
}

/* Whether `NAME VALUE` or `NAME=VALUE` is at `*at`, which is then moved to its last word. */
static bool take_option(tk_words words, size_t *at, const char *name, const char *long_name,
                        const char **value)
{
    const char *word = words.items[*at];
    if (tk_starts_with(word, long_name))
        name = long_name;
    if (!tk_starts_with(word, name))
        return false;
    const char *rest = word + strlen(name);
    if (*rest == '=')
        *value = rest + 1;
    else if (*rest == 0 && *at + 1 < words.count)
        *value = words.items[++*at];
    else
        return false;
    return true;
}

static void add_if_ptx(command *run, tk_view text)
{
    tk_ptx_header header;
    if (!tk_is_elf(text) && tk_ptx_read_header(text, &header))
        *tk_list_add(&run->arena, &run->ptx.modules) = text;
}

static void read_words(command *run, tk_words words, int depth);

static void read_option_files(command *run, const char *list, int depth)
{
    char *paths = tk_arena_strdup(&run->arena, list);
    for (const char *path; depth < DEPTH_LIMIT && (path = strsep(&paths, ","));) {
        tk_words words = {0};
        tk_view text = read_file(path, &run->arena);
        if (text.size)
            tk_split_words((const char *)text.data, " \t\r\n", &run->arena, &words, NULL);
        read_words(run, words, depth + 1);
    }
}

/* An input is any other word that names a file of PTX, so later versions' options need no rows. */
static void read_words(command *run, tk_words words, int depth)
{
    for (size_t at = 0; at < words.count; at++) {
        const char *word = words.items[at], *value;
        if (take_option(words, &at, "-optf", "--options-file", &value))
            read_option_files(run, value, depth);
        else if (take_option(words, &at, "-o", "--output-file", &value))
            run->output = value;
        else if (take_option(words, &at, "-ias", "--input-as-string", &value))
            add_if_ptx(run, tk_view_of_text(value));
        else if (tk_matches_any("-h --help -V --version", word))
            run->only_informs = true;
        else if (word[0] != '-')
            add_if_ptx(run, read_file(word, &run->arena));
    }
}

/* In place, since whoever started ptxas may hold the file open. */
static void rewrite(const char *path, tk_view contents)
{
    FILE *file = fopen(path, "r+e");
    if (!file)
        return;
    bool is_written = fwrite(contents.data, contents.size, 1, file) == 1;
    if (fclose(file) != 0 || !is_written) {
        fprintf(stderr, "telekern: cannot add PTX to %s: %m\n", path);
        _Exit(EXIT_FAILURE);
    }
}

static void attach_inputs(int status, void *context)
{
    command *run = context;
    fflush(NULL);
    tk_view cubin = status == 0 ? read_file(run->output, &run->arena) : (tk_view){0};
    if (tk_is_cubin(cubin))
        rewrite(run->output, tk_cubin_attach_ptx(cubin, &run->ptx, &run->arena));
    tk_arena_free(&run->arena);
}

/* The inputs are read now, since the output may replace one. */
void tk_wrap_ptxas(char *const *words)
{
    static command run = {.output = "elf.o"};
    tk_words arguments = {0};
    for (size_t i = 1; words[i]; i++)
        tk_words_add(&run.arena, &arguments, words[i]);
    read_words(&run, arguments, 0);
    if (run.ptx.modules.count > 0 && !run.only_informs)
        on_exit(attach_inputs, &run);
}
