"""The CPU time of NVRTC, nvJitLink and ptxas, alone and under `telekern exec`."""

import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from drop_in import PROGRAMS, TOOLKIT, TOOLKIT_LIBRARIES  # noqa: E402
from harness import BUILD  # noqa: E402

ROUNDS = 3
SOURCE = "".join(
    f"__global__ void k{i}(double *x) {{ *x = pow(sin(*x), {i}.5) + lgamma(*x); }}\n"
    for i in range(20)
)
LINK = [sys.executable, PROGRAMS / "compilers.py", TOOLKIT_LIBRARIES, "out", "-arch=sm_80"]
COMMANDS = {
    "NVRTC, then nvJitLink": [*LINK, "CUBIN:kernels.cu"],
    "the same with LTO": [*LINK, "-lto", "LTOIR:kernels.cu"],
    "ptxas": [TOOLKIT / "bin/ptxas", "-arch=sm_80", "kernels.ptx"],
}


def seconds(command, folder):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run(command, cwd=folder, check=True)
    return used() - before


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "kernels.cu").write_text(SOURCE)
    seconds([TOOLKIT / "bin/nvcc", "-ptx", "kernels.cu"], folder)
    for name, command in COMMANDS.items():
        alone, under = (
            statistics.median(seconds([*start, *command], folder) for _ in range(ROUNDS))
            for start in ([], [BUILD / "bin/telekern", "exec", "--"])
        )
        print(f"{name:24} {alone:.2f} s alone, {under:.2f} s under exec, {under / alone:.2f}×")
