#include "server/ptx/symbols.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "server/ptx/constant.h"
#include "server/ptx/unknown.h"

enum {
    MAX_NAMES_IN_RANGES = 1 << 16, /* each becomes a symbol at once, unlike a register */
    QUOTED_NAME_LENGTH = 400,      /* leaves room in a message for the line and caret */
};

/* Each starts the names of one or more special registers. */
static const char *const special_prefixes[] = {
    "%tid",
    "%ntid",
    "%ctaid",
    "%nctaid",
    "%laneid",
    "%warpid",
    "%nwarpid",
    "%smid",
    "%nsmid",
    "%gridid",
    "%lanemask_",
    "%clock",
    "%pm",
    "%envreg",
    "%globaltimer",
    "%cluster",
    "%ncluster",
    "%is_explicit_",
    "%total_smem",
    "%aggr_",
    "%dynamic_smem_",
    "%current_graph",
    "%reserved_smem_",
};

/* A use of a name that may be declared further on. */
typedef struct tk_ptx_reference {
    tk_token token;
    const tk_ptx_scope *scope;
} tk_ptx_reference;

static tk_view key_of(tk_token name)
{
    return (tk_view){(const uint8_t *)name.start, name.length};
}

static tk_ptx_symbol *add(tk_parser *parser, tk_ptx_scope *scope, tk_token name, bool is_range)
{
    tk_ptx_symbol *symbol = tk_arena_alloc(&parser->scratch, 1, sizeof *symbol);
    symbol->name = tk_parser_copy(parser, name);
    symbol->meaning.kind = TK_PTX_NAME;
    symbol->is_global = !scope->outer;
    return *tk_map_slot(is_range ? &scope->ranges : &scope->names, key_of(name)) = symbol;
}

static tk_ptx_symbol *find(const tk_ptx_scope *scope, tk_token name, bool is_range)
{
    return tk_map_get(is_range ? &scope->ranges : &scope->names, key_of(name));
}

/* All the last digits are the index, in decimal, so %r01 is %r1. */
static tk_ptx_symbol *find_in_range(tk_parser *parser, tk_ptx_scope *scope, tk_token name)
{
    tk_token prefix = name;
    while (prefix.length > 1 && isdigit((unsigned char)prefix.start[prefix.length - 1]))
        prefix.length--;
    const tk_ptx_symbol *range = prefix.length < name.length ? find(scope, prefix, true) : NULL;
    uint64_t index = 0;
    for (size_t i = prefix.length; range && i < name.length && index < range->range; i++)
        index = 10 * index + (uint64_t)(name.start[i] - '0');
    if (!range || index >= range->range)
        return NULL;
    if (name.start[prefix.length] == '0') {
        name.start = tk_arena_printf(&parser->scratch, "%s%u", range->name, (unsigned)index);
        name.length = strlen(name.start);
    }
    tk_ptx_symbol *member = find(scope, name, false);
    if (!member) {
        member = add(parser, scope, name, false);
        member->type = range->type;
        member->vector = range->vector;
    }
    return member;
}

void tk_scope_open(tk_parser *parser)
{
    tk_ptx_scope *scope = tk_arena_alloc(&parser->scratch, 1, sizeof *scope);
    scope->outer = parser->scope;
    scope->older = parser->newest_scope;
    parser->scope = parser->newest_scope = scope;
    tk_parser_enter(parser);
}

void tk_scope_close(tk_parser *parser)
{
    parser->scope = parser->scope->outer;
    tk_parser_leave(parser);
}

tk_ptx_symbol *tk_symbol_find_here(tk_parser *parser, tk_token name, bool is_range)
{
    return find(parser->scope, name, is_range);
}

tk_ptx_symbol *tk_symbol_declare(tk_parser *parser, tk_token name, bool is_range)
{
    if (!tk_token_is(name, "_") && tk_symbol_find_here(parser, name, is_range))
        tk_parser_fail(parser, name, "this name is declared twice");
    return add(parser, parser->scope, name, is_range);
}

