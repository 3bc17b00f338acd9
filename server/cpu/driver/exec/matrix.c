/*
 * Products are summed in double precision and rounded once. A fragment for wmma
 * holds its matrix by rows, lane after lane, and starts again if it has space left.
 */
#include "server/cpu/driver/exec/matrix.h"

#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "server/cpu/driver/exec/scheduler.h"

enum {
    MAX_BYTES = TK_CPU_FRAGMENT_WORDS * TK_WARP_SIZE * 4,
    ADDRESS_WORDS = 2,
};

typedef uint32_t lane_words[TK_WARP_SIZE];

static size_t size_of(tk_cpu_fragment fragment)
{
    return (size_t)fragment.rows * fragment.columns * tk_ptx_type_bits(fragment.type) / 8;
}

static void unpack(lane_words *words, tk_cpu_fragment fragment, uint8_t *matrix)
{
    for (size_t i = 0; i < size_of(fragment) / 4; i++)
        memcpy(matrix + 4 * i, &words[i % fragment.words][i / fragment.words], 4);
}

static void pack(lane_words *words, tk_cpu_fragment fragment, const uint8_t *matrix)
{
    for (size_t i = 0, at = 0; i < (size_t)fragment.words * TK_WARP_SIZE; i++, at += 4) {
        at = at == size_of(fragment) ? 0 : at;
        memcpy(&words[i % fragment.words][i / fragment.words], matrix + at, 4);
    }
}

static uint64_t get(const uint8_t *array, size_t index, unsigned bits)
{
    uint64_t value = 0;
    if (bits < 8)
        return array[index * bits / 8] >> index * bits % 8 & ((1u << bits) - 1);
    memcpy(&value, array + index * (bits / 8), bits / 8);
    return value;
}

/* Parts of a byte can only be put into zeros. */
static void put(uint8_t *array, size_t index, unsigned bits, uint64_t value)
{
    if (bits < 8)
        array[index * bits / 8] |= (uint8_t)(value << index * bits % 8);
    else
        memcpy(array + index * (bits / 8), &value, bits / 8);
}

static void transfer(const tk_cpu_matrix_operation *operation, lane_words *words)
{
    bool stores = operation->action == TK_CPU_MATRIX_STORE;
    tk_cpu_fragment fragment = stores ? operation->c : operation->d;
    unsigned bits = tk_ptx_type_bits(fragment.type);
    uint8_t *memory = (uint8_t *)((uintptr_t)words[1][0] << 32 | words[0][0]),
            matrix[MAX_BYTES] = {0};
    size_t stride = words[2][0];
    if (stores)
        unpack(words + 3, fragment, matrix);
    for (size_t row = 0, here = 0; row < fragment.rows; row++) {
        for (size_t column = 0; column < fragment.columns; column++, here++) {
            size_t there = operation->column_major ? column * stride + row : row * stride + column;
            if (stores)
                put(memory, there, bits, get(matrix, here, bits));
            else
                put(matrix, here, bits, get(memory, there, bits));
        }
    }
    if (!stores)
        pack(words, fragment, matrix);
}

/* Each matrix is 8 by 8 halves, and each lane has two that are neighbours in a row or column. */
static void transfer_rows(const tk_cpu_matrix_operation *operation, lane_words *words)
{
    bool stores = operation->action == TK_CPU_MATRIX_STORE_ROWS;
    uint8_t *rows[TK_WARP_SIZE];
    for (size_t lane = 0; lane < TK_WARP_SIZE; lane++)
        rows[lane] = (uint8_t *)((uintptr_t)words[1][lane] << 32 | words[0][lane]);
    for (size_t i = 0; i < (stores ? operation->c.words : operation->d.words); i++) {
        for (size_t half = 0; half < 2 * (size_t)TK_WARP_SIZE; half++) {
            size_t row = operation->column_major ? half % 8 : half / 8;
            size_t column = operation->column_major ? half / 8 : half % 8;
            if (stores)
                put(rows[8 * i + row], column, 16,
                    get((uint8_t *)words[ADDRESS_WORDS + i], half, 16));
            else
                put((uint8_t *)words[i], half, 16, get(rows[8 * i + row], column, 16));
        }
    }
}

static void transpose(TK_UNUSED const tk_cpu_matrix_operation *operation, lane_words *words)
{
    uint16_t halves[8][8];
    memcpy(halves, *words, sizeof halves);
    for (size_t i = 0; i < 2 * (size_t)TK_WARP_SIZE; i++)
        put((uint8_t *)*words, i, 16, halves[i % 8][i / 8]);
}

typedef union number {
    uint64_t bits;
    float single;
    double real;
} number;

__attribute__((target("f16c"))) static double decode(uint64_t bits, tk_ptx_type type,
                                                     unsigned width)
{
    switch (type) {
    case TK_PTX_F16:
        return _cvtsh_ss((uint16_t)bits);
    case TK_PTX_E5M2:
        return _cvtsh_ss((uint16_t)(bits << 8));
    case TK_PTX_E4M3: /* as a half, its exponent's bias is 8 too high */
        return (bits & 0x7F) == 0x7F
                   ? NAN
                   : 0x1p8f * _cvtsh_ss((uint16_t)((bits & 0x80) << 8 | (bits & 0x7F) << 7));
    case TK_PTX_BF16:
        return (number){bits << 16}.single;
    case TK_PTX_TF32:
        return (number){bits & ~UINT64_C(0x1FFF)}.single;
    case TK_PTX_F32:
        return (number){bits}.single;
    case TK_PTX_F64:
        return (number){bits}.real;
    case TK_PTX_S4:
    case TK_PTX_S8:
    case TK_PTX_S32:
        return (double)((int64_t)(bits << (64 - width)) >> (64 - width));
    default:
        return (double)bits;
    }
}

