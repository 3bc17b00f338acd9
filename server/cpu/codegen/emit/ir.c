#include "server/cpu/codegen/emit/ir.h"

#include <assert.h>
#include <string.h>

enum {
    MAX_ELEMENTS = 8 * TK_WARP_SIZE, /* in a vector: a warp's .v8 access */
    MAX_ARGUMENTS = 16,
    LIKELY_WEIGHT = 100,
};

unsigned ir_lanes(ir_value value)
{
    ir_type type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
}

ir_type ir_element(ir_value value)
{
    ir_type type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

static unsigned bits_of(ir_type element)
{
    LLVMTypeKind kind = LLVMGetTypeKind(element);
    if (kind == LLVMIntegerTypeKind)
        return LLVMGetIntTypeWidth(element);
    return kind == LLVMHalfTypeKind ? 16 : kind == LLVMFloatTypeKind ? 32 : 64;
}

unsigned ir_bits(ir_value value)
{
    return bits_of(ir_element(value));
}

bool ir_is_float(ir_value value)
{
    return LLVMGetTypeKind(ir_element(value)) != LLVMIntegerTypeKind;
}

ir_type ir_vector_type(ir_type element, unsigned lanes)
{
    return lanes == 1 ? element : LLVMVectorType(element, lanes);
}

static ir_value repeat(ir_value constant, unsigned lanes)
{
    ir_value elements[MAX_ELEMENTS];
    for (unsigned i = 0; i < lanes; i++)
        elements[i] = constant;
    return lanes == 1 ? constant : LLVMConstVector(elements, lanes);
}

ir_value ir_int(ir_value like, uint64_t value)
{
    return repeat(LLVMConstInt(ir_element(like), value, false), ir_lanes(like));
}

ir_value ir_float(ir_value like, double value)
{
    return repeat(LLVMConstReal(ir_element(like), value), ir_lanes(like));
}

ir_value ir_i32(const tk_emitter *e, uint64_t value)
{
    return LLVMConstInt(e->i32, value, false);
}

ir_value ir_i64(const tk_emitter *e, uint64_t value)
{
    return LLVMConstInt(e->i64, value, false);
}

ir_value ir_steps(ir_type element, unsigned lanes, unsigned period, int64_t step)
{
    ir_value elements[MAX_ELEMENTS] = {0};
    for (unsigned i = 0; i < lanes; i++)
        elements[i] = LLVMConstInt(element, i % period * (uint64_t)step, false);
    return lanes == 1 ? elements[0] : LLVMConstVector(elements, lanes);
}

ir_value ir_cast(tk_emitter *e, LLVMOpcode how, ir_value value, ir_type element)
{
    return LLVMBuildCast(e->builder, how, value, ir_vector_type(element, ir_lanes(value)), "");
}

ir_value ir_as(tk_emitter *e, ir_value value, ir_type element)
{
    return ir_cast(e, LLVMBitCast, value, element);
}

ir_value ir_as_int(tk_emitter *e, ir_value value)
{
    return ir_as(e, value, LLVMIntTypeInContext(e->context, ir_bits(value)));
}

ir_value ir_resize(tk_emitter *e, ir_value value, unsigned bits, bool is_signed)
{
    ir_type type = ir_vector_type(LLVMIntTypeInContext(e->context, bits), ir_lanes(value));
    return LLVMBuildIntCast2(e->builder, value, type, is_signed, "");
}

ir_value ir_fit(tk_emitter *e, ir_value value, ir_type element, bool is_signed)
{
    if (ir_bits(value) != bits_of(element))
        value = ir_resize(e, ir_as_int(e, value), bits_of(element), is_signed);
    return ir_as(e, value, element);
}

ir_value ir_field(tk_emitter *e, ir_value value, unsigned from, unsigned bits)
{
    return ir_resize(e, ir_lshr_n(e, value, from), bits, false);
}

ir_value ir_pack(tk_emitter *e, const ir_value *pieces, unsigned count)
{
    unsigned bits = ir_bits(pieces[0]);
    ir_value whole = ir_resize(e, pieces[0], bits * count, false);
    for (unsigned i = 1; i < count; i++)
        whole =
            ir_or(e, whole,
                  ir_shl_n(e, ir_resize(e, pieces[i], bits * count, false), (uint64_t)i * bits));
    return whole;
}

ir_value ir_splat(tk_emitter *e, ir_value scalar, unsigned lanes)
{
    if (lanes == 1)
        return scalar;
    ir_value empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), lanes));
    ir_value first = LLVMBuildInsertElement(e->builder, empty, scalar, ir_i32(e, 0), "");
    return LLVMBuildShuffleVector(e->builder, first, empty,
                                  LLVMConstNull(LLVMVectorType(e->i32, lanes)), "");
}

