#include "server/compile/core/flags.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "server/compile/common/key.h"

enum {
    NVRTC = 1,
    NVCC = 2,
    NVVM = 4, /* which spells true and false as 1 and 0 */
    PTXAS = 8,
    BOTH = NVRTC | NVCC,
};

#define TRUTH "true false"
#define NUMBER ""

typedef struct flag {
    const char *names;  /* without dashes; tools get the first */
    const char *values; /* NULL for none, NUMBER, or the choices */
    unsigned tools;
    size_t sets; /* the offset of a bool in tk_compiler_flags that it turns on unless "false"; 0 for
                    none */
} flag;

typedef struct reader {
    tk_compiler_flags *flags;
    tk_arena *arena;
} reader;

#define SETS(field) offsetof(tk_compiler_flags, field)

static const flag known[] = {
    {"std", "c++03 c++11 c++14 c++17 c++20", BOTH, 0},
    /* Only for __OPTIMIZE__: device code is always optimised. */
    {"optimize O", "0 1 2 3 4 5 6 7 8 9", NVCC, 0},
    {"use_fast_math", NULL, BOTH, SETS(flush_to_zero)},
    {"ftz", TRUTH, BOTH | NVVM, SETS(flush_to_zero)},
    {"prec-div", TRUTH, BOTH | NVVM, 0},
    {"prec-sqrt", TRUTH, BOTH | NVVM, 0},
    {"fmad", TRUTH, BOTH | PTXAS, 0},
    {"maxrregcount", NUMBER, BOTH | PTXAS, 0},
    {"relocatable-device-code rdc", TRUTH, 0, SETS(relocatable)},
    {"restrict", NULL, BOTH, 0},
    {"extra-device-vectorization", NULL, BOTH, 0},
    {"disable-warnings w", NULL, BOTH | PTXAS, 0},
    {"diag-suppress", NUMBER, BOTH, 0},
    {"diag-error", NUMBER, BOTH, 0},
    {"diag-warn", NUMBER, BOTH, 0},
    {"ftemplate-depth", NUMBER, NVCC, 0},
    {"device-as-default-execution-space default-device", NULL, NVRTC, SETS(default_device)},
    {"expt-relaxed-constexpr", NULL, NVCC, 0},
    {"extended-lambda expt-extended-lambda", NULL, NVCC, 0},
    {"nvcc", NULL, 0, SETS(use_nvcc)},
    {"nvrtc", NULL, 0, SETS(use_nvrtc)},
    {"nvvm", NULL, 0, SETS(use_nvvm)},
};

/* '-' and '_' count as the same, as they do on Telekern's command line. */
static bool is_among(const char *choices, const char *word, size_t length)
{
    for (const char *at = choices; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        size_t same = 0;
        while (size == length && same < size &&
               (at[same] == word[same] || (strchr("-_", at[same]) && strchr("-_", word[same]))))
            same++;
        if (size == length && same == size)
            return true;
        at += size;
    }
    return false;
}

static bool allows(const flag *row, const char *value)
{
    if (!row->values || !value)
        return !row->values && !value;
    if (*row->values)
        return is_among(row->values, value, strlen(value));
    return isdigit((unsigned char)*value) && !value[strspn(value, "0123456789,")];
}

static void apply(reader in, const flag *row, const char *value)
{
    tk_compiler_flags *flags = in.flags;
    int length = (int)strcspn(row->names, " ");
    bool on = !value || strcmp(value, "false") != 0;
    const char *word = tk_arena_printf(in.arena, "--%.*s%s%s", length, row->names, value ? "=" : "",
                                       value ? value : "");
    if (row->tools & NVRTC)
        tk_words_add(in.arena, &flags->nvrtc, word);
    if (row->tools & NVCC)
        tk_words_add(in.arena, &flags->nvcc, word);
    if (row->tools & PTXAS)
        tk_words_add(in.arena, &flags->ptxas, word);
    if (row->tools & NVVM)
        tk_words_add(in.arena, &flags->nvvm,
                     tk_arena_printf(in.arena, "-%.*s=%d", length, row->names, on));
    if (row->sets)
        *(bool *)((char *)flags + row->sets) = on;
}

static tk_status read_macro(reader in, const char *word, tk_error *error)
{
    bool named = isalpha((unsigned char)word[2]) || word[2] == '_';
    if (!named || strpbrk(word, "\r\n"))
        return tk_fail(error, TK_ERROR_INVALID, "'%s' needs a macro's name, on one line", word);
    tk_words_add(in.arena, &in.flags->macros, word);
    return TK_OK;
}

static bool is_plain(const char *word)
{
    while (isalnum((unsigned char)*word) || (*word && strchr("-_=+.", *word)))
        word++;
    return !*word;
}

static tk_status take_listed(reader in, const char *lead, const char *word, const char *patterns,
                             tk_words *list, tk_error *error)
{
    if (!is_plain(word) || !tk_matches_any(patterns, word))
        return tk_fail(error, TK_ERROR_INVALID,
                       "%s %s is refused: it may change the kernels in a way that Telekern cannot "
                       "follow",
                       lead, word);
    tk_words_add(in.arena, list, word);
    return TK_OK;
}