__attribute__((target("f16c"))) static uint64_t encode(double value, tk_ptx_type type,
                                                       bool saturates)
{
    if (type == TK_PTX_F16)
        return _cvtss_sh((float)value, _MM_FROUND_TO_NEAREST_INT);
    if (type == TK_PTX_F32 || type == TK_PTX_F64)
        return type == TK_PTX_F32 ? (number){.single = (float)value}.bits
                                  : (number){.real = value}.bits;
    return (uint64_t)(int64_t)(saturates ? fmax(fmin(value, INT32_MAX), INT32_MIN) : value);
}

/* Where the element with this number, counting lane after lane, lies in the matrix by rows. */
static size_t place_of(tk_cpu_fragment fragment, size_t index)
{
    if (fragment.layout == TK_CPU_BY_ROWS)
        return index;
    size_t in_lane = (size_t)fragment.rows * fragment.columns / TK_WARP_SIZE;
    size_t lane = index / in_lane, group = lane / 4, own = index % in_lane;
    size_t together =
        fragment.layout == TK_CPU_MMA_SUM ? 2 : TK_MAX(32 / tk_ptx_type_bits(fragment.type), 1);
    size_t along = lane % 4 * together + own % together, run = own / together;
    if (fragment.layout == TK_CPU_MMA_B)
        return (along + 4 * together * run) * fragment.columns + group;
    size_t row_groups = fragment.rows > 8 ? 2 : 1;
    return (group + 8 * (run % row_groups)) * fragment.columns + along +
           4 * together * (run / row_groups);
}

static void read_numbers(lane_words *words, tk_cpu_fragment fragment, double *numbers)
{
    uint8_t matrix[MAX_BYTES] = {0};
    unsigned bits = tk_ptx_type_bits(fragment.type);
    unpack(words, fragment, matrix);
    for (size_t i = 0; i < (size_t)fragment.rows * fragment.columns; i++)
        numbers[place_of(fragment, i)] = decode(get(matrix, i, bits), fragment.type, bits);
}

__attribute__((target("fma"))) static void multiply(const tk_cpu_matrix_operation *operation,
                                                    lane_words *words)
{
    size_t rows = operation->d.rows, columns = operation->d.columns, depth = operation->a.columns;
    double *a = tk_alloc((rows + columns) * depth + rows * columns, sizeof *a);
    double *b = a + rows * depth, *sums = b + depth * columns;
    read_numbers(words, operation->a, a);
    read_numbers(words + operation->a.words, operation->b, b);
    read_numbers(words + operation->a.words + operation->b.words, operation->c, sums);
    for (size_t row = 0; row < rows; row++) {
        for (size_t k = 0; k < depth; k++) {
            double x = a[row * depth + k], *y = b + k * columns, *sum = sums + row * columns;
            for (size_t i = 0; i < columns; i++)
                sum[i] = operation->uses_xor ? sum[i] + (x != y[i]) : fma(x, y[i], sum[i]);
        }
    }
    uint8_t matrix[MAX_BYTES] = {0};
    unsigned bits = tk_ptx_type_bits(operation->d.type);
    for (size_t i = 0; i < rows * columns; i++)
        put(matrix, i, bits,
            encode(sums[place_of(operation->d, i)], operation->d.type, operation->saturates));
    pack(words, operation->d, matrix);
    free(a);
}

/* Copies between a fiber's own words, which are for one lane or for all, and the warp's. */
static void copy_words(tk_cpu_fiber *fiber, uint32_t lanes, uint32_t *words, size_t count,
                       bool gives)
{
    lane_words *all = tk_scheduler_matrix_words(fiber);
    size_t width = tk_block_of(fiber)->grid->code->header->lanes;
    if (lanes == UINT32_MAX) {
        memcpy(gives ? *all : words, gives ? words : *all, count * sizeof *all);
        return;
    }
    for (; lanes; lanes &= lanes - 1) {
        size_t lane = (size_t)__builtin_ctz(lanes);
        for (size_t i = 0; i < count; i++) {
            uint32_t *own = &words[i * width + lane % width], *common = &all[i][lane];
            *(gives ? common : own) = *(gives ? own : common);
        }
    }
}

void tk_serve_matrix(tk_cpu_fiber *fiber, uint32_t lanes, const tk_cpu_matrix_operation *operation,
                     uint32_t *words)
{
    static void (*const actions[])(const tk_cpu_matrix_operation *, lane_words *) = {
        [TK_CPU_MATRIX_LOAD] = transfer,
        [TK_CPU_MATRIX_STORE] = transfer,
        [TK_CPU_MATRIX_MULTIPLY] = multiply,
        [TK_CPU_MATRIX_LOAD_ROWS] = transfer_rows,
        [TK_CPU_MATRIX_STORE_ROWS] = transfer_rows,
        [TK_CPU_MATRIX_TRANSPOSE] = transpose,
    };
    size_t given = operation->action == TK_CPU_MATRIX_MULTIPLY
                       ? operation->a.words + operation->b.words
                       : ADDRESS_WORDS + 1;
    copy_words(fiber, lanes, words, given + operation->c.words, true);
    uint32_t came = tk_serve_exchange(fiber, lanes, UINT32_MAX);
    if (!came)
        return;
    if (lanes & came & -came)
        actions[operation->action](operation, tk_scheduler_matrix_words(fiber));
    tk_serve_exchange(fiber, lanes, came);
    copy_words(fiber, lanes, words, operation->d.words, false);
}
