/* What other programs do on the node's GPUs, from NVIDIA's management library if it is there. */
#ifndef TK_SERVER_DAEMON_DEVICE_NVML_H
#define TK_SERVER_DAEMON_DEVICE_NVML_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tk_nvml tk_nvml;

typedef struct tk_gpu_use {
    unsigned foreign_programs; /* all but this process's children */
    uint64_t memory_left;      /* free, or held by this process's children */
    bool lost;                 /* it has fallen off the bus, or needs a reset */
    bool has_utilization;      /* a MIG instance has none */
    unsigned compute_percent, memory_percent;
} tk_gpu_use;

/* NULL without the library or a driver. */
tk_nvml *tk_nvml_open(void);
void tk_nvml_close(tk_nvml *nvml);

/* "580.65.06", or "" if NVML cannot tell. */
const char *tk_nvml_driver_release(const tk_nvml *nvml);

/* False if NVML cannot tell. May take milliseconds. */
bool tk_nvml_sample(tk_nvml *nvml, const char *uuid, tk_gpu_use *use);

#endif
