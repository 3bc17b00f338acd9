"""Run CUDA kernels on whichever node has a device, or on the CPU.

with telekern.connect() as session:
    saxpy = session.compile(source)["saxpy"]
    y = session.to_device(y_host)
    saxpy[blocks, threads](n, 2.5, session.to_device(x_host), y)
    result = y.numpy()
"""

from . import info
from ._drop_in import drop_in
from ._native import lib, text_of
from .arrays import DeviceArray
from .cache import Cache, Filter
from .client import Client
from .errors import (
    BusyError,
    CancelledError,
    CompileError,
    DeniedError,
    Error,
    InvalidError,
    KernelError,
    KernelTimeoutError,
    NoMemoryError,
    NotFoundError,
    UnreachableError,
)
from .inspection import Inspector
from .kernels import Kernel, Launcher, Module
from .profiling import mark, merge_traces, paused, profile, region
from .session import Session, connect
from .streams import Event, Stream

__version__: str = text_of(lib.tk_version())

__all__ = [
    "BusyError",
    "Cache",
    "CancelledError",
    "Client",
    "CompileError",
    "DeniedError",
    "DeviceArray",
    "Error",
    "Event",
    "Filter",
    "Inspector",
    "InvalidError",
    "Kernel",
    "KernelError",
    "KernelTimeoutError",
    "Launcher",
    "Module",
    "NoMemoryError",
    "NotFoundError",
    "Session",
    "Stream",
    "UnreachableError",
    "connect",
    "drop_in",
    "info",
    "mark",
    "merge_traces",
    "paused",
    "profile",
    "region",
]
