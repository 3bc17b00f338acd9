// Built once as a library and once as the program, each with its own copy of the static runtime.
#include <cstdio>

extern "C" void fail_in_library();
extern "C" void ask_in_library(int *error);

#ifdef LIBRARY
void fail_in_library()
{
    void *memory;
    printf("%d ", cudaMalloc(&memory, ~0ull / 2));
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
}
#endif
