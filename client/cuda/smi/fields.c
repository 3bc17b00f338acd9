#include "client/cuda/smi/fields.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"

/* Defines a field's function, whose `expression` may use `it`. */
#define VALUE(function, expression)                                 \
    static const char *function(const tk_smi_subject *it TK_UNUSED) \
    {                                                               \
        return expression;                                          \
    }

#define FORMAT(...) tk_arena_printf(it->arena, __VA_ARGS__)
#define MEBIBYTES(size) FORMAT("%" PRIu64, (uint64_t)((size) / TK_MIB))
#define PERCENT(value) ((value) == TK_UNKNOWN ? NULL : FORMAT("%d", value))
#define UNLESS_ZERO(value) ((value) ? FORMAT("%u", value) : NULL)

VALUE(driver_release, it->survey->driver_release)
VALUE(device_count, FORMAT("%u", it->survey->device_count))
VALUE(device_index, FORMAT("%u", it->device->index))
VALUE(device_name, it->device->name)
VALUE(uuid, it->device->uuid)
VALUE(capability, FORMAT("%u.%u", it->device->major, it->device->minor))
VALUE(compute_mode, "Default")
VALUE(pci_id, FORMAT("%s", tk_surveyed_pci_id(it->device).text))
VALUE(pci_domain, FORMAT("0x%04X", it->device->pci_domain))
VALUE(pci_bus, FORMAT("0x%02X", it->device->pci_bus))
VALUE(pci_device, FORMAT("0x%02X", it->device->pci_device))
VALUE(pci_device_id, FORMAT("0x%08X", it->device->pci_device_id))
VALUE(pci_subsystem_id, FORMAT("0x%08X", it->device->pci_subsystem_id))
VALUE(memory_total, MEBIBYTES(it->device->memory_size))
VALUE(memory_reserved, "0")
VALUE(memory_used, MEBIBYTES(it->device->memory_used))
VALUE(memory_free, MEBIBYTES(it->device->memory_size - it->device->memory_used))
VALUE(compute_percent, PERCENT(it->device->compute_percent))
VALUE(memory_percent, PERCENT(it->device->memory_percent))
VALUE(top_clock, UNLESS_ZERO(it->device->clock_mhz))
VALUE(top_memory_clock, UNLESS_ZERO(it->device->memory_clock_mhz))
VALUE(pid, FORMAT("%u", it->process->pid))
VALUE(process_memory, MEBIBYTES(it->process->memory_used))

static const char *process_name(const tk_smi_subject *it)
{
    char *name = tk_process_name(it->process->pid);
    const char *kept = name ? tk_arena_strdup(it->arena, name) : NULL;
    free(name);
    return kept;
}

static const char *timestamp(const tk_smi_subject *it)
{
    int64_t now = tk_time_of_day();
    tk_short_text day;
    strftime(day.text, sizeof day.text, "%Y/%m/%d %T",
             localtime_r(&(time_t){now / TK_SECOND}, &(struct tm){0}));
    return FORMAT("%s.%03d", day.text, (int)(now % TK_SECOND / TK_MILLISECOND));
}

const tk_smi_field tk_smi_device_fields[] = {
    {"timestamp", NULL, timestamp},
    {"driver_version", NULL, driver_release},
    {"count", NULL, device_count},
    {"index", NULL, device_index},
    {"name gpu_name", NULL, device_name},
    {"uuid gpu_uuid", NULL, uuid},
    {"compute_cap", NULL, capability},
    {"compute_mode", NULL, compute_mode},
    {"pci.bus_id gpu_bus_id", NULL, pci_id},
    {"pci.domain", NULL, pci_domain},
    {"pci.bus", NULL, pci_bus},
    {"pci.device", NULL, pci_device},
    {"pci.device_id", NULL, pci_device_id},
    {"pci.sub_device_id", NULL, pci_subsystem_id},
    {"memory.total", "MiB", memory_total},
    {"memory.reserved", "MiB", memory_reserved},
    {"memory.used", "MiB", memory_used},
    {"memory.free", "MiB", memory_free},
    {"utilization.gpu", "%", compute_percent},
    {"utilization.memory", "%", memory_percent},
    {"clocks.max.graphics clocks.max.gr", "MHz", top_clock},
    {"clocks.max.sm", "MHz", top_clock},
    {"clocks.max.memory clocks.max.mem", "MHz", top_memory_clock},

    /* Scripts ask for these among the others, and are used to GPUs that lack some. */
    {"serial gpu_serial", .value = NULL},
    {"pstate", .value = NULL},
    {"persistence_mode", .value = NULL},
    {"vbios_version", .value = NULL},
    {"power.management", .value = NULL},
    {"fan.speed", "%", .value = NULL},
    {"enforced.power.limit", "W", .value = NULL},
    {"utilization.*", "%", .value = NULL},
    {"power.*", "W", .value = NULL},
    {"clocks.*", "MHz", .value = NULL},
    {"temperature.* pcie.* ecc.* mig.* inforom.* accounting.* encoder.* retired_pages.*",
     .value = NULL},
    {"display_* driver_model.* gom.* clocks_event_reasons* clocks_throttle_reasons*",
     .value = NULL},
    {.names = NULL},
};

const tk_smi_field tk_smi_process_fields[] = {
    {"timestamp", NULL, timestamp},
    {"gpu_name", NULL, device_name},
    {"gpu_bus_id", NULL, pci_id},
    {"gpu_uuid", NULL, uuid},
    {"pid", NULL, pid},
    {"process_name name", NULL, process_name},
    {"used_gpu_memory used_memory", "MiB", process_memory},
    {"gpu_serial", .value = NULL},
    {.names = NULL},
};
