/* Barriers and fences. */
#include "server/cpu/codegen/analysis/divergence.h"
#include "server/cpu/codegen/emit/lanes.h"
#include "server/cpu/codegen/emit/reconvergence.h"
#include "server/cpu/codegen/emit/services.h"
#include "server/cpu/codegen/instructions/emitters.h"

/* Every register is given up, so LLVM itself saves what is live, on this fiber's stack. */
static void pass_to_next_fiber(tk_emitter *e)
{
    tk_bytes constraints = {0};
    tk_bytes_append_text(&constraints,
                         "={rdi},={rsi},0,1,~{rax},~{rbx},~{rcx},~{rdx},~{flags},~{memory}");
    for (unsigned i = 8; i < 16; i++)
        tk_bytes_printf(&constraints, ",~{r%u}", i);
    for (unsigned i = 0; i < (e->plan->options.avx512 ? 32 : 16); i++)
        tk_bytes_printf(&constraints, ",~{%cmm%u}", e->plan->options.avx512 ? 'z' : 'y', i);
    for (unsigned i = 0; e->plan->options.avx512 && i < 8; i++)
        tk_bytes_printf(&constraints, ",~{k%u}", i);
    ir_type results[] = {e->pointer, e->pointer};
    /* A pointer that comes out of the switch is there sooner than one that was saved. */
    ir_value fiber = ir_get(e, e->own_fiber);
    ir_value next =
        ir_load(e, e->pointer, tk_field_address(e, fiber, offsetof(tk_cpu_fiber, next)));
    ir_value resumed =
        ir_assembly(e, TK_CPU_SWITCH("%"), tk_bytes_text(&constraints), true,
                    LLVMStructTypeInContext(e->context, results, TK_COUNT(results), false),
                    IR_LIST(fiber, next));
    ir_store(e, LLVMBuildExtractValue(e->builder, resumed, 0, ""), e->own_fiber);
    tk_bytes_free(&constraints);
}

/* Left to itself, LLVM may put arithmetic off until after the switch, and save all its operands. */
static void finish_arithmetic(tk_emitter *e)
{
    const tk_cfg *cfg = e->cfg;
    tk_set live = tk_live_after(e->arena, cfg, e->block, e->step);
    for (const tk_cfg_step *step = e->step; step-- > cfg->steps + e->block->first;) {
        if (tk_ptx_does(step->ptx, TK_PTX_BARRIER))
            return;
        if (!tk_ptx_does(step->ptx, TK_PTX_PURE) || step->writes.count == 0)
            continue;
        uint32_t reg = step->writes.items[0];
        tk_uniformity uniformity = cfg->uniformities[reg];
        if (!tk_set_has(live, reg) || uniformity.granularity != TK_PER_LANE || uniformity.scale)
            continue;
        ir_value value = tk_register_load(e, reg).parts[0];
        if (ir_is_float(value))
            LLVMSetVolatile(LLVMBuildStore(e->builder, value, tk_spare_vector(e)), true);
    }
}

static ir_value read_number(tk_emitter *e, size_t index)
{
    return tk_first_active(e, tk_read_as(e, index, TK_PTX_U32));
}

static void give_reduction(tk_emitter *e, ir_value counts)
{
    ir_value votes = ir_and_n(e, counts, UINT16_MAX), threads = ir_lshr_n(e, counts, 16);
    if (!tk_has(e, TK_MOD_POPC))
        votes = tk_has(e, TK_MOD_AND) ? ir_cmp(e, LLVMIntEQ, votes, threads)
                                      : ir_cmp_n(e, LLVMIntNE, votes, 0);
    tk_result(e, tk_broadcast(e, votes));
}

void tk_emit_barrier(tk_emitter *e)
{
    const uint32_t *block = e->plan->options.block;
    if (e->plan->header.schedule == TK_CPU_RING) {
        if (block[0] && block[0] * block[1] * block[2] <= e->lanes)
            return;
        if (e->lanes > 1)
            finish_arithmetic(e);
        pass_to_next_fiber(e);
        return;
    }
    size_t reduces = e->step->has_result, given = e->ptx->operand_count;
    /* Waiting for the others to wait is stricter than PTX, which asks only that they arrive. */
    ir_value id = e->ptx->opcode == TK_OP_CLUSTER_WAIT
                      ? ir_i32(e, TK_CPU_CLUSTER_BARRIER)
                      : ir_and_n(e, read_number(e, reduces), TK_CPU_CLUSTER_BARRIER - 1);
    ir_value votes = ir_i32(e, 0);
    ir_value count = given > 1 + 2 * reduces ? read_number(e, reduces + 1) : ir_i32(e, 0);
    if (e->ptx->opcode == TK_OP_BAR_ARRIVE) {
        tk_before_waiting(e);
        TK_SERVICE(e, arrive, e->nothing, tk_active_bits(e), id, count);
        return;
    }
    if (reduces) {
        ir_value voters = ir_and(e, e->mask, tk_read_as(e, given - 1, TK_PTX_PRED));
        votes = IR_APPLY(e, "ctpop", ir_mask_bits(e, voters));
    }
    tk_before_waiting(e);
    ir_value counts = TK_SERVICE(e, barrier, e->i32, tk_active_bits(e), id, count, votes);
    tk_after_waiting(e);
    if (reduces)
        give_reduction(e, counts);
}

/* The processor keeps all order but that of a store before a load, which .sc alone promises. */
void tk_emit_fence(tk_emitter *e)
{
    bool is_total = tk_has(e, TK_MOD_SC) || e->ptx->opcode == TK_OP_MEMBAR;
    if (is_total && !tk_has(e, TK_MOD_CTA))
        LLVMBuildFence(e->builder, LLVMAtomicOrderingSequentiallyConsistent, false, "");
    else
        ir_compiler_fence(e);
}

/* It may sleep for no time at all. A loop around it yields. */
void tk_emit_sleep(tk_emitter *e)
{
    ir_compiler_fence(e);
}
