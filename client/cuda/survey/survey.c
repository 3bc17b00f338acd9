#include "client/cuda/survey/survey.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "client/cuda/survey/identity.h"

/* More than Linux lets a program start with. */
#define COMMAND_LINE_LIMIT (8 * TK_MIB)

const tk_surveyed_device *tk_survey_find_index(const tk_survey *survey, uint64_t index)
{
    for (unsigned i = 0; i < survey->device_count; i++) {
        if (survey->devices[i].index == index)
            return &survey->devices[i];
    }
    return NULL;
}

const tk_surveyed_device *tk_survey_find_uuid(const tk_survey *survey, const char *uuid)
{
    for (unsigned i = 0; i < survey->device_count; i++) {
        if (strcasecmp(tk_uuid_digits(survey->devices[i].uuid), tk_uuid_digits(uuid)) == 0)
            return &survey->devices[i];
    }
    return NULL;
}

const tk_surveyed_device *tk_survey_find_pci_id(const tk_survey *survey, const char *id)
{
    for (unsigned i = 0; i < survey->device_count; i++) {
        const tk_surveyed_device *device = &survey->devices[i];
        if (tk_is_pci_id(id, device->pci_domain, device->pci_bus, device->pci_device))
            return device;
    }
    return NULL;
}

tk_short_text tk_surveyed_pci_id(const tk_surveyed_device *device)
{
    tk_short_text id;
    snprintf(id.text, sizeof id.text, "%08X:%02X:%02X.0", device->pci_domain, device->pci_bus,
             device->pci_device);
    return id;
}

char *tk_process_name(unsigned pid)
{
    char *path = tk_format("/proc/%u/cmdline", pid);
    tk_bytes words = {0};
    tk_file_read(path, COMMAND_LINE_LIMIT, &words, NULL);
    char *name = tk_strdup(tk_text_or(tk_bytes_text(&words), NULL));
    tk_bytes_free(&words);
    free(path);
    return name;
}
