/* Code that checks its accesses to memory. The rules are in server/cpu/check_abi.h. */
#ifndef TK_SERVER_CPU_CODEGEN_INSTRUMENT_CHECKS_H
#define TK_SERVER_CPU_CODEGEN_INSTRUMENT_CHECKS_H

#include "server/cpu/check_abi.h"
#include "server/cpu/codegen/emit/emitter.h"
#include "server/cpu/codegen/instructions/bulk.h"
#include "server/cpu/codegen/instructions/matrix.h"
#include "server/cpu/codegen/instrument/origin.h"

/* Before planning: adds a check before each access of the kernel's, and around its barriers. */
void tk_insert_checks(const tk_ptx_module *module, const tk_ptx_usage *usage, tk_arena *arena);

typedef struct tk_check_kernel {
    unsigned grain;
    TK_LIST(const char *) lines;
    ir_value lines_text;
} tk_check_kernel;

/* The pseudo-op's operands are this, and the instruction's from its address on. */
typedef struct tk_access_check {
    tk_check_kernel *kernel;
    const char *where;
    tk_ptx_space space; /* the instruction's */
    tk_origin origin;
    tk_ptx_type stored; /* the values' type, if it has any */
    tk_matrix_rows matrix;
    size_t size_index;  /* of a range, among the pseudo-op's operands; otherwise 0 */
    tk_check_site site; /* last, since its type is open-ended; the text is not kept here */
} tk_access_check;

typedef enum tk_sync_point {
    TK_BEFORE_BARRIER,
    TK_AFTER_BARRIER,
    TK_AFTER_HANDOVER, /* a lock or a barrier of only some threads: taken to order everything */
    TK_AFTER_WARP_SYNC,
} tk_sync_point;

typedef struct tk_sync_check {
    tk_sync_point kind;
    ir_value *barriers_seen; /* shared by the two pseudo-ops around a barrier */
} tk_sync_check;

#endif
