"""Installations that stand on their own, outside the checkout."""

import os
import shlex
import subprocess
from contextlib import contextmanager

from drop_in import LIBRARIES, nvcc
from harness import BUILD, ROOT, clean_environment, lacking

SAXPY = "-n 4 -- 4 2.5 iota:f32:4 out:-:f32:4"
PYTHON_SAXPY = """
import telekern
with telekern.connect() as session:
    x = session.to_device([1, 2], "f4")
    session.compile("__global__ void k(float *x) { x[threadIdx.x] *= 3; }")["k"][1, 2](x)
    print(x.numpy().tolist())
"""


def run(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, **options)
    assert done.returncode == 0, f"{command}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


class Shell:
    """A user's bash in `folder`, from which the build's programs and libraries are hidden."""

    def __init__(self, folder, **variables):
        self.folder = folder
        self.environment = clean_environment(
            PATH="/usr/bin:/bin", TELEKERN_HOME=folder / "home", **variables
        )
        self.namespace = ["unshare", "--mount"] + (["--map-root-user"] if os.getuid() else [])

    def __call__(self, script):
        hidden = [BUILD / "bin", BUILD / "lib", ROOT / "client", ROOT / "base"]
        hide = "".join(f"mount -t tmpfs none {shlex.quote(str(path))}\n" for path in hidden)
        command = [*self.namespace, "bash", "-euc", hide + script]
        return run(*command, cwd=self.folder, env=self.environment)


@contextmanager
def shell_for(folder, prefix):
    """With `prefix`, which is $P, on PATH. Stops its private server afterwards."""
    shell = Shell(folder, P=prefix)
    if subprocess.run([*shell.namespace, "true"], capture_output=True).returncode != 0:
        lacking("hiding the build takes a mount namespace, which this user may not make")
    shell.environment["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
    try:
        yield shell
    finally:
        shell("telekern server stop")


def assert_runs_kernels(shell):
    example = '"$P"/share/doc/telekern/examples/saxpy.cu'
    assert shell(f"telekern run {example} {SAXPY}") == "0 2.5 5 7.5\n"
    assert_python_runs(shell, 'PYTHONPATH="$P"/lib/python3/dist-packages python3')
    if LIBRARIES.exists():
        assert_drop_in_runs(shell, "telekern", 'PYTHONPATH="$P"/lib/python3/dist-packages python3')


def assert_drop_in_runs(shell, cli, python):
    program = shlex.quote(str(nvcc("caller.cu", "-DWHOLE -cudart static")))
    assert shell(f"{cli} exec -- {program}") == "cudaSuccess 42\n"
    assert shell(f"{cli} exec -- nvidia-smi -L").startswith("GPU 0: ")
    script = "import ctypes, telekern; telekern.drop_in(); ctypes.CDLL('libcudart.so.12')"
    assert shell(f"{python} -c {shlex.quote(script)}") == ""


def assert_python_runs(shell, python):
    assert shell(f"{python} -c {shlex.quote(PYTHON_SAXPY)}") == "[3.0, 6.0]\n"
