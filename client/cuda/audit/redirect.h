/* Turning a copy of NVIDIA's runtime into a list of jumps to ours. */
#ifndef TK_CUDA_AUDIT_REDIRECT_H
#define TK_CUDA_AUDIT_REDIRECT_H

#include "client/cuda/audit/object.h"

/*
 * For an object none of whose code has run. One without a runtime is left alone, and so is one
 * whose runtime has no symbols or is older than CUDA 12: the driver refuses those if they start.
 */
void tk_redirect_runtime(const tk_object *object);

/* Whether that would change it. */
bool tk_holds_runtime(const tk_object *object);

#endif
