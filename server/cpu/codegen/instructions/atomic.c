/* Atomic operations. One host thread runs a whole block, so in shared memory they are plain. */
#include "server/cpu/codegen/analysis/uniformity_rules.h"
#include "server/cpu/codegen/emit/floating_point.h"
#include "server/cpu/codegen/emit/ir.h"
#include "server/cpu/codegen/instructions/emitters.h"
#include "server/cpu/codegen/memory/address.h"

enum {
    MAX_UNROLLED = 8 /* in a kernel: each takes LLVM some milliseconds */
};

typedef enum operation {
    ADD,
    AND,
    OR,
    XOR,
    EXCHANGE,
    MINIMUM,
    MAXIMUM,
    INCREMENT,
    DECREMENT,
    COMPARE_AND_SWAP,
} operation;

/* Values are integers, whatever the instruction's type. */
typedef struct atomic {
    operation op;
    bool is_shared;
    bool wants_result;
    ir_value b, c;
} atomic;

static bool is_float(const tk_emitter *e)
{
    return tk_ptx_type_class(e->type) == TK_PTX_FLOATING;
}

/* Floats in global memory are flushed, as a GPU does there. */
static ir_value combine_floats(tk_emitter *e, const atomic *what, ir_value old, ir_value b)
{
    tk_ptx_type type = tk_element_type(e->type);
    unsigned count = tk_element_count(e->type), bits = tk_ptx_type_bits(type);
    bool flushes = type == TK_PTX_F32 && !what->is_shared;
    ir_value sums[2];
    for (unsigned i = 0; i < count; i++) {
        ir_value terms[] = {old, b};
        for (size_t j = 0; j < TK_COUNT(terms); j++) {
            ir_value term =
                ir_as(e, ir_field(e, terms[j], i * bits, bits), tk_scalar_type(e, type));
            terms[j] = tk_widen_float(e, flushes ? tk_flush(e, term, type) : term, type);
        }
        ir_value sum = what->op == ADD
                           ? ir_fadd(e, terms[0], terms[1])
                           : tk_extreme_float(e, terms[0], terms[1], what->op == MAXIMUM);
        sum = tk_round_float(e, sum, type, TK_NEAREST);
        sums[i] = ir_as_int(e, flushes ? tk_flush(e, sum, type) : sum);
    }
    return ir_pack(e, sums, count);
}

static ir_value updated(tk_emitter *e, const atomic *what, ir_value old, ir_value b, ir_value c)
{
    static const LLVMOpcode simple[] = {LLVMAdd, LLVMAnd, LLVMOr, LLVMXor};
    bool is_signed = tk_is_signed(e->type);
    if (is_float(e))
        return combine_floats(e, what, old, b);
    switch (what->op) {
    case EXCHANGE:
        return b;
    case MINIMUM:
        return ir_apply(e, is_signed ? "llvm.smin" : "llvm.umin", IR_LIST(old, b));
    case MAXIMUM:
        return ir_apply(e, is_signed ? "llvm.smax" : "llvm.umax", IR_LIST(old, b));
    case INCREMENT:
        return ir_select(e, ir_cmp(e, LLVMIntUGE, old, b), ir_int(old, 0), ir_add_n(e, old, 1));
    case DECREMENT:
        return IR_APPLY(e, "umin", ir_sub_n(e, old, 1), b);
    case COMPARE_AND_SWAP:
        return ir_select(e, ir_cmp(e, LLVMIntEQ, old, b), c, old);
    default:
        return LLVMBuildBinOp(e->builder, simple[what->op], old, b, "");
    }
}

/* Code between these two turns the old value into the new, again if another thread got in first. */
typedef struct update {
    ir_value address, old;
    ir_block retry;
} update;

static update begin_update(tk_emitter *e, const atomic *what, ir_value address)
{
    update state = {.address = address};
    if (!what->is_shared) {
        state.retry = ir_new_block(e);
        ir_go_on_to(e, state.retry);
    }
    state.old = ir_load(e, ir_element(what->b), address);
    LLVMSetVolatile(state.old, !what->is_shared);
    return state;
}

static void end_update(tk_emitter *e, const update *state, ir_value value)
{
    if (!state->retry) {
        ir_store(e, value, state->address);
        return;
    }
    /* Writing what is there already would only take the cache line from other cores. */
    ir_block after = ir_new_block(e), write = ir_new_block(e);
    LLVMBuildCondBr(e->builder, ir_cmp(e, LLVMIntEQ, value, state->old), after, write);
    ir_move_to(e, write);
    ir_value outcome = LLVMBuildAtomicCmpXchg(e->builder, state->address, state->old, value,
                                              LLVMAtomicOrderingSequentiallyConsistent,
                                              LLVMAtomicOrderingSequentiallyConsistent, false);
    LLVMBuildCondBr(e->builder, LLVMBuildExtractValue(e->builder, outcome, 1, ""), after,
                    state->retry);
    ir_move_to(e, after);
}

