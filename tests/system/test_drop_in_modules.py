"""A program's own modules: what loading one costs, and who assembles it."""

import re
import subprocess

import pytest
from drop_in import TOOLKIT, needs_drop_in, nvcc
from gpu_host import first_gpu
from ptx_modules import HEAD, large_module, load, run_steps, storing

pytestmark = needs_drop_in

INVALID_PTX, UNSUPPORTED_PTX_VERSION = 218, 222


def many_kernels(flags=""):
    return nvcc("many_kernels.cu", f"-ptx -arch=compute_80 {flags}").read_text()


def in_version(text, version):
    return re.sub(r"\.version \S+", f".version {version}", text)


def assemble(cli, text, *options, kernel="hungry"):
    """The cubin, and a kernel's registers and local memory, from ptxas alone."""
    path = cli.write("own.ptx", text)
    command = [TOOLKIT / "bin/ptxas", "-v", *options, path, "-o", path.with_suffix(".cubin")]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    pattern = rf"properties for {kernel}\s+(\d+) bytes stack.*?Used (\d+) registers"
    local, registers = re.search(pattern, report, re.S).groups()
    return path.with_suffix(".cubin").read_bytes(), [int(registers), int(local)]


def compilers(cli):
    """For each entry of the cache, its name and whether ptxas has worked on it."""
    entries = cli("cache", "ls", "--json").json()
    return sorted((e["name"], "ptxas " in made_by(cli, e["key"]) + " ") for e in entries)


def made_by(cli, key):
    return cli("cache", "show", key, "--json").json()["compilers"].replace(",", " ")


@pytest.mark.parametrize("flags", ["", "-lineinfo", "-G"])
def test_kernels_share_their_modules_variables_and_functions(on_device, flags):
    steps = "run:add", "run:choose", "run:add", "run:apply", "read:total", "run:classify"
    assert load(on_device, many_kernels(flags), *steps) == [41, 0, 42, -84, 42, 8]


def test_a_functions_own_variable_exists_once(on_cpu):
    counter = """.func (.reg .u32 %n) next() {
        { .global .u32 calls = 100; atom.global.add.u32 %n, [calls], 1; }
        { .global .u32 calls = 5; .reg .u32 %m; atom.global.add.u32 %m, [calls], 10;
          add.u32 %n, %n, %m; }
        ret; }\n"""
    text = HEAD + counter + storing("a", "call (%r), next;") + storing("b", "call (%r), next;")
    assert load(on_cpu, text, "run:a", "run:b", "run:a") == [105, 116, 127]


def test_a_refusal_names_the_line_in_the_whole_module(on_cpu):
    text = HEAD.replace("80", "90a") + storing("good", "mov.u32 %r, 3; // }\n/* {\n */")
    text += storing("bad", "wgmma.fence.sync.aligned;")
    line = text[: text.index("wgmma")].count("\n") + 1
    result = run_steps(on_cpu, text, "run:good", "run:bad")
    assert result.json()[0] == 3 and result.json()[1]["result"]
    assert f"PTX line {line}: wgmma" in result.err and "in kernel bad" in result.err


@pytest.mark.parametrize("body", ["mov.u32 %r 3;", "mov.u32 %r, nowhere;", "mvo.u32 %r, 3;"])
def test_malformed_ptx_is_refused_at_the_load(on_device, body):
    [failure] = load(on_device, HEAD + storing("good", "") + storing("bad", body), "run:good")
    assert failure["result"] == INVALID_PTX
    assert "line 10" in failure["log"]


def test_ptxas_runs_only_for_the_kernel_whose_registers_are_wanted(on_cpu, fresh):
    cli, text = fresh.using(TELEKERN_DEVICE="cpu"), many_kernels()
    assert load(cli, text, "run:add", "occupancy:hungry") == [41, 8]
    assert compilers(cli) == [("add", False), ("module.ptx", False)]

    _, expected = assemble(cli, text, "-arch=sm_80")
    for _ in range(2):
        assert load(cli, text, "uses:hungry", "uses:hungry") == [[*expected, 1024]] * 2
        assert cli("cache", "stats", "--json").json()["compiles"] == 3
    assert ("hungry", True) in compilers(cli)


def test_registers_are_counted_within_the_programs_limit(on_cpu):
    _, expected = assemble(on_cpu, many_kernels(), "-arch=sm_80", "-maxrregcount=40")
    [used] = load(on_cpu.using(MAX_REGISTERS=40), many_kernels(), "uses:hungry")
    assert used[:2] == expected