tk_tokens tk_parse_name_range(tk_parser *parser, tk_token name)
{
    tk_tokens names = {0};
    if (!tk_parser_accept(parser, "<")) {
        *tk_list_add(&parser->scratch, &names) = name;
        return names;
    }
    uint64_t count = tk_parse_bounded(parser, MAX_NAMES_IN_RANGES - parser->names_in_ranges,
                                      "the number of further names");
    tk_parser_expect(parser, ">");
    if (name.length > QUOTED_NAME_LENGTH)
        tk_parser_fail(parser, name, "this name is too long for a range");
    parser->names_in_ranges += count;
    for (uint64_t i = 0; i < count && !parser->failed; i++) {
        const char *text =
            tk_arena_printf(&parser->scratch, "%.*s%u", (int)name.length, name.start, (unsigned)i);
        *tk_list_add(&parser->scratch, &names) =
            (tk_token){TK_TOKEN_NAME, text, strlen(text), name.line};
    }
    return names;
}

tk_ptx_operand tk_new_register(tk_parser *parser, const char *name, tk_ptx_type type)
{
    tk_ptx_function *function = parser->function;
    *tk_list_add(parser->arena, &function->registers) = (tk_ptx_register){name, type};
    return (tk_ptx_operand){.kind = TK_PTX_REGISTER,
                            .reg = (uint32_t)function->registers.count - 1};
}

void tk_add_to_function(tk_parser *parser, tk_ptx_variable *variable)
{
    tk_ptx_function *function = variable->owner = parser->function;
    if (variable->space == TK_PTX_LOCAL) {
        variable->offset = tk_round_up(function->local_bytes, variable->alignment);
        function->local_bytes = variable->offset + variable->size;
    }
    variable->index = (uint32_t)function->variables.count;
    *tk_list_add(parser->arena, &function->variables) = variable;
}

/* A vector register is so many scalar ones. */
static tk_ptx_operand number_register(tk_parser *parser, const tk_ptx_symbol *symbol)
{
    if (symbol->vector <= 1)
        return tk_new_register(parser, symbol->name, symbol->type);
    tk_ptx_operand vector = {.kind = TK_PTX_VECTOR, .count = symbol->vector};
    vector.items = tk_arena_alloc(parser->arena, vector.count, sizeof *vector.items);
    for (size_t i = 0; i < vector.count; i++)
        vector.items[i] = tk_new_register(parser, symbol->name, symbol->type);
    return vector;
}

static bool is_special(const char *name)
{
    for (size_t i = 0; i < TK_COUNT(special_prefixes); i++)
        if (tk_starts_with(name, special_prefixes[i]))
            return true;
    return false;
}

static tk_ptx_operand refer_ahead(tk_parser *parser, tk_token name)
{
    if (name.length > 0 && name.start[0] == '%') {
        const char *text = tk_parser_copy(parser, name);
        if (is_special(text))
            return (tk_ptx_operand){.kind = TK_PTX_SPECIAL, .name = text};
    }
    tk_ptx_reference *reference = tk_arena_alloc(&parser->scratch, 1, sizeof *reference);
    *reference = (tk_ptx_reference){name, parser->scope};
    return (tk_ptx_operand){.kind = TK_PTX_NAME, .reference = reference};
}

/* Before PTX 3.0, registers and .local variables may be the module's. They become their user's. */
static bool claim(tk_parser *parser, tk_ptx_symbol *symbol, tk_token name)
{
    bool is_local =
        symbol->meaning.kind == TK_PTX_VARIABLE && symbol->meaning.variable->space == TK_PTX_LOCAL;
    if (!is_local && symbol->meaning.kind != TK_PTX_NAME && !symbol->user)
        return true;
    if (!parser->function || (symbol->user && symbol->user != parser->function))
        tk_parser_fail(parser, name, "Telekern lets only one function use a thread's variable");
    else if (!symbol->user && is_local)
        tk_add_to_function(parser, symbol->meaning.variable);
    symbol->user = parser->function;
    return !parser->failed;
}