static ir_value update_one(tk_emitter *e, const atomic *what, ir_value address, ir_value b,
                           ir_value c)
{
    if (!what->is_shared && !is_float(e) && (what->op == ADD || what->op == EXCHANGE))
        return LLVMBuildAtomicRMW(e->builder,
                                  what->op == ADD ? LLVMAtomicRMWBinOpAdd : LLVMAtomicRMWBinOpXchg,
                                  address, b, LLVMAtomicOrderingSequentiallyConsistent, false);
    update state = begin_update(e, what, address);
    end_update(e, &state, updated(e, what, state.old, b, c));
    return state.old;
}

static void update_lane(tk_emitter *e, const atomic *what, const tk_address *flat,
                        tk_lane_loop *loop)
{
    ir_value address = tk_address_lane(e, loop, flat);
    ir_value b = tk_lane_get(e, loop, what->b), c = tk_lane_get(e, loop, what->c);
    ir_value old = update_one(e, what, address, b, c);
    if (what->wants_result)
        tk_lane_put(e, loop, old);
}

static ir_value update_each(tk_emitter *e, const atomic *what, const tk_address *where)
{
    tk_address flat = tk_address_flatten(e, where);
    tk_lane_loop loop = tk_lanes_begin(e);
    update_lane(e, what, &flat, &loop);
    return tk_lanes_end(e, &loop);
}

/* A plain update takes less time than going round the loop, so a full warp's are unrolled. */
static void update_unrolled(tk_emitter *e, const atomic *what, const tk_address *where)
{
    ir_fork fork = ir_if(e, tk_all_active(e), IR_LIKELY);
    tk_address flat = tk_address_flatten(e, where);
    tk_lane_loop loop = {.before = ir_here(e)};
    ir_go_on_to(e, ir_new_block(e));
    for (unsigned lane = 0; lane < e->lanes; lane++) {
        loop.lane = ir_i32(e, lane);
        update_lane(e, what, &flat, &loop);
    }
    ir_else(e, &fork);
    update_each(e, what, where);
    ir_end_if(e, &fork);
}

/* The lanes take their turns on a copy, and memory is written once. */
static ir_value update_in_turn(tk_emitter *e, const atomic *what, ir_value address)
{
    update state = begin_update(e, what, address);
    ir_value current = ir_variable(e, LLVMTypeOf(state.old));
    ir_store(e, state.old, current);
    tk_lane_loop loop = tk_lanes_begin(e);
    ir_value old = ir_get(e, current);
    ir_value b = tk_lane_get(e, &loop, what->b), c = tk_lane_get(e, &loop, what->c);
    ir_store(e, updated(e, what, old, b, c), current);
    if (what->wants_result)
        tk_lane_put(e, &loop, old);
    ir_value results = tk_lanes_end(e, &loop);
    end_update(e, &state, ir_get(e, current));
    return results;
}

/* Each lane's sum of those before it and its own, in five steps. */
static ir_value running_sums(tk_emitter *e, ir_value terms)
{
    for (int distance = 1; distance < TK_WARP_SIZE; distance *= 2) {
        int picks[TK_WARP_SIZE];
        for (int i = 0; i < TK_WARP_SIZE; i++)
            picks[i] = i >= distance ? i - distance : TK_WARP_SIZE;
        terms = ir_add(e, terms, ir_shuffle(e, terms, ir_int(terms, 0), picks, TK_WARP_SIZE));
    }
    return terms;
}

static ir_value add_together(tk_emitter *e, const atomic *what, ir_value address)
{
    ir_value terms = ir_select(e, e->mask, ir_splat(e, what->b, e->lanes / ir_lanes(what->b)),
                               LLVMConstNull(ir_vector_type(ir_element(what->b), e->lanes)));
    ir_value old = update_one(e, what, address, IR_APPLY(e, "vector.reduce.add", terms), NULL);
    return ir_add(e, ir_splat(e, old, e->lanes), ir_sub(e, running_sums(e, terms), terms));
}

/* A scalar if the lanes agree, which saves keeping it in memory for a loop over them. */
static ir_value read_source(tk_emitter *e, const tk_ptx_operand *source, tk_ptx_type type)
{
    if (tk_is_uniform(tk_operand_uniformity(e->cfg, source)))
        e->row = 0;
    ir_value value = ir_as_int(e, tk_read_operand(e, source, type));
    e->row = TK_ALL_LANES;
    return value;
}

