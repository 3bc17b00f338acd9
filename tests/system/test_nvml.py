"""The drop-in's NVML and nvidia-smi, and build tools that ask which device there is."""

import re

import pytest
from drop_in import CLIENTS_PYTHON, LIBRARIES, TOOLKIT, configured, needs_drop_in, nvcc
from harness import lacking

pytestmark = needs_drop_in

MIB = 1 << 20


@pytest.fixture(scope="module")
def program():
    if not (LIBRARIES / "libnvidia-ml.so.1").exists():
        lacking("the build had no nvml.h")
    include = configured("TELEKERN_NVML_INCLUDE") or TOOLKIT / "include"
    if not (include / "nvml.h").exists():
        pytest.skip("this host's toolkit has no nvml.h")
    libraries = f"'{LIBRARIES}/libnvidia-ml.so.1','{LIBRARIES}/libcuda.so.1'"
    flags = f"'-I{include}' -arch=compute_75 -Xlinker --allow-shlib-undefined,{libraries}"
    return nvcc("nvml.cu", flags)


def smi(cli, *words, status=0):
    return cli("exec", "--", "nvidia-smi", *words, status=status)


def query(cli, fields, *words):
    return smi(cli, f"--query-gpu={fields}", "--format=csv,noheader,nounits", *words).out


@pytest.mark.parametrize("case", ["agrees_with_cuda", "mistakes", "a_child_may_still_use_cuda"])
def test_nvml(on_device, program, case):
    result = on_device("exec", "--", program, case)
    assert (result.out, result.err) == ("passed\n", "")


def test_nvml_agrees_with_cuda_on_several_gpus(start_gpu_node, program):
    cli = start_gpu_node(gpus="sm_80,sm_90:broken,sm_120").admin
    for each in cli, cli.using(TELEKERN_DEVICE="auto"), cli.using(TELEKERN_DEVICE="gpu:2"):
        assert each("exec", "--", program, "agrees_with_cuda").out == "passed\n"


def test_a_program_sees_itself(start_node, program, carrier):
    cli = start_node().admin.using(TELEKERN_DEVICE="cpu:0", TELEKERN_CARRIER=carrier)
    command = "nvidia-smi --query-compute-apps=pid,name,used_memory --format=csv && nvidia-smi"
    own, *lines = cli("exec", "--", program, "memory_and_processes", command).out.splitlines()
    pid, size = own.split()
    assert lines[:2] == [
        "pid, process_name, used_gpu_memory [MiB]",
        f"{pid}, {program}, {size} MiB",
    ]
    table = "\n".join(lines[3:-1])
    assert re.search(rf" {pid} +C +\S*{program.name} +{size}MiB \|", table)
    assert re.search(rf" {size}MiB / +\d+MiB \| +\d+% ", table)
    assert {len(line) for line in table.splitlines()} == {0, 91}


def test_utilization_follows_the_work(start_node, program):
    cli = start_node().admin.using(TELEKERN_DEVICE="cpu:0", TELEKERN_CARRIER="auto")
    assert cli("exec", "--", program, "utilization").out == "passed\n"


def test_visible_gpus_keep_the_nodes_numbers(start_gpu_node, program):
    cli = start_gpu_node(gpus="sm_80,sm_90,sm_120", CUDA_VISIBLE_DEVICES="2,0").admin
    cli = cli.using(CUDA_VISIBLE_DEVICES="2,0")
    said = cli("exec", "--", program, "lists_indices").out.splitlines()
    assert said == ["Success", "Insufficient Permissions", "Success", "passed"]
    assert query(cli, "index") == "0\n2\n"


def test_a_rank_has_one_device(start_gpu_node):
    rank = {"OMPI_COMM_WORLD_SIZE": 2, "OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_LOCAL_RANK": 1}
    cli = start_gpu_node(gpus="sm_80,sm_90").admin.using(**rank)
    assert query(cli, "count,index,compute_cap") == "1, 0, 9.0\n"


def test_pythons_bindings(on_cpu):
    if not CLIENTS_PYTHON.exists():
        lacking("the packages of deploy/client-wheels.txt are missing")
    script = """if True:
        from cuda.bindings import nvml
        nvml.init_v2()
        it = nvml.device_get_handle_by_index_v2(0)
        print(nvml.device_get_name(it), nvml.device_get_memory_info_v2(it).total, sep="\\n")
    """
    device = next(it for it in on_cpu("devices", "--json").json() if it["kind"] == "cpu")
    said = on_cpu("exec", "--", CLIENTS_PYTHON, "-c", script).out
    assert said.splitlines() == [device["name"], str(device["memory_bytes"])]


def test_smi_lists_and_queries(start_gpu_node):
    cli = start_gpu_node(gpus="sm_80,sm_120").admin
    a, b = (it for it in cli("devices", "--json").json() if it["kind"] == "gpu")
    assert smi(cli, "-L").out.splitlines() == [
        f"GPU {i}: {it['name']} (UUID: {it['uuid']})" for i, it in enumerate([a, b])
    ]
    fields = "--query-gpu=gpu_name, compute_cap,memory.total,power.draw"
    assert smi(cli, fields, "--format=csv").out.splitlines() == [
        "name, compute_cap, memory.total [MiB], power.draw [W]",
        f"{a['name']}, 8.0, {a['memory_bytes'] // MIB} MiB, [N/A]",
        f"{b['name']}, 12.0, {b['memory_bytes'] // MIB} MiB, [N/A]",
    ]
    for name in 1, b["uuid"], query(cli, "pci.bus_id").split()[1]:
        assert query(cli, "index,memory.used", "-i", name) == "1, 0\n"
    assert smi(cli, "--id=2", status=6).out == "No devices were found\n"


def test_smi_repeats(on_cpu):
    words = "--query-gpu=index", "--format=csv", "-i", 0, "-lms", 10
    with on_cpu.start("exec", "--", "nvidia-smi", *words) as process:
        lines = [process.stdout.readline() for _ in range(3)]
        process.kill()
    assert lines == ["index\n", "0\n", "0\n"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-q -x", "unknown option -q"),
        ("topo -m", 'no command "topo"'),
        ("--query-gpu=name,colour", 'Field "colour" is not a valid field'),
        ("--query-gpu=name --format=xml", 'not "xml"'),
        ("--query-gpu=name -L", "only one of"),
    ],
)
def test_smi_refuses_the_rest(on_cpu, words, message):
    result = smi(on_cpu, *words.split(), status=2)
    assert message in result.err and not result.out


def test_without_a_device_the_cause_is_given(on_cpu, program):
    cli = on_cpu.using(TELEKERN_DEVICE="cpu:99")
    assert 'no device "cpu:99"' in smi(cli, "-L", status=9).err
    assert 'no device "cpu:99"' in cli("exec", "--", program, "lists_indices", status=3).err


def test_nvcc_finds_the_native_architecture(on_cpu):
    on_cpu.write("k.cu", "__global__ void k() {}")
    result = on_cpu("exec", "--", TOOLKIT / "bin/nvcc", "-arch=native", "-ptx", "k.cu")
    assert ".target sm_80" in (on_cpu.folder / "k.ptx").read_text() and not result.err
