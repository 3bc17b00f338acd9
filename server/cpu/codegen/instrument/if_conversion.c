#include "server/cpu/codegen/instrument/if_conversion.h"

#include "server/cpu/codegen/instrument/pseudo_ops.h"
#include "server/ptx/decode.h"

/* The selp for its result, or NULL if it must stay behind its guard. */
static const char *selection_for(const tk_ptx_function *function, const tk_ptx_instruction *each)
{
    static const char *const by_bytes[] = {[2] = "selp.b16", [4] = "selp.b32", [8] = "selp.b64"};
    if (!each->guard || !tk_ptx_does(each, TK_PTX_PURE) || !tk_ptx_has_result(each) ||
        tk_ptx_does(each, TK_PTX_SLOW | TK_PTX_SEES_WARP) || tk_ptx_has(each, TK_MOD_CC))
        return NULL;
    const tk_ptx_operand *result = each->operands;
    if (result->kind != TK_PTX_REGISTER || result->selector || result->negated || result->value)
        return NULL;
    unsigned bytes = tk_ptx_type_bits(function->registers.items[result->reg].type) / 8;
    return bytes < TK_COUNT(by_bytes) ? by_bytes[bytes] : NULL;
}

static void convert(tk_inserter *inserter, void *context)
{
    tk_ptx_function *function = context;
    tk_arena *arena = inserter->arena;
    tk_insert_original(inserter);
    if (inserter->at == function->instructions.count)
        return;
    tk_ptx_instruction *first = &inserter->made.items[inserter->made.count - 1];
    const char *mnemonic = selection_for(function, first);
    if (!mnemonic)
        return;

    tk_ptx_operand result = first->operands[0], guard = *first->guard;
    tk_ptx_operand computed = {TK_PTX_REGISTER, .reg = (uint32_t)function->registers.count};
    tk_ptx_register like = function->registers.items[result.reg];
    *tk_list_add(arena, &function->registers) = like;
    first->operands[0] = computed;
    first->guard = NULL;

    tk_ptx_operand operands[] = {result, guard.negated ? result : computed,
                                 guard.negated ? computed : result, guard};
    operands[3].negated = false;
    tk_ptx_instruction second = tk_ptx_decode(mnemonic);
    second.operands = tk_arena_copy(arena, operands, sizeof operands);
    second.operand_count = TK_COUNT(operands);
    second.line = first->line;
    second.source = first->source;
    *tk_list_add(arena, &inserter->made) = second;
}

void tk_convert_guards(tk_arena *arena, tk_ptx_function *function)
{
    tk_insert_into(arena, function, convert, function);
}