ir_value ir_extract(tk_emitter *e, ir_value vector, ir_value lane)
{
    return ir_lanes(vector) == 1 ? vector : LLVMBuildExtractElement(e->builder, vector, lane, "");
}

ir_value ir_shuffle(tk_emitter *e, ir_value a, ir_value b, const int *picks, unsigned count)
{
    ir_value indices[MAX_ELEMENTS];
    for (unsigned i = 0; i < count; i++)
        indices[i] = ir_i32(e, (uint64_t)picks[i]);
    return LLVMBuildShuffleVector(e->builder, a, b, LLVMConstVector(indices, count), "");
}

static ir_value pick_range(tk_emitter *e, ir_value a, ir_value b, unsigned from, unsigned count)
{
    int picks[MAX_ELEMENTS];
    for (unsigned i = 0; i < count; i++)
        picks[i] = (int)(from + i);
    return ir_shuffle(e, a, b, picks, count);
}

ir_value ir_slice(tk_emitter *e, ir_value vector, unsigned from, unsigned count)
{
    if (count == ir_lanes(vector))
        return vector;
    return pick_range(e, vector, LLVMGetPoison(LLVMTypeOf(vector)), from, count);
}

ir_value ir_concat(tk_emitter *e, const ir_value *vectors, unsigned count)
{
    if (count == 1)
        return vectors[0];
    ir_value low = ir_concat(e, vectors, count / 2);
    ir_value high = ir_concat(e, vectors + count / 2, count / 2);
    return pick_range(e, low, high, 0, 2 * ir_lanes(low));
}

ir_value ir_mask_bits(tk_emitter *e, ir_value mask)
{
    ir_type bits = LLVMIntTypeInContext(e->context, ir_lanes(mask));
    return ir_resize(e, LLVMBuildBitCast(e->builder, mask, bits, ""), 32, false);
}

ir_value ir_any(tk_emitter *e, ir_value mask)
{
    return ir_cmp_n(e, LLVMIntNE, ir_mask_bits(e, mask), 0);
}

bool tk_masks_are_bits(const tk_emitter *e)
{
    return e->lanes > 1 && !e->plan->options.avx512;
}

static bool is_mask_type(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind && LLVMGetVectorSize(type) == TK_WARP_SIZE &&
           LLVMGetElementType(type) == LLVMInt1TypeInContext(LLVMGetTypeContext(type));
}

ir_type tk_stored_type(const tk_emitter *e, ir_type type)
{
    return tk_masks_are_bits(e) && is_mask_type(type) ? e->i32 : type;
}

ir_value tk_as_stored(tk_emitter *e, ir_value value)
{
    if (tk_stored_type(e, LLVMTypeOf(value)) == LLVMTypeOf(value))
        return value;
    /* Poison in an inactive lane would spread to the whole integer. */
    if (!LLVMIsConstant(value) && !LLVMIsABitCastInst(value))
        value = LLVMBuildFreeze(e->builder, value, "");
    return ir_mask_bits(e, value);
}

ir_value ir_binary(tk_emitter *e, LLVMOpcode opcode, ir_value a, ir_value b)
{
    if (opcode != LLVMAnd && opcode != LLVMOr && opcode != LLVMXor)
        return LLVMBuildBinOp(e->builder, opcode, a, b, "");
    ir_value result =
        LLVMBuildBinOp(e->builder, opcode, tk_as_stored(e, a), tk_as_stored(e, b), "");
    return LLVMBuildBitCast(e->builder, result, LLVMTypeOf(a), "");
}

static ir_type signature(ir_type result, const ir_value *arguments, unsigned count)
{
    ir_type types[MAX_ARGUMENTS];
    assert(count <= MAX_ARGUMENTS);
    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    return LLVMFunctionType(result, types, count, false);
}

