"""cuda.core's wheel holds no tests. These take a kernel through each of its kinds of code."""

import ctypes

import numpy as np
import pytest
from cuda.core import (
    Device,
    LaunchConfig,
    Linker,
    LinkerOptions,
    ObjectCode,
    Program,
    ProgramOptions,
    launch,
)

KERNEL = """
__device__ float scale(float value);
extern "C" __global__ void apply(float *x) { x[threadIdx.x] = scale(x[threadIdx.x]); }
"""
FUNCTION = "__device__ float scale(float value) { return 3 * value; }"
TEMPLATE = "template <class T> __global__ void apply(T *x) { x[threadIdx.x] *= 3; }"


@pytest.fixture
def device():
    device = Device()
    device.set_current()
    return device


def compile_to(kind, source, device, names=(), **options):
    options = ProgramOptions(arch=f"sm_{device.arch}", **options)
    return Program(source, "c++", options).compile(kind, name_expressions=names)


def assert_triples(code, device, name="apply"):
    values, stream = np.arange(64, dtype=np.float32), device.create_stream()
    memory = device.allocate(values.nbytes, stream=stream)
    driver, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_size_t(values.nbytes)
    there, here = ctypes.c_void_p(int(memory.handle)), ctypes.c_void_p(values.ctypes.data)
    stream.sync()
    assert driver.cuMemcpyHtoD_v2(there, here, size) == 0
    launch(stream, LaunchConfig(grid=1, block=64), code.get_kernel(name), memory)
    stream.sync()
    assert driver.cuMemcpyDtoH_v2(here, there, size) == 0
    assert (values == 3 * np.arange(64)).all()


@pytest.mark.parametrize("options", [{}, {"debug": True}, {"lineinfo": True}], ids=str)
def test_program(device, options):
    code = compile_to("cubin", TEMPLATE, device, ["apply<float>"], **options)
    assert_triples(code, device, "apply<float>")


def test_program_of_ptx(device):
    ptx = compile_to("ptx", KERNEL + FUNCTION, device).code.decode()
    options = ProgramOptions(arch=f"sm_{device.arch}")
    assert_triples(Program(ptx, "ptx", options).compile("cubin"), device)


@pytest.mark.parametrize("second", ["ptx", "cubin", "ltoir"])
@pytest.mark.parametrize("first", ["ptx", "cubin", "ltoir"])
def test_linker(device, first, second):
    def unit(kind, source):
        lto = {"link_time_optimization": True} if kind == "ltoir" else {}
        return compile_to(kind, source, device, relocatable_device_code=True, **lto)

    lto = "ltoir" in (first, second) or None
    options = LinkerOptions(arch=f"sm_{device.arch}", link_time_optimization=lto)
    linker = Linker(unit(first, KERNEL), unit(second, FUNCTION), options=options)
    assert_triples(linker.link("cubin"), device)


@pytest.mark.parametrize("kind", ["ptx", "cubin"])
def test_object_code_from_a_file(device, kind, tmp_path):
    path = tmp_path / f"apply.{kind}"
    path.write_bytes(compile_to(kind, KERNEL + FUNCTION, device).code)
    assert_triples(getattr(ObjectCode, f"from_{kind}")(str(path)), device)