tk_ptx_operand tk_symbol_use(tk_parser *parser, tk_token name)
{
    tk_ptx_symbol *symbol = NULL;
    for (tk_ptx_scope *scope = parser->scope; scope && !symbol; scope = scope->outer) {
        symbol = find(scope, name, false);
        symbol = symbol ? symbol : find_in_range(parser, scope, name);
    }
    /* A nearer label of the same name may yet follow. */
    if (!symbol || symbol->meaning.kind == TK_PTX_LABEL || parser->failed)
        return refer_ahead(parser, name);
    if (symbol->is_global && !claim(parser, symbol, name))
        return refer_ahead(parser, name);
    if (symbol->meaning.kind == TK_PTX_NAME)
        symbol->meaning = number_register(parser, symbol);
    return symbol->meaning;
}

/* As %warpsize might be one day, unlike a %r9 beyond its range. */
static bool may_be_special(tk_token name)
{
    return name.length > 1 && name.start[0] == '%' &&
           !isdigit((unsigned char)name.start[name.length - 1]);
}

static void resolve_name(tk_parser *parser, tk_ptx_operand *operand)
{
    tk_token name = operand->reference->token;
    const tk_ptx_symbol *symbol = NULL;
    for (const tk_ptx_scope *scope = operand->reference->scope; scope && !symbol;
         scope = scope->outer)
        symbol = find(scope, name, false);

    tk_ptx_operand_kind kind = symbol ? symbol->meaning.kind : TK_PTX_NAME;
    if (kind == TK_PTX_VARIABLE && symbol->meaning.variable->space == TK_PTX_LOCAL &&
        symbol->is_global)
        kind = TK_PTX_NAME; /* used before its declaration, so no function has claimed it */
    if (kind != TK_PTX_LABEL && kind != TK_PTX_FUNCTION && kind != TK_PTX_VARIABLE) {
        if (!symbol && (may_be_special(name) || tk_parser_is_lenient(parser)))
            *operand = (tk_ptx_operand){TK_PTX_SPECIAL, .name = tk_parser_copy(parser, name)};
        else
            tk_parser_fail(parser, name, "%.*s is not declared",
                           (int)TK_MIN(name.length, QUOTED_NAME_LENGTH), name.start);
        return;
    }
    uint64_t offset = operand->value;
    *operand = symbol->meaning;
    operand->value = offset;
}

static void resolve_operand(tk_parser *parser, tk_ptx_operand *operand, bool is_callee)
{
    if (operand->kind == TK_PTX_NAME)
        resolve_name(parser, operand);
    if (operand->kind == TK_PTX_FUNCTION && operand->function->alias_of)
        operand->function = operand->function->alias_of;
    if (operand->kind == TK_PTX_FUNCTION && !is_callee)
        operand->function->address_taken = true;
    for (size_t i = 0; i < operand->count; i++)
        resolve_operand(parser, &operand->items[i], false);
}

static void resolve_function(tk_parser *parser, tk_ptx_function *function)
{
    for (size_t i = 0; i < function->instructions.count; i++) {
        tk_ptx_instruction *instruction = &function->instructions.items[i];
        bool is_call = instruction->opcode == TK_OP_CALL;
        for (size_t j = 0; j < instruction->operand_count; j++)
            resolve_operand(parser, &instruction->operands[j], is_call);
    }
    for (size_t i = 0; i < function->labels.count; i++) {
        tk_ptx_label *label = function->labels.items[i];
        for (size_t j = 0; j < label->targets.count; j++)
            resolve_operand(parser, &label->targets.items[j], false);
    }
}

void tk_symbols_resolve(tk_parser *parser)
{
    const tk_ptx_module *module = parser->module;
    for (size_t i = 0; i < module->functions.count && !parser->failed; i++)
        resolve_function(parser, module->functions.items[i]);
    for (size_t i = 0; i < module->variables.count && !parser->failed; i++) {
        tk_ptx_variable *variable = module->variables.items[i];
        for (size_t j = 0; j < variable->relocations.count; j++) {
            tk_ptx_operand *target = &variable->relocations.items[j].target;
            resolve_operand(parser, target, false);
            variable->type = target->kind == TK_PTX_SPECIAL ? TK_PTX_UNKNOWN_TYPE : variable->type;
        }
    }
    for (tk_ptx_scope *scope = parser->newest_scope; scope; scope = scope->older) {
        tk_map_clear(&scope->names, NULL);
        tk_map_clear(&scope->ranges, NULL);
    }
}
