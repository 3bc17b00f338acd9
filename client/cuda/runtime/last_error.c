/*
 * Each thread's last error. This library stands in for every copy of the static runtime, and each
 * copy has a last error of its own: CUB drops its work, in silence, if it finds one that is not.
 * So a failure is noted with the program or library whose call it was.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <string.h>

#include "client/cuda/runtime/runtime.h"

enum {
    FAILURE_LIMIT = 8, /* objects that have not asked yet; beyond it the oldest is forgotten */
    FRAME_LIMIT = 16,  /* more than this library's own calls go down */
    PATCH_SIZE = 32,   /* the start of a redirected function, which holds its jump */
};

typedef struct failure {
    const void *object;
    cudaError_t error;
} failure;

static _Thread_local failure failures[FAILURE_LIMIT]; /* the latest last */
static _Thread_local size_t failure_count;

static const void *object_at(const void *address)
{
    Dl_info place;
    return dladdr(address, &place) ? place.dli_fbase : NULL;
}

static const void *calling_object(void)
{
    void *frames[FRAME_LIMIT];
    const void *own = object_at((const void *)calling_object);
    for (int i = 0, count = backtrace(frames, FRAME_LIMIT), is_inside = false; i < count; i++) {
        const void *object = object_at(frames[i]); /* a sanitizer's frame may come first */
        if (is_inside && object != own)
            return object;
        is_inside |= object == own;
    }
    return NULL;
}

/* The object, if the call went straight to a jump of audit/slots.c in it. NULL for any other. */
static const void *static_caller(const uint8_t *return_address)
{
    static const uint8_t call = 0xe8, jump_through_r11[] = {0x41, 0xff, 0x23};
    int32_t distance;
    memcpy(&distance, return_address - sizeof distance, sizeof distance);
    const uint8_t *target = return_address + distance;
    const void *object = object_at(return_address);
    bool is_static = return_address[-5] == call && object && object_at(target) == object &&
                     memmem(target, PATCH_SIZE, jump_through_r11, sizeof jump_through_r11);
    return is_static ? object : NULL;
}

/* The latest of an object's failures, or of all for NULL. */
static cudaError_t look_up(const void *object, bool forgets)
{
    cudaError_t latest = cudaSuccess;
    size_t kept = 0;
    for (size_t i = 0; i < failure_count; i++) {
        bool is_its = !object || !failures[i].object || failures[i].object == object;
        latest = is_its ? failures[i].error : latest;
        if (!is_its || !forgets)
            failures[kept++] = failures[i];
    }
    failure_count = kept;
    return latest;
}

cudaError_t tk_remember(int result)
{
    if (result == cudaErrorNotReady)
        return (cudaError_t)result;
    const void *object = calling_object();
    look_up(object, true);
    if (failure_count == FAILURE_LIMIT)
        memmove(failures, failures + 1, --failure_count * sizeof *failures);
    failures[failure_count++] = (failure){object, (cudaError_t)result};
    return (cudaError_t)result;
}

cudaError_t cudaGetLastError(void)
{
    return failure_count ? look_up(static_caller(__builtin_return_address(0)), true) : cudaSuccess;
}

cudaError_t cudaPeekAtLastError(void)
{
    return failure_count ? look_up(static_caller(__builtin_return_address(0)), false) : cudaSuccess;
}
