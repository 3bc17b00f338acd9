"""Each instruction on the values at its types' edges, in each kind of CPU code and on a GPU."""

import math
import random
from functools import cache

import numpy as np
import pytest
from ptx_forms import GROUPS
from ptx_later_forms import COLUMNS, LATER_GROUPS
from ptx_numbers import FORMATS, decode, edges, encode, more_edges, width

THREADS = 24 * 24  # a thread for each pair of edges

KERNEL = """
.version {version}
.target sm_{target}
.address_size 64
.visible .entry instructions(.param .u64 sources, .param .u64 results)
.maxntid {threads}
{{
.shared .align 8 .b64 cells[{threads}];
.reg .b64 %in, %global, %offset, %wide;
.reg .b32 %thread, %shared;
.reg .b16 %spare;
.reg .b8 %byte;
.reg .pred %flag;
.reg .b16 %h<5>; .reg .b32 %r<5>; .reg .b64 %d<5>; .reg .pred %p<5>;
mov.u32 %thread, %tid.x;
mul.wide.u32 %offset, %thread, 8;
ld.param.u64 %in, [sources];
ld.param.u64 %global, [results];
add.u64 %in, %in, %offset;
add.u64 %global, %global, %offset;
mov.u32 %shared, cells;
mad.lo.u32 %shared, %thread, 8, %shared;
{body}
}}
"""


def plain_kind(kind):
    """The type as which a meaning gets such a source."""
    return COLUMNS[kind][0] if kind in COLUMNS else "b32" if kind.endswith("x2") else kind


def storage(kind):
    """Its register's letter, and its size there."""
    bits = max(width(plain_kind(kind)), 16)
    return "p" if kind == "pred" else {16: "h", 32: "r", 64: "d"}[bits], bits


@cache
def column(kind, place, is_alone):
    """The bits of one source for every thread."""
    if kind in COLUMNS:
        return COLUMNS[kind][1](place, THREADS)
    if kind.endswith("x2"):
        halves = column(kind[:-2], place, is_alone)
        return [high << 16 | low for high, low in zip(halves[::-1], halves, strict=True)]
    values = more_edges(kind) if is_alone else edges(kind)
    if place > 2:
        return random.Random(place).choices(values, k=THREADS)
    return [values[(i if place == 1 else i // 24) % len(values)] for i in range(THREADS)]


def columns_of(form):
    sources = form.kinds.split()[1:]
    return [(kind, place, len(sources) == 1) for place, kind in enumerate(sources, 1)]


def code_for(form, number, columns):
    registers = [f"%{storage(kind)[0]}{i}" for i, kind in enumerate(form.kinds.split())]
    for register, key in zip(registers[1:], columns_of(form), strict=True):
        place = f"[%in+{8 * THREADS * columns.index(key)}]"
        if key[0] == "pred":
            yield f"ld.global.b64 %wide, {place}; setp.ne.b64 {register}, %wide, 0;"
        else:
            yield f"ld.global.b{storage(key[0])[1]} {register}, {place};"
    plain = f"{form.text} {', '.join(registers)}"
    yield (form.text.format(*registers) if " " in form.text else plain) + ";"
    kind, place = form.kinds.split()[0], f"[%global+{8 * THREADS * (number + 1)}]"
    if kind == "pred":
        yield f"selp.b64 %wide, 1, 0, %p0; st.global.b64 {place}, %wide;"
    else:
        yield f"st.global.b{storage(kind)[1]} {place}, {registers[0]};"


def expectations(form):
    """The sources and the expected result of each thread."""
    meaning = cache(lambda *bits: form.meaning(*map(decode, bits, kinds)))
    kinds = [plain_kind(kind) for kind in form.kinds.split()[1:]]
    rows = zip(*(column(*key) for key in columns_of(form)), strict=True)
    return [(bits, meaning(*bits)) for bits in rows]


def agrees(form, bits, expected):
    kind = form.kinds.split()[0]
    got = decode(bits, kind)
    if kind in FORMATS and math.isnan(expected):
        return math.isnan(got)
    if form.error and math.isfinite(expected):
        return abs(got - expected) <= form.error(expected)
    return encode(expected, kind) == bits % (1 << width(kind))


def faults(form, results, cases):
    wrong = [
        f"{form.text} of {[hex(v) for v in sources]} gave {bits:#x}, not {expected!r}"
        for bits, (sources, expected) in dict.fromkeys(zip(results, cases, strict=True))
        if expected is not None and not agrees(form, bits, expected)
    ]
    return wrong[:2]


def capability(target):
    return int(target.removeprefix("sm_").removesuffix("f"))


class Trial:
    """One kernel with all of a group's forms."""

    def __init__(self, group):
        self.forms = list(group())
        self.cases = [expectations(form) for form in self.forms]
        columns = sorted({key for form in self.forms for key in columns_of(form)})
        lines = (line for i, form in enumerate(self.forms) for line in code_for(form, i, columns))
        self.version = max(form.version for form in self.forms)
        self.target = max((form.target for form in self.forms), key=capability)
        body = "\n".join(lines)
        self.text = KERNEL.format(
            version=self.version, target=self.target, threads=THREADS, body=body
        )
        sources = np.array([column(*key) for key in columns], np.uint64)
        blank = np.zeros((len(self.forms) + 1, THREADS), np.uint64)  # the first row is for atomics
        self.arguments = f"--block {THREADS}", sources, blank

    def faults(self, results, row):
        return faults(self.forms[row], results[row + 1].tolist(), self.cases[row])


each_group = pytest.mark.parametrize(
    "group", GROUPS + LATER_GROUPS, ids=lambda group: group.__name__
)


@each_group
def test_instructions(cpu_codes, group):
    trial = Trial(group)
    checked = None
    for code, launch in cpu_codes.items():
        _, results = launch("kernel.ptx", trial.text, *trial.arguments).arrays
        rows = range(len(trial.forms))
        rows = [i for i in rows if checked is None or any(checked[i + 1] != results[i + 1])]
        wrong = [line for i in rows for line in trial.faults(results, i)]
        assert not wrong, "\n".join([code, *wrong])
        checked = results


@each_group
def test_instructions_on_a_gpu(on_gpu, group, note):
    """Where a GPU differs, the meaning in ptx_forms.py is wrong, and the CPU device with it."""
    trial = Trial(group)
    archs = [gpu["arch"] for gpu in on_gpu("devices", "--json").json() if gpu["kind"] == "gpu"]
    had, needed = min(map(capability, archs)), capability(trial.target)
    if needed > had or (trial.target.endswith("f") and needed // 10 != had // 10):
        pytest.skip(f"it needs sm_{trial.target}")
    if trial.version > "9.0":
        pytest.skip(f"it needs a driver that reads PTX {trial.version}")
    _, results = on_gpu.launch(on_gpu.write("kernel.ptx", trial.text), *trial.arguments).arrays
    wrong = [found[0] for i in range(len(trial.forms)) if (found := trial.faults(results, i))]
    note(f"{len(trial.forms) - len(wrong)} of {len(trial.forms)} forms agree")
    assert not wrong, "\n".join(wrong)
