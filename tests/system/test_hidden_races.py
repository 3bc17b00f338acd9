"""Races that published kernels have, and that a GPU's timing hides."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

# No barrier keeps the second sum from overwriting the first while other warps have yet to read it.
TWO_SUMS = """
__device__ {inlining} int block_sum(int value)
{{
    {partials};
    for (int step = 16; step > 0; step /= 2)
        value += __shfl_xor_sync(~0u, value, step);
    if (threadIdx.x % 32 == 0)
        partials[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        for (int i = 1; i < blockDim.x / 32; i++)
            partials[0] += partials[i];
    __syncthreads();
    return partials[0];
}}

__global__ void spread(const int *in, int *out, int rounds)
{{
    int value = in[threadIdx.x];
    for (int round = 0; round < rounds; round++) {{
        int mean = block_sum(value) / blockDim.x;
        value = block_sum(abs(value - mean)) % 1000 + value;
    }}
    out[threadIdx.x] = value;
}}
"""
STATIC = "__shared__ int partials[32]"


def spread(values, rounds):
    for _ in range(rounds):
        values = np.abs(values - values.sum() // len(values)).sum() % 1000 + values
    return values


@pytest.mark.parametrize(
    ("inlining", "partials"),
    [("", STATIC), ("__noinline__", STATIC), ("", "extern __shared__ int partials[]")],
)
def test_all_warps_read_a_sum_before_the_next_overwrites_it(cpu_codes, inlining, partials):
    source = TWO_SUMS.format(inlining=inlining, partials=partials)
    values = np.random.default_rng(1).integers(0, 500, 128, dtype="i4")
    for code, launch in cpu_codes.items():
        result = launch("sums.cu", source, "--block 128 --shared 128", values, 0 * values, 3)
        assert_array_equal(result.arrays[1], spread(values, 3), code)


def test_the_checker_still_reports_it(on_cpu):
    source = on_cpu.write("sums.cu", TWO_SUMS.format(inlining="", partials=STATIC))
    values = np.arange(128, dtype="i4")
    result = on_cpu.launch(source, "--block 128 --check", values, 0 * values, 1, status=1)
    assert "Race on a __shared__ write" in result.err
