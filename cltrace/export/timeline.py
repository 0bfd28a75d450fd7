"""The calls as trace events, the JSON that ui.perfetto.dev opens."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cltrace.derive.cut import events_named, positions_in
from cltrace.export.files import Exported
from cltrace.model.call import Call
from cltrace.model.describe import describe, describe_argument
from cltrace.model.trace import Trace
from cltrace.store.output import keep_apart, replacing
from cltrace.text import counted, strict_json

_HOST, _DEVICES = 1, 2
_REGIONS, _FIRST_THREAD, _FIRST_QUEUE = 1, 2, 1 << 20
_LONGEST_TEXT = 200

Event = dict[str, Any]


def export_perfetto(trace: Trace, output: str | os.PathLike[str], calls: range | None = None) -> Exported:
    """A track for each thread, each queue and the regions, with arrows from a call to its command."""
    positions = positions_in(trace, calls)
    keep_apart(Path(output), trace.path)
    with replacing(Path(output)) as partial, partial.open("w") as file:
        file.write('{"displayTimeUnit": "ns", "traceEvents": [')
        for place, event in enumerate(_Timeline(trace, positions).events()):
            file.write((",\n" if place else "\n") + strict_json(event))
        file.write("\n]}\n")
    return Exported(f"Wrote {counted(len(positions), 'call')} to {output}. Open it in ui.perfetto.dev.", [])


def _slice(name: str, category: str, process: int, track: int, times: tuple[int, int]) -> Event:
    start, end = times
    return {
        "ph": "X",
        "name": name,
        "cat": category,
        "pid": process,
        "tid": track,
        "ts": start / 1e3,
        "dur": (end - start) / 1e3,
    }


def _named(what: str, process: int, track: int, name: str) -> Event:
    return {"ph": "M", "name": f"{what}_name", "pid": process, "tid": track, "args": {"name": name}}


class _Timeline:
    def __init__(self, trace: Trace, positions: range) -> None:
        self._trace, self._positions = trace, positions
        self._details: dict[int, dict[str, str]] = {}
        self._queue_tracks: dict[int, list[list[int]]] = {}  # for each queue, each track and when it is next free
        self._tracks = np.zeros(len(trace.calls), np.int64)
        self._next_track, self._arrows = _FIRST_QUEUE, 0

    def events(self) -> Iterator[Event]:
        trace, positions = self._trace, self._positions
        yield _named("process", _HOST, 0, "Host")
        yield _named("process", _DEVICES, 0, "Queues")
        for thread in np.unique(trace.calls.thread[positions.start : positions.stop]).tolist():
            yield _named("thread", _HOST, _FIRST_THREAD + thread, trace.threads.get(thread, f"thread {thread}"))
        yield from self._regions()
        for call in map(trace.calls.__getitem__, positions):
            details = {"index": call.index, "status": call.status_name, "site": call.site and str(call.site)}
            details.update(self._described(call))
            made = {
                **_slice(call.name, call.category, _HOST, _FIRST_THREAD + call.thread, call.host_time),
                "args": details,
            }
            yield made
            if call.device_time and call.queue:
                yield from self._command(call, call.device_time, made)

    def _regions(self) -> Iterator[Event]:
        calls = self._trace.calls
        if self._trace.regions:
            yield _named("thread", _HOST, _REGIONS, "Regions")
        for name, *ends in self._trace.regions:
            first, stop = np.clip(calls.indices.searchsorted(ends), self._positions.start, self._positions.stop)
            if first < stop:
                yield _slice(name, "region", _HOST, _REGIONS, (calls.start.item(first), calls.end.item(stop - 1)))

    def _described(self, call: Call) -> dict[str, str]:
        signature = self._trace.calls.signatures.item(call.position)
        if signature not in self._details:
            if len(self._details) > 4096:
                self._details.clear()
            parts = {each.name: each.text for each in describe(call)}
            if call.category == "launch":
                parts.update({f"arg {each.name}": describe_argument(call, each).text for each in call.arguments})
            self._details[signature] = {name: text[:_LONGEST_TEXT] for name, text in parts.items()}
        return self._details[signature]

    def _command(self, call: Call, times: tuple[int, int], made: Event) -> Iterator[Event]:
        """Adds a command's slice. A queue that runs several at once gets more tracks, since slices must not overlap."""
        assert call.queue
        tracks = self._queue_tracks.setdefault(call.queue.id, [])
        track = next((each for each in tracks if each[1] <= times[0]), None)
        if track is None:
            tracks.append(track := [self._next_track, 0])
            self._next_track += 1
            yield _named("thread", _DEVICES, track[0], f"{call.queue.name} on {call.queue.device.name}")
        self._tracks[call.position], track[1] = track[0], times[1]
        name = call.kernel.name if call.kernel else call.name.removeprefix("clEnqueue")
        ran = {**_slice(name, call.category, _DEVICES, track[0], times), "args": made["args"]}
        yield ran
        yield from self._arrow(made, ran)
        for earlier in map(self._trace.find, events_named(call)):
            if earlier and earlier.device_time and self._tracks[earlier.position]:
                yield from self._arrow(
                    _slice("", "", _DEVICES, self._tracks.item(earlier.position), earlier.device_time), ran
                )

    def _arrow(self, source: Event, target: Event) -> Iterator[Event]:
        self._arrows += 1
        for phase, end in ("s", source), ("f", target):
            place = {key: end[key] for key in ("pid", "tid", "ts")}
            yield {"ph": phase, "bp": "e", "id": self._arrows, "name": "then", "cat": "order", **place}