ir_value ir_call(tk_emitter *e, ir_value function, ir_type result, const ir_value *arguments,
                 unsigned count)
{
    return LLVMBuildCall2(e->builder, signature(result, arguments, count), function,
                          (ir_value *)arguments, count, "");
}

ir_value ir_intrinsic(tk_emitter *e, const char *name, const ir_type *overloads,
                      unsigned overload_count, const ir_value *arguments, unsigned count)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    assert(id);
    ir_value function =
        LLVMGetIntrinsicDeclaration(e->module, id, (ir_type *)overloads, overload_count);
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function,
                          (ir_value *)arguments, count, "");
}

ir_value ir_apply(tk_emitter *e, const char *name, const ir_value *arguments, unsigned count)
{
    ir_type type = LLVMTypeOf(arguments[0]);
    return ir_intrinsic(e, name, &type, 1, arguments, count);
}

ir_value ir_assembly(tk_emitter *e, const char *text, const char *constraints, bool acts,
                     ir_type result, const ir_value *arguments, unsigned count)
{
    ir_value code =
        LLVMGetInlineAsm(signature(result, arguments, count), text, strlen(text), constraints,
                         strlen(constraints), acts, false, LLVMInlineAsmDialectATT, false);
    ir_value call = ir_call(e, code, result, arguments, count);
    tk_add_attribute(e, call, "nounwind");
    tk_add_attribute(e, call, "willreturn");
    if (!acts)
        tk_add_attribute(e, call, "memory");
    return call;
}

void ir_compiler_fence(tk_emitter *e)
{
    ir_assembly(e, "", "~{memory}", true, e->nothing, NULL, 0);
}

ir_value ir_variable(tk_emitter *e, ir_type type)
{
    ir_block here = ir_here(e);
    LLVMMetadataRef location = LLVMGetCurrentDebugLocation2(e->builder); /* lost in moving */
    LLVMPositionBuilderBefore(e->builder,
                              LLVMGetBasicBlockTerminator(LLVMGetEntryBasicBlock(e->function)));
    ir_value variable = LLVMBuildAlloca(e->builder, type, "");
    LLVMSetAlignment(variable, TK_MIN(LLVMGetAlignment(variable), 64));
    ir_move_to(e, here);
    LLVMSetCurrentDebugLocation2(e->builder, location);
    return variable;
}

ir_value ir_constant_data(tk_emitter *e, const void *data, size_t size)
{
    ir_value bytes = LLVMConstStringInContext2(e->context, data, size, true);
    ir_value global = LLVMAddGlobal(e->module, LLVMTypeOf(bytes), "");
    LLVMSetInitializer(global, bytes);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetAlignment(global, _Alignof(max_align_t));
    return global;
}

ir_value ir_load(tk_emitter *e, ir_type type, ir_value address)
{
    ir_value value = LLVMBuildLoad2(e->builder, type, address, "");
    LLVMSetAlignment(value, 1);
    return value;
}

ir_value ir_get(tk_emitter *e, ir_value variable)
{
    return ir_load(e, LLVMGetAllocatedType(variable), variable);
}

void ir_store(tk_emitter *e, ir_value value, ir_value address)
{
    LLVMSetAlignment(LLVMBuildStore(e->builder, value, address), 1);
}

void ir_load_whole(tk_emitter *e, ir_type type, ir_value address, ir_value *values, unsigned count)
{
    ir_value whole = ir_load(e, ir_vector_type(type, count), address);
    LLVMSetVolatile(whole, count > 1);
    for (unsigned i = 0; i < count; i++)
        values[i] = ir_extract(e, whole, ir_i32(e, i));
}

void ir_store_whole(tk_emitter *e, const ir_value *values, unsigned count, ir_value address)
{
    ir_value whole = ir_splat(e, values[0], count);
    for (unsigned i = 1; i < count; i++)
        whole = LLVMBuildInsertElement(e->builder, whole, values[i], ir_i32(e, i), "");
    ir_value store = LLVMBuildStore(e->builder, whole, address);
    LLVMSetAlignment(store, 1);
    LLVMSetVolatile(store, count > 1);
}

