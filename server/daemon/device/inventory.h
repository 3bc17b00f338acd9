/* The node's devices: what CUDA says of them, where hwloc finds them, and their faults. No lock. */
#ifndef TK_SERVER_DAEMON_DEVICE_INVENTORY_H
#define TK_SERVER_DAEMON_DEVICE_INVENTORY_H

#include "base/clock.h"
#include "proto/codec/codec.h"
#include "scheduler/topology.h"
#include "server/daemon/device/nvml.h"

/* As for tk_devices_create. */
typedef struct tk_inventory_options {
    const tk_pb_Device *gpus;
    size_t gpu_count;
    const char *why_no_gpu;
    const tk_pb_Device *cpu_model;
    unsigned cpu_split;
    bool ignore_own_binding;
    tk_time retry_after;
} tk_inventory_options;

typedef struct tk_inventory {
    hwloc_topology_t topology;
    tk_node node;
    const char *host;
    TK_LIST(tk_pb_Device) descriptions; /* in the node's order and arena; they never change */
    tk_time retry_after;
    struct {
        char *problem; /* NULL while the device is well */
        tk_time until;
    } faults[TK_DEVICE_LIMIT];
    tk_gpu_use uses[TK_DEVICE_LIMIT]; /* the latest samples */
} tk_inventory;

/* Free the inventory whatever the outcome. */
tk_status tk_inventory_take(const tk_inventory_options *options, tk_inventory *inventory,
                            tk_error *error);
void tk_inventory_free(tk_inventory *inventory);

/* With its load and problem as they are now. */
tk_pb_Device tk_inventory_describe(const tk_inventory *inventory, size_t position, tk_arena *arena);

/* Sets the device aside for `retry_after`. NULL ends that, but not a problem that CUDA gave. */
void tk_inventory_set_fault(tk_inventory *inventory, size_t position, const char *problem);

/* Ends the faults whose time is up. False if there were none. */
bool tk_inventory_expire_faults(tk_inventory *inventory);

/* What other programs do on a GPU; NULL if that is not known. */
void tk_inventory_record_use(tk_inventory *inventory, size_t position, const tk_gpu_use *use);

#endif
