/*
 * Finds a race that a GPU's timing hides, and that much published code has: after a barrier every
 * thread reads one word of shared memory, which is overwritten before the next barrier. A GPU's
 * warps have all read it long before one of them gets that far. Here a warp would run on alone, so
 * after such a read it lets the others catch up.
 */
#ifndef TK_SERVER_CPU_CODEGEN_ANALYSIS_BROADCASTS_H
#define TK_SERVER_CPU_CODEGEN_ANALYSIS_BROADCASTS_H

#include "server/cpu/codegen/analysis/cfg.h"

/* Sets `lines_up` on those reads. */
void tk_find_racing_broadcasts(tk_arena *arena, tk_cfg *cfg);

#endif
