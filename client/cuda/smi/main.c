/* The nvidia-smi that `telekern exec` puts on PATH, for scripts that ask it what devices there are.
 */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/options.h"
#include "client/cuda/smi/fields.h"
#include "client/cuda/smi/overview.h"
#include "client/cuda/survey/take.h"

/* NVIDIA's numbers. */
enum {
    EXIT_BAD_ARGUMENT = 2,
    EXIT_NOT_FOUND = 6,
    EXIT_NO_DRIVER = 9,
};

typedef struct settings {
    bool lists, shows_help, shows_fields, shows_version;
    const char *ids, *device_query, *process_query, *format;
    uint64_t loop_seconds, loop_milliseconds;
} settings;

#define FIELD(member) TK_FIELD(settings, member)
static const tk_option options[] = {
    {"--list-gpus -L", NULL, "list the devices", tk_set_true, FIELD(lists)},
    {"--id -i", "A,B", "only these, by index, UUID or PCI id", tk_set_text, FIELD(ids)},
    {"--query-gpu", "A,B", "show these fields of each device", tk_set_text, FIELD(device_query)},
    {"--query-compute-apps", "A,B", "show these fields of each of your programs on this host",
     tk_set_text, FIELD(process_query)},
    {"--format", "csv,...", "for a query: csv, and perhaps noheader and nounits", tk_set_text,
     FIELD(format), "csv"},
    {"--loop-ms -lms", "N", "repeat every N milliseconds", tk_set_positive,
     FIELD(loop_milliseconds)},
    {"--loop -l", "N", "repeat every N seconds", tk_set_positive, FIELD(loop_seconds)},
    {"--version", NULL, "show the versions", tk_set_true, FIELD(shows_version)},
    {"--help-query-gpu", NULL, "list the fields of devices", tk_set_true, FIELD(shows_fields)},
    {"--help -h", NULL, "show this", tk_set_true, FIELD(shows_help)},
};

typedef struct column {
    const char *heading;
    const tk_smi_field *field;
} column;

typedef struct query {
    TK_LIST(column) columns;
    bool has_header, has_units;
} query;

typedef TK_LIST(const tk_surveyed_device *) device_list;

static tk_words split(const char *list, tk_arena *arena)
{
    tk_words words = {0};
    for (char *rest = tk_arena_strdup(arena, list); rest;) {
        char *word = strsep(&rest, ", ");
        if (*word)
            *tk_list_add(arena, &words) = word;
    }
    return words;
}

static tk_status read_fields(const char *list, const tk_smi_field *fields, query *into,
                             tk_arena *arena, tk_error *error)
{
    tk_words names = split(list, arena);
    for (size_t i = 0; i < names.count; i++) {
        const tk_smi_field *field = fields;
        while (field->names && !tk_matches_any(field->names, names.items[i]))
            field++;
        if (!field->names)
            return tk_fail(error, TK_ERROR_INVALID, "Field \"%s\" is not a valid field to query.",
                           names.items[i]);
        char *first = tk_arena_printf(arena, "%.*s", (int)strcspn(field->names, " "), field->names);
        *tk_list_add(arena, &into->columns) =
            (column){strchr(first, '*') ? names.items[i] : first, field};
    }
    return names.count > 0 ? TK_OK : tk_fail(error, TK_ERROR_INVALID, "The query has no field.");
}

static tk_status read_query(const settings *given, query *into, tk_arena *arena, tk_error *error)
{
    *into = (query){.has_header = true, .has_units = true};
    tk_words format = split(given->format, arena);
    for (size_t i = 0; i < format.count; i++) {
        if (!tk_matches_any("csv noheader nounits", format.items[i]))
            return tk_fail(error, TK_ERROR_INVALID,
                           "--format takes csv, noheader and nounits, not \"%s\".",
                           format.items[i]);
        into->has_header &= strcmp(format.items[i], "noheader") != 0;
        into->has_units &= strcmp(format.items[i], "nounits") != 0;
    }
    if (given->lists + !!given->device_query + !!given->process_query > 1)
        return tk_fail(error, TK_ERROR_INVALID, "Give only one of -L and the queries.");
    if (given->device_query)
        return read_fields(given->device_query, tk_smi_device_fields, into, arena, error);
    if (given->process_query)
        return read_fields(given->process_query, tk_smi_process_fields, into, arena, error);
    return TK_OK;
}

static void print_header(const query *asked)
{
    for (size_t i = 0; i < asked->columns.count; i++) {
        column it = asked->columns.items[i];
        printf("%s%s", i ? ", " : "", it.heading);
        if (it.field->unit)
            printf(" [%s]", it.field->unit);
    }
    putchar('\n');
}

static void print_row(const query *asked, const tk_smi_subject *subject)
{
    for (size_t i = 0; i < asked->columns.count; i++) {
        const tk_smi_field *field = asked->columns.items[i].field;
        const char *value = field->value ? field->value(subject) : NULL;
        printf("%s%s", i ? ", " : "", value ? value : "[N/A]");
        if (value && field->unit && asked->has_units)
            printf(" %s", field->unit);
    }
    putchar('\n');
}

