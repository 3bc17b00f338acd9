/* For a build without nvml.h: as on a node that lacks the library. */
#include "server/daemon/device/nvml.h"

#include <stddef.h>

#include "base/macros.h"

tk_nvml *tk_nvml_open(void)
{
    return NULL;
}

void tk_nvml_close(tk_nvml *nvml TK_UNUSED)
{
}

const char *tk_nvml_driver_release(const tk_nvml *nvml TK_UNUSED)
{
    return "";
}

bool tk_nvml_sample(tk_nvml *nvml TK_UNUSED, const char *uuid TK_UNUSED, tk_gpu_use *use TK_UNUSED)
{
    return false;
}
