/* Any text either parses or is refused with a message, and an excerpt has all of its kernel. */
#include <assert.h>

#include "server/ptx/excerpt.h"
#include "server/ptx/usage.h"
#include "tests/fuzz/fuzz.h"

static void cut_out(tk_ptx_index *index, const tk_ptx_function *kernel, tk_arena *arena)
{
    tk_ptx_module *part;
    tk_view text = tk_ptx_kernel_excerpt(index, kernel->name, false, arena);
    if (tk_ptx_parse(text, &part, NULL))
        return;
    const tk_ptx_function *same = tk_ptx_find_kernel(part, kernel->name);
    assert(same && same->instructions.count == kernel->instructions.count);
    tk_ptx_destroy(part);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tk_arena arena = {0};
    tk_ptx_module *module = NULL;
    tk_error error;
    tk_ptx_index index = tk_ptx_index_of(tk_arena_copy(&arena, data, size));
    tk_ptx_variables_excerpt(&index, &arena);
    if (tk_ptx_parse((tk_view){data, size}, &module, &error))
        assert(error.status == TK_ERROR_COMPILE && *error.message);
    for (size_t i = 0; module && i < module->functions.count; i++) {
        tk_ptx_function *function = module->functions.items[i];
        if (function->is_kernel)
            tk_ptx_usage_of(module, function, &arena);
        if (function->is_kernel && function->has_body)
            cut_out(&index, function, &arena);
    }
    tk_ptx_destroy(module);
    if (!tk_ptx_skim((tk_view){data, size}, &module, NULL))
        tk_ptx_destroy(module);
    tk_ptx_index_free(&index);
    tk_arena_free(&arena);
    return 0;
}
