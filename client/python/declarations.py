"""Turns telekern.h into the module that cffi loads, so that no struct is written down twice.

Usage: declarations.py OUTPUT COMPILER INCLUDE_FOLDER...
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import cffi  # type: ignore[import-untyped]

# cffi knows their types already.
STANDARD_HEADERS = ("stdbool.h", "stddef.h", "stdint.h")

# From client/lib/drop_in.h.
PRIVATE = "tk_status tk_drop_in_join_paths(tk_error *error);"


def preprocess(compiler: str, folders: list[str]) -> str:
    with tempfile.TemporaryDirectory() as empty:
        for name in STANDARD_HEADERS:
            Path(empty, name).touch()
        includes = [f"-I{folder}" for folder in (empty, *folders)]
        command = [compiler, "-E", "-P", "-nostdinc", "-D__attribute__(x)=", *includes, "-xc", "-"]
        text = subprocess.check_output(command, input="#include <telekern.h>", text=True)
    return re.sub(r"= \((\d+)\)", r"= \1", text)


def main(output: str, compiler: str, *folders: str) -> None:
    ffi = cffi.FFI()
    ffi.cdef(preprocess(compiler, list(folders)) + PRIVATE)
    ffi.set_source("telekern._declarations", None)
    Path(output).unlink(missing_ok=True)  # else an unchanged one would stay older than its inputs
    ffi.emit_python_code(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
