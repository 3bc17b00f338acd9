/* For tk_ptx_skim: passes over most instructions by their characters, with no tokens. */
#ifndef TK_SERVER_PTX_SKIM_H
#define TK_SERVER_PTX_SKIM_H

#include "server/ptx/parser.h"

/* If the next statement is an instruction that names no variable or function, moves past it. */
bool tk_skim_instruction(tk_parser *parser);

#endif
