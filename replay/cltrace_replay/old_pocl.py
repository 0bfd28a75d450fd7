"""Makes the PoCL wheel work on processors that are newer than its compiler, such as AMD's Zen 5.

Its LLVM calls such a processor "generic", and then refuses to build anything for that name. That release has no
setting for the name, so it is replaced in the device's own record. To run a program that way:

    python -m cltrace_replay.old_pocl app.py
"""

from __future__ import annotations

import ctypes
import runpy
import sys
from pathlib import Path
from typing import Any

_AFFECTED = "3.0-rc2", "OpenCL 3.0 PoCL HSTR: pthread-x86_64-unknown-linux-gnu-generic"
_CPU_NAME_WORD = 80
_UNKNOWN = b"generic\0"
# By the widest vectors, as PoCL chooses its library of built-in functions. None may be longer than the old name.
_NAMES = {"avx512vl": b"skx\0", "avx2": b"haswell\0", "sse2": b"x86-64\0"}


def is_affected(driver: str, version: str) -> bool:
    return (driver, version) == _AFFECTED


def mend(device: Any) -> None:
    """`device` is pyopencl's. Any other driver is left alone."""
    if is_affected(device.driver_version, device.version):
        address = (ctypes.c_size_t * (_CPU_NAME_WORD + 1)).from_address(device.int_ptr)[_CPU_NAME_WORD]
        if ctypes.string_at(address, len(_UNKNOWN)) == _UNKNOWN:
            features = Path("/proc/cpuinfo").read_text().split()
            name = next(name for feature, name in _NAMES.items() if feature in features)
            ctypes.memmove(address, name, len(name))


def _run_program() -> None:
    import pyopencl

    for platform in pyopencl.get_platforms():
        for device in platform.get_devices() if "pocl" in platform.version.lower() else ():
            mend(device)
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _run_program()
