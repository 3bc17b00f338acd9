/* What the code from entry_points.py is made of. Each library has its own copy of all this. */
#ifndef TK_CUDA_ENTRY_POINTS_H
#define TK_CUDA_ENTRY_POINTS_H

#include "client/cuda/messages.h"

#define TK_EXPORTED __attribute__((visibility("default")))

/* In the order of name, then version. It ends with a NULL name. */
typedef struct tk_entry_point {
    const char *name;
    int since;
    bool is_per_thread;
    int (*address)(void);
} tk_entry_point;
extern const tk_entry_point tk_entry_points[];

/* Each library says how it fails a call. */
int tk_cuda_refuse_call(const char *name);

/* The same from outside, for functions that are newer than the library. */
TK_EXPORTED int cuTelekernRefuse(const char *name);
TK_EXPORTED int cudaTelekernRefuse(const char *name);

#define TK_REFUSED(symbol)                             \
    int symbol(void);                                  \
    TK_EXPORTED __attribute__((weak)) int symbol(void) \
    {                                                  \
        return tk_cuda_refuse_call(#symbol);           \
    }

/* Set while a call that came in by its _ptsz or _ptds name runs. */
extern _Thread_local bool tk_null_stream_is_own;

#define TK_PER_THREAD(result_type, symbol, parameters, call) \
    result_type symbol parameters                            \
    {                                                        \
        tk_null_stream_is_own = true;                        \
        result_type tk_result = call;                        \
        tk_null_stream_is_own = false;                       \
        return tk_result;                                    \
    }

/* Starts a function of another version of CUDA: it is exported as `symbol`, whatever the headers
 * say of that name. */
#define TK_DEFINE(result_type, symbol, parameters)                       \
    TK_EXPORTED result_type tk_own_##symbol parameters __asm__(#symbol); \
    result_type tk_own_##symbol parameters

/* The whole of such a function, with its form for per-thread default streams. */
#define TK_WITH_STREAM(result_type, symbol, parameters, call)                           \
    TK_EXPORTED result_type tk_own_##symbol parameters __asm__(#symbol);                \
    TK_EXPORTED result_type tk_own_##symbol##_ptsz parameters __asm__(#symbol "_ptsz"); \
    result_type tk_own_##symbol parameters                                              \
    {                                                                                   \
        return call;                                                                    \
    }                                                                                   \
    TK_PER_THREAD(result_type, tk_own_##symbol##_ptsz, parameters, call)

#endif
