// Built once as a library and once as the program, each with its own copy of the static runtime.
#include <cstdio>

extern "C" void fail_in_library();
extern "C" void end_by_failing();
extern "C" void ask_in_library(int *error);

#ifdef LIBRARY
void fail_in_library()
{
    void *memory;
    printf("%d ", cudaMalloc(&memory, ~0ull / 2));
}

// Its call becomes a jump.
void end_by_failing()
{
    cudaSetDevice(-1);
}

void ask_in_library(int *error)
{
    *error = cudaGetLastError();
}
#else
int main()
{
    int first, second;
    fail_in_library();
    printf("%d ", cudaPeekAtLastError());
    cudaSetDevice(-1);
    ask_in_library(&first);
    ask_in_library(&second);
    printf("%d %d %d\n", first, second, cudaGetLastError());

    end_by_failing();
    printf("%d ", cudaPeekAtLastError());
    ask_in_library(&first);
    void (*volatile by_pointer)() = end_by_failing;
    by_pointer();
    ask_in_library(&second);
    printf("%d %d\n", first, second);
}
#endif
