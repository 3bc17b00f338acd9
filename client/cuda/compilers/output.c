#include "client/cuda/compilers/output.h"

tk_view tk_fetch_output(void *handle, int (*get_size)(void *handle, size_t *size),
                        int (*get)(void *handle, void *output), tk_arena *arena)
{
    size_t size = 0;
    if (get_size(handle, &size) != 0 || size == 0)
        return (tk_view){0};
    uint8_t *output = tk_arena_alloc(arena, size + 1, 1);
    return get(handle, output) == 0 ? (tk_view){output, size} : (tk_view){0};
}
