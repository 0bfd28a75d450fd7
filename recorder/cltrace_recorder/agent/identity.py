"""What a trace says about the process and the recorder."""

from __future__ import annotations

import os
import platform
import sys
import time
from collections.abc import Mapping
from typing import Any

import cltrace

_OPENCL_VARIABLES = (
    *("PYOPENCL_", "OPENCL_", "OCL_", "CL_", "POCL_", "OCLGRIND_", "RUSTICL_"),
    *("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "AMD_OCL_"),
)


def header(settings: Mapping[str, Any]) -> dict[str, Any]:
    program = {
        "command": [os.path.basename(sys.executable), *getattr(sys, "orig_argv", ["", *sys.argv])[1:]],
        "cwd": os.getcwd(),
        "pid": os.getpid(),
        "started": time.time(),
        "executable": sys.executable,
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "python": platform.python_version(),
        "pyopencl": getattr(sys.modules.get("pyopencl"), "VERSION_TEXT", "unknown"),
        "numpy": sys.modules["numpy"].__version__,
        "environment": sorted(each for each in os.environ.items() if each[0].startswith(_OPENCL_VARIABLES)),
    }
    chosen = {
        name: settings[name] for name in ("snapshots", "kernels", "launches", "max_size", "limits", "device_times")
    }
    return {"program": program, "recorder": {"version": cltrace.__version__, **chosen}}


def left_out(settings: Mapping[str, Any]) -> str | None:
    """What the user chose not to keep."""
    if settings["snapshots"] == "none":
        return "only calls and the host's inputs were kept, and no results"
    chosen = [f"kernels named {' or '.join(settings['kernels'])}"] if settings["kernels"] else []
    if settings["launches"]:
        first, stop = settings["launches"]
        chosen.append(f"launches from {first}" + (f" to {stop - 1}" if stop < 1 << 58 else " on"))
    return f"results were kept only for {', among '.join(chosen)}" if chosen else None
