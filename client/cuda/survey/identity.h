/* What the driver and NVML must agree on. */
#ifndef TK_CLIENT_CUDA_SURVEY_IDENTITY_H
#define TK_CLIENT_CUDA_SURVEY_IDENTITY_H

#include <stdbool.h>

/* The drop-in has the functions of these versions and of those between; see driver/versions.txt. */
#define TK_CUDA_OLDEST 13000
#define TK_CUDA_NEWEST 13050

/*
 * What programs are told of a device whose own driver runs `own`, which is 0 if unknown. They
 * compare it with their compiler's, to learn whether PTX will do.
 */
int tk_cuda_version_for(bool is_gpu, unsigned own);

/* Without "GPU-", "MIG-" or "CPU-". */
const char *tk_uuid_digits(const char *uuid);

/* Whether "[DOMAIN:]BUS:DEVICE[.FUNCTION]" is that place. */
bool tk_is_pci_id(const char *id, unsigned domain, unsigned bus, unsigned device);

#endif
