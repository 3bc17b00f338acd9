/* A stand-in for NVIDIA's management library, which knows the GPUs "GPU-0" and "MIG-1". */
#ifndef TK_TESTS_FAKE_NVML_H
#define TK_TESTS_FAKE_NVML_H

#include <stdbool.h>

typedef struct fake_gpu {
    unsigned long long free_memory;
    unsigned pid; /* of the one program on it, or 0 */
    unsigned long long pid_memory;
    bool lost;
    unsigned busy_percent;
} fake_gpu;

__attribute__((visibility("default"))) fake_gpu *fake_nvml_gpus(void);

#endif
