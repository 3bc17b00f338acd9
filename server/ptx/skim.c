#include "server/ptx/skim.h"

typedef enum character_kind {
    OTHER,   /* such as a colon or a comment, which only the parser can judge */
    BETWEEN, /* words */
    LETTER,
    PREFIX, /* of a register, a modifier or a number; it may also stand inside a word */
} character_kind;

static const uint8_t kinds[256] = {
    ['a' ... 'z'] = LETTER, ['A' ... 'Z'] = LETTER, ['_'] = LETTER,  ['$'] = LETTER,
    ['0' ... '9'] = PREFIX, ['%'] = PREFIX,         ['.'] = PREFIX,  [' '] = BETWEEN,
    ['\t'] = BETWEEN,       [','] = BETWEEN,        ['['] = BETWEEN, [']'] = BETWEEN,
    ['{'] = BETWEEN,        ['}'] = BETWEEN,        ['+'] = BETWEEN, ['-'] = BETWEEN,
    ['|'] = BETWEEN,        ['!'] = BETWEEN,        ['@'] = BETWEEN,
};

bool tk_skim_instruction(tk_parser *parser)
{
    if (parser->token.kind != TK_TOKEN_NAME && !tk_token_is(parser->token, "@"))
        return false;
    const uint8_t *at = (const uint8_t *)parser->token.start;
    const uint8_t *end = memchr(at, ';', (size_t)(parser->lexer.end - parser->token.start));
    if (!end)
        return false;
    for (unsigned names = 0, most = 1; at < end;) {
        if (kinds[*at] == OTHER || (kinds[*at] == LETTER && ++names > most))
            return false;
        if (names == 1 && end - at > 3 && memcmp(at, "bra", 3) == 0)
            most = 2; /* its label */
        if (kinds[*at++] != BETWEEN)
            while (kinds[*at] >= LETTER)
                at++;
    }
    parser->lexer.cursor = (const char *)end + 1;
    tk_parser_take(parser);
    return true;
}
