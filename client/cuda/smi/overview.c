/* The columns are where NVIDIA's are, since scripts cut them out. */
#include "client/cuda/smi/overview.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PROCESS_NAME_WIDTH 35

/* The three panes' widths, with the characters at the ends, between the panes and within them. */
static void print_rule(char end, char joint, char fill)
{
    static const int widths[] = {41, 24, 22};
    for (size_t i = 0; i < TK_COUNT(widths); i++) {
        putchar(i == 0 ? end : joint);
        for (int k = 0; k < widths[i]; k++)
            putchar(fill);
    }
    printf("%c\n", end);
}

static void print_panes(const char *left, const char *middle, const char *right)
{
    printf("| %-39s | %22s | %20s |\n", left, middle, right);
}

static void print_line(const char *text)
{
    printf("| %-87s |\n", text);
}

static void print_device(const tk_surveyed_device *device)
{
    tk_short_text percent = {"N/A"};
    if (device->compute_percent != TK_UNKNOWN)
        snprintf(percent.text, sizeof percent.text, "%d%%", device->compute_percent);
    printf("| %3u  %-30.30s N/A | %18s N/A | %20s |\n", device->index, device->name,
           tk_surveyed_pci_id(device).text, "N/A");
    printf("| N/A   N/A   N/A            N/A  /  N/A  | %7" PRIu64 "MiB / %6" PRIu64
           "MiB | %7s      Default |\n",
           device->memory_used / TK_MIB, device->memory_size / TK_MIB, percent.text);
    print_panes("", "", "N/A");
    print_rule('+', '+', '-');
}

static void print_process(const tk_surveyed_process *process)
{
    char *name = tk_process_name(process->pid);
    tk_bytes shown = {0};
    tk_append_printable(&shown, tk_text_or(name, "-"));
    bool is_long = shown.size > PROCESS_NAME_WIDTH;
    const char *dots = is_long ? "..." : "";
    int width = PROCESS_NAME_WIDTH - (int)strlen(dots);
    printf("| %4u   N/A  N/A %15u      C   %s%-*s %7" PRIu64 "MiB |\n", process->index,
           process->pid, dots, width,
           tk_bytes_text(&shown) + (is_long ? shown.size - (size_t)width : 0),
           process->memory_used / TK_MIB);
    tk_bytes_free(&shown);
    free(name);
}

static void print_processes(const tk_survey *survey, const tk_surveyed_device *const *devices,
                            size_t count)
{
    print_rule('+', '-', '-');
    print_line("Processes:");
    print_line(" GPU   GI   CI              PID   Type   Process name                        "
               "GPU Memory");
    printf("|        ID   ID %67s      |\n", "Usage");
    print_rule('|', '=', '=');
    bool is_empty = true, is_complete = true;
    for (size_t i = 0; i < count; i++) {
        is_complete &= devices[i]->knows_processes;
        for (unsigned k = 0; k < survey->process_count; k++) {
            if (survey->processes[k].index != devices[i]->index)
                continue;
            print_process(&survey->processes[k]);
            is_empty = false;
        }
    }
    if (!is_complete || is_empty)
        print_line(is_complete ? " No running processes found" : " Some processes are unknown");
    print_rule('+', '-', '-');
}

void tk_smi_print_overview(const tk_survey *survey, const tk_surveyed_device *const *devices,
                           size_t count)
{
    tk_short_text now;
    strftime(now.text, sizeof now.text, "%a %b %e %T %Y",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    puts(now.text);
    print_rule('+', '-', '-');
    printf("| NVIDIA-SMI %-22s Driver Version: %-14s CUDA Version: %2d.%-5d |\n", "(Telekern)",
           survey->driver_release, survey->cuda_version / 1000, survey->cuda_version % 1000 / 10);
    print_rule('+', '+', '-');
    print_panes("GPU  Name                 Persistence-M", "Bus-Id          Disp.A",
                "Volatile Uncorr. ECC");
    print_panes("Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M.");
    print_panes("", "", "MIG M.");
    print_rule('|', '+', '=');
    for (size_t i = 0; i < count; i++)
        print_device(devices[i]);
    putchar('\n');
    print_processes(survey, devices, count);
}
