"""Buffer contents as .npy files, typed and shaped as the app shows them."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from cltrace.derive.cut import positions_in
from cltrace.errors import NotRecordedError
from cltrace.export.files import Exported, filling, plain_name, save_array
from cltrace.model.call import Call
from cltrace.model.history import When
from cltrace.model.objects import Memory
from cltrace.model.snapshots import Snapshot
from cltrace.model.state import State
from cltrace.model.trace import Trace
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import STATES_AFTER, Role
from cltrace.text import byte_size, counted, strict_json

_IN_PROPORTION = 100  # times the size of the trace, or of its buffers if they are larger
_HARMLESS = 32 << 20
LARGE_EXPORT = 1 << 30
_PATCHED_UP_TO = 64 << 20


class ExportSize(NamedTuple):
    """The most that `export_npy` would write. `source` is the size of the trace, or of its buffers if larger."""

    arrays: int
    size: int
    source: int

    @property
    def out_of_proportion(self) -> bool:
        """Whether it is far larger than the trace, as when each write of a row makes a version of a whole buffer."""
        return self.size > max(_HARMLESS, _IN_PROPORTION * self.source)

    def __str__(self) -> str:
        text = f"This writes up to {counted(self.arrays, 'array')}, {byte_size(self.size)} in all"
        if self.out_of_proportion:
            times = f"{self.size // self.source:,} times what the trace holds"
            return f"{text}. That is {times}, since each write to a part of a buffer gives a whole array."
        return f"{text}."


class _Version(NamedTuple):
    """A memory object at a call, or what the host received from it. `newest` is the last snapshot in its bytes."""

    call: Call
    memory: Memory
    when: str
    newest: Snapshot | None
    is_whole: bool  # whether that snapshot holds all of them

    @property
    def size(self) -> int:
        return self.newest.size if self.newest and self.is_whole else self.memory.size

    @property
    def moment(self) -> When:
        return "before" if self.when == "before" else "after"

    @property
    def key(self) -> Hashable:
        """Equal only for equal bytes of one object, and found without reading them."""
        if self.newest and self.is_whole and self.newest.known:
            return self.memory.id, self.newest.hashes.tobytes()
        return self.memory.id, self.newest and self.newest.row

    def state(self) -> State:
        if self.newest and self.when == "received":
            return State.of(self.newest)
        return self.call.trace.history.state(self.memory, self.call.index, self.moment)


def npy_size(trace: Trace, calls: range | None = None) -> ExportSize:
    """What an export would write, found without reading buffer contents."""
    positions, sizes, buffers = positions_in(trace, calls), {}, {}
    for version in _versions(trace, positions):
        if version.newest and version.newest.known:
            sizes[(version.key, version.when) if len(positions) == 1 else version.key] = version.size
            buffers[version.memory.id] = version.memory.size
    return ExportSize(len(sizes), sum(sizes.values()), max(trace.records.file.size, sum(buffers.values())))


def export_npy(trace: Trace, output: str | os.PathLike[str], calls: range | None = None) -> Exported:
    """Fills a folder with each version of each buffer that the calls use, and `index.json`, which lists them."""
    positions, index, missing, written = positions_in(trace, calls), [], 0, 0
    saved: dict[Hashable, str] = {}
    reader = _Reader()
    with filling(Path(output)) as folder:
        for version in _versions(trace, positions):
            call, memory, when = version[:3]
            # A single call gets every file, so that its inputs and outputs can be found by name.
            file = saved.get(version.key) if len(positions) > 1 else None
            if file is None:
                read = reader.contents(version)
                if read is None:
                    missing += version.state().lost
                    continue
                file = saved[version.key] = f"{call.index:06}-{plain_name(memory.name)}-{memory.id}-{when}.npy"
                dtype, shape, _ = trace.layout(memory, call)
                save_array(folder / file, read, version.size, dtype, shape)
                written += version.size
            index.append({**call.place(), "buffer": {"id": memory.id, "name": memory.name}, "when": when, "file": file})
        if not index:
            raise NotRecordedError("The trace holds no buffer contents for these calls. Choose a launch or a transfer.")
        (folder / "index.json").write_text("[\n" + ",\n".join(map(strict_json, index)) + "\n]\n")
    warnings = [f"Left out {counted(missing, 'array')} that the trace does not hold."] if missing else []
    arrays = counted(len({each["file"] for each in index}), "array")
    return Exported(f"Wrote {arrays} to {output}, {byte_size(written)} in all.", warnings)


class _Reader:
    """Keeps the bytes of buffers that are written in parts, since the next version differs by a part or two."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[Snapshot, Bytes]] = {}  # by memory object: its newest snapshot, and its bytes
        self._kept_size = 0

    def contents(self, version: _Version) -> Callable[[int, int], Bytes] | None:
        """A function that reads its bytes, if the trace knows all."""
        data = self._patched(version)
        if data is None:
            state = version.state()
            if not state.complete:
                return None
            if version.is_whole or not version.newest or state.size > _PATCHED_UP_TO:
                return state.read
            data = state.read()
            self._keep(version.memory, version.newest, data)
        return lambda start, stop: data[start:stop]

    def _keep(self, memory: Memory, newest: Snapshot, data: Bytes) -> None:
        if memory.id not in self._kept:
            if self._kept_size > _PATCHED_UP_TO:
                self._kept, self._kept_size = {}, 0
            self._kept_size += len(data)
        self._kept[memory.id] = newest, data

    def _patched(self, version: _Version) -> Bytes | None:
        memory, newest = version.memory, version.newest
        if version.is_whole or not newest or memory.id not in self._kept:
            return None
        since, data = self._kept[memory.id]
        pieces = version.call.trace.history.written_since(since, memory, version.call.index, version.moment)
        if pieces is None:
            return None
        for start, stop, snapshot, skip in pieces:
            assert snapshot
            snapshot.read_into(data[start:stop], skip)
        self._keep(memory, newest, data)
        return data


def _versions(trace: Trace, positions: range) -> Iterator[_Version]:
    for call in map(trace.calls.__getitem__, positions):
        inputs = (each.memory for each in call.accesses if each.reads and call.category in ("launch", "copy"))
        yield from (_on_device(call, each, "before") for each in dict.fromkeys(inputs))
        outputs = (each.memory for each in call.snapshots(*STATES_AFTER) if each.memory)
        yield from (_on_device(call, each, "after") for each in dict.fromkeys(outputs))
        for snapshot in call.snapshots(Role.RECEIVED):
            if snapshot.memory:
                yield _Version(call, trace.objects.memory(snapshot.memory), "received", snapshot, True)


def _on_device(call: Call, identity: int, when: When) -> _Version:
    memory = call.trace.objects.memory(identity)
    newest = call.trace.history.newest(memory, call.index, when)
    is_whole = newest is not None and (newest.start, newest.size) == (memory.extent.origin, memory.size)
    return _Version(call, memory, when, newest, is_whole)
