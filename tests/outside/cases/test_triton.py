"""Triton's own tests need PyTorch. These try its usual kinds of kernel against NumPy."""

import ctypes
import math

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

FLOATS = [np.float32, np.float16, ml_dtypes.bfloat16]

cuda = ctypes.CDLL("libcuda.so.1")
random = np.random.default_rng(1)


class OnDevice:
    """All that Triton asks of a tensor."""

    def __init__(self, array):
        triton.runtime.driver.active.get_current_stream(0)  # which makes a context
        self.host, self.dtype = np.ascontiguousarray(array).copy(), array.dtype.name
        self.address, self.size = ctypes.c_void_p(), ctypes.c_size_t(array.nbytes)
        self.start = ctypes.c_void_p(self.host.ctypes.data)
        assert cuda.cuMemAlloc_v2(ctypes.byref(self.address), self.size) == 0
        assert cuda.cuMemcpyHtoD_v2(self.address, self.start, self.size) == 0

    def data_ptr(self):
        return self.address.value

    def get(self):
        assert cuda.cuMemcpyDtoH_v2(self.start, self.address, self.size) == 0
        return self.host


def launch(kernel, grid, *arguments, **constants):
    """Returns the last array among the arguments, as the kernel left it."""
    moved = [OnDevice(it) if isinstance(it, np.ndarray) else it for it in arguments]
    kernel[grid](*moved, **constants)
    return [it for it in moved if isinstance(it, OnDevice)][-1].get()


def normal(*shape, dtype=np.float32):
    return random.standard_normal(shape).astype(dtype)


def assert_close(got, expected, dtype=np.float32):
    """To within a few roundings of the largest value."""
    limit = 8 * float(ml_dtypes.finfo(dtype).eps) * np.abs(expected).max()
    np.testing.assert_allclose(got.astype(np.float64), expected, rtol=0, atol=limit)


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@pytest.mark.parametrize("dtype", [*FLOATS, np.float64, np.int8, np.int64])
def test_vector_add(dtype):
    x, y = ((20 * normal(5000)).astype(dtype) for _ in range(2))
    assert (launch(add, (5,), x, y, np.zeros_like(x), 5000, BLOCK=1024) == x + y).all()


@triton.jit
def softmax(x, out, n, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, column < n, -float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), column < n)


def softmax_of(x):
    powers = np.exp(x.astype(np.float64))
    return powers / powers.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax(dtype):
    x = normal(9, 781, dtype=dtype)
    assert_close(launch(softmax, (9,), x, np.zeros_like(x), 781, BLOCK=1024), softmax_of(x), dtype)


@triton.jit
def matmul(a, b, c, m, n, k, TILE: tl.constexpr, PRECISION: tl.constexpr):
    inner = tl.arange(0, TILE)
    row = (tl.program_id(0) * TILE + inner)[:, None]
    column = (tl.program_id(1) * TILE + inner)[None, :]
    total = tl.zeros((TILE, TILE), c.dtype.element_ty)
    for start in range(0, k, TILE):
        across, down = (start + inner)[None, :], (start + inner)[:, None]
        left = tl.load(a + row * k + across, (row < m) & (across < k), 0)
        right = tl.load(b + down * n + column, (down < k) & (column < n), 0)
        total = tl.dot(left, right, total, PRECISION, out_dtype=c.dtype.element_ty)
    tl.store(c + row * n + column, total, (row < m) & (column < n))


@pytest.mark.parametrize("shape", [(64, 96, 128), (45, 70, 51)])
@pytest.mark.parametrize(
    ("dtype", "result", "precision"),
    [
        (np.float16, np.float32, "ieee"),
        (np.float16, np.float16, "ieee"),
        (ml_dtypes.bfloat16, np.float32, "ieee"),
        (np.float32, np.float32, "ieee"),
        (np.float32, np.float32, "tf32"),
        (np.float32, np.float32, "tf32x3"),
        (np.float64, np.float64, "ieee"),
        (np.int8, np.int32, "ieee"),
    ],
)
def test_matmul(dtype, result, precision, shape):
    """Small integers, whose products and sums are exact in every one of these types."""
    m, n, k = shape
    a, b = (random.integers(-3, 4, size).astype(dtype) for size in [(m, k), (k, n)])
    grid = triton.cdiv(m, 32), triton.cdiv(n, 32)
    got = launch(matmul, grid, a, b, np.zeros((m, n), result), *shape, TILE=32, PRECISION=precision)
    assert (got == a.astype(np.int64) @ b.astype(np.int64)).all()


@triton.jit
def attention(q, k, v, out, n, WIDTH: tl.constexpr, TILE: tl.constexpr):
    tile = tl.arange(0, TILE)[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    mine = tl.program_id(0) * TILE * WIDTH + tile
    queries = tl.load(q + mine)
    top = tl.full((TILE,), -float("inf"), tl.float32)
    weight, total = tl.zeros((TILE,), tl.float32), tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, n * WIDTH, TILE * WIDTH):
        scores = tl.dot(queries, tl.trans(tl.load(k + start + tile))) / 8
        higher = tl.maximum(top, tl.max(scores, 1))
        powers, scale = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        weight = weight * scale + tl.sum(powers, 1)
        total = tl.dot(powers.to(tl.float16), tl.load(v + start + tile), total * scale[:, None])
        top = higher
    tl.store(out + mine, total / weight[:, None])


