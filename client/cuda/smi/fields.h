/* What --query-gpu and --query-compute-apps can show. */
#ifndef TK_CLIENT_CUDA_SMI_FIELDS_H
#define TK_CLIENT_CUDA_SMI_FIELDS_H

#include "base/arena.h"
#include "client/cuda/survey/survey.h"

/* What a line is about. */
typedef struct tk_smi_subject {
    const tk_survey *survey;
    const tk_surveyed_device *device;
    const tk_surveyed_process *process; /* only for --query-compute-apps */
    tk_arena *arena;
} tk_smi_subject;

typedef struct tk_smi_field {
    const char *names; /* with spaces between them; the first is its heading, unless it has a '*' */
    const char *unit;  /* may be NULL */
    const char *(*value)(const tk_smi_subject *it); /* it, or its result, is NULL if unknown */
} tk_smi_field;

/* These end with NULL names. */
extern const tk_smi_field tk_smi_device_fields[], tk_smi_process_fields[];

#endif
