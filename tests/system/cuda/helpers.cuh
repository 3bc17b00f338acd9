// What the cases of several programs use.
#include <cuda.h>
#include <unistd.h>

#include <atomic>

#include "cases.cuh"

// Names both codes if they differ. The two APIs share their numbers.
#define RETURNS(code, call)                                                                  \
    do {                                                                                     \
        int got = (call);                                                                    \
        if (got != (int)(code)) {                                                            \
            fprintf(stderr, "%s:%d: %s is %d, not %s\n", __FILE__, __LINE__, #call, got, #code); \
            exit(3);                                                                         \
        }                                                                                    \
    } while (0)

#define INVALID(call) RETURNS(cudaErrorInvalidValue, call)

// Not commutative, so the result shows the order.
__global__ void step(int *value, int digit) { *value = *value * 10 + digit; }

inline int *cell(int value = 0)
{
    int *made;
    OK(cudaMalloc(&made, sizeof value));
    OK(cudaMemcpy(made, &value, sizeof value, cudaMemcpyHostToDevice));
    return made;
}

inline int fetch(const int *from)
{
    int value;
    OK(cudaMemcpy(&value, from, sizeof value, cudaMemcpyDefault));
    return value;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamDefault)
{
    cudaStream_t made;
    OK(cudaStreamCreateWithFlags(&made, flags));
    return made;
}

// Holds a stream up until it is opened.
struct Gate {
    std::atomic<bool> is_open{false};
    explicit Gate(cudaStream_t stream)
    {
        OK(cudaLaunchHostFunc(stream, [](void *gate) {
            while (!static_cast<Gate *>(gate)->is_open)
                usleep(100);
        }, this));
    }
};

// Makes it current.
inline CUcontext new_context(unsigned flags = 0)
{
    CUcontext made;
    OK(cuInit(0));
    OK(cuCtxCreate_v4(&made, nullptr, flags, 0));
    return made;
}
