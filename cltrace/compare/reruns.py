"""Launches run alone, which tell a wrong kernel from drift and from nondeterminism."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from cltrace.model.call import Call
from cltrace.model.snapshots import Snapshot
from cltrace.model.trace import Trace
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import Role


class Rerunner(Protocol):
    def rerun(self, call: Call, attempt: int, own: bool = False) -> Mapping[int, Bytes | Snapshot] | None:
        """The first trace's launch, run alone on the second's device from the first's inputs (`own`: the second's).

        Gives each distinct memory argument afterwards, by slot, or None if that can't be done. Attempts count from 0.
        """


class StoredReruns:
    """Those that a replay kept."""

    def __init__(self, replay: Trace) -> None:
        self._replay = replay

    def rerun(self, call: Call, attempt: int, own: bool = False) -> Mapping[int, Snapshot] | None:
        attempts: list[dict[int, Snapshot]] = []
        for snapshot in self._replay.snapshots.of_call(call.index, Role.RERUN_OWN if own else Role.RERUN):
            if not attempts or snapshot.slot in attempts[-1]:
                attempts.append({})
            attempts[-1][snapshot.slot] = snapshot
        found = attempts[attempt] if attempt < len(attempts) else None
        return found if found and all(each.known for each in found.values()) else None
