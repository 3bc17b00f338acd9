/*
 * With an auditor, glibc sizes the static thread-local storage before it has seen the libraries.
 * A program that links one with much of it (jemalloc, ThreadSanitizer) would then fail to start.
 */
#ifndef TK_CUDA_AUDIT_STATIC_TLS_H
#define TK_CUDA_AUDIT_STATIC_TLS_H

#include "client/cuda/audit/object.h"

/* Call it first. It takes note of the room that a restart has asked for. */
void tk_static_tls_start(void);

/*
 * For each library that is loaded with the program, before any code has run. If the room does not
 * suffice for it, the process is executed anew with more.
 */
void tk_static_tls_add(const tk_object *library, const tk_object *program);

#endif
