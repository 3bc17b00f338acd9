"""Prints what the runtime says through cuda.bindings. The argument says when to call drop_in()."""

import sys

if sys.argv[1:] == ["before"]:
    import telekern

    telekern.drop_in()

import numpy as np
from cuda.bindings import driver, runtime

if sys.argv[1:] == ["after"]:
    import telekern

    telekern.drop_in()


def checked(results):
    assert not results[0], results[0]
    return results[1] if results[1:] else None


cell = checked(runtime.cudaMalloc(4))
checked(runtime.cudaMemset(cell, 7, 4))
host = np.zeros(4, np.uint8)
checked(runtime.cudaMemcpy(host.ctypes.data, cell, 4, runtime.cudaMemcpyKind.cudaMemcpyDefault))
properties = checked(runtime.cudaGetDeviceProperties(0))
name = checked(driver.cuDeviceGetName(256, 0))
legacy = checked(runtime.cudaStreamGetId(runtime.cudaStreamLegacy))
print(
    host.tolist(),
    name.startswith(properties.name + b"\0"),
    properties.warpSize,
    checked(runtime.cudaStreamGetId(0)) == legacy,
)
