/* Short names for LLVM's builder. Every helper takes scalars and vectors alike. */
#ifndef TK_SERVER_CPU_CODEGEN_EMIT_IR_H
#define TK_SERVER_CPU_CODEGEN_EMIT_IR_H

#include "server/cpu/codegen/emit/emitter.h"

/* Two arguments: an array of values, and its length. */
#define IR_LIST(...) \
    (const ir_value[]){__VA_ARGS__}, (unsigned)TK_COUNT(((const ir_value[]){__VA_ARGS__}))

unsigned ir_lanes(ir_value value); /* 1 for a scalar */
unsigned ir_bits(ir_value value);  /* of one lane */
ir_type ir_element(ir_value value);
bool ir_is_float(ir_value value);
ir_type ir_vector_type(ir_type element, unsigned lanes);

/* Constants of the same type as `like`. */
ir_value ir_int(ir_value like, uint64_t value);
ir_value ir_float(ir_value like, double value);
ir_value ir_i32(const tk_emitter *e, uint64_t value);
ir_value ir_i64(const tk_emitter *e, uint64_t value);

/* 0, step, 2 * step and so on, starting again after each `period` lanes. */
ir_value ir_steps(ir_type element, unsigned lanes, unsigned period, int64_t step);

/*
 * AVX2 has no registers for masks, and LLVM's stand-in, a byte for each lane, must be packed and
 * unpacked at every use. So there a warp's masks are stored and combined as the bits of an integer.
 */
bool tk_masks_are_bits(const tk_emitter *e);
ir_type tk_stored_type(const tk_emitter *e, ir_type type); /* of a variable for such values */
ir_value tk_as_stored(tk_emitter *e, ir_value value);

ir_value ir_binary(tk_emitter *e, LLVMOpcode opcode, ir_value a, ir_value b);

/* name(e, a, b), and name_n(e, a, n) with a constant for b. */
#define IR_BINARY(name, opcode, constant, number)                             \
    static inline ir_value ir_##name(tk_emitter *e, ir_value a, ir_value b)   \
    {                                                                         \
        return ir_binary(e, opcode, a, b);                                    \
    }                                                                         \
    static inline ir_value ir_##name##_n(tk_emitter *e, ir_value a, number n) \
    {                                                                         \
        return ir_##name(e, a, constant(a, n));                               \
    }
IR_BINARY(add, LLVMAdd, ir_int, uint64_t)
IR_BINARY(sub, LLVMSub, ir_int, uint64_t)
IR_BINARY(mul, LLVMMul, ir_int, uint64_t)
IR_BINARY(and, LLVMAnd, ir_int, uint64_t)
IR_BINARY(or, LLVMOr, ir_int, uint64_t)
IR_BINARY(xor, LLVMXor, ir_int, uint64_t)
IR_BINARY(shl, LLVMShl, ir_int, uint64_t)
IR_BINARY(lshr, LLVMLShr, ir_int, uint64_t)
IR_BINARY(ashr, LLVMAShr, ir_int, uint64_t)
IR_BINARY(fadd, LLVMFAdd, ir_float, double)
IR_BINARY(fsub, LLVMFSub, ir_float, double)
IR_BINARY(fmul, LLVMFMul, ir_float, double)
IR_BINARY(fdiv, LLVMFDiv, ir_float, double)
#undef IR_BINARY

static inline ir_value ir_not(tk_emitter *e, ir_value a)
{
    return ir_xor(e, a, LLVMConstAllOnes(LLVMTypeOf(a)));
}

static inline ir_value ir_neg(tk_emitter *e, ir_value a)
{
    return ir_is_float(a) ? LLVMBuildFNeg(e->builder, a, "") : LLVMBuildNeg(e->builder, a, "");
}

static inline ir_value ir_select(tk_emitter *e, ir_value condition, ir_value a, ir_value b)
{
    return LLVMBuildSelect(e->builder, condition, a, b, "");
}

static inline ir_value ir_cmp(tk_emitter *e, LLVMIntPredicate test, ir_value a, ir_value b)
{
    return LLVMBuildICmp(e->builder, test, a, b, "");
}

static inline ir_value ir_cmp_n(tk_emitter *e, LLVMIntPredicate test, ir_value a, uint64_t n)
{
    return ir_cmp(e, test, a, ir_int(a, n));
}

static inline ir_value ir_fcmp(tk_emitter *e, LLVMRealPredicate test, ir_value a, ir_value b)
{
    return LLVMBuildFCmp(e->builder, test, a, b, "");
}

static inline ir_value ir_fcmp_n(tk_emitter *e, LLVMRealPredicate test, ir_value a, double n)
{
    return ir_fcmp(e, test, a, ir_float(a, n));
}

