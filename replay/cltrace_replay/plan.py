"""What one pass of a replay is to do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cltrace_replay.edits import Edits


@dataclass(frozen=True)
class Plan:
    trace: Path
    position: str  # of the device
    within: range | None
    edits: Edits
    allow_binaries: bool
    timed: bool  # device times cost about 10 µs a launch on a GPU
    deaths: Mapping[int, str] = field(default_factory=dict)  # calls that ended an earlier pass, and how
