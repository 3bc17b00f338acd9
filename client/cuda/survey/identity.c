#include "client/cuda/survey/identity.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

/* The CPU device runs PTX of any version, except on a server of the first release. */
int tk_cuda_version_for(bool is_gpu, unsigned own)
{
    if (!is_gpu && own)
        return TK_CUDA_NEWEST;
    return (int)TK_MAX(TK_MIN(own, TK_CUDA_NEWEST), TK_CUDA_OLDEST);
}

const char *tk_uuid_digits(const char *uuid)
{
    static const char *const prefixes[] = {"GPU-", "MIG-", "CPU-"};
    for (size_t i = 0; i < TK_COUNT(prefixes); i++) {
        if (strncasecmp(uuid, prefixes[i], strlen(prefixes[i])) == 0)
            return uuid + strlen(prefixes[i]);
    }
    return uuid;
}

bool tk_is_pci_id(const char *id, unsigned domain, unsigned bus, unsigned device)
{
    const unsigned parts[] = {domain, bus, device};
    for (size_t i = strchr(id, ':') == strrchr(id, ':'); i < TK_COUNT(parts); i++) {
        char *end;
        if (strtoul(id, &end, 16) != parts[i] || end == id)
            return false;
        id = end + (*end == ':');
    }
    return true;
}
