#include "client/cuda/driver/unknown_functions.h"

#include <string.h>

#include "client/cuda/driver/core/api.h"

/* Applies a macro to the octal numbers from 0 to 0377. CUDA 13.1 to 13.5 added some 40 names. */
/* clang-format off */
#define TIMES_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TIMES_64(X, n) TIMES_8(X, n##0) TIMES_8(X, n##1) TIMES_8(X, n##2) TIMES_8(X, n##3) \
                       TIMES_8(X, n##4) TIMES_8(X, n##5) TIMES_8(X, n##6) TIMES_8(X, n##7)
#define EACH_SLOT(X) TIMES_64(X, 00) TIMES_64(X, 01) TIMES_64(X, 02) TIMES_64(X, 03)
/* clang-format on */
#define SLOT_COUNT 256

static char *_Atomic names[SLOT_COUNT];

#define REFUSAL(slot)                            \
    static int refuse_##slot(void)               \
    {                                            \
        return tk_cuda_refuse_call(names[slot]); \
    }
EACH_SLOT(REFUSAL)

#define ADDRESS(slot) refuse_##slot,
static int (*const refusals[SLOT_COUNT])(void) = {EACH_SLOT(ADDRESS)};

void *tk_unknown_function(const char *name)
{
    char *own = tk_strdup(name);
    size_t slot = 0;
    for (; slot < SLOT_COUNT; slot++) {
        char *other = NULL;
        if (atomic_compare_exchange_strong(&names[slot], &other, own))
            return (void *)refusals[slot];
        if (strcmp(other, name) == 0)
            break;
    }
    free(own);
    return slot < SLOT_COUNT ? (void *)refusals[slot] : NULL;
}
