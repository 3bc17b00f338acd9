#include "server/ptx/variable.h"

#include <string.h>

#include "base/text.h"
#include "server/ptx/constant.h"
#include "server/ptx/symbols.h"
#include "server/ptx/unknown.h"

#define MAX_VARIABLE_SIZE (1024 * TK_GIB)    /* beyond any device's memory */
#define MAX_INITIALISED_BYTES (256 * TK_MIB) /* in one module; as text, over half a gigabyte */

enum {
    MAX_ALIGNMENT = 1 << 20, /* ptxas takes far less */
    MAX_DIMENSIONS = 16,
    FIRST_VERSION_WITH_ABI = 30, /* before it, a thread's variables may be at module scope */
};

/* What comes before the names. */
typedef struct qualifiers {
    tk_ptx_space space;
    tk_ptx_type type;
    unsigned vector;
    uint32_t alignment;
} qualifiers;

/* strides[n] is the size of what n + 1 subscripts select. */
typedef struct array_shape {
    uint64_t strides[MAX_DIMENSIONS + 1];
    unsigned depth;
    bool unsized;
} array_shape;

typedef struct initialiser {
    tk_ptx_variable *variable;
    const array_shape *shape;
    tk_bytes bytes;
} initialiser;

static tk_short_text word_of(tk_token token)
{
    tk_short_text word = {0};
    if (token.kind == TK_TOKEN_DOT_WORD)
        memcpy(word.text, token.start + 1, TK_MIN(token.length - 1, sizeof word.text - 1));
    return word;
}

bool tk_parser_at_variable(const tk_parser *parser)
{
    return tk_ptx_space_named(word_of(parser->token).text) != TK_PTX_GENERIC ||
           tk_token_is(parser->token, ".align");
}

static uint32_t parse_alignment(tk_parser *parser)
{
    tk_token at = parser->token;
    uint64_t alignment = tk_parse_bounded(parser, MAX_ALIGNMENT, "alignment");
    if (alignment == 0 || (alignment & (alignment - 1)) != 0)
        tk_parser_fail(parser, at, "alignment must be a power of two");
    return (uint32_t)alignment;
}

static qualifiers parse_qualifiers(tk_parser *parser)
{
    qualifiers found = {.vector = 1};
    if (tk_parser_accept(parser, ".align"))
        found.alignment = parse_alignment(parser);
    found.space = tk_ptx_space_named(word_of(parser->token).text);
    if (!found.space)
        tk_parser_fail(parser, parser->token, "expected a state space such as .param");
    tk_parser_take(parser);
    if (found.space == TK_PTX_CONST && tk_parser_accept(parser, "[")) {
        tk_parse_bounded(parser, 0, "the constant bank");
        tk_parser_expect(parser, "]");
    }
    bool of_pointee = false; /* what follows .ptr describes the memory pointed to */
    bool is_known = true;
    while (parser->token.kind == TK_TOKEN_DOT_WORD) {
        tk_short_text word = word_of(parser->token);
        if (tk_ptx_type_named(word.text)) {
            found.type = tk_ptx_type_named(word_of(tk_parser_take(parser)).text);
        } else if (tk_parser_accept(parser, ".align")) {
            uint32_t alignment = parse_alignment(parser);
            found.alignment = of_pointee ? found.alignment : alignment;
        } else if (tk_parser_accept(parser, ".v2") || tk_parser_accept(parser, ".v4") ||
                   tk_parser_accept(parser, ".v8")) {
            found.vector = (unsigned)(word.text[1] - '0');
        } else {
            of_pointee |= tk_token_is(parser->token, ".ptr");
            is_known &= of_pointee || tk_token_is(parser->token, ".attribute");
            tk_skip_attribute(parser);
        }
    }
    found.type = is_known ? found.type : TK_PTX_UNKNOWN_TYPE;
    if (found.space == TK_PTX_REG && found.type == TK_PTX_B128) { /* so that no value is wider */
        found.type = TK_PTX_B64;
        found.vector *= 2;
    }
    if (!found.type)
        tk_parser_fail(parser, parser->token, "expected a type");
    return found;
}

static unsigned element_size(tk_ptx_type type)
{
    return TK_MAX(tk_ptx_type_bits(type) / 8, 1);
}

static array_shape parse_dimensions(tk_parser *parser, tk_ptx_variable *variable, unsigned vector)
{
    uint64_t extents[MAX_DIMENSIONS + 1];
    array_shape shape = {0};
    tk_token at = parser->token;
    while (shape.depth < MAX_DIMENSIONS && tk_parser_accept(parser, "[")) {
        bool empty = shape.depth == 0 && tk_token_is(parser->token, "]");
        shape.unsized |= empty;
        extents[shape.depth++] =
            empty ? 0 : tk_parse_bounded(parser, MAX_VARIABLE_SIZE, "an array's length");
        tk_parser_expect(parser, "]");
    }
    variable->is_array = shape.depth > 0;
    if (vector > 1)
        extents[shape.depth++] = vector;

    variable->size = element_size(variable->type);
    for (unsigned i = shape.depth; i-- > 0;) {
        shape.strides[i] = variable->size;
        if (extents[i] > 0 && variable->size > MAX_VARIABLE_SIZE / extents[i])
            tk_parser_fail(parser, at, "a variable is limited to %s",
                           tk_size_text(MAX_VARIABLE_SIZE).text);
        variable->size *= parser->failed ? 1 : extents[i];
    }
    return shape;
}

