/* The devices that a CUDA program would get, and their load, found without opening a session. */
#ifndef TK_CLIENT_CUDA_SURVEY_SURVEY_H
#define TK_CLIENT_CUDA_SURVEY_SURVEY_H

#include <stdint.h>

#include "base/error.h"
#include "base/text.h"

/* As many as a server takes. */
#define TK_SURVEY_DEVICE_LIMIT 256

/* Each has a worker process on the server's node. */
#define TK_SURVEY_PROCESS_LIMIT 4096

/* For a percentage. */
#define TK_UNKNOWN (-1)

typedef struct tk_surveyed_device {
    unsigned index; /* NVML's number for it. They ascend, and may have gaps. */
    char name[96];
    char uuid[96]; /* "GPU-..." or "MIG-..." */
    unsigned major, minor;
    unsigned pci_domain, pci_bus, pci_device, pci_device_id, pci_subsystem_id;
    unsigned clock_mhz, memory_clock_mhz, memory_bus_width; /* the highest; 0 if unknown */
    uint64_t memory_size, memory_used;
    int compute_percent, memory_percent;
    bool knows_processes;
} tk_surveyed_device;

/* One of the caller's own programs, on the caller's host. */
typedef struct tk_surveyed_process {
    unsigned index; /* of its device */
    unsigned pid;
    uint64_t memory_used;
} tk_surveyed_process;

/* It holds no pointers, so that one process can write it to another. */
typedef struct tk_survey {
    tk_error failure; /* unless its status is TK_OK, all else is 0 */
    int cuda_version;
    char driver_release[80];
    unsigned device_count, process_count;
    tk_surveyed_device devices[TK_SURVEY_DEVICE_LIMIT];
    tk_surveyed_process processes[TK_SURVEY_PROCESS_LIMIT];
} tk_survey;

/* These are NULL if there is no such device. The prefix of a UUID may be left out. */
const tk_surveyed_device *tk_survey_find_index(const tk_survey *survey, uint64_t index);
const tk_surveyed_device *tk_survey_find_uuid(const tk_survey *survey, const char *uuid);
const tk_surveyed_device *tk_survey_find_pci_id(const tk_survey *survey, const char *id);

/* "00000000:01:00.0" */
tk_short_text tk_surveyed_pci_id(const tk_surveyed_device *device);

/* The first word of a process's command line, or NULL. Caller frees. */
char *tk_process_name(unsigned pid);

#endif
