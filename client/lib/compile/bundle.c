#include "client/lib/compile/bundle.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "client/lib/compile/encoding.h"
#include "client/lib/compile/scan.h"
#include "proto/protocol.h"

/* A server may take less. This leaves room in a message for the names and options. */
#define SIZE_LIMIT (TK_MESSAGE_LIMIT - 16 * TK_MIB)

/* The server's limit. Here it also ends the search in a folder that links to itself. */
#define FILE_LIMIT 20000

/* Each round brings one header that only a macro names. */
#define QUESTION_LIMIT 200

#define NAMELESS "kernel.cu"

/* Reads it from the disk unless `data` is given. */
static tk_status add_file(tk_bundle *bundle, tk_bundled_file file, const tk_view *data,
                          tk_error *error)
{
    tk_bytes contents = {0};
    tk_status status =
        data ? TK_OK : tk_file_read(file.location.shown, SIZE_LIMIT, &contents, error);
    bundle->size += data ? data->size : contents.size;
    if (!status && (bundle->size > SIZE_LIMIT || bundle->files.count > FILE_LIMIT))
        status = tk_fail(error, TK_ERROR_LIMIT,
                         "with %s, the sources and headers are more than %s or %d files",
                         file.location.shown, tk_size_text(SIZE_LIMIT).text, FILE_LIMIT);
    if (!status) {
        file.on_disk = !data;
        file.data = data && bundle->request.is_module
                        ? *data
                        : tk_source_decode(data ? *data : tk_bytes_view(&contents), bundle->arena);
        tk_bundled_file *kept = tk_arena_copy(bundle->arena, &file, sizeof file);
        *tk_list_add(bundle->arena, &bundle->files) = kept;
        if (!file.is_source)
            *tk_map_slot(&bundle->headers, tk_view_of_text(file.location.absolute)) = kept;
    }
    tk_bytes_free(&contents);
    return status;
}

static void reach(tk_bundle *bundle, const char *folder)
{
    for (size_t i = 0; i < bundle->reached.count; i++) {
        if (tk_starts_with(folder, bundle->reached.items[i]))
            return;
    }
    *tk_list_add(bundle->arena, &bundle->reached) = folder;
}

static tk_status add_source(tk_bundle *bundle, const tk_source *source, tk_error *error)
{
    if (!source->data && tk_is_empty(source->path))
        return tk_fail(error, TK_ERROR_INVALID, "a source has neither a path nor data");
    const char *path = tk_arena_strdup(bundle->arena, tk_text_or(source->path, NAMELESS));
    const char *shown_folder = tk_location_folder((tk_location){path, ""}, bundle->arena).shown;
    tk_location folder = tk_location_of_folder(shown_folder, bundle->arena);
    reach(bundle, folder.absolute);
    tk_bundled_file file = {
        .location = tk_location_join(folder, path + strlen(shown_folder), NULL, bundle->arena),
        .is_source = true,
    };
    if (!source->data)
        return add_file(bundle, file, NULL, error);
    tk_view data =
        source->size ? (tk_view){source->data, source->size} : tk_view_of_text(source->data);
    return add_file(bundle, file, &data, error);
}

/* One search for a header. */
typedef struct search {
    tk_include include;
    bool asked; /* by the server, and not by the user's text */
    const char *found;
} search;

/* A server gets only what lies under the folder of a source or of an -I option. */
static bool may_be_asked_for(const tk_bundle *bundle, const char *shown)
{
    char *real = realpath(shown, NULL);
    bool inside = false;
    for (size_t i = 0; real && i < bundle->files.count && bundle->files.items[i]->is_source; i++) {
        tk_location folder = tk_location_folder(bundle->files.items[i]->location, bundle->arena);
        inside |= tk_starts_with(real, folder.absolute);
    }
    for (size_t i = 0; real && i < bundle->includes.search_path.count; i++)
        inside |= tk_starts_with(real, bundle->includes.search_path.items[i].location.absolute);
    free(real);
    return inside;
}

static tk_status look_in(tk_bundle *bundle, tk_location folder, search *wanted, bool *is_there,
                         tk_error *error)
{
    const char *reached;
    tk_bundled_file header = {
        .location = tk_location_join(folder, wanted->include.name, &reached, bundle->arena),
    };
    struct stat info;
    *is_there = stat(header.location.shown, &info) == 0 && S_ISREG(info.st_mode) &&
                (!wanted->asked || (tk_has_header_ending(wanted->include.name) &&
                                    may_be_asked_for(bundle, header.location.shown)));
    if (!*is_there)
        return TK_OK;
    wanted->found = header.location.absolute;
    reach(bundle, reached);
    if (tk_map_get(&bundle->headers, tk_view_of_text(header.location.absolute)))
        return TK_OK;
    return add_file(bundle, header, NULL, error);
}

