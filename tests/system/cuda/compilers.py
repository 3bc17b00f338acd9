"""
Uses NVRTC and nvJitLink as Python packages do: by absolute path, through ctypes.

Usage: compilers.py FOLDER OUTPUT OPTION... INPUT...

The options are nvJitLink's. An input is a file to link, or KIND:SOURCE for NVRTC's PTX, CUBIN or
LTOIR of a source file. A second folder, after a colon, has its libraries loaded and used first.
"""

import ctypes
import sys
from pathlib import Path

ANY_INPUT = 10


class Library:
    def __init__(self, folder, name):
        self.name = name
        self.functions = ctypes.CDLL(min(Path(folder).glob(f"lib{name}.so.*")))

    def __call__(self, function, *arguments):
        result = self.functions[self.name + function](*arguments)
        assert result == 0, f"{self.name}{function} gave {result}"

    def fetch(self, what, handle):
        size = ctypes.c_size_t()
        self(f"Get{what}Size", handle, ctypes.byref(size))
        output = ctypes.create_string_buffer(size.value + 1)
        output[size.value] = b"!"
        self(f"Get{what}", handle, output)
        assert output[size.value] == b"!", "it wrote more than it said"
        return output.raw[:-1]


def texts(words):
    return len(words), (ctypes.c_char_p * len(words))(*(word.encode() for word in words))


def compile_source(nvrtc, kind, path, link_options):
    options = [word for word in link_options if word.startswith(("-arch", "-lineinfo"))]
    options += ["-rdc=true", *(["-dlto"] if kind == "LTOIR" else [])]
    program = ctypes.c_void_p()
    source = Path(path).read_bytes()
    nvrtc("CreateProgram", ctypes.byref(program), source, path.encode(), 0, None, None)
    nvrtc("CompileProgram", program, *texts(options))
    return nvrtc.fetch(kind, program)


def link(folder, options, inputs):
    for builtins in Path(folder).glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(builtins)
    nvrtc, linker = Library(folder, "nvrtc"), Library(folder, "nvJitLink")
    handle = ctypes.c_void_p()
    linker("Create", ctypes.byref(handle), *texts(options))
    for each in inputs:
        kind, _, path = each.rpartition(":")
        if kind:
            code = compile_source(nvrtc, kind, path, options)
            linker("AddData", handle, ANY_INPUT, code, ctypes.c_size_t(len(code)), path.encode())
        else:
            linker("AddFile", handle, ANY_INPUT, path.encode())
    linker("Complete", handle)
    cubin = linker.fetch("LinkedCubin", handle)
    linker("Destroy", ctypes.byref(handle))
    return cubin


folders, output, *words = sys.argv[1:]
options = [word for word in words if word.startswith("-")]
for folder in reversed(folders.split(":")):
    Path(output).write_bytes(link(folder, options, [it for it in words if it not in options]))
