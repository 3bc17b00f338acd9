#include "server/cpu/codegen/instrument/checks.h"

#include <string.h>

#include "server/cpu/codegen/instrument/pseudo_ops.h"
#include "server/ptx/decode.h"

typedef struct annotator {
    const tk_ptx_module *module;
    tk_check_kernel *kernel;
    bool has_shared;
    unsigned sites;
    const tk_origin *origins;
    tk_ptx_source last_line; /* of the user's */
} annotator;

static bool is_users(const annotator *self, tk_ptx_source source)
{
    const char *path = tk_ptx_file_path(self->module, source.file);
    return source.line && path && !tk_is_library_file(path);
}

static const char *describe_line(const annotator *self, const tk_inserter *inserter,
                                 const tk_ptx_instruction *instruction)
{
    tk_ptx_source source = self->last_line;
    if (source.line)
        return tk_arena_printf(inserter->arena, "%s:%u",
                               tk_ptx_file_path(self->module, source.file), source.line);
    return tk_arena_printf(inserter->arena, "PTX line %u, in %s", instruction->line,
                           inserter->function->name);
}

static uint8_t number_line(tk_check_kernel *kernel, const char *where, tk_arena *arena)
{
    size_t at = 0;
    while (at < kernel->lines.count && strcmp(kernel->lines.items[at], where) != 0)
        at++;
    if (at == kernel->lines.count && at < TK_TAG_NO_LINE)
        *tk_list_add(arena, &kernel->lines) = where;
    return (uint8_t)at;
}

static tk_origin origin_of(const annotator *self, const tk_ptx_operand *start, tk_ptx_space space)
{
    tk_origin origin = {0};
    if (start->kind == TK_PTX_VARIABLE)
        origin = (tk_origin){start->variable, 0, start->variable->size};
    else if (start->kind == TK_PTX_REGISTER)
        origin = self->origins[start->reg];
    const tk_ptx_variable *variable = origin.variable;
    bool fits = variable && (space == TK_PTX_GENERIC || space == variable->space) &&
                (!variable->is_extern || variable->space == TK_PTX_SHARED);
    return fits ? origin : (tk_origin){0};
}

static void check_access(annotator *self, tk_inserter *inserter,
                         const tk_ptx_instruction *instruction, size_t operand,
                         tk_access_check check)
{
    const tk_ptx_operand *address = &instruction->operands[operand];
    tk_check_site *site = &check.site;
    bool is_sound = site->size > 0 && (site->size <= 32 || site->rows) &&
                    address->kind == TK_PTX_ADDRESS && address->count == 1;
    if (!is_sound || tk_is_frame_pointer(inserter->function, address->items))
        return;
    check.space = check.space ? check.space : tk_ptx_space_of(instruction, address);
    if (check.space == TK_PTX_PARAM)
        return;
    check.kernel = self->kernel;
    check.where = describe_line(self, inserter, instruction);
    check.origin = origin_of(self, address->items, check.space);
    site->space = check.origin.variable ? check.origin.variable->space : check.space;
    site->has_object =
        check.origin.variable || site->space == TK_PTX_SHARED || site->space == TK_PTX_LOCAL;
    site->known = self->sites++ % TK_CHECK_KNOWN_RANGES;
    site->may_race = self->has_shared &&
                     (site->space == TK_PTX_SHARED || site->space == TK_PTX_GENERIC) &&
                     (site->action == TK_CHECK_ATOMIC ||
                      TK_PTX_WHICH(instruction, TK_MOD_VOLATILE, TK_MOD_RELAXED, TK_MOD_ACQUIRE,
                                   TK_MOD_RELEASE) < 0);
    site->alignment = site->alignment ? site->alignment : (uint8_t)site->size;
    if (site->may_race) {
        unsigned bits = tk_ptx_type_bits(check.stored);
        site->element_size = (uint8_t)(bits <= 64 ? bits / 8 : 0);
        site->line = number_line(self->kernel, check.where, inserter->arena);
        self->kernel->grain = TK_MIN(self->kernel->grain, site->size);
    }
    tk_insert_pseudo_op(inserter, TK_OP_CHECK_ACCESS,
                        tk_arena_copy(inserter->arena, &check, sizeof check), instruction, operand);
}

