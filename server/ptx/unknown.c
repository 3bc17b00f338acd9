#include "server/ptx/unknown.h"

enum {
    NEWEST_KNOWN_VERSION = 90 /* the parser has all of its syntax */
};

/* The words that may start a statement. */
static const char *const known_directives[] = {
    ".version", ".target",  ".address_size", ".file",   ".loc",    ".section", ".pragma", ".alias",
    ".extern",  ".visible", ".weak",         ".common", ".entry",  ".func",    ".align",  ".reg",
    ".param",   ".local",   ".shared",       ".const",  ".global", ".tex",
};

bool tk_is_unknown_directive(tk_token token)
{
    for (size_t i = 0; i < TK_COUNT(known_directives); i++)
        if (tk_token_is(token, known_directives[i]))
            return false;
    return token.kind == TK_TOKEN_DOT_WORD;
}

static int depth_change(tk_token token)
{
    return (tk_token_is(token, "{") || tk_token_is(token, "(")) -
           (tk_token_is(token, "}") || tk_token_is(token, ")"));
}

/* One token, or all up to the bracket that closes it. Returns the line of the last. */
static uint32_t skip_group(tk_parser *parser)
{
    for (long depth = 0;; parser->token = tk_ptx_next(&parser->lexer)) {
        depth += depth_change(parser->token);
        if (depth <= 0 || parser->token.kind == TK_TOKEN_END)
            return tk_parser_take(parser).line;
    }
}

static bool at_end_of_statement(const tk_parser *parser)
{
    return parser->token.kind == TK_TOKEN_END || tk_token_is(parser->token, ";") ||
           depth_change(parser->token) < 0;
}

/* The word may also be a new kind of linkage, which stands before a declaration. */
void tk_skip_directive(tk_parser *parser)
{
    parser->has_unknown_directive = true;
    uint32_t line = tk_parser_take(parser).line;
    while (!at_end_of_statement(parser) && !tk_token_is(parser->token, "{")) {
        bool is_known = parser->token.kind == TK_TOKEN_DOT_WORD &&
                        !tk_is_unknown_directive(parser->token) &&
                        !tk_token_is(parser->token, ".align");
        if (is_known || parser->token.line > line)
            return;
        line = tk_token_is(parser->token, ",") ? skip_group(parser) + 1 : skip_group(parser);
    }
    /* In a function, a brace on the next line opens a scope. */
    if (tk_token_is(parser->token, "{") && (!parser->function || parser->token.line <= line))
        skip_group(parser);
}

void tk_skip_attribute(tk_parser *parser)
{
    tk_parser_take(parser);
    if (tk_token_is(parser->token, "("))
        skip_group(parser);
    while (parser->token.kind == TK_TOKEN_NUMBER || parser->token.kind == TK_TOKEN_STRING) {
        tk_parser_take(parser);
        tk_parser_accept(parser, ",");
    }
}

void tk_skip_statement(tk_parser *parser)
{
    for (long depth = 0; parser->token.kind != TK_TOKEN_END && !tk_token_is(parser->token, ";") &&
                         (depth += depth_change(parser->token)) >= 0;)
        parser->token = tk_ptx_next(&parser->lexer);
    tk_parser_expect(parser, ";");
}

bool tk_parser_is_lenient(const tk_parser *parser)
{
    return parser->module->version > NEWEST_KNOWN_VERSION || parser->has_unknown_directive;
}