static inline ir_value ir_is_nan(tk_emitter *e, ir_value a)
{
    return ir_fcmp(e, LLVMRealUNO, a, a);
}

/* Conversions of each lane. */
ir_value ir_cast(tk_emitter *e, LLVMOpcode how, ir_value value, ir_type element);
ir_value ir_as(tk_emitter *e, ir_value value, ir_type element); /* the same bits */
ir_value ir_as_int(tk_emitter *e, ir_value value);
ir_value ir_resize(tk_emitter *e, ir_value value, unsigned bits, bool is_signed);
ir_value ir_fit(tk_emitter *e, ir_value value, ir_type element, bool is_signed); /* both */

/* `bits` of them from bit `from`, and their inverse: the first piece is the lowest. */
ir_value ir_field(tk_emitter *e, ir_value value, unsigned from, unsigned bits);
ir_value ir_pack(tk_emitter *e, const ir_value *pieces, unsigned count);

ir_value ir_splat(tk_emitter *e, ir_value scalar, unsigned lanes);
ir_value ir_extract(tk_emitter *e, ir_value vector, ir_value lane);
ir_value ir_shuffle(tk_emitter *e, ir_value a, ir_value b, const int *picks, unsigned count);
ir_value ir_slice(tk_emitter *e, ir_value vector, unsigned from, unsigned count);
ir_value ir_concat(tk_emitter *e, const ir_value *vectors, unsigned count); /* a power of two */
ir_value ir_mask_bits(tk_emitter *e, ir_value mask);
ir_value ir_any(tk_emitter *e, ir_value mask);

ir_value ir_call(tk_emitter *e, ir_value function, ir_type result, const ir_value *arguments,
                 unsigned count);
ir_value ir_intrinsic(tk_emitter *e, const char *name, const ir_type *overloads,
                      unsigned overload_count, const ir_value *arguments, unsigned count);

/* An intrinsic that is overloaded on its first argument's type alone. */
ir_value ir_apply(tk_emitter *e, const char *name, const ir_value *arguments, unsigned count);
#define IR_APPLY(e, name, ...) ir_apply(e, "llvm." name, IR_LIST(__VA_ARGS__))

/* Unless it `acts`, it is taken to depend on its arguments alone. */
ir_value ir_assembly(tk_emitter *e, const char *text, const char *constraints, bool acts,
                     ir_type result, const ir_value *arguments, unsigned count);
void ir_compiler_fence(tk_emitter *e);

/* Memory, at any alignment. */
ir_value ir_variable(tk_emitter *e, ir_type type);
ir_value ir_constant_data(tk_emitter *e, const void *data, size_t size);
ir_value ir_load(tk_emitter *e, ir_type type, ir_value address);
ir_value ir_get(tk_emitter *e, ir_value variable);
void ir_store(tk_emitter *e, ir_value value, ir_value address);
/* Consecutive elements in a single access, so that another core never sees a part of them. */
void ir_load_whole(tk_emitter *e, ir_type type, ir_value address, ir_value *values, unsigned count);
void ir_store_whole(tk_emitter *e, const ir_value *values, unsigned count, ir_value address);

ir_value ir_index(tk_emitter *e, ir_value address, ir_value index, uint64_t scale); /* signed */
ir_value ir_offset(tk_emitter *e, ir_value address, int64_t bytes);

/* Control. A new block follows the current one. */
ir_block ir_new_block(tk_emitter *e);
ir_block ir_here(tk_emitter *e);
void ir_move_to(tk_emitter *e, ir_block block);
void ir_go_on_to(tk_emitter *e, ir_block block); /* jumps there, and moves there */
void ir_add_incoming(ir_value phi, ir_value value, ir_block from);

/* ir_if(), code, perhaps ir_else() and more code, ir_end_if(), and any number of ir_merge(). */
typedef struct ir_fork {
    ir_block otherwise, join;
    ir_block ends[2];
} ir_fork;

typedef enum ir_odds {
    IR_UNLIKELY,
    IR_LIKELY
} ir_odds;

ir_fork ir_if(tk_emitter *e, ir_value condition, ir_odds odds);
void ir_else(tk_emitter *e, ir_fork *fork);
void ir_end_if(tk_emitter *e, ir_fork *fork);
ir_value ir_merge(tk_emitter *e, const ir_fork *fork, ir_value if_true, ir_value if_false);

/* ir_for_chunks(), code for the whole chunk that starts `at` so many bytes, and ir_end_for(). */
typedef struct ir_loop {
    ir_value at, next;
    ir_block head, after;
} ir_loop;

ir_loop ir_for_chunks(tk_emitter *e, ir_value size, unsigned chunk);
void ir_end_for(tk_emitter *e, const ir_loop *loop);

/* Two arguments: a string, and its length. */
#define IR_NAME(text) (text), strlen(text)

#endif
