#include "server/cpu/codegen/emit/operand.h"

#include <string.h>

#include "server/cpu/codegen/analysis/uniformity_rules.h"
#include "server/cpu/codegen/emit/ir.h"
#include "server/cpu/codegen/emit/lanes.h"
#include "server/cpu/codegen/emit/special.h"

enum {
    MAX_WRITES = 9 /* of one instruction: a wmma fragment, and one to spare */
};

typedef struct pending_write {
    uint32_t reg;
    tk_value value;
} pending_write;

/* Of the instruction in hand. */
struct tk_operand_state {
    const tk_ptx_operand *indexed_source; /* the source whose index the result keeps, or NULL */
    tk_value kept_index;
    pending_write writes[MAX_WRITES];
    size_t write_count;
};

static struct tk_operand_state *state_of(tk_emitter *e)
{
    return TK_STATE(e, in_function.operands, 1);
}

static const tk_ptx_operand missing[MAX_WRITES] = {{.kind = TK_PTX_SINK}};

ir_type tk_scalar_type(tk_emitter *e, tk_ptx_type type)
{
    if (type == TK_PTX_F32 || type == TK_PTX_F64)
        return type == TK_PTX_F32 ? e->f32 : e->f64;
    if (type == TK_PTX_NO_TYPE)
        tk_refuse(e, "a type is missing");
    return type ? LLVMIntTypeInContext(e->context, tk_ptx_type_bits(type)) : e->i32;
}

const tk_ptx_operand *tk_operand(tk_emitter *e, size_t index)
{
    if (index < e->ptx->operand_count)
        return &e->ptx->operands[index];
    tk_refuse(e, "an operand is missing");
    return missing;
}

const tk_ptx_operand *tk_items(tk_emitter *e, size_t index, unsigned count)
{
    const tk_ptx_operand *operand = tk_operand(e, index);
    bool is_vector = operand->kind == TK_PTX_VECTOR;
    if ((is_vector ? operand->count : 1) == count)
        return is_vector ? operand->items : operand;
    tk_refuse(e, "operand %zu should have %u elements", index + 1, count);
    return missing;
}

static ir_value literal(tk_emitter *e, const tk_ptx_operand *operand, tk_ptx_type type)
{
    ir_type wanted = tk_scalar_type(e, type);
    ir_value bits = ir_i64(e, operand->value);
    bool is_float = type == TK_PTX_F32 || type == TK_PTX_F64;
    if (type == TK_PTX_PRED)
        return ir_cmp_n(e, LLVMIntNE, bits, 0);
    if (!is_float)
        return ir_fit(e, bits, wanted, false);
    if (operand->kind == TK_PTX_INTEGER)
        return LLVMConstReal(wanted, (double)(int64_t)operand->value);
    if (operand->kind == TK_PTX_SINGLE) /* ptxas takes its bits as they are, even for a double */
        return ir_fit(e, bits, wanted, false);
    return LLVMBuildFPCast(e->builder, ir_fit(e, bits, e->f64, false), wanted, "");
}

tk_value tk_operand_value(tk_emitter *e, const tk_ptx_operand *operand, tk_ptx_type type)
{
    tk_value value = {.uniformity = TK_UNIFORM};
    switch (operand->kind) {
    case TK_PTX_REGISTER:
        return tk_register_load(e, operand->reg);
    case TK_PTX_SPECIAL:
        return tk_special_value(e, operand);
    case TK_PTX_VARIABLE:
        value.parts[0] = ir_add_n(e, tk_variable_address(e, operand->variable), operand->value);
        return value;
    case TK_PTX_FUNCTION:
        value.parts[0] = ir_i64(e, tk_cpu_function_address(operand->function->name));
        return value;
    case TK_PTX_INTEGER:
    case TK_PTX_SINGLE:
    case TK_PTX_DOUBLE:
        break;
    default:
        tk_refuse(e, "an operand is of the wrong kind");
    }
    value.parts[0] = literal(e, operand, type);
    return value;
}

/* Gives the instruction the base to work on, and keeps the index for its result. */
static ir_value take_index(tk_emitter *e, const tk_value *value, ir_type type)
{
    struct tk_operand_state *state = state_of(e);
    state->kept_index = *value;
    if (type == e->i64 && value->uniformity.scale)
        return value->bases[value->uniformity.base_granularity == TK_PER_ROW ? e->row : 0];
    for (unsigned i = 0; i < tk_part_count(e, e->uniformity.granularity); i++) {
        ir_value part = e->uniformity.granularity == TK_PER_LANE ? tk_value_vector(e, value)
                                                                 : tk_value_row(e, value, i);
        state->kept_index.parts[i] = ir_fit(e, part, e->i32, false);
    }
    return LLVMConstNull(type);
}

static ir_value in_this_pass(tk_emitter *e, const tk_value *value)
{
    return e->row == TK_ALL_LANES ? tk_value_vector(e, value)
                                  : tk_value_row(e, value, (unsigned)e->row);
}