static void store_element(tk_parser *parser, initialiser *target, uint64_t offset, uint64_t value)
{
    uint64_t size = element_size(target->variable->type), end = offset + size;
    if (!target->shape->unsized && end > target->variable->size)
        tk_parser_fail(parser, parser->token, "too many values for this variable");
    if (end > target->bytes.size)
        parser->initialised_bytes += end - target->bytes.size;
    if (parser->initialised_bytes > MAX_INITIALISED_BYTES)
        tk_parser_fail(parser, parser->token, "initialisers are limited to %s",
                       tk_size_text(MAX_INITIALISED_BYTES).text);
    if (parser->failed)
        return;
    if (end > target->bytes.size) {
        size_t added = end - target->bytes.size;
        memset(tk_bytes_extend(&target->bytes, added), 0, added);
    }
    for (size_t i = 0; i < TK_MIN(size, sizeof value); i++)
        target->bytes.data[offset + i] = (uint8_t)(value >> 8 * i);
}

/* As in ptxas, a double is rounded to fit 32 bits, but a 0f constant is never widened. */
static uint64_t bits_as(tk_ptx_type type, tk_ptx_operand constant)
{
    if (constant.kind != TK_PTX_DOUBLE || tk_ptx_type_bits(type) != 32)
        return constant.value;
    double value;
    memcpy(&value, &constant.value, sizeof value);
    float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return bits;
}

/* name, generic(name), either with an offset. */
static tk_ptx_operand parse_address(tk_parser *parser)
{
    tk_token name = tk_parser_expect_kind(parser, TK_TOKEN_NAME, "a name");
    if (tk_token_is(name, "generic") && tk_parser_accept(parser, "(")) {
        name = tk_parser_expect_kind(parser, TK_TOKEN_NAME, "a name");
        tk_parser_expect(parser, ")");
    }
    tk_ptx_operand target = tk_symbol_use(parser, name);
    target.value = tk_parse_offset(parser);
    return target;
}

static void add_relocation(tk_parser *parser, initialiser *target, uint64_t offset, uint64_t mask)
{
    tk_ptx_relocation relocation = {
        .offset = offset,
        .size = (uint8_t)TK_MIN(element_size(target->variable->type), sizeof(uint64_t)),
        .first_byte = (uint8_t)(mask ? __builtin_ctzll(mask) / 8 : 0),
        .target = parse_address(parser),
    };
    *tk_list_add(parser->arena, &target->variable->relocations) = relocation;
}

/* A constant, an address, or one byte of either: 0xFF00(generic(name)). */
static void parse_element(tk_parser *parser, initialiser *target, uint64_t offset)
{
    uint64_t value = 0, mask = UINT64_MAX;
    bool masked = false;
    if (!tk_parser_at_name(parser)) {
        value = bits_as(target->variable->type, tk_parse_constant(parser));
        masked = tk_parser_accept(parser, "(");
        mask = value;
    }
    if (parser->token.kind == TK_TOKEN_NAME) {
        add_relocation(parser, target, offset, mask);
        value = 0;
    } else if (masked) {
        value = mask ? (tk_parse_integer(parser) & mask) >> __builtin_ctzll(mask) : 0;
    }
    if (masked)
        tk_parser_expect(parser, ")");
    store_element(parser, target, offset, value);
}

static void parse_values(tk_parser *parser, initialiser *target, unsigned depth, uint64_t offset)
{
    if (depth == target->shape->depth) {
        parse_element(parser, target, offset);
        return;
    }
    tk_parser_expect(parser, "{");
    if (tk_parser_accept(parser, "}"))
        return;
    do {
        parse_values(parser, target, depth + 1, offset);
        offset += target->shape->strides[depth];
    } while (tk_parser_accept(parser, ","));
    tk_parser_expect(parser, "}");
}

static void parse_initialiser(tk_parser *parser, tk_ptx_variable *variable,
                              const array_shape *shape)
{
    if (variable->space != TK_PTX_GLOBAL && variable->space != TK_PTX_CONST)
        tk_parser_fail(parser, parser->token, "only .global and .const variables take values");
    if (tk_ptx_type_class(variable->type) == TK_PTX_OPAQUE) {
        while (parser->token.kind != TK_TOKEN_END && !tk_token_is(parser->token, ";"))
            tk_parser_take(parser);
        return;
    }
    initialiser target = {variable, shape, {0}};
    parse_values(parser, &target, 0, 0);
    variable->initial.data = tk_arena_copy(parser->arena, target.bytes.data, target.bytes.size);
    variable->initial.size = target.bytes.size;
    if (shape->unsized && shape->strides[0] > 0)
        variable->size = tk_round_up(target.bytes.size, shape->strides[0]);
    else if (shape->unsized)
        variable->size = target.bytes.size;
    tk_bytes_free(&target.bytes);
}

