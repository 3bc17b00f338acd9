/* Keeps the tools that check a program from reporting what is only Telekern's doing. */
#ifndef TK_CUDA_AUDIT_CHECKERS_H
#define TK_CUDA_AUDIT_CHECKERS_H

#include "client/cuda/audit/object.h"

/* For each object that is loaded with the program, in case it is a part of such a tool. */
void tk_quiet_checker(const tk_object *object);

#endif