/* What an instruction does at an operand's address. Its size is 0 if it is not to be checked. */
static tk_access_check describe_access(const tk_ptx_instruction *instruction, size_t operand)
{
    tk_ptx_role role = tk_ptx_role_of(instruction, operand);
    tk_bulk_range range = tk_bulk_range_of(instruction, operand);
    bool writes = role == TK_PTX_WRITE_ADDRESS;
    tk_access_check check = {.site.action = writes                        ? TK_CHECK_WRITE
                                            : role == TK_PTX_READ_ADDRESS ? TK_CHECK_READ
                                                                          : TK_CHECK_ATOMIC};
    if (tk_ptx_does(instruction, TK_PTX_COLLECTIVE)) {
        check.matrix = tk_matrix_rows_of(instruction);
        check.site.rows = check.matrix.count;
        check.site.size = check.matrix.count ? check.matrix.size : 0;
        check.site.alignment = check.matrix.alignment;
    } else if (range.chunk) {
        check.space = range.space;
        check.site.size = range.has_gaps ? 0 : range.chunk;
        check.size_index = 1 + range.size_index - operand;
    } else if (instruction->opcode == TK_OP_CP) {
        /* With a limit for its fourth operand, it may read less or nothing. */
        bool has_limit =
            instruction->operand_count > 3u + tk_ptx_has(instruction, TK_MOD_CACHE_HINT);
        check.space = writes ? TK_PTX_SHARED : TK_PTX_GLOBAL;
        if (instruction->operand_count >= 3 && (writes || !has_limit))
            check.site.size = (uint16_t)TK_MIN(instruction->operands[2].value, UINT16_MAX);
    } else {
        check.stored = writes ? instruction->types[0] : TK_PTX_NO_TYPE;
        check.site.size = (uint16_t)(tk_ptx_type_bits(instruction->types[0]) / 8 *
                                     tk_ptx_vector_length(instruction));
    }
    return check;
}

static void check_accesses(annotator *self, tk_inserter *inserter,
                           const tk_ptx_instruction *instruction)
{
    for (size_t i = 0; instruction->operand_count >= 2 && i < instruction->operand_count; i++) {
        tk_ptx_role role = tk_ptx_role_of(instruction, i);
        if (role == TK_PTX_READ_ADDRESS || role == TK_PTX_WRITE_ADDRESS ||
            role == TK_PTX_UPDATE_ADDRESS)
            check_access(self, inserter, instruction, i, describe_access(instruction, i));
    }
}

static void add_sync_check(tk_inserter *inserter, const tk_ptx_instruction *instruction,
                           tk_sync_check check)
{
    tk_insert_pseudo_op(inserter, TK_OP_CHECK_SYNC,
                        tk_arena_copy(inserter->arena, &check, sizeof check), instruction,
                        SIZE_MAX);
}

static void keep_with_sync_checks(tk_inserter *inserter, const tk_ptx_instruction *instruction)
{
    bool is_barrier =
        tk_ptx_does(instruction, TK_PTX_BARRIER) && instruction->opcode != TK_OP_BAR_ARRIVE;
    bool is_whole = is_barrier &&
                    instruction->operand_count <= (instruction->opcode == TK_OP_BAR_RED ? 3u : 1u);
    bool is_lock = tk_ptx_does(instruction, TK_PTX_ATOMIC) &&
                   TK_PTX_WHICH(instruction, TK_MOD_CAS, TK_MOD_EXCH) >= 0;
    ir_value *seen = is_whole ? tk_arena_alloc(inserter->arena, 1, sizeof(ir_value)) : NULL;
    if (is_whole)
        add_sync_check(inserter, instruction, (tk_sync_check){TK_BEFORE_BARRIER, seen});
    tk_insert_original(inserter);
    if (is_barrier || is_lock || tk_ptx_does(instruction, TK_PTX_ORDERS))
        add_sync_check(inserter, instruction,
                       (tk_sync_check){is_whole ? TK_AFTER_BARRIER : TK_AFTER_HANDOVER, seen});
    else if (tk_ptx_does(instruction, TK_PTX_COLLECTIVE))
        add_sync_check(inserter, instruction, (tk_sync_check){TK_AFTER_WARP_SYNC, NULL});
}

static void annotate(tk_inserter *inserter, void *context)
{
    annotator *self = context;
    if (inserter->at == inserter->function->instructions.count)
        return;
    const tk_ptx_instruction *instruction = &inserter->function->instructions.items[inserter->at];
    if (is_users(self, instruction->source))
        self->last_line = instruction->source;
    else if (is_users(self, instruction->inlined_at))
        self->last_line = instruction->inlined_at;
    check_accesses(self, inserter, instruction);
    if (self->has_shared)
        keep_with_sync_checks(inserter, instruction);
    else
        tk_insert_original(inserter);
}

void tk_insert_checks(const tk_ptx_module *module, const tk_ptx_usage *usage, tk_arena *arena)
{
    annotator self = {module, tk_arena_alloc(arena, 1, sizeof(tk_check_kernel)),
                      .has_shared = tk_ptx_uses_shared(usage)};
    self.kernel->grain = sizeof(uint32_t);
    for (size_t i = 0; i < usage->functions.count; i++) {
        self.origins = tk_find_origins(usage->functions.items[i], arena);
        self.last_line = (tk_ptx_source){0};
        tk_insert_into(arena, usage->functions.items[i], annotate, &self);
    }
}
