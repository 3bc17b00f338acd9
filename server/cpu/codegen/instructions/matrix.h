/* The memory that wmma, ldmatrix and stmatrix touch. */
#ifndef TK_SERVER_CPU_CODEGEN_INSTRUCTIONS_MATRIX_H
#define TK_SERVER_CPU_CODEGEN_INSTRUCTIONS_MATRIX_H

#include "server/ptx/ptx.h"

/* Rows as they lie in memory, so the columns of a matrix that is stored by columns. */
typedef struct tk_matrix_rows {
    uint8_t count; /* up to a warp's lanes; 0 for any other instruction */
    uint16_t size;
    uint8_t alignment;
    uint8_t element_bits;
    bool is_stored;
    bool has_one_address; /* or else each lane gives its row's */
    bool has_stride;      /* in elements, as the last operand */
} tk_matrix_rows;

tk_matrix_rows tk_matrix_rows_of(const tk_ptx_instruction *instruction);

#endif