/* Finding nothing is no failure: the header may be the toolkit's, or in a branch that is off. */
static tk_status look_for(tk_bundle *bundle, tk_location beside, search *wanted, tk_error *error)
{
    tk_status status = TK_OK;
    bool is_there = false;
    if (*wanted->include.name == '/')
        return TK_OK;
    if (wanted->include.quoted)
        status = look_in(bundle, beside, wanted, &is_there, error);
    for (size_t i = 0; !status && i < bundle->includes.search_path.count; i++) {
        if (wanted->found && !wanted->include.next)
            break;
        tk_search_folder *folder = &bundle->includes.search_path.items[i];
        status = look_in(bundle, folder->location, wanted, &is_there, error);
        folder->used |= is_there;
    }
    return status;
}

/*
 * The server would look for an absolute path among its own files, so one that names a header of the
 * client's is replaced by its path from the including file. NULL for any other name.
 */
static const char *relative_path_to(tk_bundle *bundle, const tk_bundled_file *from,
                                    const char *name)
{
    bool may_be_ours =
        *name == '/' && !tk_starts_with(name, "/usr/include/") && tk_has_header_ending(name);
    char *real = may_be_ours ? realpath(name, NULL) : NULL;
    if (!real)
        return NULL;
    tk_location folder = tk_location_folder(from->location, bundle->arena);
    const char *way =
        tk_arena_strdup(bundle->arena, tk_path_between(folder.absolute, real, bundle->arena));
    free(real);
    return way;
}

static bool rewrite_absolute(tk_bundle *bundle, tk_bundled_file *file, const tk_include *include)
{
    const char *text = (const char *)file->data.data;
    const char *after = text + include->offset + strlen(include->name);
    const char *way = *after ? relative_path_to(bundle, file, include->name) : NULL;
    if (way)
        file->data = tk_view_of_text(tk_arena_printf(
            bundle->arena, "%.*s\"%s\"%s", (int)include->offset - 1, text, way, after + 1));
    return way != NULL;
}

static tk_status follow_includes(tk_bundle *bundle, tk_bundled_file *file, tk_error *error)
{
    tk_includes includes = tk_scan_includes((const char *)file->data.data, bundle->arena);
    for (size_t i = 0; i < includes.named.count; i++) {
        if (rewrite_absolute(bundle, file, &includes.named.items[i]))
            includes = tk_scan_includes((const char *)file->data.data, bundle->arena);
    }
    file->has_computed_include = includes.has_computed;
    bundle->request.takes_questions |= includes.has_computed;

    tk_location beside = tk_location_folder(file->location, bundle->arena);
    tk_status status = TK_OK;
    for (size_t i = 0; !status && i < includes.named.count; i++)
        status = look_for(bundle, beside, &(search){.include = includes.named.items[i]}, error);
    return status;
}

/* A macro may expand to "name" or to <name>, in any file that includes one. */
static tk_status look_for_computed(tk_bundle *bundle, const char *const *names, size_t count,
                                   bool asked, tk_error *error)
{
    tk_status status = TK_OK;
    for (size_t i = 0; i < bundle->files.count; i++) {
        const tk_bundled_file *file = bundle->files.items[i];
        if (!file->has_computed_include)
            continue;
        tk_location beside = tk_location_folder(file->location, bundle->arena);
        for (size_t k = 0; !status && k < 2 * count; k++) {
            search wanted = {.include = {.name = names[k / 2], .quoted = k % 2}, .asked = asked};
            status = look_for(bundle, beside, &wanted, error);
        }
    }
    return status;
}

static const char *replace_quoted(const char *text, const char *from, const char *to,
                                  tk_arena *arena)
{
    const char *found = strstr(text, tk_arena_printf(arena, "\"%s\"", from));
    if (!found)
        return text;
    return tk_arena_printf(arena, "%.*s\"%s%s", (int)(found - text), text, to,
                           found + 1 + strlen(from));
}

