/* The driver's private interfaces, which Telekern does not have. */
#ifndef TK_CUDA_DRIVER_CORE_EXPORT_TABLE_H
#define TK_CUDA_DRIVER_CORE_EXPORT_TABLE_H

#include "client/cuda/driver/core/api.h"

/*
 * What cuGetProcAddress gives for cuGetExportTable. NVIDIA's runtime gets it that way, and calls it
 * at the first call that the program makes. So here is a runtime that has not been redirected.
 */
CUresult tk_cuda_refuse_runtime(const void **table, const CUuuid *id);

#endif
