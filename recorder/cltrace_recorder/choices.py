"""What a recording keeps."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cltrace.errors import CltraceError

LIMITS = (
    *("max_work_group_size", "max_work_item_sizes", "local_mem_size", "max_mem_alloc_size", "global_mem_size"),
    *("max_compute_units", "max_constant_buffer_size", "max_constant_args", "max_parameter_size"),
    *("image2d_max_width", "image2d_max_height", "image3d_max_width", "image3d_max_height", "image3d_max_depth"),
)
SMALLEST_CAP = 1 << 20
_UNITS = "KMGT"


def parse_size(text: str, what: str) -> int:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *(?:([KMGT])(I?)B?|B?)", text.strip().upper())
    if not found:
        raise CltraceError(f"{what} takes a size such as 256, 48KiB, 500MB or 2G, not {text!r}.")
    decimal = text.strip().upper().endswith("B") and not found[3]
    return int(float(found[1]) * (1000 if decimal else 1024) ** (_UNITS.index(found[2]) + 1 if found[2] else 0))


@dataclass(frozen=True)
class Choices:
    snapshots: str = "all"
    kernels: Sequence[str] = ()  # globs
    launches: range | None = None  # counted from 0
    max_size: int | None = None  # bytes
    limits: Mapping[str, Any] = field(default_factory=dict)  # the most that the program is told, by property
    device_times: bool = True

    def __post_init__(self) -> None:
        if self.snapshots not in ("all", "none"):
            raise CltraceError(f"--snapshots takes all or none, not {self.snapshots!r}.")
        if self.snapshots == "none" and (self.kernels or self.launches):
            raise CltraceError("--snapshots none keeps no launch's results. Leave it out to choose launches.")
        if self.max_size is not None and self.max_size < SMALLEST_CAP:
            raise CltraceError(f"A size cap of {self.max_size:,} bytes leaves no room. Allow at least 1MiB.")
        for name in self.limits:
            if name not in LIMITS:
                raise CltraceError(f"There is no limit {name!r}. Choose from: {', '.join(LIMITS)}.")

    def settings(self, prefix: str, children: bool) -> dict[str, Any]:
        """What the agent is told."""
        return {
            "prefix": prefix,
            "children": children,
            "snapshots": self.snapshots,
            "kernels": list(self.kernels),
            "launches": self.launches and [self.launches.start, self.launches.stop],
            "max_size": self.max_size,
            "limits": dict(self.limits),
            "device_times": self.device_times,
        }