/* All that these do to device code is to define macros, such as _OPENMP and __AVX2__. */
static tk_status read_host_option(reader in, const char *word, tk_error *error)
{
    static const char patterns[] =
        "-O -O[0-3sgz] -Ofast -f[Pp][Ii][CcEe] -fno-[Pp][Ii][CcEe] -fopenmp -fopenmp-simd "
        "-pthread -ffast-math -fno-fast-math -f*math-errno -f*finite-math-only -f*trapping-math "
        "-funsafe-math-optimizations -f*exceptions -f*rtti -f*stack-protector* -fcf-protection* "
        "-f*sanitize* -fno-inline -fno-builtin* -march=* -mtune=* -mcpu=* -mcmodel=* -mavx* "
        "-mno-avx* -msse* -mssse3 -mfma -mno-fma -mf16c -mbmi* -mpopcnt -mlzcnt -mfpmath=sse "
        "-maes -mpclmul -std=gnu++??";
    return take_listed(in, "-Xcompiler", word, patterns, &in.flags->host, error);
}

/* These tune a GPU's code, and leave alone what it computes and how it is launched. */
static tk_status read_ptxas_option(reader in, const char *word, tk_error *error)
{
    static const char patterns[] =
        "-O[0-3] -O=[0-3] --opt-level=[0-3] -[df][ls]cm=* --def-*-cache=* --force-*-cache=* "
        "-maxrregcount=* --maxrregcount=* -fmad=* --fmad=* -allow-expensive-optimizations=* "
        "--allow-expensive-optimizations=* -regUsageLevel=* --register-usage-level=* "
        "-disable-optimizer-consts --disable-optimizer-constants -no-bb-merge "
        "--dont-merge-basicblocks -ret-end --return-at-end -lineinfo --generate-line-info -w "
        "--disable-warnings -suppress-*-warning --suppress-*-warning";
    return take_listed(in, "-Xptxas", word, patterns, &in.flags->ptxas, error);
}

/* "80,code=sm_86". */
static tk_status read_target(reader in, const char *rest, tk_error *error)
{
    const char *code = strchr(rest, '_');
    tk_gencode target = {
        .source = tk_arena_printf(in.arena, "sm_%.*s", (int)strcspn(rest, ","), rest),
        .code = tk_arena_printf(in.arena, "sm%s", tk_text_or(code, "")),
    };
    if (!tk_is_arch(target.source) || !tk_is_arch(target.code))
        return tk_fail(error, TK_ERROR_INVALID,
                       "-gencode arch=compute_%s names no architecture; they look like sm_90",
                       rest);
    *tk_list_add(in.arena, &in.flags->targets) = target;
    return TK_OK;
}

static const struct {
    const char *start;
    tk_status (*read)(reader in, const char *rest, tk_error *error);
} prefixed_options[] = {
    {"--compiler-options=", read_host_option},
    {"--ptxas-options=", read_ptxas_option},
    {"--generate-code=arch=compute_", read_target},
};

static tk_status read_flag(reader in, const char *word, tk_error *error)
{
    if (tk_starts_with(word, "-D") || tk_starts_with(word, "-U"))
        return read_macro(in, word, error);
    for (size_t i = 0; i < TK_COUNT(prefixed_options); i++) {
        if (tk_starts_with(word, prefixed_options[i].start))
            return prefixed_options[i].read(in, word + strlen(prefixed_options[i].start), error);
    }
    const char *name = word + strspn(word, "-");
    size_t length = strcspn(name, "=");
    const char *value = name[length] ? name + length + 1 : NULL;
    if (tk_starts_with(word, "-O") && isdigit((unsigned char)word[2])) {
        length = 1;
        value = word + 2;
    }
    for (const flag *row = known; name > word && row < known + TK_COUNT(known); row++) {
        if (!is_among(row->names, name, length))
            continue;
        if (!allows(row, value))
            return tk_fail(error, TK_ERROR_INVALID, "'%s': the option takes %s%s", word,
                           tk_is_empty(row->values) ? "" : "one of ",
                           row->values ? tk_text_or(row->values, "a number") : "no value");
        apply(in, row, value);
        return TK_OK;
    }
    return tk_fail(error, TK_ERROR_INVALID, "'%s' is not a compiler option that Telekern knows",
                   word);
}

tk_status tk_read_flags(tk_words given, tk_compiler_flags *flags, tk_arena *arena, tk_error *error)
{
    tk_status status = TK_OK;
    for (size_t i = 0; !status && i < given.count; i++)
        status = read_flag((reader){flags, arena}, given.items[i], error);
    return status;
}

uint32_t tk_max_registers(const tk_compiler_flags *flags)
{
    uint32_t most = 0;
    for (size_t i = 0; i < flags->ptxas.count; i++) {
        if (strstr(flags->ptxas.items[i], "-maxrregcount="))
            most = (uint32_t)strtoul(strchr(flags->ptxas.items[i], '=') + 1, NULL, 10);
    }
    return most;
}

const char *tk_macro_lines(const tk_compiler_flags *flags, tk_arena *arena)
{
    tk_bytes text = {0};
    for (size_t i = 0; i < flags->macros.count; i++) {
        const char *word = flags->macros.items[i];
        const char *name = word + 2;
        int length = (int)strcspn(name, "=");
        tk_bytes_printf(&text, "#undef %.*s\n", (int)strcspn(name, "=("), name);
        if (word[1] == 'D')
            tk_bytes_printf(&text, "#define %.*s %s\n", length, name,
                            name[length] ? name + length + 1 : "1");
    }
    return (const char *)tk_arena_take(arena, &text).data;
}
