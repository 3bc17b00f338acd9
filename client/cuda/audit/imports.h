/*
 * A program built with a later CUDA may import functions that our libraries have never heard of.
 * They are bound to refusals, so that it still loads.
 */
#ifndef TK_CUDA_AUDIT_IMPORTS_H
#define TK_CUDA_AUDIT_IMPORTS_H

#include "client/cuda/audit/object.h"

/* For each object, before any that is loaded along with it is relocated. */
void tk_imports_add(const struct link_map *map, const tk_object *object);

/* Between one set of objects and the next. */
void tk_imports_settle(void);

#endif
