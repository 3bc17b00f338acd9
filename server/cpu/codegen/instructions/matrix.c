/* Tensor cores' instructions. The lanes hand their operands to the driver, which does the work. */
#include "server/cpu/codegen/instructions/matrix.h"

#include "server/cpu/codegen/emit/reconvergence.h"
#include "server/cpu/codegen/emit/services.h"
#include "server/cpu/codegen/instructions/emitters.h"
#include "server/cpu/codegen/memory/address.h"
#include "server/cpu/codegen/memory/interleaved_memory.h"

typedef struct operands {
    ir_value words;
    uint64_t bytes;
} operands;

static void require_shape(tk_emitter *e)
{
    if (e->ptx->matrix.m == 0)
        tk_refuse(e, "it names no shape");
}

static uint16_t matrix_count(const tk_ptx_instruction *transfer)
{
    return (uint16_t)(1 << (TK_PTX_WHICH(transfer, TK_MOD_X2, TK_MOD_X4) + 1));
}

static tk_matrix_rows rows_of_transfer(const tk_ptx_instruction *wmma)
{
    tk_ptx_matrix_shape size = wmma->matrix;
    unsigned rows = tk_ptx_has(wmma, TK_MOD_B) ? size.k : size.m;
    unsigned columns = tk_ptx_has(wmma, TK_MOD_A) ? size.k : size.n;
    unsigned bits = tk_ptx_type_bits(wmma->types[0]);
    bool by_columns = tk_ptx_has(wmma, TK_MOD_COL);
    unsigned count = by_columns ? columns : rows;
    return (tk_matrix_rows){.count = (uint8_t)(count <= TK_WARP_SIZE ? count : 0),
                            .size = (uint16_t)((by_columns ? rows : columns) * bits / 8),
                            .alignment = sizeof(uint32_t), /* GPUs differ in what more they ask */
                            .element_bits = (uint8_t)bits,
                            .is_stored = wmma->opcode == TK_OP_WMMA_STORE,
                            .has_one_address = true,
                            .has_stride = wmma->operand_count > 2};
}

tk_matrix_rows tk_matrix_rows_of(const tk_ptx_instruction *instruction)
{
    if (instruction->operand_count < 2)
        return (tk_matrix_rows){0};
    if (instruction->opcode == TK_OP_LDMATRIX || instruction->opcode == TK_OP_STMATRIX)
        return (tk_matrix_rows){(uint8_t)(8 * matrix_count(instruction)), 16, .alignment = 16,
                                .is_stored = instruction->opcode == TK_OP_STMATRIX};
    bool transfers =
        instruction->opcode == TK_OP_WMMA_LOAD || instruction->opcode == TK_OP_WMMA_STORE;
    return transfers ? rows_of_transfer(instruction) : (tk_matrix_rows){0};
}

static tk_ptx_type register_type(tk_cpu_fragment fragment)
{
    return fragment.type == TK_PTX_F64 ? TK_PTX_B64 : TK_PTX_B32;
}

static unsigned register_count(tk_cpu_fragment fragment)
{
    return fragment.words * 32u / tk_ptx_type_bits(register_type(fragment));
}

/* wmma's sources in f16 always take eight words, and so hold some elements more than once. */
static tk_cpu_fragment fragment_of(tk_emitter *e, tk_ptx_type type, uint16_t rows, uint16_t columns,
                                   tk_cpu_layout role)
{
    unsigned words = rows * columns * tk_ptx_type_bits(type) / (32 * TK_WARP_SIZE);
    bool is_sum = role == TK_CPU_MMA_SUM;
    unsigned most =
        TK_CPU_FRAGMENT_WORDS / (e->ptx->opcode == TK_OP_MMA && role == TK_CPU_MMA_A ? 1 : 2);
    if (words == 0 || words > most || (is_sum && tk_ptx_type_bits(type) < 16)) {
        tk_refuse(e, "the CPU device does not support this shape with this type");
        return (tk_cpu_fragment){TK_PTX_F32, 1, 1, 1, TK_CPU_BY_ROWS};
    }
    if (e->ptx->opcode == TK_OP_MMA)
        return (tk_cpu_fragment){(uint16_t)type, rows, columns, (uint16_t)words, role};
    words = !is_sum && type == TK_PTX_F16 ? 8 : words;
    return (tk_cpu_fragment){(uint16_t)type, rows, columns, (uint16_t)words, TK_CPU_BY_ROWS};
}

static void add_value(tk_emitter *e, operands *list, ir_value value)
{
    tk_interleaved_store(e, list->words, ir_i64(e, list->bytes), value, NULL);
    list->bytes += ir_bits(value) / 8;
}

static void add_fragment(tk_emitter *e, operands *list, size_t index, tk_cpu_fragment fragment)
{
    unsigned count = register_count(fragment);
    for (unsigned i = 0; i < count; i++)
        add_value(e, list,
                  tk_read_operand(e, &tk_items(e, index, count)[i], register_type(fragment)));
}