ir_value ir_index(tk_emitter *e, ir_value address, ir_value index, uint64_t scale)
{
    return LLVMBuildGEP2(e->builder, LLVMArrayType2(e->i8, scale), address, &index, 1, "");
}

ir_value ir_offset(tk_emitter *e, ir_value address, int64_t bytes)
{
    ir_value offset = ir_i64(e, (uint64_t)bytes);
    return bytes ? LLVMBuildGEP2(e->builder, e->i8, address, &offset, 1, "") : address;
}

ir_block ir_here(tk_emitter *e)
{
    return LLVMGetInsertBlock(e->builder);
}

ir_block ir_new_block(tk_emitter *e)
{
    ir_block block = LLVMCreateBasicBlockInContext(e->context, "");
    LLVMInsertExistingBasicBlockAfterInsertBlock(e->builder, block);
    return block;
}

void ir_move_to(tk_emitter *e, ir_block block)
{
    LLVMPositionBuilderAtEnd(e->builder, block);
}

void ir_go_on_to(tk_emitter *e, ir_block block)
{
    LLVMBuildBr(e->builder, block);
    ir_move_to(e, block);
}

void ir_add_incoming(ir_value phi, ir_value value, ir_block from)
{
    LLVMAddIncoming(phi, &value, &from, 1);
}

ir_fork ir_if(tk_emitter *e, ir_value condition, ir_odds odds)
{
    ir_fork fork = {.join = ir_new_block(e)};
    fork.otherwise = ir_new_block(e);
    ir_block then = ir_new_block(e);
    LLVMMetadataRef weights[] = {
        LLVMMDStringInContext2(e->context, "branch_weights", strlen("branch_weights")),
        LLVMValueAsMetadata(ir_i32(e, odds == IR_LIKELY ? LIKELY_WEIGHT : 1)),
        LLVMValueAsMetadata(ir_i32(e, odds == IR_LIKELY ? 1 : LIKELY_WEIGHT)),
    };
    LLVMMetadataRef node = LLVMMDNodeInContext2(e->context, weights, TK_COUNT(weights));
    LLVMSetMetadata(LLVMBuildCondBr(e->builder, condition, then, fork.otherwise),
                    LLVMGetMDKindIDInContext(e->context, "prof", strlen("prof")),
                    LLVMMetadataAsValue(e->context, node));
    ir_move_to(e, then);
    return fork;
}

void ir_else(tk_emitter *e, ir_fork *fork)
{
    fork->ends[0] = ir_here(e);
    LLVMBuildBr(e->builder, fork->join);
    ir_move_to(e, fork->otherwise);
}

void ir_end_if(tk_emitter *e, ir_fork *fork)
{
    if (!fork->ends[0])
        ir_else(e, fork);
    fork->ends[1] = ir_here(e);
    ir_go_on_to(e, fork->join);
}

ir_value ir_merge(tk_emitter *e, const ir_fork *fork, ir_value if_true, ir_value if_false)
{
    ir_value phi = LLVMBuildPhi(e->builder, LLVMTypeOf(if_true), "");
    ir_add_incoming(phi, if_true, fork->ends[0]);
    ir_add_incoming(phi, if_false, fork->ends[1]);
    return phi;
}

ir_loop ir_for_chunks(tk_emitter *e, ir_value size, unsigned chunk)
{
    ir_block before = ir_here(e);
    ir_loop loop = {.head = ir_new_block(e)};
    ir_go_on_to(e, loop.head);
    loop.at = LLVMBuildPhi(e->builder, LLVMTypeOf(size), "");
    ir_add_incoming(loop.at, ir_int(size, 0), before);
    loop.next = ir_add_n(e, loop.at, chunk);
    loop.after = ir_new_block(e);
    ir_block body = ir_new_block(e);
    LLVMBuildCondBr(e->builder, ir_cmp_n(e, LLVMIntUGE, ir_sub(e, size, loop.at), chunk), body,
                    loop.after);
    ir_move_to(e, body);
    return loop;
}

void ir_end_for(tk_emitter *e, const ir_loop *loop)
{
    ir_add_incoming(loop->at, loop->next, ir_here(e));
    LLVMBuildBr(e->builder, loop->head);
    ir_move_to(e, loop->after);
}
