"""How a process ended, as a trace's header has it."""

from __future__ import annotations

import signal
from typing import Any


def how_it_ended(returncode: int) -> dict[str, Any]:
    if returncode >= 0:
        return {"exit": returncode, "signal": None}
    names = {each.value: each.name for each in signal.Signals}
    return {"exit": None, "signal": names.get(-returncode, f"signal {-returncode}")}
