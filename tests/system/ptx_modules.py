"""Modules of PTX, and a program that loads them."""

import random
import re
import sys

from drop_in import PROGRAMS

HEAD = ".version 8.0\n.target sm_80\n.address_size 64\n"


def run_steps(cli, text, *steps, options=()):
    """See load_module.py."""
    cli.write("module.ptx", text)
    script = PROGRAMS / "load_module.py"
    return cli("exec", *options, "--", sys.executable, script, "module.ptx", *steps)


def load(cli, text, *steps):
    return run_steps(cli, text, *steps).json()


def storing(name, body):
    """A kernel whose result is what `body` leaves in %r."""
    return (
        f".visible .entry {name}(.param .u64 out) {{\n.reg .u64 %p; .reg .u32 %r;\n{body}\n"
        "ld.param.u64 %p, [out]; st.global.u32 [%p], %r; ret; }\n"
    )


def large_module():
    """About a megabyte that compression does little for."""
    numbers = random.Random(1)
    bodies = ["mov.u32 %r, 0;" for _ in range(100)]
    for i in range(30_000):
        bodies[i % 100] += f"add.u32 %r, %r, {numbers.randrange(2**31)};\n"
    first = sum(map(int, re.findall(r"%r, (\d+);", bodies[0])))
    text = HEAD + "".join(storing(f"k{i}", body) for i, body in enumerate(bodies))
    return text, (first + 2**31) % 2**32 - 2**31