static void print_rows(const settings *given, const query *asked, tk_smi_subject subject)
{
    if (given->lists)
        printf("GPU %u: %s (UUID: %s)\n", subject.device->index, subject.device->name,
               subject.device->uuid);
    if (given->device_query)
        print_row(asked, &subject);
    for (unsigned i = 0; given->process_query && i < subject.survey->process_count; i++) {
        subject.process = &subject.survey->processes[i];
        if (subject.process->index == subject.device->index)
            print_row(asked, &subject);
    }
}

/* False if an id names none. */
static bool select_devices(const tk_survey *survey, const char *ids, device_list *devices,
                           tk_arena *arena)
{
    for (unsigned i = 0; !ids && i < survey->device_count; i++)
        *tk_list_add(arena, devices) = &survey->devices[i];
    tk_words words = split(tk_text_or(ids, ""), arena);
    for (size_t i = 0; i < words.count; i++) {
        const char *id = words.items[i];
        uint64_t index;
        const tk_surveyed_device *found = tk_parse_count(id, &index)
                                              ? tk_survey_find_index(survey, index)
                                          : strchr(id, ':') ? tk_survey_find_pci_id(survey, id)
                                                            : tk_survey_find_uuid(survey, id);
        if (!found)
            return false;
        *tk_list_add(arena, devices) = found;
    }
    return devices->count > 0;
}

static int report(const settings *given, query *asked, tk_arena *arena)
{
    static tk_survey survey;
    bool is_overview = !given->lists && !given->shows_version && asked->columns.count == 0;
    tk_survey_take(is_overview || strstr(tk_text_or(given->device_query, ""), "utilization"),
                   &survey);
    if (survey.failure.status) {
        fprintf(stderr, "telekern: %s\n", survey.failure.message);
        return EXIT_NO_DRIVER;
    }
    device_list devices = {0};
    if (!select_devices(&survey, given->ids, &devices, arena)) {
        puts("No devices were found");
        return EXIT_NOT_FOUND;
    }
    if (given->shows_version)
        printf("NVIDIA-SMI version  : (Telekern)\nDRIVER version      : %s\n"
               "CUDA Version        : %d.%d\n",
               survey.driver_release, survey.cuda_version / 1000, survey.cuda_version % 1000 / 10);
    if (is_overview)
        tk_smi_print_overview(&survey, devices.items, devices.count);
    if (asked->has_header && asked->columns.count > 0)
        print_header(asked);
    asked->has_header = false;
    for (size_t i = 0; i < devices.count; i++)
        print_rows(given, asked, (tk_smi_subject){&survey, devices.items[i], .arena = arena});
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int keep_reporting(const settings *given, query *asked)
{
    /* A day is longer than anybody waits, and far from overflowing. */
    const uint64_t day = 24 * 3600;
    tk_time period = (tk_time)TK_MIN(given->loop_seconds, day) * TK_SECOND +
                     (tk_time)TK_MIN(given->loop_milliseconds, day * 1000) * TK_MILLISECOND;
    for (;;) {
        tk_time next = tk_now() + period;
        tk_arena arena = {0};
        int status = report(given, asked, &arena);
        tk_arena_free(&arena);
        if (status || !period)
            return status;
        tk_sleep(TK_MAX(next - tk_now(), 0));
    }
}

static int run(tk_words words, tk_arena *arena)
{
    settings given = {0};
    tk_option_parser parser = {.arena = arena};
    tk_option_parser_add(&parser, &(tk_option_group){NULL, TK_OPTION_ROWS(options)}, &given);
    tk_positionals rest = {0};
    tk_error error;
    tk_status status = tk_option_parser_read_words(&parser, words, &rest, &error);
    if (rest.operands.count > 0)
        status =
            tk_fail(&error, TK_ERROR_INVALID, "there is no command \"%s\"", rest.operands.items[0]);
    if (status) {
        fprintf(stderr, "nvidia-smi: %s. This is Telekern's, and has only what --help lists.\n",
                error.message);
        return EXIT_BAD_ARGUMENT;
    }
    if (given.shows_help) {
        puts("Usage: nvidia-smi [OPTION...]\nShows the devices that programs get from Telekern.");
        tk_option_parser_print_help(&parser, stdout);
    }
    for (const tk_smi_field *it = tk_smi_device_fields; given.shows_fields && it->value; it++)
        puts(it->names);
    if (given.shows_help || given.shows_fields)
        return EXIT_SUCCESS;

    query asked;
    if (read_query(&given, &asked, arena, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_BAD_ARGUMENT;
    }
    return keep_reporting(&given, &asked);
}

int main(int count, char **words)
{
    tk_arena arena = {0};
    int status = run((tk_words){(const char **)words + 1, (size_t)count - 1}, &arena);
    tk_arena_free(&arena);
    return status;
}