/* As rewrite_absolute, for a macro's value; it is taken to be for the first file that needs one. */
static const char *rewrite_macros(tk_bundle *bundle, const char *name)
{
    tk_bundled_file **files = bundle->files.items;
    size_t user = 0;
    while (!files[user]->has_computed_include)
        user++;
    const char *way = relative_path_to(bundle, files[user], name);
    for (size_t i = 0; way && i < bundle->request.flags.count; i++)
        bundle->request.flags.items[i] =
            replace_quoted(bundle->request.flags.items[i], name, way, bundle->arena);
    for (size_t i = 0; way && i < bundle->files.count; i++) {
        const char *text = (const char *)files[i]->data.data;
        const char *changed = replace_quoted(text, name, way, bundle->arena);
        if (changed != text)
            files[i]->data = tk_view_of_text(changed);
    }
    return way ? way : name;
}

/* What a macro names is nearly always written out in some #define or -D, so the server need not
 * ask. */
static tk_status guess_computed(tk_bundle *bundle, tk_error *error)
{
    tk_words names = {0};
    for (size_t i = 0; i < bundle->request.flags.count; i++)
        tk_scan_line_for_names(bundle->request.flags.items[i], &names, bundle->arena);
    for (size_t i = 0; i < bundle->files.count; i++)
        tk_scan_macros_for_names((const char *)bundle->files.items[i]->data.data, &names,
                                 bundle->arena);
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = rewrite_macros(bundle, names.items[i]);
    tk_status status = look_for_computed(bundle, names.items, names.count, false, error);
    const tk_pb_CompileRequest *request = &bundle->request;
    return status ? status
                  : look_for_computed(bundle, request->answered.items, request->answered.count,
                                      true, error);
}

/*
 * A file's place in the request must not depend on where the project lies on the disk. Each folder
 * that includes start from or climb to is a root, unless it is inside another. Roots are numbered,
 * and a place is a root's number and the path from there.
 */
typedef struct place {
    size_t root_number;
    const char *path; /* within it */
} place;

static place place_of(const tk_bundle *bundle, tk_words *roots, const char *absolute)
{
    const char *root = NULL;
    for (size_t i = 0; i < bundle->reached.count; i++) {
        const char *folder = bundle->reached.items[i];
        if (tk_starts_with(absolute, folder) && (!root || strlen(folder) < strlen(root)))
            root = folder;
    }
    root = root ? root : absolute;
    size_t root_number = 0;
    while (root_number < roots->count && roots->items[root_number] != root)
        root_number++;
    if (root_number == roots->count)
        *tk_list_add(bundle->arena, roots) = root;
    return (place){root_number, absolute + strlen(root)};
}

static const char *spell(const tk_bundle *bundle, place where)
{
    char *text = tk_arena_printf(bundle->arena, "%zu/%s", where.root_number, where.path);
    if (tk_ends_with(text, "/"))
        text[strlen(text) - 1] = '\0';
    return text;
}

static bool is_taken(const tk_bundle *bundle, const tk_bundled_file *file, const char *name)
{
    for (tk_bundled_file *const *other = bundle->files.items; *other != file; other++) {
        if (strcmp((*other)->name, name) == 0)
            return strcmp((*other)->location.absolute, file->location.absolute) != 0;
    }
    return false;
}

/* Debuggers need real paths. Otherwise the name reaches the code only through __FILE__. */
static const char *name_of(const tk_bundle *bundle, const tk_bundled_file *file, place where)
{
    if (bundle->request.debug || bundle->request.lines)
        return file->location.absolute;
    return is_taken(bundle, file, where.path) ? spell(bundle, where) : where.path;
}

/* Gives the files their places and names, and lists them in the request. */
static void lay_out(tk_bundle *bundle)
{
    tk_pb_CompileRequest *request = &bundle->request;
    tk_arena *arena = bundle->arena;
    tk_words roots = {0};
    request->sources.count = request->headers.count = 0;
    request->include_folders.count = request->pre_includes.count = 0;
    for (size_t i = 0; i < bundle->files.count; i++) {
        tk_bundled_file *file = bundle->files.items[i];
        place where = place_of(bundle, &roots, file->location.absolute);
        file->name = name_of(bundle, file, where);
        tk_pb_SourceFile listed = {file->name, file->data, .path = spell(bundle, where)};
        if (file->is_source)
            *tk_list_add(arena, &request->sources) = listed;
        else
            *tk_list_add(arena, &request->headers) = listed;
    }
    for (size_t i = 0; i < bundle->includes.search_path.count; i++) {
        const tk_search_folder *folder = &bundle->includes.search_path.items[i];
        if (folder->used)
            *tk_list_add(arena, &request->include_folders) =
                spell(bundle, place_of(bundle, &roots, folder->location.absolute));
    }
    for (size_t i = 0; i < bundle->includes.pre_includes.count; i++)
        *tk_list_add(arena, &request->pre_includes) =
            spell(bundle, place_of(bundle, &roots, bundle->includes.pre_includes.items[i]));
}

