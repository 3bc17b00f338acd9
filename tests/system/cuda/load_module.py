"""
Loads a module through the Driver API, and does what its arguments say. Prints a list as JSON.

  run:KERNEL        launches one thread with a word of zeros, and gives the word
  occupancy:KERNEL  blocks of 256 threads for a multiprocessor
  uses:KERNEL       registers, local memory, and the most threads in a block
  read:VARIABLE     its first word

A call that fails gives its result and ends the list. If that is the load, its log follows.
"""

import ctypes as c
import json
import os
import sys
from pathlib import Path

cuda = c.CDLL("libcuda.so.1")
module, word = c.c_void_p(), c.c_uint64()
answers = []
log = c.create_string_buffer(1000)


def call(name, *arguments):
    if result := getattr(cuda, name)(*arguments):
        print(json.dumps([*answers, {"result": result, "log": log.value.decode()}]))
        sys.exit()


def output(name, *arguments, kind=c.c_int):
    value = kind()
    call(name, c.byref(value), *arguments)
    return value


def kernel(name):
    return output("cuModuleGetFunction", module, name, kind=c.c_void_p)


def word_at(address):
    return output("cuMemcpyDtoH_v2", address, c.c_size_t(4)).value


def run(name):
    call("cuMemsetD32_v2", word, 0, c.c_size_t(1))
    arguments = (c.c_void_p * 1)(c.addressof(word))
    call("cuLaunchKernel", kernel(name), 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
    return word_at(word)


def occupancy(name):
    function = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
    return output(function, kernel(name), 256, c.c_size_t(0)).value


def uses(name):
    return [output("cuFuncGetAttribute", which, kernel(name)).value for which in (4, 3, 0)]


def read(name):
    return word_at(output("cuModuleGetGlobal_v2", None, module, name, kind=c.c_uint64))


call("cuInit", 0)
call("cuCtxSetCurrent", output("cuDevicePrimaryCtxRetain", 0, kind=c.c_void_p))
word = output("cuMemAlloc_v2", c.c_size_t(4), kind=c.c_uint64)
options = {5: c.addressof(log), 6: len(log)}
if "MAX_REGISTERS" in os.environ:
    options[0] = int(os.environ["MAX_REGISTERS"])
module = output(
    "cuModuleLoadDataEx",
    Path(sys.argv[1]).read_bytes(),
    len(options),
    (c.c_int * len(options))(*options),
    (c.c_void_p * len(options))(*options.values()),
    kind=c.c_void_p,
)
for step in sys.argv[2:]:
    action, _, subject = step.partition(":")
    answers.append(globals()[action](subject.encode()))
print(json.dumps(answers))
