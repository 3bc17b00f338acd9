"""
A kernel in Python, for the debugger and the checker: python_lines.py numba|triton.
It adds each number on standard input to that element of four, and prints their sum.
"""

import ctypes
import sys

import numpy as np


def numba():
    from numba import cuda

    @cuda.jit(debug=True, opt=False)
    def add(values, index):
        twice = 2 * index
        cuda.atomic.add(values, index, twice // 2)  # numba's line

    values = cuda.to_device(np.zeros(4, np.int64))

    def launch(index):
        add[1, 1](values, index)
        return values.copy_to_host().sum()

    return launch


def triton():
    import triton
    import triton.language as tl

    @triton.jit(do_not_specialize=["index"])
    def add(values, index):
        tl.atomic_add(values + index, index)  # triton's line

    triton.runtime.driver.active.get_current_stream(0)  # which makes a context
    driver, address, seen = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), (ctypes.c_int * 4)()
    driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(16))
    driver.cuMemsetD32_v2(address, 0, ctypes.c_size_t(4))

    class Values:
        dtype = "int32"

        def data_ptr(self):
            return address.value

    def launch(index):
        add[(1,)](Values(), index)
        assert driver.cuMemcpyDtoH_v2(seen, address, ctypes.c_size_t(16)) == 0
        return sum(seen)

    return launch


launch = {"numba": numba, "triton": triton}[sys.argv[1]]()
for line in sys.stdin:
    print(launch(int(line)), flush=True)
