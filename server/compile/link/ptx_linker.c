/*
 * Each global name keeps one definition. A unit's own names get a suffix where they would clash,
 * and its file numbers and offsets into debug sections move past those of the units before it.
 * PTX wants names declared before use, so the text is written in passes: prototypes, variables,
 * code, debug information.
 */
#include "server/compile/link/ptx_linker.h"

#include <string.h>

#include "base/text.h"
#include "server/compile/common/signature.h"
#include "server/compile/core/target.h"
#include "server/compile/link/assemble.h"
#include "server/compile/link/outline.h"

typedef struct object object;

typedef struct symbol {
    const tk_statement *chosen; /* its definition, else its first declaration */
    const object *owner;
    bool written;
} symbol;

struct object {
    const tk_unit *unit;
    size_t number;
    tk_outline outline;
    tk_map renamed; /* the names that get a suffix */
    uint32_t file_base;
    size_t initialised_passed; /* how far write_initialised has come in the outline */
};

typedef struct linker {
    tk_compilation *comp;
    object *objects;
    size_t count;
    tk_map symbols; /* by name */
    tk_bytes out;
    bool has_later_dwarf;
} linker;

static symbol *find(const linker *link, const char *name)
{
    return tk_map_get(&link->symbols, tk_view_of_text(name));
}

static symbol *intern(linker *link, const char *name)
{
    void **slot = tk_map_slot(&link->symbols, tk_view_of_text(name));
    if (!*slot)
        *slot = tk_arena_alloc(&link->comp->arena, 1, sizeof(symbol));
    return *slot;
}

static void give_suffix(object *from, const char *name)
{
    *tk_map_slot(&from->renamed, tk_view_of_text(name)) = from;
}

/* 0 for a declaration; of two definitions, the higher wins. */
static int strength(const tk_statement *statement)
{
    bool defines = statement->kind == TK_STATEMENT_VARIABLE || statement->body;
    return defines && statement->binding != TK_BINDING_EXTERN ? (int)statement->binding : 0;
}

static tk_status choose_definitions(linker *link, const object *from, tk_error *error)
{
    for (size_t i = 0; i < from->outline.count; i++) {
        const tk_statement *statement = &from->outline.items[i];
        if (!statement->name || statement->binding == TK_BINDING_LOCAL)
            continue;
        symbol *global = intern(link, statement->name);
        int before = global->chosen ? strength(global->chosen) : -1;
        if (before == TK_BINDING_VISIBLE && strength(statement) == TK_BINDING_VISIBLE)
            return tk_fail(error, TK_ERROR_COMPILE, "%s is defined in both %s and %s",
                           tk_demangle(statement->name, &link->comp->arena),
                           global->owner->unit->source->name, from->unit->source->name);
        if (strength(statement) > before)
            *global = (symbol){statement, from, false};
    }
    return TK_OK;
}

/* A label is its function's own, unless a debug section names it. */
static void rename_shared_labels(linker *link, object *from)
{
    const tk_ptx_module *module = from->unit->module;
    for (size_t i = 0; i < module->sections.count; i++) {
        const tk_ptx_section *section = &module->sections.items[i];
        for (size_t k = 0; k < section->labels.count; k++)
            give_suffix(from, section->labels.items[k].name);
        for (size_t k = 0; k < section->symbols.count; k++) {
            const char *name = section->symbols.items[k].name;
            if (*name != '.' && !find(link, name))
                give_suffix(from, name);
        }
    }
}

static void choose_names(linker *link, object *from)
{
    for (size_t i = 0; i < from->outline.count; i++) {
        const tk_statement *statement = &from->outline.items[i];
        if (!statement->name || statement->binding != TK_BINDING_LOCAL)
            continue;
        symbol *first = intern(link, statement->name);
        if (!first->owner)
            first->owner = from;
        else if (first->owner != from)
            give_suffix(from, statement->name);
    }
    if (from->number > 0)
        rename_shared_labels(link, from);
}

static uint64_t section_base(const linker *link, const object *from, tk_token name)
{
    uint64_t base = 0;
    for (const object *earlier = link->objects; earlier < from; earlier++) {
        const tk_ptx_module *module = earlier->unit->module;
        for (size_t i = 0; i < module->sections.count; i++) {
            if (tk_token_is(name, module->sections.items[i].name))
                base += module->sections.items[i].bytes.size;
        }
    }
    return base;
}

/* `.debug_loc` or `.debug_loc+40`, with `rest` just after the name. */
static void write_section_offset(linker *link, const object *from, tk_token name,
                                 tk_ptx_lexer *rest)
{
    uint64_t offset = section_base(link, from, name);
    tk_ptx_lexer ahead = *rest;
    if (tk_token_is(tk_ptx_next(&ahead), "+")) {
        offset += strtoull(tk_ptx_next(&ahead).start, NULL, 0);
        *rest = ahead;
    }
    tk_bytes_append(&link->out, name.start, name.length);
    if (offset)
        tk_bytes_printf(&link->out, "+%llu", (unsigned long long)offset);
}

