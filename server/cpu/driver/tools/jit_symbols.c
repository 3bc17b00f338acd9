#include "server/cpu/driver/tools/jit_symbols.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "server/cpu/driver/memory/region.h"

/* The first four fields, the next struct and the two symbols below are as gdb's manual has them. */
struct tk_jit_symbols {
    tk_jit_symbols *next, *previous;
    const uint8_t *file;
    uint64_t file_size;

    tk_bytes object;
    uint8_t *image;
    tk_bytes pristine; /* the image, before any breakpoint */
};

typedef struct jit_descriptor {
    uint32_t version;
    enum {
        NO_ACTION,
        REGISTER,
        UNREGISTER
    } action;
    tk_jit_symbols *relevant, *first;
} jit_descriptor;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) jit_descriptor __jit_debug_descriptor = {.version = 1};
__attribute__((visibility("default"), noinline)) void __jit_debug_register_code(void);

void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}
/* NOLINTEND(bugprone-reserved-identifier) */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct symbol_sources {
    const tk_module_part *part;
    const tk_debug_view *view;
} symbol_sources;

/* 0 for a symbol that is not one of debug_abi.h's. */
static uintptr_t true_address(const char *name, const void *context)
{
    const symbol_sources *sources = context;
    const tk_module_part *part = sources->part;
    if (tk_starts_with(name, TK_DEBUG_VIEW_SYMBOL))
        return (uintptr_t)sources->view + strtoul(name + strlen(TK_DEBUG_VIEW_SYMBOL), NULL, 10);
    if (!tk_starts_with(name, TK_DEBUG_VARIABLE_SYMBOL))
        return 0;
    size_t index = strtoul(name + strlen(TK_DEBUG_VARIABLE_SYMBOL), NULL, 10);
    return index < part->ptx->variables.count ? (uintptr_t)part->variables[index] : 0;
}

static void announce(tk_jit_symbols *symbols, int action)
{
    __jit_debug_descriptor.relevant = symbols;
    __jit_debug_descriptor.action = action;
    __jit_debug_register_code();
}

tk_jit_symbols *tk_jit_symbols_register(const tk_native_code *code, tk_view object,
                                        const tk_module_part *part, const tk_debug_view *view)
{
    tk_jit_symbols *symbols = tk_alloc(1, sizeof *symbols);
    tk_bytes_append(&symbols->object, object.data, object.size);
    tk_code_fix_addresses(code, &symbols->object, true_address, &(symbol_sources){part, view});
    symbols->file = symbols->object.data;
    symbols->file_size = object.size;
    symbols->image = code->image;
    tk_bytes_append(&symbols->pristine, code->image, code->size);

    pthread_mutex_lock(&lock);
    symbols->next = __jit_debug_descriptor.first;
    if (symbols->next)
        symbols->next->previous = symbols;
    __jit_debug_descriptor.first = symbols;
    announce(symbols, REGISTER);
    pthread_mutex_unlock(&lock);
    return symbols;
}

void tk_jit_symbols_unregister(tk_jit_symbols *symbols)
{
    pthread_mutex_lock(&lock);
    *(symbols->previous ? &symbols->previous->next : &__jit_debug_descriptor.first) = symbols->next;
    if (symbols->next)
        symbols->next->previous = symbols->previous;
    announce(symbols, UNREGISTER);
    pthread_mutex_unlock(&lock);
    tk_bytes_free(&symbols->object);
    tk_bytes_free(&symbols->pristine);
    free(symbols);
}

bool tk_jit_remove_breakpoint(uint8_t *address)
{
    for (const tk_jit_symbols *each = __jit_debug_descriptor.first; each; each = each->next) {
        size_t offset = (uintptr_t)address - (uintptr_t)each->image;
        if (offset >= each->pristine.size || *address == each->pristine.data[offset])
            continue;
        uint8_t *page = each->image + offset / TK_PAGE_SIZE * TK_PAGE_SIZE;
        mprotect(page, TK_PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC);
        *address = each->pristine.data[offset];
        mprotect(page, TK_PAGE_SIZE, PROT_READ | PROT_EXEC);
        return true;
    }
    return false;
}
