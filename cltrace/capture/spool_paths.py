"""Where spools lie. A collector and its processes share the start of the path, which ends in the collector's pid."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

SUFFIX = ".spool"
_IN_MEMORY, _ROOM = "/dev/shm", 1 << 30


def new_prefix(collector: int | None = None) -> str:
    roomy = os.access(_IN_MEMORY, os.W_OK) and shutil.disk_usage(_IN_MEMORY).free > _ROOM
    name = f"cltrace-{os.urandom(6).hex()}-{collector or os.getpid()}-"
    return os.path.join(_IN_MEMORY if roomy else tempfile.gettempdir(), name)


def waiting_spools(prefix: str) -> list[Path]:
    """Oldest first."""
    folder, start = os.path.split(prefix)
    return [
        Path(folder, name) for name in sorted(os.listdir(folder)) if name.startswith(start) and name.endswith(SUFFIX)
    ]


def collector_lives(prefix: str) -> bool:
    try:
        if os.name == "posix":  # elsewhere, any signal ends the process
            os.kill(int(prefix.split("-")[-2]), 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