def test_registers_in_ptx_that_is_newer_than_ptxas(on_cpu):
    _, expected = assemble(on_cpu, many_kernels("-lineinfo"), "-arch=sm_80")
    newer = in_version(many_kernels("-lineinfo"), "19.0")
    assert load(on_cpu, newer, "run:add", "uses:hungry") == [41, [*expected, 1024]]
    unknown = newer.replace("sm_80", "sm_990")
    assert load(on_cpu, unknown, "run:add", "uses:hungry") == [41, [32, 200, 1024]]


def test_a_profile_has_the_registers(on_cpu):
    _, (registers, _) = assemble(on_cpu, many_kernels(), "-arch=sm_80", kernel="add")
    run_steps(on_cpu, many_kernels(), "run:add", options=["--trace", "trace.json"])
    assert re.search(rf'"registers": ?{registers}\b', (on_cpu.folder / "trace.json").read_text())


def test_run_takes_ptx_that_is_newer_than_ptxas(on_cpu):
    on_cpu.write("k.ptx", in_version(HEAD, "19.0") + storing("k", "mov.u32 %r, 77;"))
    assert "77" in on_cpu("run", "k.ptx", "-n", 1, "--", "out:-:i32:1").out


def test_an_export_has_a_modules_native_code(on_cpu, fresh):
    cli = fresh.using(TELEKERN_DEVICE="cpu")
    load(cli, many_kernels(), "run:add")
    cli("cache", "export", "saved", "--name", "module.ptx")
    cli("cache", "clear")
    cli("cache", "import", "saved")
    before = cli("cache", "stats", "--json").json()["compiles"]
    assert load(cli, many_kernels(), "run:add") == [41]
    assert cli("cache", "stats", "--json").json()["compiles"] == before


@pytest.mark.parametrize(("cache_size", "crossings"), [("1G", [1, 0]), ("10K", [2, 2])])
def test_how_often_a_large_module_crosses_the_link(on_cpu, start_node, cache_size, crossings):
    node = start_node("--cache-size", cache_size)
    text, expected = large_module()
    cable, cli = node.through_cable()
    for count in crossings:
        cable.carried = 0
        assert load(cli, text, "run:k0") == [expected]
        assert round(cable.carried / len(text)) == count


def test_a_large_module_is_checked_by_the_kernel(on_cpu):
    text, expected = large_module()
    text += text.replace(HEAD, "").replace(" k", " more") + storing("bad", "mov.u32 %r 3;")
    line = text[: text.index("%r 3")].count("\n") + 1
    result = run_steps(on_cpu, text, "run:more0", "run:bad")
    assert result.json()[0] == expected and result.json()[1]["result"] == INVALID_PTX
    assert f"PTX line {line}: " in result.err


def toolkit_version():
    major, minor = re.search(r"\.version (\d+)\.(\d+)", many_kernels()).groups()
    return int(major), int(minor)


def test_the_stand_ins_own_compiler_gets_newer_ptx(start_gpu_node, carrier):
    major, minor = toolkit_version()
    cli = start_gpu_node(CUDA_STAND_IN_VERSION=(major + 4) * 1000 + (minor + 1) * 10).admin
    cubin, (registers, _) = assemble(cli, many_kernels(), "-arch=sm_90")
    text = f"// cubin: {cubin.hex()}\n{in_version(many_kernels(), f'{major}.{minor + 1}')}"
    *_, (counted, _, most_threads) = load(cli, text, "run:add", "read:total", "uses:hungry")
    assert counted == registers > 64
    assert most_threads == 65536 // (-(-registers // 8) * 8) // 128 * 128
    cli("run", "module.ptx", "-k", "add", "-n", 1, "--", "zeros:i32:1")

    [failure] = load(cli, in_version(text, f"{major}.{minor + 2}"), "run:add")
    assert failure["result"] == UNSUPPORTED_PTX_VERSION


def test_a_gpus_own_compiler_gets_newer_ptx(on_gpu, note):
    [failure] = load(on_gpu, in_version(many_kernels(), "19.0"), "run:add")
    assert failure["result"] == UNSUPPORTED_PTX_VERSION

    major, minor = toolkit_version()
    newer = in_version(many_kernels(), f"{major}.{minor + 1}")
    answers = load(on_gpu, newer, "run:add", "run:choose", "run:apply", "uses:hungry")
    if isinstance(answers[0], dict) and answers[0]["result"] == UNSUPPORTED_PTX_VERSION:
        pytest.skip("the driver is no newer than the toolkit")
    note(f"the driver compiled PTX {major}.{minor + 1} for {first_gpu(on_gpu)['arch']}")
    assert answers[:3] == [41, 0, -82] and answers[3][0] > 64
