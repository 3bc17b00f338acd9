"""Code that reaches the drop-in as a cubin: built so, or compiled by the program as it runs."""

import shutil
import subprocess
import sys

import pytest
from drop_in import (
    CLIENTS_PYTHON,
    LIBRARIES,
    PROGRAMS,
    TOOLKIT,
    TOOLKIT_LIBRARIES,
    natively,
    needs_drop_in,
    nvcc,
    with_both_apis,
)
from gpu_host import first_gpu

pytestmark = needs_drop_in

ONLY_CUBIN = "-gencode arch=compute_80,code=sm_80"


def load(cli, cubin, status=0):
    return cli("exec", "--", with_both_apis("load_module.cu"), cubin, status=status)


@pytest.mark.parametrize("flag", ["-lineinfo", "-G"])
def test_relocatable_cubins_that_hold_ptx(on_cpu, flag):
    program = nvcc("caller.cu callee.cu", f"-rdc=true {flag} {ONLY_CUBIN}")
    assert on_cpu("exec", "--", program).out == "cudaSuccess 42\n"


def test_linked_cubin_that_holds_ptx(on_cpu):
    flags = "-rdc=true -cubin -lineinfo -arch=sm_80"
    for name in "caller", "callee":
        (on_cpu.folder / f"{name}.cubin").symlink_to(nvcc(f"{name}.cu", flags))
    link = [TOOLKIT / "bin/nvlink", "-arch=sm_80", "caller.cubin", "callee.cubin", "-o", "linked"]
    subprocess.run(link, cwd=on_cpu.folder, check=True)
    assert load(on_cpu, "linked").out == "42\n"


@pytest.mark.parametrize("flags", ["", f"-lineinfo {ONLY_CUBIN}"])
def test_grid_barrier_comes_from_our_device_runtime(on_cpu, flags):
    result = on_cpu("exec", "--", nvcc("grid_barrier.cu", f"-rdc=true {flags}"))
    assert (result.out, result.err) == ("cudaSuccess 42\n", "")


def test_cubin_from_another_run_is_traced_to_a_cache(on_cpu):
    result = load(on_cpu, nvcc("caller.cu", "-DWHOLE -cubin -arch=sm_80"), status=1)
    assert "made without Telekern" in result.err and "empty that cache" in result.err


@pytest.mark.parametrize("binding", ["", "-Xcompiler -fno-plt -Xlinker --disable-new-dtags"])
@pytest.mark.parametrize("case", ["compiled", "compiled_and_linked"])
def test_program_that_is_linked_with_the_compilers(on_device, binding, case):
    flags = f"-cudart none -L'{LIBRARIES}' -lcuda -Xlinker --allow-shlib-undefined {binding}"
    flags += f" -L{TOOLKIT_LIBRARIES} -l:libnvrtc.so.13 -l:libnvJitLink.so.13"
    program = nvcc("nvrtc_cubin.cpp", f"{flags} -Xlinker -rpath,{TOOLKIT_LIBRARIES}")
    result = on_device("exec", "--", "sh", "-c", '"$0" "$1"; exit', program, case)
    assert result.out == "passed\n"


def link(cli, words, folders=TOOLKIT_LIBRARIES, arch="sm_80", under_exec=True):
    """Returns the cubin that compilers.py makes of these words."""
    for name in "caller.cu", "callee.cu":
        shutil.copy(PROGRAMS / name, cli.folder)
    script = [PROGRAMS / "compilers.py", folders, "linked.cubin", f"-arch={arch}", *words.split()]
    if under_exec:
        cli("exec", "--", sys.executable, *script)
    else:
        cli(*script, program=sys.executable)
    return cli.folder / "linked.cubin"


@pytest.mark.parametrize(
    "words",
    [
        "PTX:caller.cu CUBIN:callee.cu",
        "-lto LTOIR:caller.cu LTOIR:callee.cu",
        "-lto LTOIR:caller.cu PTX:callee.cu",
        "-lto CUBIN:caller.cu LTOIR:callee.cu",
    ],
)
def test_link_of_nvrtcs_results(on_cpu, words):
    assert load(on_cpu, link(on_cpu, words)).out == "42\n"


