/*
 * A process may hold several copies of each compiler, so each copy's symbols lead to thunks of its
 * own, which tell the wrappers whose functions to call. The wrappers are loaded at the first call.
 */
#include "client/cuda/audit/compilers.h"

#include "client/cuda/audit/program.h"
#include "client/cuda/compilers/wrappers.h"

/* Two major versions of two libraries, from four packages that each bring their own. */
#define EACH_COPY(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)

/* nvJitLink has each function once more for each minor version, as __NAME_13_0 and so on. */
enum {
    FIRST_MAJOR = 12,
    LAST_MAJOR = 15,
    MINOR_LIMIT = 20,
};

#define ONE_MORE(number) +1 /* NOLINT(bugprone-macro-parentheses) */
static struct copy {
    bool is_loaded;
    uintptr_t base;
    tk_compiler original;
} copies[EACH_COPY(ONE_MORE)];

#define THUNK(name, parameters, arguments, number)                                      \
    static int name##_##number parameters                                               \
    {                                                                                   \
        __typeof__(tk_wrap_##name) *wrapper;                                            \
        *(void **)&wrapper = tk_program_lookup(TK_COMPILERS_LIBRARY, "tk_wrap_" #name); \
        return wrapper(&copies[number].original, TK_UNPARENTHESISE arguments);          \
    }
#define THUNKS(number) TK_WRAPPED_FUNCTIONS(THUNK, number)
EACH_COPY(THUNKS)

#define NAME_THUNK(name, parameters, arguments, number) .name = name##_##number,
#define NAME_THUNKS(number) {TK_WRAPPED_FUNCTIONS(NAME_THUNK, number)},
static const tk_compiler thunks[] = {EACH_COPY(NAME_THUNKS)};

#define ROW(name, ...) {#name, offsetof(tk_compiler, name)},
static const struct function {
    const char *name;
    size_t member;
} functions[] = {TK_WRAPPED_FUNCTIONS(ROW, ) TK_CALLED_FUNCTIONS(ROW, )};

static Elf64_Sym *find_versioned(const tk_object *library, const char *name, unsigned major,
                                 unsigned minor)
{
    char symbol[64], first[TK_DECIMAL_SIZE], second[TK_DECIMAL_SIZE];
    TK_JOIN(symbol, "__", name, "_", tk_decimal(major, first), "_", tk_decimal(minor, second));
    return tk_object_find(library, symbol);
}

static bool is_compiler(const tk_object *object)
{
    return tk_object_find(object, "nvrtcGetCUBIN") || tk_object_find(object, "nvJitLinkCreate") ||
           tk_object_find(object, "__nvJitLinkCreate_12_0"); /* the first had no plain names */
}

static void take_over(const tk_object *library, Elf64_Sym *symbol, size_t member, size_t number)
{
    if (!symbol)
        return;
    const void *thunk, *original = (const void *)(library->base + symbol->st_value);
    memcpy((char *)&copies[number].original + member, &original, sizeof original);
    memcpy(&thunk, (const char *)&thunks[number] + member, sizeof thunk);
    if (thunk)
        tk_object_redefine(library, symbol, thunk);
}

static void wrap(const tk_object *library, size_t number)
{
    copies[number] = (struct copy){.is_loaded = true, .base = library->base};
    for (const struct function *it = functions; it < functions + TK_COUNT(functions); it++) {
        for (unsigned major = FIRST_MAJOR; major <= LAST_MAJOR; major++) {
            for (unsigned minor = 0; minor < MINOR_LIMIT; minor++)
                take_over(library, find_versioned(library, it->name, major, minor), it->member,
                          number);
        }
        take_over(library, tk_object_find(library, it->name), it->member, number);
    }
}

static struct copy *copy_at(uintptr_t base)
{
    for (struct copy *copy = copies; copy < copies + TK_COUNT(copies); copy++) {
        if (copy->is_loaded && copy->base == base)
            return copy;
    }
    return NULL;
}

void tk_wrap_compiler_library(const tk_object *object)
{
    if (!is_compiler(object) || copy_at(object->base))
        return;
    size_t number = 0;
    while (number < TK_COUNT(copies) && copies[number].is_loaded)
        number++;
    if (number < TK_COUNT(copies))
        wrap(object, number);
    else
        TK_AUDIT_SAY("the cubins of ", object->path, " will lack PTX for the CPU device: ",
                     "the process holds too many copies of NVRTC and nvJitLink");
}

void tk_forget_compiler_library(uintptr_t base)
{
    struct copy *copy = copy_at(base);
    if (copy)
        copy->is_loaded = false;
}

/* Packages that bring several give them names such as ptxas-blackwell. */
void tk_wrap_compiler_program(void)
{
    char **words = tk_program_arguments();
    const char *program = tk_base_name(words[0] ?: "");
    const char *name = tk_after(program, "ptxas")    ? "tk_wrap_ptxas"
                       : tk_after(program, "nvlink") ? "tk_wrap_nvlink"
                                                     : NULL;
    if (!name)
        return;
    __typeof__(tk_wrap_ptxas) *wrapper;
    *(void **)&wrapper = tk_program_lookup(TK_COMPILERS_LIBRARY, name);
    wrapper(words);
}
