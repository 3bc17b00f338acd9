/* The special registers that the CPU device has, such as %tid, and their uniformity. */
#ifndef TK_SERVER_CPU_CODEGEN_ANALYSIS_SPECIAL_REGISTERS_H
#define TK_SERVER_CPU_CODEGEN_ANALYSIS_SPECIAL_REGISTERS_H

#include "server/cpu/codegen/analysis/uniformity.h"
#include "server/ptx/ptx.h"

/* The comments say what `detail` holds for each. */
typedef enum tk_special_kind {
    TK_SPECIAL_THREAD,
    TK_SPECIAL_EXTENT,
    TK_SPECIAL_BLOCK,    /* an offset in tk_cpu_block */
    TK_SPECIAL_FIELD,    /* the same */
    TK_SPECIAL_CONSTANT, /* the value */
    TK_SPECIAL_LANE,
    TK_SPECIAL_LANE_MASK, /* the lanes that it has, by the flags below */
    TK_SPECIAL_WARP,
    TK_SPECIAL_CLOCK, /* the first bit */
    TK_SPECIAL_ALL_SHARED,
    TK_SPECIAL_HAS_CLUSTERS,
} tk_special_kind;

enum {
    TK_LANES_BELOW = 1,
    TK_OWN_LANE = 2,
    TK_LANES_ABOVE = 4
};

typedef struct tk_special {
    const char *name;
    tk_special_kind kind;
    size_t detail;
    unsigned bits;
} tk_special;

/* NULL also if the register needs .x, .y or .z and lacks it, or the other way round. */
const tk_special *tk_find_special(const tk_ptx_operand *operand, unsigned *axis);
tk_uniformity tk_special_uniformity(const tk_warp_layout *warp, const tk_ptx_operand *operand);

#endif