static tk_status complete(tk_bundle *bundle, tk_error *error)
{
    tk_status status = TK_OK;
    if (bundle->request.is_module) /* which includes nothing, and may be very long */
        bundle->scanned = bundle->files.count;
    do {
        while (!status && bundle->scanned < bundle->files.count)
            status = follow_includes(bundle, bundle->files.items[bundle->scanned++], error);
        if (!status && bundle->request.takes_questions)
            status = guess_computed(bundle, error);
    } while (!status && bundle->scanned < bundle->files.count);
    if (!status)
        lay_out(bundle);
    return status;
}

static tk_status add_pre_include(tk_bundle *bundle, const char **name, tk_error *error)
{
    tk_location file = {*name, ""};
    const char *shown_folder = **name == '/' ? tk_location_folder(file, bundle->arena).shown : "";
    search wanted = {.include = {.name = *name + strlen(shown_folder), .quoted = true}};
    tk_status status =
        look_for(bundle, tk_location_of_folder(shown_folder, bundle->arena), &wanted, error);
    if (!status && !wanted.found)
        return tk_fail(error, TK_ERROR_NOT_FOUND, "cannot find %s, which -include names", *name);
    *name = wanted.found;
    return status;
}

tk_status tk_bundle_create(tk_bundle *bundle, tk_compile_purpose purpose, const tk_source *sources,
                           size_t count, const tk_compile_options *options, tk_arena *arena,
                           tk_error *error)
{
    const tk_device_info *device = purpose.device;
    *bundle = (tk_bundle){.arena = arena, .request.is_module = purpose.is_module};
    if (!sources || count == 0)
        return tk_fail(error, TK_ERROR_INVALID, "there is nothing to compile");

    tk_status status =
        tk_sort_compile_options(options, device, &bundle->includes, &bundle->request, arena, error);
    for (size_t i = 0; !status && i < count; i++) {
        status = add_source(bundle, &sources[i], error);
        if (!status && !device && !options->code &&
            tk_starts_with((const char *)bundle->files.items[i]->data.data, "\177ELF"))
            bundle->request.cubin = true;
    }
    for (size_t i = 0; !status && i < bundle->includes.pre_includes.count; i++)
        status = add_pre_include(bundle, &bundle->includes.pre_includes.items[i], error);
    return status ? status : complete(bundle, error);
}

void tk_bundle_free(tk_bundle *bundle)
{
    tk_map_clear(&bundle->headers, NULL);
}

tk_status tk_bundle_answer(tk_bundle *bundle, const char *const *wanted, size_t count,
                           tk_error *error)
{
    tk_pb_CompileRequest *request = &bundle->request;
    if (!request->takes_questions || request->answered.count + count > QUESTION_LIMIT)
        return tk_fail(error, TK_ERROR_LIMIT,
                       "the server has asked for more headers than macros may name (%d)",
                       request->takes_questions ? QUESTION_LIMIT : 0);
    for (size_t i = 0; i < count; i++)
        *tk_list_add(bundle->arena, &request->answered) = wanted[i];
    return complete(bundle, error);
}

/* What compilers write just before a file's name, other than the start of a line. */
static bool introduces_name(const char *log, const char *at)
{
    static const char *const leads[] = {"\n", " of ", " of \"", "from ", "ptxas ", "'"};
    for (size_t i = 0; i < TK_COUNT(leads); i++) {
        size_t length = strlen(leads[i]);
        if ((size_t)(at - log) >= length && memcmp(at - length, leads[i], length) == 0)
            return true;
    }
    return at == log;
}

static const tk_bundled_file *file_named_at(const tk_bundle *bundle, const char *at)
{
    for (size_t i = 0; i < bundle->files.count; i++) {
        const tk_bundled_file *file = bundle->files.items[i];
        if (tk_starts_with(at, file->name) && strchr("(:,\"') \n", at[strlen(file->name)]))
            return file;
    }
    return NULL;
}

const char *tk_bundle_localise(const tk_bundle *bundle, const char *log)
{
    tk_bytes out = {0};
    for (const char *at = log; *at;) {
        const tk_bundled_file *file = introduces_name(log, at) ? file_named_at(bundle, at) : NULL;
        if (file && *file->name) {
            tk_bytes_append_text(&out, file->location.shown);
            at += strlen(file->name);
        } else {
            tk_bytes_append(&out, at++, 1);
        }
    }
    return (const char *)tk_arena_take(bundle->arena, &out).data;
}
