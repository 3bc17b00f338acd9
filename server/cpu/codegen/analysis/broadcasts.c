#include "server/cpu/codegen/analysis/broadcasts.h"

#include "server/cpu/codegen/analysis/uniformity_rules.h"
#include "server/ptx/decode.h"

typedef const tk_ptx_variable *variable;

typedef struct search {
    tk_cfg *cfg;
    variable *origins; /* the shared variable that each register points into, if that is known */
    tk_set seen;       /* blocks */
    uint32_t *pending;
} search;

static variable origin_of(const search *s, const tk_ptx_operand *operand)
{
    operand = operand->kind == TK_PTX_ADDRESS ? operand->items : operand;
    if (operand->kind == TK_PTX_VARIABLE && operand->variable->space == TK_PTX_SHARED)
        return operand->variable;
    return operand->kind == TK_PTX_REGISTER ? s->origins[operand->reg] : NULL;
}

/* One pass will do: in this order of blocks, a pointer is first set before it is used. */
static void trace_origins(search *s)
{
    const tk_cfg *cfg = s->cfg;
    for (const tk_basic_block *block = cfg->blocks; block < cfg->blocks + cfg->block_count; block++)
        for (const tk_cfg_step *step = cfg->steps + block->first; step < cfg->steps + block->end;
             step++)
            for (size_t i = 1; step->writes.count == 1 && i < step->ptx->operand_count; i++) {
                variable origin = origin_of(s, &step->ptx->operands[i]);
                if (origin && tk_ptx_role_of(step->ptx, i) == TK_PTX_POINTER_SOURCE)
                    s->origins[step->writes.items[0]] = origin;
            }
}

static bool stores(const tk_cfg_step *step)
{
    return tk_ptx_does(step->ptx, TK_PTX_STORES | TK_PTX_ATOMIC);
}

/* The variable, if the step reads the same place in it for every thread. */
static variable broadcast_from(const search *s, const tk_cfg_step *step)
{
    const tk_ptx_operand *address = tk_step_address(step);
    if (!tk_ptx_does(step->ptx, TK_PTX_LOADS) || !address)
        return NULL;
    bool is_narrow = s->cfg->warp->lanes == 1; /* where nothing is known of other threads */
    bool is_uniform = is_narrow ? address->count && address->items->kind == TK_PTX_VARIABLE
                                : tk_is_uniform(tk_operand_uniformity(s->cfg, address));
    return is_uniform ? origin_of(s, address) : NULL;
}

static bool may_overwrite(const search *s, const tk_cfg_step *step, variable read)
{
    const tk_ptx_operand *address = tk_step_address(step);
    if (!stores(step) || !address)
        return tk_step_calls(s->cfg, step);
    variable written = origin_of(s, address);
    return written ? written == read : step->ptx->space == TK_PTX_SHARED;
}

/* On any path from `step` to the next barrier. What a function's caller does next is unknown. */
static bool is_overwritten(search *s, uint32_t in_block, uint32_t step, variable read)
{
    const tk_cfg *cfg = s->cfg;
    size_t count = 0;
    tk_set_clear(s->seen);
    for (;;) {
        const tk_basic_block *block = &cfg->blocks[in_block];
        for (; step < block->end && !tk_step_is_barrier(cfg, &cfg->steps[step]); step++)
            if (may_overwrite(s, &cfg->steps[step], read))
                return true;
        if (in_block == cfg->block_count - 1 && !cfg->function->is_kernel)
            return true;
        for (size_t i = 0; step == block->end && i < block->next.count; i++)
            if (tk_set_add(s->seen, block->next.items[i]))
                s->pending[count++] = block->next.items[i];
        if (count == 0)
            return false;
        in_block = s->pending[--count];
        step = cfg->blocks[in_block].first;
    }
}

/* Of reads with no store between them, only the last needs to wait. */
static void mark_reads(search *s, uint32_t in_block, uint32_t first, uint32_t end)
{
    tk_cfg_step *steps = s->cfg->steps;
    variable tried = NULL;
    bool is_covered = false;
    for (uint32_t i = end; i-- > first;) {
        if (stores(&steps[i])) {
            tried = NULL;
            is_covered = false;
        }
        variable read = broadcast_from(s, &steps[i]);
        if (is_covered || !read || read == tried)
            continue;
        tried = read;
        is_covered = steps[i].lines_up = is_overwritten(s, in_block, i + 1, read);
    }
}

/* Looks only at what every thread runs once after a barrier: not into branches or loops. */
static void mark_after_barriers(search *s)
{
    const tk_cfg *cfg = s->cfg;
    const tk_basic_block *with_barrier = NULL;
    uint32_t rejoin = 0;
    for (uint32_t index = 0; index < cfg->block_count; index++) {
        const tk_basic_block *block = &cfg->blocks[index];
        bool is_run_by_all = with_barrier && index >= rejoin && block->depth <= with_barrier->depth;
        for (uint32_t first = block->first, end = first; end <= block->end; end++) {
            if (end < block->end && !tk_step_is_barrier(cfg, &cfg->steps[end]))
                continue;
            if (is_run_by_all)
                mark_reads(s, index, first, end);
            if (end < block->end) {
                with_barrier = block;
                is_run_by_all = true;
                rejoin = 0;
            }
            first = end + 1;
        }
        for (size_t i = 0; i < block->next.count; i++)
            rejoin = TK_MAX(rejoin, block->next.items[i]);
    }
}

void tk_find_racing_broadcasts(tk_arena *arena, tk_cfg *cfg)
{
    search s = {
        .cfg = cfg,
        .origins = tk_arena_alloc(arena, cfg->register_count, sizeof(variable)),
        .seen = tk_set_create(arena, cfg->block_count),
        .pending = tk_arena_alloc(arena, cfg->block_count, sizeof(uint32_t)),
    };
    trace_origins(&s);
    mark_after_barriers(&s);
}