/* A name before a dot is an opcode or a special register, even if a symbol is spelt alike. */
static bool is_symbol(tk_token token, const tk_ptx_lexer *rest)
{
    return token.kind == TK_TOKEN_NAME && (rest->cursor == rest->end || *rest->cursor != '.');
}

/* Copies text with its names and numbers changed. `duplicate` is NULL, or the name of one. */
static void write_text(linker *link, const object *from, tk_ptx_lexer rest, const char *duplicate)
{
    tk_token before = {0};
    const char *copied = rest.cursor;
    for (tk_token token; (token = tk_ptx_next(&rest)).kind != TK_TOKEN_END; before = token) {
        tk_bytes_append(&link->out, copied, (size_t)(token.start - copied));
        if (tk_token_is(before, ".loc") || tk_token_is(before, ".file") ||
            tk_token_is(before, "inlined_at")) {
            tk_bytes_printf(&link->out, "%lu", strtoul(token.start, NULL, 0) + from->file_base);
        } else if (tk_starts_with(token.start, ".debug_") && !tk_token_is(before, ".section")) {
            write_section_offset(link, from, token, &rest);
        } else {
            tk_bytes_append(&link->out, token.start, token.length);
            if (duplicate && tk_token_is(token, duplicate)) {
                tk_bytes_printf(&link->out, TK_LINK_DUPLICATE "%zu", from->number);
                duplicate = NULL;
            } else if (is_symbol(token, &rest) &&
                       tk_map_get(&from->renamed, tk_token_text(token))) {
                tk_bytes_printf(&link->out, TK_LINK_SUFFIX "%zu", from->number);
            }
        }
        copied = rest.cursor;
    }
    tk_bytes_append_text(&link->out, "\n");
}

static symbol *global_of(const linker *link, const tk_statement *statement)
{
    bool is_global = statement->name && statement->binding != TK_BINDING_LOCAL;
    return is_global ? find(link, statement->name) : NULL;
}

/* Declares a function or kernel, in the words of its definition if there is one. */
static void write_prototype(linker *link, const object *from, const tk_statement *statement)
{
    symbol *global = global_of(link, statement);
    bool is_code =
        statement->kind == TK_STATEMENT_FUNCTION || statement->kind == TK_STATEMENT_KERNEL;
    if (!is_code || (global ? global->written : statement->body != NULL))
        return;
    if (statement->kind == TK_STATEMENT_KERNEL && statement->body)
        return;
    if (global) {
        global->written = true;
        statement = global->chosen;
        from = global->owner;
    }
    tk_ptx_lexer head = statement->text;
    if (statement->body) /* a kernel's launch bounds belong to its definition alone */
        head.end =
            statement->kind == TK_STATEMENT_KERNEL ? statement->signature_end : statement->body;
    write_text(link, from, head, NULL);
    if (statement->body)
        tk_bytes_append_text(&link->out, ";\n");
}

static bool is_kept(const linker *link, const tk_statement *statement)
{
    const symbol *global = global_of(link, statement);
    return !global || global->chosen == statement;
}

static void write_plain_variable(linker *link, const object *from, const tk_statement *statement)
{
    if (statement->kind == TK_STATEMENT_VARIABLE && !statement->initialised &&
        is_kept(link, statement))
        write_text(link, from, statement->text, NULL);
}

static void write_initialised(linker *link, const object *from, const tk_statement *last);

/* An initial value may be the address of another unit's variable, which must then come first. */
static void write_targets(linker *link, const object *from, tk_ptx_lexer rest)
{
    for (tk_token token; (token = tk_ptx_next(&rest)).kind != TK_TOKEN_END;) {
        const symbol *target =
            token.kind == TK_TOKEN_NAME ? tk_map_get(&link->symbols, tk_token_text(token)) : NULL;
        if (target && target->chosen && target->chosen->initialised && target->owner != from)
            write_initialised(link, target->owner, target->chosen);
    }
}

/* Writes those of the unit's initialised variables, up to `last`, that are not written yet. */
static void write_initialised(linker *link, const object *from, const tk_statement *last)
{
    size_t *passed = &link->objects[from->number].initialised_passed;
    while (from->outline.items + *passed <= last) {
        const tk_statement *statement = &from->outline.items[(*passed)++];
        if (!statement->initialised || !is_kept(link, statement))
            continue;
        write_targets(link, from, statement->text);
        write_text(link, from, statement->text, NULL);
    }
}

