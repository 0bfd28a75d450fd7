"""Records a program with a portability bug on one driver, and replays it on another."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from pathlib import Path

from cltrace.assets_folder import ASSETS
from cltrace.compare import Comparison
from cltrace.errors import CltraceError
from cltrace.model.device import Device
from cltrace.store.output import unwritable
from cltrace_replay import old_pocl
from cltrace_replay.devices import choose, list_devices
from cltrace_replay.job import Progress, replay

PROGRAM = ASSETS / "dither.py"
_RECORD_ON = "cpu", "gpu", "accelerator", "custom", "simulator"


def _record(device: Device, output: Path) -> None:
    through = (
        ["-m", old_pocl.__name__] if old_pocl.is_affected(device.driver, device.properties.get("version", "")) else []
    )
    command = [sys.executable, "-m", "cltrace", "record", "-o", str(output), sys.executable, *through, str(PROGRAM)]
    environment = {**os.environ, "PYOPENCL_CTX": str(device.position)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = (
            [line for line in done.stderr.splitlines() if "rror" in line] or done.stderr.splitlines() or ["no output"]
        )
        raise CltraceError(f"The demo program failed on {device}: {said[0]}. Check that driver, or remove it.")


def run_demo(folder: Path, progress: Progress | None = None, cancel: threading.Event | None = None) -> Comparison:
    """Saves both traces in `folder`. Two drivers may happen to agree, so it tries each other one until one doesn't."""
    devices = list_devices()
    first = min(devices, key=lambda device: _RECORD_ON.index(device.kind))
    others = [device for device in devices if device.platform != first.platform]
    if not others:
        raise CltraceError(
            f"The demo needs two OpenCL drivers, and only {first.platform} is here. "
            "On Linux, add two with: pip install 'pyopencl[pocl,oclgrind]'"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable(folder, error.strerror) from None
    if progress:
        progress(f"Recording on {first.name}", 0, 0)
    _record(first, folder / "dither.cltrace")
    while True:
        second = choose(None, None, others)
        others.remove(second)
        output = folder / "dither-replay.cltrace"
        comparison = replay(folder / "dither.cltrace", second, output=output, progress=progress, cancel=cancel)
        if (comparison.first and comparison.first.reason == "data") or not others:
            return comparison
        comparison.a.close()
        comparison.b.close()
