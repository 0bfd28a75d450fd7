"""Logs as many of a kernel's lines as leave its result unchanged. A probe can hide a compiler's fault or a race."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from cltrace.source.tree import Place
from cltrace_replay.outputs import output_difference
from cltrace_replay.stepping.log import Box, Log, Probe
from cltrace_replay.stepping.sides import Launch

_MOST_BUILDS = 24


class Watch(NamedTuple):
    """A log for each side. Logging the `unwatched` lines changes a side's result, or was not tried."""

    logs: list[Log]
    unwatched: list[Place]

    @property
    def caveat(self) -> str | None:
        if not self.unwatched:
            return None
        lines = ", ".join(each.where.removeprefix("line ") for each in self.unwatched[:12])
        more = f" and {len(self.unwatched) - 12:,} more" if self.unwatched[12:] else ""
        noun = "lines" if self.unwatched[1:] else "line"
        return f"Watching {noun} {lines}{more} changes the launch's result, so that is left out."


def watch(launches: Sequence[Launch], box: Box, room: int) -> Watch:
    logs = [Probe(launch).run(box, room) for launch in launches]
    changed = [log.probe.launch for log in logs if not _is_faithful(log, launches)]
    if not changed:
        return Watch(logs, [])
    lines = list(dict.fromkeys(entry.place for log in logs for entry in log.probe.entries))
    watched: set[Place] = set()
    waiting = deque(_halves(lines))
    for _ in range(_MOST_BUILDS):
        if not waiting:
            break
        more = waiting.popleft()
        if all(_is_faithful(Probe(launch, {*watched, *more}).run(box, 1), launches) for launch in changed):
            watched.update(more)
        else:
            waiting += _halves(more)
    unwatched = sorted((each for each in lines if each not in watched), key=lambda each: (each.file or "", each.line))
    return Watch([Probe(launch, watched).run(box, room) for launch in launches], unwatched)


def _halves(lines: list[Place]) -> list[list[Place]]:
    return [lines[: len(lines) // 2], lines[len(lines) // 2 :]] if lines[1:] else []


def _is_faithful(log: Log, launches: Sequence[Launch]) -> bool:
    """Whether the watched launch gave the plain one's result. One that varies must still differ from the other side."""
    launch = log.probe.launch
    if not output_difference(launch.call, launch.outputs, log.outputs):
        return True
    others = (each for each in launches if each is not launch)
    return not launch.is_steady and all(output_difference(launch.call, each.outputs, log.outputs) for each in others)