ir_value tk_read_operand(tk_emitter *e, const tk_ptx_operand *operand, tk_ptx_type type)
{
    ir_type wanted = tk_scalar_type(e, type);
    tk_value value = tk_operand_value(e, operand, type);
    if (operand == state_of(e)->indexed_source)
        return take_index(e, &value, wanted);
    ir_value read = in_this_pass(e, &value);
    if (operand->kind == TK_PTX_REGISTER && ir_bits(read) < tk_ptx_type_bits(type))
        tk_refuse(e, "a register is too narrow for the instruction's type");
    if (tk_ptx_has_offset(operand))
        read = ir_add_n(e, ir_as_int(e, read), operand->value);
    read = ir_fit(e, read, wanted, tk_is_signed(type));
    if (!operand->negated)
        return read;
    return type == TK_PTX_PRED ? ir_not(e, read) : ir_neg(e, read);
}

ir_value tk_read_as(tk_emitter *e, size_t index, tk_ptx_type type)
{
    return tk_read_operand(e, tk_operand(e, index), type);
}

ir_value tk_read(tk_emitter *e, size_t index)
{
    return tk_read_as(e, index, e->type);
}

ir_value tk_broadcast(tk_emitter *e, ir_value scalar)
{
    return e->row == TK_ALL_LANES ? ir_splat(e, scalar, e->lanes) : scalar;
}

/* Registers change only after the last pass, since the instruction may also read them. */
static void write_register(tk_emitter *e, uint32_t reg, ir_value value)
{
    struct tk_operand_state *state = state_of(e);
    if (state->write_count == MAX_WRITES) {
        tk_refuse(e, "it has too many results");
        return;
    }
    pending_write *write = &state->writes[state->write_count++];
    value = ir_fit(e, value, tk_register_type(e, reg), tk_is_signed(e->type));
    write->reg = reg;
    write->value.uniformity = e->uniformity;
    if (e->uniformity.scale) {
        write->value.bases[e->row] = ir_as_int(e, value);
        memcpy(write->value.parts, state->kept_index.parts, sizeof state->kept_index.parts);
    } else if (e->row != TK_ALL_LANES) {
        write->value.parts[e->row] = value;
    } else {
        write->value.parts[0] =
            e->uniformity.granularity == TK_PER_LANE ? value : tk_first_active(e, value);
    }
}

void tk_write_operand(tk_emitter *e, const tk_ptx_operand *operand, ir_value value)
{
    if (operand->kind == TK_PTX_REGISTER && e->step->has_result)
        write_register(e, operand->reg, value);
    else if (operand->kind != TK_PTX_SINK)
        tk_refuse(e, "its result must go to a register");
}

void tk_result(tk_emitter *e, ir_value value)
{
    tk_write_operand(e, tk_operand(e, 0), value);
}

void tk_result_pair(tk_emitter *e, ir_value first, ir_value second)
{
    const tk_ptx_operand *operand = tk_operand(e, 0);
    tk_write_operand(e, operand->kind == TK_PTX_PAIR ? &operand->items[0] : operand, first);
    if (operand->kind == TK_PTX_PAIR)
        tk_write_operand(e, &operand->items[1], second);
}

ir_value tk_read_carry(tk_emitter *e)
{
    tk_value carry = tk_register_load(e, e->cfg->register_count - 1);
    return in_this_pass(e, &carry);
}

void tk_write_carry(tk_emitter *e, ir_value carry)
{
    write_register(e, e->cfg->register_count - 1, carry);
}

/* The rules give a result an index only if one source has it and the rest are row-uniform. */
static const tk_ptx_operand *find_indexed_source(const tk_emitter *e)
{
    size_t sources = tk_ptx_source_count(e->ptx);
    for (size_t i = TK_MIN(sources, e->ptx->operand_count - 1); i > 0; i--)
        if (!tk_is_row_uniform(tk_operand_uniformity(e->cfg, &e->ptx->operands[i])))
            return &e->ptx->operands[i];
    return NULL;
}

void tk_emit_step(tk_emitter *e, const tk_cfg_step *step, void (*emit)(tk_emitter *e))
{
    struct tk_operand_state *state = state_of(e);
    e->step = step;
    e->ptx = step->ptx;
    e->type = step->ptx->types[0];
    e->uniformity = tk_result_uniformity(e->cfg, step);
    state->indexed_source = e->uniformity.scale ? find_indexed_source(e) : NULL;
    tk_granularity granularity =
        e->uniformity.scale ? e->uniformity.base_granularity : e->uniformity.granularity;
    bool by_rows = tk_ptx_does(step->ptx, TK_PTX_PURE | TK_PTX_LOADS) && granularity != TK_PER_LANE;
    for (unsigned pass = 0; pass < (by_rows ? tk_part_count(e, granularity) : 1); pass++) {
        e->row = by_rows ? (int)pass : TK_ALL_LANES;
        state->write_count = 0;
        emit(e);
    }
    for (size_t i = 0; !e->status && i < state->write_count; i++)
        tk_register_store(e, state->writes[i].reg, &state->writes[i].value);
    e->row = TK_ALL_LANES;
    state->indexed_source = NULL;
}
