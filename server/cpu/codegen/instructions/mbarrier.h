/* What asynchronous operations ask of the barriers that are objects in shared memory. */
#ifndef TK_SERVER_CPU_CODEGEN_INSTRUCTIONS_MBARRIER_H
#define TK_SERVER_CPU_CODEGEN_INSTRUCTIONS_MBARRIER_H

#include "server/cpu/codegen/emit/emitter.h"

/* Tells the barrier at that operand's address that so many bytes have come. */
void tk_mbarrier_complete(tk_emitter *e, size_t address_index, ir_value bytes);

#endif
