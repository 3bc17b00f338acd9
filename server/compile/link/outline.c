#include "server/compile/link/outline.h"

#include "server/ptx/unknown.h"

static void classify(tk_statement *statement, tk_token word)
{
    static const struct {
        const char *word;
        tk_statement_kind kind;
        tk_binding binding;
    } directives[] = {
        {".extern", .binding = TK_BINDING_EXTERN},      {".weak", .binding = TK_BINDING_WEAK},
        {".common", .binding = TK_BINDING_WEAK},        {".visible", .binding = TK_BINDING_VISIBLE},
        {".func", .kind = TK_STATEMENT_FUNCTION},       {".entry", .kind = TK_STATEMENT_KERNEL},
        {".version", .kind = TK_STATEMENT_HEADER},      {".target", .kind = TK_STATEMENT_HEADER},
        {".address_size", .kind = TK_STATEMENT_HEADER}, {".file", .kind = TK_STATEMENT_FILE},
        {".section", .kind = TK_STATEMENT_SECTION},     {".pragma", .kind = TK_STATEMENT_OTHER},
        {".alias", .kind = TK_STATEMENT_OTHER},
    };
    for (size_t i = 0; i < TK_COUNT(directives) && !statement->kind; i++) {
        if (!tk_token_is(word, directives[i].word))
            continue;
        statement->kind = directives[i].kind;
        if (directives[i].binding)
            statement->binding = directives[i].binding;
    }
}

/* Reads no further than a function's body or a variable's initial value. */
static tk_statement read_statement(tk_ptx_lexer rest, tk_arena *arena)
{
    tk_statement statement = {.text = rest};
    tk_ptx_lexer ahead = rest;
    if (tk_is_unknown_directive(tk_ptx_next(&ahead)))
        statement.kind = TK_STATEMENT_OTHER;
    int depth = 0;
    for (tk_token token; statement.kind <= TK_STATEMENT_KERNEL && !statement.body &&
                         !statement.initialised &&
                         (token = tk_ptx_next(&rest)).kind != TK_TOKEN_END;) {
        depth += tk_token_is(token, "(") - tk_token_is(token, ")");
        if (depth > 0)
            continue;
        if (!statement.name && token.kind == TK_TOKEN_NAME) {
            statement.name = tk_arena_copy(arena, token.start, token.length);
            statement.signature_end = rest.cursor;
        } else if (!statement.name) {
            classify(&statement, token);
        } else if (tk_token_is(token, ")")) {
            statement.signature_end = rest.cursor;
        }
        statement.body = tk_token_is(token, "{") ? token.start : NULL;
        statement.initialised = tk_token_is(token, "=");
    }
    return statement;
}

tk_outline tk_outline_of(tk_view ptx, const tk_ptx_module *module, tk_arena *arena)
{
    tk_outline outline = {0};
    const char *text = (const char *)ptx.data;
    const size_t *offsets = module->statement_offsets.items;
    for (size_t i = 0, count = module->statement_offsets.count; i < count; i++) {
        tk_ptx_lexer span = {text + offsets[i], text + (i + 1 < count ? offsets[i + 1] : ptx.size),
                             1};
        *tk_list_add(arena, &outline) = read_statement(span, arena);
    }
    return outline;
}