/* A duplicate of an inline function stays, renamed, if debug sections point into it. */
static void write_code(linker *link, const object *from, const tk_statement *statement)
{
    if (statement->kind == TK_STATEMENT_OTHER || (statement->name && statement->body)) {
        if (is_kept(link, statement))
            write_text(link, from, statement->text, NULL);
        else if (tk_unit_has_dwarf(from->unit))
            write_text(link, from, statement->text, statement->name);
    }
}

/* What .loc directives refer to. */
static bool is_for_lines(const tk_statement *statement)
{
    tk_ptx_lexer rest = statement->text;
    tk_ptx_next(&rest);
    return statement->kind == TK_STATEMENT_FILE || (statement->kind == TK_STATEMENT_SECTION &&
                                                    tk_token_is(tk_ptx_next(&rest), ".debug_str"));
}

static void write_for_lines(linker *link, const object *from, const tk_statement *statement)
{
    if (is_for_lines(statement))
        write_text(link, from, statement->text, NULL);
}

static void write_dwarf(linker *link, const object *from, const tk_statement *statement)
{
    if (statement->kind != TK_STATEMENT_SECTION || is_for_lines(statement))
        return;
    if (from->number > 0 && !link->has_later_dwarf)
        tk_bytes_append_text(&link->out, TK_LATER_DWARF_MARK);
    link->has_later_dwarf |= from->number > 0;
    write_text(link, from, statement->text, NULL);
}

static void write_header(linker *link)
{
    unsigned version = 0;
    const char *target = "";
    for (size_t i = 0; i < link->count; i++) {
        const tk_ptx_module *module = link->objects[i].unit->module;
        version = TK_MAX(version, module->version);
        target = tk_common_target(link->comp, target, module->target);
    }
    tk_bytes_printf(&link->out, "// Linked by Telekern\n\n.version %u.%u\n.target %s%s\n",
                    version / 10, version % 10, target,
                    tk_unit_has_dwarf(link->objects[0].unit) ? ", debug" : "");
    tk_bytes_append_text(&link->out, ".address_size 64\n\n");
}

static void write_all(linker *link)
{
    static void (*const passes[])(linker *, const object *, const tk_statement *) = {
        write_prototype, write_plain_variable, write_initialised,
        write_code,      write_for_lines,      write_dwarf,
    };
    write_header(link);
    for (size_t pass = 0; pass < TK_COUNT(passes); pass++) {
        for (const object *from = link->objects; from < link->objects + link->count; from++) {
            for (size_t i = 0; i < from->outline.count; i++)
                passes[pass](link, from, &from->outline.items[i]);
        }
    }
}

/* Debug units go first: the file numbers inside .debug_info stay right only for the first unit. */
static void arrange(linker *link, const tk_unit *units, size_t count)
{
    uint32_t file_base = 0;
    for (int debug = 1; debug >= 0; debug--) {
        for (const tk_unit *unit = units; unit < units + count; unit++) {
            if (tk_unit_has_dwarf(unit) != debug)
                continue;
            link->objects[link->count] = (object){
                .unit = unit,
                .number = link->count,
                .outline = tk_outline_of(unit->code, unit->module, &link->comp->arena),
                .file_base = file_base,
            };
            uint32_t base = link->objects[link->count++].file_base;
            for (size_t i = 0; i < unit->module->files.count; i++)
                file_base = TK_MAX(file_base, base + unit->module->files.items[i].number);
        }
    }
}

/* The assembler reports an undefined function, but not an undefined variable. */
static tk_status check_variables(linker *link, const object *from, tk_error *error)
{
    const tk_ptx_module *module = from->unit->module;
    for (size_t i = 0; i < module->variables.count; i++) {
        const tk_ptx_variable *variable = module->variables.items[i];
        const symbol *global = variable->is_extern ? find(link, variable->name) : NULL;
        if (global && variable->space != TK_PTX_SHARED && strength(global->chosen) == 0)
            return tk_fail(
                error, TK_ERROR_COMPILE, "%s uses the variable %s, which no file defines",
                from->unit->source->name, tk_demangle(variable->name, &link->comp->arena));
    }
    return TK_OK;
}

tk_status tk_link_ptx(tk_compilation *comp, const tk_unit *units, size_t count, tk_view *linked,
                      tk_error *error)
{
    tk_time start = tk_now();
    linker link = {.comp = comp, .objects = tk_arena_alloc(&comp->arena, count, sizeof(object))};
    arrange(&link, units, count);
    tk_status status = TK_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = choose_definitions(&link, &link.objects[i], error);
    for (size_t i = 0; !status && i < count; i++)
        status = check_variables(&link, &link.objects[i], error);
    if (status)
        return status;
    for (size_t i = 0; i < count; i++)
        choose_names(&link, &link.objects[i]);
    write_all(&link);
    *linked = tk_arena_take(&comp->arena, &link.out);
    tk_record_stage(comp, "linking", NULL, start);
    return TK_OK;
}