@pytest.mark.parametrize(
    ("name", "flags", "caller"),
    [
        ("callee.fatbin", "-fatbin", "PTX:caller.cu"),
        ("callee.o", f"-cudart none -c -lineinfo {ONLY_CUBIN}", "PTX:caller.cu"),
        ("callee.a", "-lib", "PTX:caller.cu"),
        ("callee.a", "-lib -gencode arch=compute_80,code=lto_80", "-lto LTOIR:caller.cu"),
    ],
)
def test_link_of_nvccs_files(on_cpu, name, flags, caller):
    shutil.copy(nvcc("callee.cu", f"-rdc=true {flags}"), on_cpu.folder / name)
    assert load(on_cpu, link(on_cpu, f"{caller} {name}")).out == "42\n"


def test_link_names_the_input_that_holds_no_ptx(on_cpu):
    shutil.copy(nvcc("callee.cu", "-rdc=true -cubin -arch=sm_80"), on_cpu.folder / "bare.cubin")
    result = load(on_cpu, link(on_cpu, "PTX:caller.cu bare.cubin"), status=1)
    assert "linked from bare.cubin, which holds no PTX" in result.err


@pytest.mark.parametrize("words", ["CUBIN:{}", "-lto LTOIR:{}"])
def test_source_lines_survive(on_cpu, words):
    """The two arrays have sections that claim more room than the file has."""
    (on_cpu.folder / "stray.cu").write_text(
        "__shared__ volatile int near[8192]; __device__ int far[8192];\n"
        'extern "C" __global__ void answer(int *out, char at, double) { near[at] = far[at];\n'
        "    out[3] = 1; }\n"
    )
    cubin = link(on_cpu, f"-lineinfo {words.format('stray.cu')}")
    result = on_cpu("exec", "--check", "--", with_both_apis("load_module.cu"), cubin, status=1)
    assert "stray.cu:3" in result.err


def test_two_copies_of_the_compilers_in_one_process(on_cpu):
    """A handle of one copy means nothing to the other."""
    others = sorted(CLIENTS_PYTHON.parents[1].glob("lib/*/site-packages/nvidia/cu13/lib"))
    if not others:
        pytest.skip(f"{CLIENTS_PYTHON} has no NVRTC of its own: see docs/clients.md")
    for folders in f"{TOOLKIT_LIBRARIES}:{others[0]}", f"{others[0]}:{TOOLKIT_LIBRARIES}":
        cubin = link(on_cpu, "-lto CUBIN:caller.cu LTOIR:callee.cu", folders)
        assert load(on_cpu, cubin).out == "42\n"


def sections_of(cubin):
    listing = ["readelf", "--wide", "--sections", "--hex-dump=.text.answer", cubin]
    return subprocess.run(listing, capture_output=True, text=True).stdout.split("\n", 1)[1]


@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_nvidias_linker_makes_the_same_code(on_cpu, arch):
    """For sm_120, nvJitLink 13.0 crashes on an input with one section more than it expects."""
    words = "CUBIN:caller.cu CUBIN:callee.cu"
    plain = sections_of(link(on_cpu, words, arch=arch, under_exec=False))
    assert ".text.answer" in plain and sections_of(link(on_cpu, words, arch=arch)) == plain
    assert load(on_cpu, "linked.cubin").out == "42\n"


def test_nvidias_driver_loads_a_cubin_with_attached_ptx(on_gpu):
    cubin = link(on_gpu, "CUBIN:caller.cu CUBIN:callee.cu", arch=first_gpu(on_gpu)["arch"])
    assert b".visible .entry answer" in cubin.read_bytes()
    assert natively(on_gpu, with_both_apis("load_module.cu"), cubin).out == "42\n"
    assert load(on_gpu, cubin).out == "42\n"


