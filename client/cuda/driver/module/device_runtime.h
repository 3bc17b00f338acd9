#ifndef TK_CLIENT_CUDA_DRIVER_MODULE_DEVICE_RUNTIME_H
#define TK_CLIENT_CUDA_DRIVER_MODULE_DEVICE_RUNTIME_H

#include "base/bytes.h"

/* CUDA C++ that is linked in the place of NVIDIA's libcudadevrt.a. */
extern const char tk_device_runtime_source[];

/* Whether PTX calls a function that this source defines. */
bool tk_calls_device_runtime(tk_view ptx);

#endif
