/*
 * A function's control-flow graph: its basic blocks, and the registers that each instruction reads
 * and writes. Later analyses record their results here, in the fields that name them.
 */
#ifndef TK_SERVER_CPU_CODEGEN_ANALYSIS_CFG_H
#define TK_SERVER_CPU_CODEGEN_ANALYSIS_CFG_H

#include "server/cpu/codegen/analysis/set.h"
#include "server/cpu/codegen/analysis/uniformity.h"
#include "server/ptx/ptx.h"

typedef TK_LIST(uint32_t) tk_numbers;

/* An instruction in a basic block. Its guard has become a branch. */
typedef struct tk_cfg_step {
    const tk_ptx_instruction *ptx;
    bool has_result; /* in its first operand */
    tk_numbers reads, writes;
    bool
        has_unmasked_copy; /* strategy.c: its run is emitted again, for when every lane is active */
    bool lines_up;         /* broadcasts.c: after it, the block's other threads get to catch up */
} tk_cfg_step;

typedef struct tk_basic_block {
    uint32_t first, end; /* steps, less any branch or return */
    /* Chooses among `next`: a predicate takes the first if it holds, an integer counts from 0. */
    const tk_ptx_operand *choice;
    tk_numbers next;

    /* block_order.c */
    bool is_latch;  /* the only way back: next[0] is the head of its loop */
    uint32_t depth; /* of loops */
    uint32_t latch; /* of the innermost */

    /* divergence.c, for wide code only */
    tk_set live;     /* registers that are needed on entry */
    tk_set frontier; /* blocks at which other lanes may be waiting while this one runs */
    tk_set kept;     /* registers that those lanes need, so that a write must spare them */

    bool polls; /* schedule.c: a latch whose loop may be waiting for another thread */
} tk_basic_block;

typedef struct tk_cfg {
    const tk_ptx_function *function;
    const tk_warp_layout *warp;
    tk_cfg_step *steps;
    tk_basic_block *blocks; /* once ordered, the last is empty and is the only one that returns */
    uint32_t block_count;
    uint32_t register_count;     /* the function's, and then the carry flag */
    tk_set read;                 /* registers that anything reads */
    tk_uniformity *uniformities; /* divergence.c: of each register */

    /* plan.c */
    uint64_t frame_bytes;      /* of local memory */
    bool copies_parameters;    /* into its frame, because their address is taken */
    uint64_t parameter_copies; /* their offset there */
} tk_cfg;

/* Those of a kernel, which comes first, and of the functions with a body that it can reach. */
typedef TK_LIST(tk_cfg) tk_cfgs;

/* Fills in the graph of `cfg->function`. Refuses an instruction that the CPU device cannot run. */
tk_status tk_cfg_build(tk_cfg *cfg, const tk_ptx_module *module, tk_arena *arena, tk_error *error);

/* Always TK_ERROR_COMPILE. The message gives the line, the instruction and then `problem`. */
tk_status tk_instruction_fail(const tk_ptx_module *module, const tk_ptx_instruction *instruction,
                              const char *problem, tk_error *error);

typedef bool tk_step_test(const tk_cfg *cfg, const tk_cfg_step *step);
bool tk_any_in_block(const tk_cfg *cfg, const tk_basic_block *block, tk_step_test *test);
bool tk_any_step(tk_cfgs cfgs, size_t first, tk_step_test *test); /* from 1, it skips the kernel */

/* Tests. The first: whether it may call a function that has a body. */
bool tk_step_calls(const tk_cfg *cfg, const tk_cfg_step *step);
bool tk_step_is_barrier(const tk_cfg *cfg, const tk_cfg_step *step);

/* Of a load, a store or an atomic. NULL if that operand is missing. */
const tk_ptx_operand *tk_step_address(const tk_cfg_step *step);

#endif
