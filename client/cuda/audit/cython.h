/*
 * cuda.bindings holds a runtime that is stripped. But it offers the runtime's functions to other
 * extensions by their public names, in the module cyruntime, and uses them that way itself.
 */
#ifndef TK_CUDA_AUDIT_CYTHON_H
#define TK_CUDA_AUDIT_CYTHON_H

#include "client/cuda/audit/object.h"

/* If the object is that module, has it redirected as soon as Python has initialised it. */
void tk_watch_cython_runtime(const tk_object *object);

/* Takes the module, with Python's lock held. Returns 0, as one of its initialising steps would. */
int tk_redirect_cython_runtime(void *module);

#endif
