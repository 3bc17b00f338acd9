/* Follows each link from its creation, since nvJitLink does not give its inputs back. */
#include <pthread.h>
#include <string.h>

#include "base/map.h"
#include "client/cuda/compilers/link_inputs.h"
#include "client/cuda/compilers/output.h"

typedef struct followed_link {
    tk_link_inputs inputs;
    tk_view cubin; /* with its PTX, once it has been asked for */
} followed_link;

/* The lock is the map's alone: a program uses one link from one thread at a time. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static tk_map links; /* by nvJitLink's handle */

static followed_link *find(void *handle)
{
    pthread_mutex_lock(&lock);
    followed_link *found = tk_map_get(&links, TK_KEY(handle));
    pthread_mutex_unlock(&lock);
    return found;
}

/* `next` may be NULL. */
static void replace(void *handle, followed_link *next)
{
    pthread_mutex_lock(&lock);
    followed_link *old = tk_map_remove(&links, TK_KEY(handle));
    if (next)
        *tk_map_slot(&links, TK_KEY(handle)) = next;
    pthread_mutex_unlock(&lock);
    if (old)
        tk_arena_free(&old->inputs.arena);
    free(old);
}

int tk_wrap_nvJitLinkCreate(const tk_compiler *original, void **handle, uint32_t count,
                            const char *const *options)
{
    int result = original->nvJitLinkCreate(handle, count, options);
    if (result != 0)
        return result;
    followed_link *made = tk_alloc(1, sizeof *made);
    tk_arena *arena = &made->inputs.arena;
    for (uint32_t i = 0; i < count; i++)
        tk_words_add(arena, &made->inputs.options, tk_arena_strdup(arena, options[i]));
    replace(*handle, made);
    return result;
}

/* It is forgotten first, since another thread's new link may get the same handle. */
int tk_wrap_nvJitLinkDestroy(const tk_compiler *original, void **handle)
{
    if (handle)
        replace(*handle, NULL);
    return original->nvJitLinkDestroy(handle);
}

int tk_wrap_nvJitLinkAddData(const tk_compiler *original, void *handle, int type, const void *data,
                             size_t size, const char *name)
{
    int result = original->nvJitLinkAddData(handle, type, data, size, name);
    followed_link *known = result == 0 ? find(handle) : NULL;
    if (known)
        tk_link_inputs_add(&known->inputs, (tk_view){data, size}, name);
    return result;
}

int tk_wrap_nvJitLinkAddFile(const tk_compiler *original, void *handle, int type, const char *path)
{
    int result = original->nvJitLinkAddFile(handle, type, path);
    followed_link *known = result == 0 ? find(handle) : NULL;
    if (known)
        tk_link_inputs_add_file(&known->inputs, path);
    return result;
}

/* Empty where there is no cubin. The original's answer is then the right one. */
static tk_view cubin_with_ptx(const tk_compiler *linker, void *handle)
{
    followed_link *known = find(handle);
    if (!known || known->cubin.size > 0)
        return known ? known->cubin : (tk_view){0};
    tk_link_inputs *inputs = &known->inputs;
    tk_view cubin = tk_fetch_output(handle, linker->nvJitLinkGetLinkedCubinSize,
                                    linker->nvJitLinkGetLinkedCubin, &inputs->arena);
    if (cubin.size > 0) {
        tk_link_inputs_compile(inputs, linker);
        known->cubin = tk_cubin_attach_ptx(cubin, &inputs->ptx, &inputs->arena);
    }
    return known->cubin;
}

int tk_wrap_nvJitLinkGetLinkedCubinSize(const tk_compiler *original, void *handle, size_t *size)
{
    int result = original->nvJitLinkGetLinkedCubinSize(handle, size);
    tk_view longer = result == 0 ? cubin_with_ptx(original, handle) : (tk_view){0};
    if (longer.size > 0)
        *size = longer.size;
    return result;
}

int tk_wrap_nvJitLinkGetLinkedCubin(const tk_compiler *original, void *handle, void *cubin)
{
    int result = original->nvJitLinkGetLinkedCubin(handle, cubin);
    tk_view longer = result == 0 ? cubin_with_ptx(original, handle) : (tk_view){0};
    if (longer.size > 0)
        memcpy(cubin, longer.data, longer.size);
    return result;
}