static void run(tk_emitter *e, const tk_cpu_matrix_operation *operation, const operands *list)
{
    tk_before_waiting(e);
    TK_SERVICE(e, matrix, e->nothing, tk_active_bits(e),
               ir_constant_data(e, operation, sizeof *operation), list->words);
    tk_after_waiting(e);
    unsigned count = register_count(operation->d),
             size = tk_ptx_type_bits(register_type(operation->d)) / 8;
    for (unsigned i = 0; i < count; i++)
        tk_write_operand(e, &tk_items(e, 0, count)[i],
                         tk_interleaved_load(e, list->words, ir_i64(e, (uint64_t)i * size),
                                             tk_scalar_type(e, register_type(operation->d))));
}

static operands no_operands(tk_emitter *e)
{
    return (operands){tk_call_words(e, TK_CPU_MATRIX_WORDS * sizeof(uint32_t)), 0};
}

static void add_address(tk_emitter *e, operands *list, const tk_ptx_operand *address)
{
    tk_address where = tk_address_of(e, address, tk_ptx_space_of(e->ptx, address));
    where = tk_address_flatten(e, &where);
    add_value(e, list,
              ir_cast(e, LLVMPtrToInt, tk_address_pointers(e, &where, where.index), e->i64));
}

void tk_emit_matrix_load_rows(tk_emitter *e)
{
    uint16_t count = matrix_count(e->ptx);
    tk_cpu_matrix_operation operation = {.action = TK_CPU_MATRIX_LOAD_ROWS,
                                         .column_major = tk_has(e, TK_MOD_TRANS),
                                         .d = {.type = TK_PTX_B16, .words = count}};
    operands list = no_operands(e);
    add_address(e, &list, tk_operand(e, 1));
    run(e, &operation, &list);
}

void tk_emit_matrix_store_rows(tk_emitter *e)
{
    tk_cpu_matrix_operation operation = {.action = TK_CPU_MATRIX_STORE_ROWS,
                                         .column_major = tk_has(e, TK_MOD_TRANS),
                                         .c = {.type = TK_PTX_B16, .words = matrix_count(e->ptx)}};
    operands list = no_operands(e);
    add_address(e, &list, tk_operand(e, 0));
    add_fragment(e, &list, 1, operation.c);
    run(e, &operation, &list);
}

void tk_emit_matrix_transpose(tk_emitter *e)
{
    tk_cpu_fragment matrix = {.type = TK_PTX_B16, .words = 1};
    operands list = no_operands(e);
    add_fragment(e, &list, 1, matrix);
    run(e, &(tk_cpu_matrix_operation){TK_CPU_MATRIX_TRANSPOSE, .c = matrix, .d = matrix}, &list);
}

void tk_emit_matrix_transfer(tk_emitter *e)
{
    require_shape(e);
    tk_ptx_matrix_shape size = e->ptx->matrix;
    bool stores = e->ptx->opcode == TK_OP_WMMA_STORE, is_a = tk_has(e, TK_MOD_A),
         is_b = tk_has(e, TK_MOD_B);
    tk_cpu_fragment fragment =
        fragment_of(e, e->type, is_b ? size.k : size.m, is_a ? size.k : size.n,
                    is_a   ? TK_CPU_MMA_A
                    : is_b ? TK_CPU_MMA_B
                           : TK_CPU_MMA_SUM);
    tk_cpu_matrix_operation operation = {.action =
                                             stores ? TK_CPU_MATRIX_STORE : TK_CPU_MATRIX_LOAD,
                                         .column_major = tk_has(e, TK_MOD_COL)};
    *(stores ? &operation.c : &operation.d) = fragment;

    operands list = no_operands(e);
    add_address(e, &list, tk_operand(e, !stores));
    ir_value packed = ir_i32(e, operation.column_major ? fragment.rows : fragment.columns);
    add_value(e, &list,
              e->ptx->operand_count > 2 ? tk_read_as(e, 2, TK_PTX_U32) : tk_broadcast(e, packed));
    if (stores)
        add_fragment(e, &list, 1, fragment);
    run(e, &operation, &list);
}

/* With two types, they are those of d and c, and the sources are f16. */
void tk_emit_matrix_multiply(tk_emitter *e)
{
    const tk_ptx_type *types = e->ptx->types;
    require_shape(e);
    tk_ptx_matrix_shape size = e->ptx->matrix;
    tk_cpu_matrix_operation operation = {
        .action = TK_CPU_MATRIX_MULTIPLY,
        .saturates = tk_has(e, TK_MOD_SATFINITE),
        .uses_xor = tk_has(e, TK_MOD_XOR),
        .a = fragment_of(e, types[3] ? types[1] : TK_PTX_F16, size.m, size.k, TK_CPU_MMA_A),
        .b = fragment_of(e, types[3] ? types[2] : TK_PTX_F16, size.k, size.n, TK_CPU_MMA_B),
        .c = fragment_of(e, types[3] ? types[3] : types[1], size.m, size.n, TK_CPU_MMA_SUM),
        .d = fragment_of(e, types[0], size.m, size.n, TK_CPU_MMA_SUM),
    };
    operands list = no_operands(e);
    add_fragment(e, &list, 1, operation.a);
    add_fragment(e, &list, 2, operation.b);
    add_fragment(e, &list, 3, operation.c);
    run(e, &operation, &list);
}
