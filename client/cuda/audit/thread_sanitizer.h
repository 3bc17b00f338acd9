/* ThreadSanitizer cannot see how our libraries and gRPC synchronise, and would report them. */
#ifndef TK_CUDA_AUDIT_THREAD_SANITIZER_H
#define TK_CUDA_AUDIT_THREAD_SANITIZER_H

#include "client/cuda/audit/object.h"

/*
 * If the object holds the sanitizer's runtime, makes those libraries its default suppressions.
 * Unlike TSAN_OPTIONS, that adds to the user's own.
 */
void tk_quiet_thread_sanitizer(const tk_object *object);

#endif
