/*
 * Reads past directives that a later PTX has added. A directive executes nothing, so a kernel runs
 * without it; an instruction that uses a name which it declared is refused.
 */
#ifndef TK_SERVER_PTX_UNKNOWN_H
#define TK_SERVER_PTX_UNKNOWN_H

#include "server/ptx/parser.h"

bool tk_is_unknown_directive(tk_token token);

/* A statement. It ends at a semicolon, at its closing brace, or with its line as .loc does. */
void tk_skip_directive(tk_parser *parser);

/* A word within a declaration, with any constants or parentheses that belong to it. */
void tk_skip_attribute(tk_parser *parser);

/* Up to the semicolon and past it, whatever characters are in between. */
void tk_skip_statement(tk_parser *parser);

/* Whether what cannot be read may be newer than this parser, and so is no error in the module. */
bool tk_parser_is_lenient(const tk_parser *parser);

#endif
