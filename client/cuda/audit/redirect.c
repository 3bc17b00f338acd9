/*
 * The runtime is one object file, so its functions lie together, and those of the program that
 * merely have such names lie outside. Each public one gets a jump at its entry. None of them runs
 * again, so nothing of NVIDIA's code has to be read or kept.
 */
#include "client/cuda/audit/redirect.h"

#include <sys/mman.h>

#include "client/cuda/audit/object_file.h"
#include "client/cuda/audit/program.h"
#include "client/cuda/audit/slots.h"
#include "client/cuda/nvidia_libraries.h"

/* How much of a function may be overwritten. */
#define REACH (2 * TK_FUNCTION_ALIGNMENT)

/*
 * Every runtime has these, and a tool that wraps some of its functions does not. The first and the
 * last are the ends of the public functions in every release from 12.0 to 13.5.
 */
static const char *const landmarks[] = {"cudaGetExportTable", "__cudaRegisterFatBinary",
                                        "cudaDeviceReset",
                                        "cudaGraphicsVDPAURegisterOutputSurface"};

/* A function that only this major version and older ones have; the oldest is first. */
static const struct {
    const char *function;
    const char *library;
} versions[] = {
    {"cudaBindTexture", NULL},
    {"cudaGetDeviceProperties_v2", "libcudart.so.12"},
    {"cudaGetDeviceProperties", "libcudart.so.13"},
};

typedef struct runtime {
    tk_symbol_table table;
    uint64_t start;
    uint64_t end;
    const char *library; /* ours; NULL if there is no runtime that it can replace */
} runtime;

/*
 * Of a name like the runtime's public ones, else 0. It leaves out what linkers and link-time
 * optimisers append. Other suffixes, such as ".cold" and ".part.0", mark pieces of a function.
 */
static size_t public_length(const char *name)
{
    const char *rest = tk_after(name, "cuda") ?: tk_after(name, "__cuda");
    if (!rest || *rest < 'A' || *rest > 'Z')
        return 0;
    while (*rest && *rest != '.' && *rest != '@')
        rest++;
    bool is_whole = *rest != '.' || tk_after(rest, ".lto_priv.") || tk_after(rest, ".llvm.");
    return is_whole ? (size_t)(rest - name) : 0;
}

static bool is_called(const char *name, size_t length, const char *wanted)
{
    return tk_after(name, wanted) == name + length;
}

static runtime find_runtime(tk_mapping file, uint32_t table_type)
{
    runtime found = {.table = tk_symbol_table_of(file, table_type), .start = UINT64_MAX};
    unsigned seen = 0;
    size_t version = TK_COUNT(versions);
    for (size_t i = 0; i < found.table.count; i++) {
        const Elf64_Sym *symbol = &found.table.symbols[i];
        const char *name = tk_function_name(&found.table, symbol);
        size_t length = public_length(name);
        for (size_t k = 0; length && k < TK_COUNT(landmarks); k++) {
            if (is_called(name, length, landmarks[k])) {
                seen |= 1U << k;
                found.start = TK_MIN(found.start, symbol->st_value);
                found.end = TK_MAX(found.end, symbol->st_value + REACH);
            }
        }
        for (size_t k = 0; length && k < version; k++) {
            if (is_called(name, length, versions[k].function))
                version = k;
        }
    }
    if (seen + 1 == 1U << TK_COUNT(landmarks) && version < TK_COUNT(versions))
        found.library = versions[version].library;
    return found;
}

/*
 * A debugger may have set a breakpoint already, at the entry or 4 bytes on, and will put the old
 * byte back. So where there is room, the first instruction stays and is undone, and the jump lies
 * beyond.
 */
static uint8_t *clear_of_breakpoints(uint8_t *entry, size_t size)
{
    enum {
        PUSH_RBP = 0x55,
        POP_RBP = 0x5d,
        BREAKPOINT = 0xcc,
        SHORT_JUMP = 0xeb
    };
    if (size < REACH || (*entry != PUSH_RBP && *entry != BREAKPOINT))
        return entry;
    memcpy(entry + 1, (uint8_t[]){POP_RBP, SHORT_JUMP, TK_FUNCTION_ALIGNMENT - 4}, 3);
    return entry + TK_FUNCTION_ALIGNMENT;
}

/* Returns the name of a function that it could not redirect, or NULL. */
static const char *write_jumps(const runtime *found, uintptr_t base)
{
    for (size_t i = 0; i < found->table.count; i++) {
        const Elf64_Sym *symbol = &found->table.symbols[i];
        if (symbol->st_value < found->start || symbol->st_value > found->end - REACH)
            continue;
        const char *name = tk_function_name(&found->table, symbol);
        size_t length = public_length(name);
        if (!length)
            continue;
        uint8_t *code = (uint8_t *)(base + symbol->st_value);
        uint8_t jump[TK_JUMP_SIZE];
        if (!tk_has_room_for_jump(symbol) || !tk_write_jump(jump, found->library, name, length))
            return name;
        memcpy(clear_of_breakpoints(code, symbol->st_size), jump, sizeof jump);
    }
    return NULL;
}

static void redirect(const runtime *found, const tk_object *object)
{
    uintptr_t start = object->base + found->start;
    size_t size = found->end - found->start;
    bool is_writable = tk_protect(start, size, PROT_READ | PROT_WRITE);
    const char *missed = is_writable ? write_jumps(found, object->base) : NULL;
    if (!tk_protect(start, size, PROT_READ | PROT_EXEC) || !is_writable)
        TK_AUDIT_SAY("cannot redirect the CUDA runtime in ", tk_object_path(object),
                     ": this system does not let a process change its code");
    else if (missed)
        TK_AUDIT_SAY("cannot redirect ", missed, " in ", tk_object_path(object));
}

/* Returns whether it has a runtime that ours can replace. `act` may be NULL. */
static bool with_runtime(const tk_object *object, void (*act)(const runtime *, const tk_object *))
{
    /* Every runtime looks the driver's functions up, so most objects' files need not be opened. */
    if (!tk_object_import(object, "dlsym") || tk_program_is_ours(object->path))
        return false;
    tk_mapping file = tk_object_map(object);
    tk_mapping debug_file = {0};
    runtime found = find_runtime(file, SHT_SYMTAB);
    if (!found.library && tk_object_find(object, landmarks[0]))
        found = find_runtime(file, SHT_DYNSYM);
    if (!found.library && !found.table.count) {
        debug_file = tk_map_debug_file(file, tk_object_path(object));
        found = find_runtime(debug_file, SHT_SYMTAB);
    }
    bool is_there =
        found.library && tk_protection_of(file, found.start, found.end - found.start) & PROT_EXEC;
    if (is_there && act)
        act(&found, object);
    tk_unmap(debug_file);
    tk_unmap(file);
    return is_there;
}

void tk_redirect_runtime(const tk_object *object)
{
    if (!tk_is_nvidia_library(tk_base_name(object->path))) /* some keep their symbols */
        with_runtime(object, redirect);
}

bool tk_holds_runtime(const tk_object *object)
{
    return with_runtime(object, NULL);
}