static void declare_register(tk_parser *parser, const qualifiers *given, tk_token name)
{
    if (!parser->function && parser->module->version >= FIRST_VERSION_WITH_ABI)
        tk_parser_fail(parser, name, "registers belong inside functions");
    bool is_range = tk_parser_accept(parser, "<");
    tk_ptx_symbol *symbol = tk_symbol_declare(parser, name, is_range);
    symbol->type = given->type;
    symbol->vector = given->vector;
    if (is_range) {
        symbol->range =
            (uint32_t)tk_parse_bounded(parser, TK_PTX_MAX_REGISTERS, "the number of registers");
        tk_parser_expect(parser, ">");
    }
}

static tk_ptx_variable *parse_declarator(tk_parser *parser, const qualifiers *given, tk_token name)
{
    tk_ptx_variable *variable = tk_arena_alloc(parser->arena, 1, sizeof *variable);
    variable->name = tk_parser_copy(parser, name);
    variable->line = name.line;
    variable->space = given->space;
    variable->type = given->type;
    variable->owner = parser->function;
    variable->alignment = TK_MAX(given->alignment, element_size(given->type) * given->vector);
    array_shape shape = parse_dimensions(parser, variable, given->vector);
    if (tk_parser_accept(parser, "="))
        parse_initialiser(parser, variable, &shape);
    return variable;
}

static void declare_variable(tk_parser *parser, tk_token name, tk_ptx_variable *variable)
{
    tk_symbol_declare(parser, name, false)->meaning =
        (tk_ptx_operand){.kind = TK_PTX_VARIABLE, .variable = variable};
}

/* Linked texts declare a variable in one place and define it in another. */
static bool merge_with_earlier(tk_parser *parser, tk_token name, const tk_ptx_variable *variable)
{
    const tk_ptx_symbol *symbol = tk_symbol_find_here(parser, name, false);
    if (parser->function || !symbol || symbol->meaning.kind != TK_PTX_VARIABLE)
        return false;
    tk_ptx_variable *earlier = symbol->meaning.variable;
    if (earlier->space != variable->space || (!earlier->is_extern && !variable->is_extern))
        return false;
    if (!variable->is_extern) {
        uint32_t index = earlier->index;
        *earlier = *variable;
        earlier->index = index;
    }
    return true;
}

static void add_variable(tk_parser *parser, tk_token name, tk_ptx_variable *variable)
{
    if (merge_with_earlier(parser, name, variable))
        return;
    declare_variable(parser, name, variable);
    if (variable->space != TK_PTX_LOCAL && variable->space != TK_PTX_PARAM) {
        variable->index = (uint32_t)parser->module->variables.count;
        *tk_list_add(parser->arena, &parser->module->variables) = variable;
    } else if (parser->function) {
        tk_add_to_function(parser, variable);
    } else if (variable->space != TK_PTX_LOCAL ||
               parser->module->version >= FIRST_VERSION_WITH_ABI) {
        tk_parser_fail(parser, name, "this variable belongs inside a function");
    }
}

void tk_parse_variables(tk_parser *parser, bool is_extern)
{
    qualifiers given = parse_qualifiers(parser);
    do {
        tk_token name = tk_parser_expect_kind(parser, TK_TOKEN_NAME, "a name");
        if (given.space == TK_PTX_REG) {
            declare_register(parser, &given, name);
            continue;
        }
        tk_tokens names = tk_parse_name_range(parser, name);
        for (size_t i = 0; i < names.count; i++) {
            tk_ptx_variable *variable = parse_declarator(parser, &given, names.items[i]);
            variable->is_extern = is_extern;
            add_variable(parser, names.items[i], variable);
        }
    } while (tk_parser_accept(parser, ","));
    tk_parser_expect(parser, ";");
}

tk_ptx_variable *tk_parse_parameter(tk_parser *parser)
{
    tk_token at = parser->token;
    qualifiers given = parse_qualifiers(parser);
    if (given.space != TK_PTX_PARAM && (given.space != TK_PTX_REG || parser->function->is_kernel))
        tk_parser_fail(parser, at, "expected .param");
    tk_token name = tk_parser_expect_kind(parser, TK_TOKEN_NAME, "a name");
    tk_ptx_variable *parameter = parse_declarator(parser, &given, name);
    if (given.space != TK_PTX_REG) {
        declare_variable(parser, name, parameter);
        return parameter;
    }
    declare_register(parser, &given, name);
    tk_ptx_operand reg = tk_symbol_use(parser, name);
    if (parser->failed)
        return parameter;
    parameter->reg = reg.kind == TK_PTX_VECTOR ? reg.items[0].reg : reg.reg;
    parameter->reg_count = reg.kind == TK_PTX_VECTOR ? reg.count : 1;
    return parameter;
}