def test_attention():
    q, k, v = (normal(128, 64, dtype=np.float16) for _ in range(3))
    got = launch(attention, (4,), q, k, v, np.zeros_like(q), 128, WIDTH=64, TILE=32)
    assert_close(got, softmax_of(q.astype(float) @ k.T / 8) @ v, np.float16)


@triton.jit
def scatter(values, bins, out, OPERATION: tl.constexpr):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    OPERATION(out + tl.load(bins + at), tl.load(values + at))


@pytest.mark.parametrize(
    ("name", "reference", "dtype"),
    [
        *[("add", np.add, dtype) for dtype in [*FLOATS, np.float64, np.int32, np.int64]],
        ("max", np.maximum, np.float32),
        ("min", np.minimum, np.int64),
        ("xor", np.bitwise_xor, np.int32),
    ],
)
def test_atomics(name, reference, dtype):
    values, bins = random.integers(-3, 4, 512).astype(dtype), random.integers(0, 16, 512)
    expected, operation = np.zeros(16, dtype), getattr(tl, f"atomic_{name}")
    reference.at(expected, bins, values)
    got = launch(scatter, (4,), values, bins, np.zeros(16, dtype), OPERATION=operation)
    assert (got == expected).all()


@triton.jit
def add_under_lock(lock, out):
    at = tl.arange(0, 128)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(out + at, tl.load(out + at) + at)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_lock():
    got = launch(add_under_lock, (20,), np.zeros(1, np.int32), np.zeros(128, np.int32))
    assert (got == 20 * np.arange(128)).all()


@triton.jit
def larger(a, b):
    return tl.maximum(a, b)


@triton.jit
def along_axis(x, out, KIND: tl.constexpr, AXIS: tl.constexpr):
    at = tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tile = tl.load(x + at)
    if KIND == "cumsum":
        tile = tl.cumsum(tile, AXIS)
    elif KIND == "backwards":
        tile = tl.cumsum(tile, AXIS, reverse=True)
    elif KIND == "maximum":
        tile = tl.associative_scan(tile, AXIS, larger)
    elif KIND == "argmax":
        tile = tl.broadcast_to(tl.argmax(tile, AXIS, keep_dims=True), tile.shape)
    else:
        tile = tl.sort(tile)
    tl.store(out + at, tile)


ALONG_AXIS = {
    "cumsum": np.cumsum,
    "backwards": lambda x, axis: np.flip(np.cumsum(np.flip(x, axis), axis), axis),
    "maximum": np.maximum.accumulate,
    "argmax": lambda x, axis: np.argmax(x, axis, keepdims=True),
    "sort": lambda x, axis: np.sort(x),
}


@pytest.mark.parametrize(("dtype", "axis"), [(np.int32, 0), (np.float32, 1), (np.float16, 1)])
@pytest.mark.parametrize("kind", ALONG_AXIS)
def test_scans_and_sorts(kind, dtype, axis):
    x = random.integers(-20, 20, (16, 64)).astype(dtype)
    got = launch(along_axis, (1,), x, np.zeros_like(x), KIND=kind, AXIS=axis)
    assert (got == ALONG_AXIS[kind](x, axis)).all()


@triton.jit
def histogram(x, out):
    tl.store(out + tl.arange(0, 32), tl.histogram(tl.load(x + tl.arange(0, 1024)), 32))


def test_histogram():
    x = random.integers(0, 32, 1024, np.int32)
    assert (launch(histogram, (1,), x, np.zeros(32, np.int32)) == np.bincount(x)).all()


@triton.jit
def tanh(x):
    return libdevice.tanh(x)


@triton.jit
def each(x, out, FUNCTION: tl.constexpr):
    at = tl.arange(0, 256)
    tl.store(out + at, FUNCTION(tl.load(x + at)))


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (tl.log, np.log),
        (tl.sin, np.sin),
        (tl.rsqrt, lambda x: x**-0.5),
        (tl.erf, np.vectorize(math.erf)),
        (tanh, np.tanh),
    ],
    ids=["log", "sin", "rsqrt", "erf", "tanh"],
)
def test_functions(function, reference):
    x = np.linspace(0.1, 5, 256, dtype=np.float32)
    assert_close(
        launch(each, (1,), x, np.zeros_like(x), FUNCTION=function), reference(x.astype(float))
    )


@triton.jit
def convert(x, out):
    at = tl.arange(0, 256)
    tl.store(out + at, tl.load(x + at).to(out.dtype.element_ty))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int16, np.float64])
def test_conversions(dtype):
    x = 100 * normal(256)
    there = launch(convert, (1,), x, np.zeros(256, dtype))
    assert (there == x.astype(dtype)).all()
    assert (launch(convert, (1,), there, np.zeros_like(x)) == there.astype(np.float32)).all()


@triton.jit
def checked(x):
    value = tl.load(x)
    tl.device_print("value", value)
    tl.device_assert(value > 0, "must be positive")


def test_printing(capfd):
    launch(checked, (1,), np.array([17], np.int32), debug=True, num_warps=1)
    assert cuda.cuCtxSynchronize() == 0
    ctypes.CDLL(None).fflush(None)
    assert "value: 17" in capfd.readouterr().out