static ir_value update_element(tk_emitter *e, const atomic *what, const tk_address *where)
{
    if (where->index && what->is_shared && !what->wants_result && what->op == ADD &&
        e->in_kernel.unrolled_atomics++ < MAX_UNROLLED) {
        update_unrolled(e, what, where);
        return NULL;
    }
    if (e->lanes == 1 || !tk_address_is_uniform(where))
        return update_each(e, what, where);
    return (what->op == ADD && !is_float(e) ? add_together : update_in_turn)(
        e, what, tk_address_safe_row(e, where, 0));
}

/* Each element of a vector is atomic by itself. */
void tk_emit_atomic(tk_emitter *e)
{
    size_t first = e->step->has_result;
    unsigned count = tk_ptx_vector_length(e->ptx);
    int op = TK_PTX_WHICH(e->ptx, TK_MOD_ADD, TK_MOD_AND, TK_MOD_OR, TK_MOD_XOR, TK_MOD_EXCH,
                          TK_MOD_MIN, TK_MOD_MAX, TK_MOD_INC, TK_MOD_DEC, TK_MOD_CAS);
    if (op < 0 || (is_float(e) && op != ADD && op != MINIMUM && op != MAXIMUM)) {
        tk_refuse(e, "it names no operation that its type has");
        return;
    }
    tk_ptx_space space = tk_ptx_space_of(e->ptx, tk_operand(e, first));
    tk_address where = tk_address_of(e, tk_operand(e, first), space);
    atomic what = {(operation)op, space == TK_PTX_SHARED, .c = ir_i32(e, 0)};
    if (op == COMPARE_AND_SWAP)
        what.c = read_source(e, tk_operand(e, first + 2), e->type);
    for (unsigned i = 0; i < count; i++) {
        const tk_ptx_operand *result = first ? &tk_items(e, 0, count)[i] : NULL;
        what.wants_result =
            result && result->kind == TK_PTX_REGISTER && tk_set_has(e->cfg->read, result->reg);
        what.b = read_source(e, &tk_items(e, first + 1, count)[i], e->type);
        ir_value old = update_element(e, &what, &where);
        if (what.wants_result)
            tk_write_operand(e, result, old);
        where.offset += tk_ptx_type_bits(e->type) / 8;
    }
}

static ir_value join_halves(tk_emitter *e, tk_lane_loop *loop, const ir_value *halves)
{
    ir_value low = tk_lane_get(e, loop, halves[0]), high = tk_lane_get(e, loop, halves[1]);
    return ir_pack(e, IR_LIST(low, high));
}

static ir_value compare_and_swap(tk_emitter *e, ir_value address, ir_value expected, ir_value value)
{
    ir_value outcome = LLVMBuildAtomicCmpXchg(e->builder, address, expected, value,
                                              LLVMAtomicOrderingSequentiallyConsistent,
                                              LLVMAtomicOrderingSequentiallyConsistent, false);
    return LLVMBuildExtractValue(e->builder, outcome, 0, "");
}

void tk_emit_atomic_128_bits(tk_emitter *e)
{
    bool compares = tk_has(e, TK_MOD_CAS);
    ir_value b[2], c[2], found[2];
    for (unsigned i = 0; i < 2; i++) {
        b[i] = read_source(e, &tk_items(e, 2, 2)[i], TK_PTX_B64);
        c[i] = compares ? read_source(e, &tk_items(e, 3, 2)[i], TK_PTX_B64) : NULL;
        found[i] = ir_variable(e, ir_vector_type(e->i64, e->lanes));
    }
    tk_address where =
        tk_address_of(e, tk_operand(e, 1), tk_ptx_space_of(e->ptx, tk_operand(e, 1)));
    where = tk_address_flatten(e, &where);
    tk_lane_loop loop = tk_lanes_begin(e);
    ir_value address = tk_address_lane(e, &loop, &where), first = join_halves(e, &loop, b);
    ir_value old = compares ? compare_and_swap(e, address, first, join_halves(e, &loop, c))
                            : LLVMBuildAtomicRMW(e->builder, LLVMAtomicRMWBinOpXchg, address, first,
                                                 LLVMAtomicOrderingSequentiallyConsistent, false);
    for (unsigned i = 0; i < 2; i++)
        ir_store(e, ir_field(e, old, 64 * i, 64),
                 ir_index(e, found[i], ir_and_n(e, loop.lane, e->lanes - 1), sizeof(uint64_t)));
    tk_lanes_end(e, &loop);
    for (unsigned i = 0; tk_operand(e, 0)->kind != TK_PTX_SINK && i < 2; i++)
        tk_write_operand(e, &tk_items(e, 0, 2)[i], ir_get(e, found[i]));
}
