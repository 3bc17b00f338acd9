/* Barriers that are objects in shared memory. One host thread runs a block: updates are plain. */
#include "server/cpu/codegen/instructions/mbarrier.h"

#include "server/cpu/codegen/emit/ir.h"
#include "server/cpu/codegen/instructions/emitters.h"
#include "server/cpu/codegen/memory/address.h"

/*
 * From the lowest bit: the arrivals still to come, those in each phase, the phase's parity, and the
 * bytes still to come. The last is negative while bytes have come that are not yet expected.
 */
enum {
    COUNT_BITS = 20,
    COUNT_MASK = (1 << COUNT_BITS) - 1,
    PHASE_SHIFT = 2 * COUNT_BITS,
    BYTES_SHIFT = PHASE_SHIFT + 1,
};

/* Gives an object's new value. `number` has 64 bits. */
typedef ir_value change(tk_emitter *e, ir_value object, ir_value number);

static ir_value initialised(tk_emitter *e, TK_UNUSED ir_value object, ir_value count)
{
    return ir_or(e, count, ir_shl_n(e, count, COUNT_BITS));
}

/* A phase ends when neither arrivals nor bytes are awaited. */
static ir_value reviewed(tk_emitter *e, ir_value object)
{
    ir_value awaited = ir_and_n(e, object, UINT64_MAX << BYTES_SHIFT | COUNT_MASK);
    ir_value expected = ir_and_n(e, ir_lshr_n(e, object, COUNT_BITS), COUNT_MASK);
    ir_value next_phase = ir_xor_n(e, ir_or(e, object, expected), UINT64_C(1) << PHASE_SHIFT);
    return ir_select(e, ir_cmp_n(e, LLVMIntEQ, awaited, 0), next_phase, object);
}

static ir_value expecting(tk_emitter *e, ir_value object, ir_value bytes)
{
    return ir_add(e, object, ir_shl_n(e, bytes, BYTES_SHIFT));
}

static ir_value counted_bytes(tk_emitter *e, ir_value object, ir_value bytes)
{
    return reviewed(e,
                    expecting(e, object, tk_has(e, TK_MOD_EXPECT_TX) ? bytes : ir_neg(e, bytes)));
}

/* With .expect_tx the number is of bytes, and the arrival is a single one. */
static ir_value arrived(tk_emitter *e, ir_value object, ir_value count)
{
    if (tk_has(e, TK_MOD_EXPECT_TX)) {
        object = expecting(e, object, count);
        count = ir_i64(e, 1);
    }
    if (tk_has(e, TK_MOD_ARRIVE_DROP))
        object = ir_sub(e, object, ir_shl_n(e, count, COUNT_BITS));
    return reviewed(e, ir_sub(e, object, count));
}

/* The lanes take turns. Each gets the value that it found, which serves as its token. */
static ir_value update_object(tk_emitter *e, size_t address_index, change *apply, ir_value number)
{
    const tk_ptx_operand *address = tk_operand(e, address_index);
    tk_address where = tk_address_of(e, address, tk_ptx_space_of(e->ptx, address));
    tk_address flat = tk_address_flatten(e, &where);
    tk_lane_loop loop = tk_lanes_begin(e);
    ir_value pointer = tk_address_lane(e, &loop, &flat);
    ir_value found = ir_load(e, e->i64, pointer);
    if (apply)
        ir_store(e, apply(e, found, ir_resize(e, tk_lane_get(e, &loop, number), 64, false)),
                 pointer);
    tk_lane_put(e, &loop, found);
    return tk_lanes_end(e, &loop);
}

void tk_emit_mbarrier_init(tk_emitter *e)
{
    update_object(e, 0, initialised, tk_read_as(e, 1, TK_PTX_U32));
}

void tk_emit_mbarrier_invalidate(tk_emitter *e)
{
    update_object(e, 0, initialised, ir_i32(e, 0));
}

void tk_emit_mbarrier_arrive(tk_emitter *e)
{
    ir_value count = e->ptx->operand_count > 2 ? tk_read_as(e, 2, TK_PTX_U32) : ir_i32(e, 1);
    tk_result(e, update_object(e, 1, arrived, count));
}

void tk_mbarrier_complete(tk_emitter *e, size_t address_index, ir_value bytes)
{
    update_object(e, address_index, counted_bytes, bytes);
}

void tk_emit_mbarrier_count_bytes(tk_emitter *e)
{
    update_object(e, 0, counted_bytes, tk_read_as(e, 1, TK_PTX_U32));
}

void tk_emit_mbarrier_test(tk_emitter *e)
{
    ir_value awaited = tk_has(e, TK_MOD_PARITY)
                           ? ir_resize(e, tk_read_as(e, 2, TK_PTX_U32), 64, false)
                           : ir_lshr_n(e, tk_read(e, 2), PHASE_SHIFT);
    ir_value current = ir_lshr_n(e, update_object(e, 1, NULL, NULL), PHASE_SHIFT);
    tk_result(e, ir_resize(e, ir_xor(e, current, awaited), 1, false));
}

void tk_emit_mbarrier_count(tk_emitter *e)
{
    tk_result(e, ir_resize(e, ir_and_n(e, tk_read(e, 1), COUNT_MASK), 32, false));
}

/* Copies are over at once. Without .noinc, the arrival only cancels the count that it adds. */
void tk_emit_mbarrier_arrive_after_copies(tk_emitter *e)
{
    if (tk_has(e, TK_MOD_NOINC))
        update_object(e, 0, arrived, ir_i32(e, 1));
}
