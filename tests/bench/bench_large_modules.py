"""
CuPy's first sum and first sort, each of which loads a module of over 20 MB of PTX. Cold is with the
server's cache and CuPy's own empty. The CPU time is that of the program and all of the server.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from drop_in import CLIENTS_PYTHON  # noqa: E402
from harness import Daemon, Telekern, clean_environment  # noqa: E402

RUNS = 3
TARGETS = {"cold": 2.0, "cached": 0.3}

SCRIPT = """
import json, os, sys, time
from pathlib import Path
import cupy as cp, numpy as np

def cpu_time(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    children = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(cpu_time, " ".join(children).split()))

def clocks():
    return np.array([time.perf_counter(), time.process_time() + cpu_time(sys.argv[1])])

host = np.random.default_rng(1).random(100_000, np.float32)
x = cp.asarray(host)
times = {}
for name in "sum", "sort":
    start = clocks()
    result = getattr(cp, name)(x).get()
    times[name] = list(clocks() - start)
    np.testing.assert_allclose(result, getattr(np, name)(host), rtol=1e-4)
print(json.dumps(times))
"""


def measure(carrier):
    """The times of a cold run and of the next."""
    with tempfile.TemporaryDirectory(prefix="tk-") as folder:
        environment = clean_environment(TELEKERN_CPU_STRICT=None, OPENBLAS_NUM_THREADS=1)
        server = Daemon(Path(folder, "state"), environment=environment)
        cli = Telekern(folder, environment).using(
            TELEKERN_SERVER=server.connect, TELEKERN_CARRIER=carrier, CUPY_CACHE_DIR=folder
        )
        words = "exec", "--device", "cpu", "--", CLIENTS_PYTHON, "-c", SCRIPT, server.process.pid
        try:
            return {state: json.loads(cli(*words).out) for state in TARGETS}
        finally:
            server.stop()


def main():
    if not any(CLIENTS_PYTHON.parents[1].glob("lib/*/site-packages/cupy")):
        sys.exit(f"{CLIENTS_PYTHON} has no CuPy: deploy/bootstrap test installs it")
    print(f"Median of {RUNS}, in seconds, with {os.cpu_count()} cores")
    print(f"{'':<34}{'elapsed':>8}{'CPU':>8}{'target':>8}")
    for carrier, title in ("auto", "shared memory"), ("stream", "stream"):
        runs = [measure(carrier) for _ in range(RUNS)]
        for state, target in TARGETS.items():
            for name in "sum", "sort":
                elapsed, cpu = map(median, zip(*(run[state][name] for run in runs), strict=True))
                row = f"{name}, {state}, {title}"
                print(f"{row:<34}{elapsed:>8.2f}{cpu:>8.2f}{target:>8.1f}", flush=True)


if __name__ == "__main__":
    main()