def test_gpu_gets_the_cubin_and_not_its_ptx(start_gpu_node):
    """The stand-in runs no code, but holds the launch against the cubin."""
    cli = start_gpu_node().admin
    assert load(cli, link(cli, "CUBIN:caller.cu CUBIN:callee.cu", arch="sm_90")).err == ""
    assert load(cli, link(cli, "CUBIN:caller.cu CUBIN:callee.cu", arch="sm_80"), status=1).err


@pytest.mark.parametrize(
    ("words", "output"),
    [
        (["-arch", "sm_80", "a b.ptx"], "elf.o"),
        (["--gpu-name=sm_80", "--output-file=c d", "a b.ptx"], "c d"),
        (["-optf", "options"], "a b.ptx"),
    ],
)
def test_ptxas_by_any_path(on_cpu, words, output):
    shutil.copy(nvcc("caller.cu", "-DWHOLE -ptx"), on_cpu.folder / "a b.ptx")
    (on_cpu.folder / "options").write_text('-arch=sm_80\n"a b.ptx" -o "a b.ptx"\n')
    (on_cpu.folder / "ptxas-next").symlink_to(TOOLKIT / "bin/ptxas")
    on_cpu("exec", "--", "sh", "-c", './ptxas-next "$@"; exit', "sh", *words)
    assert load(on_cpu, output).out == "42\n"


def test_ptxas_that_fails_leaves_an_earlier_cubin_alone(on_cpu):
    earlier = nvcc("caller.cu", "-DWHOLE -cubin -arch=sm_80").read_bytes()
    (on_cpu.folder / "elf.o").write_bytes(earlier)
    (on_cpu.folder / "bad.ptx").write_text(".version 8.0\n.target sm_80\nnonsense\n")
    result = on_cpu("exec", "--", TOOLKIT / "bin/ptxas", "-arch=sm_80", "bad.ptx", status=255)
    assert "telekern" not in result.err and (on_cpu.folder / "elf.o").read_bytes() == earlier


def test_cubin_that_nvcc_makes_under_exec(on_cpu):
    """As PyCUDA has it do."""
    build = [TOOLKIT / "bin/nvcc", "-DWHOLE", "-cubin", "-arch=sm_80", PROGRAMS / "caller.cu"]
    on_cpu("exec", "--", *build)
    assert load(on_cpu, "caller.cubin").out == "42\n"


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_ptxas_that_reads_a_pipe(on_cpu, name):
    script = 'cat "$1" | "$2" -arch=sm_80 "$3" -o piped'
    ptx = nvcc("caller.cu", "-DWHOLE -ptx")
    on_cpu("exec", "--", "sh", "-c", script, "sh", ptx, TOOLKIT / "bin/ptxas", name)
    assert load(on_cpu, "piped").out == "42\n"


def test_cubins_that_nvlink_links(on_cpu):
    flags = "-rdc=true -cubin -arch=sm_80"
    sources = PROGRAMS / "caller.cu", PROGRAMS / "callee.cu"
    on_cpu("exec", "--", TOOLKIT / "bin/nvcc", *flags.split(), *sources)
    link = [TOOLKIT / "bin/nvlink", "-arch=sm_80", "caller.cubin", "callee.cubin", "-o", "linked"]
    on_cpu("exec", "--", *link)
    assert load(on_cpu, "linked").out == "42\n"

    shutil.copy(nvcc("callee.cu", flags), on_cpu.folder / "callee.cubin")
    on_cpu("exec", "--", *link)
    assert "linked from callee.cubin, which holds no PTX" in load(on_cpu, "linked", status=1).err


def test_objects_and_libraries_that_nvcc_links_to_a_cubin(on_cpu):
    for name in "caller", "callee":
        shutil.copy(nvcc(f"{name}.cu", "-dc -arch=sm_80"), on_cpu.folder / f"{name}.o")
    subprocess.run(["ar", "rc", "libcallee.a", "callee.o"], cwd=on_cpu.folder, check=True)
    words = "-dlink -cubin -arch=sm_80 caller.o -L. -lcallee -o linked"
    on_cpu("exec", "--", TOOLKIT / "bin/nvcc", *words.split())
    assert load(on_cpu, "linked").out == "42\n"
