// Threads, streams and host functions with no race between them. With an argument, there is one.
#include <cstdio>
#include <cstdlib>
#include <thread>

__global__ void increment(int *value) { ++*value; }

struct Task {
    int *pinned, total = 0;
    void run()
    {
        int *cell, zero = 0;
        cudaStream_t stream;
        cudaStreamCreate(&stream);
        cudaMalloc(&cell, sizeof zero);
        cudaMallocHost(&pinned, sizeof zero);
        cudaMemcpy(cell, &zero, sizeof zero, cudaMemcpyHostToDevice);
        for (int i = 0; i < 20; i++) {
            increment<<<1, 1, 0, stream>>>(cell);
            cudaMemcpyAsync(pinned, cell, sizeof zero, cudaMemcpyDeviceToHost, stream);
            cudaLaunchHostFunc(stream, [](void *task) {
                static_cast<Task *>(task)->total += *static_cast<Task *>(task)->pinned;
            }, this);
            cudaStreamSynchronize(stream);
            total += *pinned;
        }
        cudaFreeHost(pinned);
        cudaFree(cell);
        cudaStreamDestroy(stream);
    }
};

int contended;

// A server on this node lets kernels use pinned memory.
static int in_pinned_memory()
{
    int *pinned;
    cudaMallocHost(&pinned, sizeof *pinned);
    *pinned = 6;
    increment<<<1, 1>>>(pinned);
    cudaDeviceSynchronize();
    return *pinned;
}

int main(int count, char **)
{
    if (!getenv("TELEKERN_CARRIER") && in_pinned_memory() != 7)
        return 3;
    Task tasks[3];
    std::thread threads[3];
    for (int i = 0; i < 3; i++) {
        threads[i] = std::thread([&, i] {
            if (count > 1)
                contended++;
            tasks[i].run();
        });
    }
    for (std::thread &thread : threads)
        thread.join();
    printf("%d %d %d\n", tasks[0].total, tasks[1].total, tasks[2].total);
}
