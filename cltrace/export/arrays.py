"""Buffer contents as .npy files, typed and shaped as the app shows them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xxhash

from cltrace.derive.cut import positions_in
from cltrace.errors import NotRecordedError
from cltrace.export.files import Exported, filling, plain_name, save_array
from cltrace.model.call import Call
from cltrace.model.history import Piece, State
from cltrace.model.objects import Memory
from cltrace.model.snapshots import Snapshot
from cltrace.model.trace import Trace
from cltrace.opencl.roles import STATES_AFTER, Role
from cltrace.text import counted, strict_json


def export_npy(trace: Trace, output: str | os.PathLike[str], calls: range | None = None) -> Exported:
    """Fills a folder with each version of each buffer that the calls use, and `index.json`, which lists them."""
    positions, index, missing = positions_in(trace, calls), [], 0
    saved: dict[tuple[int, bytes], str] = {}
    with filling(Path(output)) as folder:
        for call in map(trace.calls.__getitem__, positions):
            for memory, when, state in _states(call):
                if not state.complete:
                    missing += state.lost
                    continue
                name = f"{call.index:06}-{plain_name(memory.name)}-{memory.id}-{when}.npy"
                # A single call gets every file, so that its inputs and outputs can be found by name.
                file = name if len(positions) == 1 else saved.setdefault((memory.id, fingerprint(state)), name)
                if file == name:
                    dtype, shape, _ = trace.layout(memory, call)
                    save_array(folder / name, state.read, state.size, dtype, shape)
                index.append(
                    {**call.place(), "buffer": {"id": memory.id, "name": memory.name}, "when": when, "file": file}
                )
        if not index:
            raise NotRecordedError("The trace holds no buffer contents for these calls. Choose a launch or a transfer.")
        (folder / "index.json").write_text("[\n" + ",\n".join(map(strict_json, index)) + "\n]\n")
    warnings = [f"Left out {counted(missing, 'array')} that the trace does not hold."] * bool(missing)
    return Exported(f"Wrote {counted(len({each['file'] for each in index}), 'array')} to {output}.", warnings)


def fingerprint(state: State) -> bytes:
    """Equal only for equal bytes, and found without reading them."""
    parts = [
        np.array([piece.start, piece.stop, piece.skip]).tobytes()
        + (piece.snapshot.hashes.tobytes() if piece.snapshot else b"")
        for piece in state.pieces
    ]
    return xxhash.xxh3_128_digest(b"|".join(parts))


def whole(snapshot: Snapshot) -> State:
    return State([Piece(0, snapshot.size, snapshot if snapshot.known else None, 0)], snapshot.size, not snapshot.known)


def _states(call: Call) -> Iterator[tuple[Memory, str, State]]:
    history, objects = call.trace.history, call.trace.objects
    for identity in dict.fromkeys(
        each.memory for each in call.accesses if each.reads and call.category in ("launch", "copy")
    ):
        yield objects.memory(identity), "before", history.state(objects.memory(identity), call.index, "before")
    for identity in dict.fromkeys(each.memory for each in call.snapshots(*STATES_AFTER) if each.memory):
        yield objects.memory(identity), "after", history.state(objects.memory(identity), call.index)
    for snapshot in call.snapshots(Role.RECEIVED):
        if snapshot.memory:
            yield objects.memory(snapshot.memory), "received", whole(snapshot)
