"""What a read, write, copy, fill or map should deliver, going by its own trace, and whether it did."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from cltrace.analysis.host_memory import filled_by_reads
from cltrace.analysis.states import Held, differ, state_of
from cltrace.model.call import Call
from cltrace.model.history import Mask, Piece, State, When
from cltrace.model.objects import Memory
from cltrace.model.snapshots import Snapshot
from cltrace.opencl.calls import Access
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import Role


class Route(Enum):
    """Where a transfer takes its bytes from, and where it puts them."""

    DOWNLOAD = auto()  # from device memory to the host
    UPLOAD = auto()  # from the host to device memory
    COPY = auto()  # from device memory to device memory
    FILL = auto()  # from a pattern to device memory


class Mismatch(NamedTuple):
    """A transfer that delivered other bytes than it was given. The arrays are packed, with no gaps between rows."""

    route: Route
    memory: Memory  # the target, or the source of a download
    offset: int  # of the transfer's first byte in `memory`
    wanted: Bytes
    got: Bytes
    wrong: Mask
    untouched: bool  # the target is just as it was before


class _Pattern(Held):
    def __init__(self, pattern: bytes, size: int) -> None:
        super().__init__(np.frombuffer(pattern, np.uint8))
        self.size = size

    def read(self, start: int = 0, stop: int | None = None) -> Bytes:
        length = max(min(self.size, self.size if stop is None else stop) - start, 0)
        skip = start % len(self._data)
        return np.tile(self._data, (skip + length) // len(self._data) + 1)[skip : skip + length]

    def known(self, start: int = 0, stop: int | None = None) -> Mask:
        return np.ones(len(range(self.size)[start:stop]), np.bool_)


def source_of(call: Call) -> Access | None:
    return next((each for each in call.accesses if each.reads), None)


def target_of(call: Call) -> Access | None:
    return next((each for each in call.accesses if each.writes), None)


def host_data(call: Call, *roles: Role) -> State | None:
    """The call's first snapshot with one of these roles."""
    return next(map(state_of, call.snapshots(*roles)), None)


def spanned(call: Call, access: Access, when: When) -> State:
    """Device memory from the first byte of the access to its last."""
    memory = call.trace.objects.memory(access.memory)
    return call.trace.history.state(memory, call.index, when, access.box.offset, access.box.span)


def packed(call: Call, access: Access, when: When) -> State:
    """The device memory of an access, without the gaps between its rows."""
    state, box = spanned(call, access, when), access.box
    if box.size == box.span:
        return state
    known = None if state.complete else box.within(state.known().view(np.uint8)).flatten().view(np.bool_)
    return Held(box.within(state.read()).flatten(), known)


def payload(call: Call) -> State | None:
    """The bytes that the transfer was given to move, packed."""
    if source := source_of(call):
        return packed(call, source, "before")
    if call.args.get("pattern") and (target := target_of(call)):
        return _Pattern(call.args["pattern"], target.box.size)
    return host_data(call, Role.SENT)


def expected(call: Call, snapshot: Snapshot, before: State) -> State:
    """What a RECEIVED or AFTER snapshot shows if the transfer works. Bytes that the trace leaves open are unknown."""
    given = payload(call)
    if snapshot.role != Role.RECEIVED:
        return with_payload(given, call, snapshot, before)
    return given if given and given.size == snapshot.size else _unknown(snapshot.size)


def with_payload(given: State | None, call: Call, snapshot: Snapshot, before: State) -> State:
    """The snapshot's range with `given` in the call's target, and the rest as it was."""
    target = target_of(call)
    if not target or not given or given.size != target.box.size:
        return _unknown(snapshot.size)
    box, start = target.box, target.box.offset - snapshot.offset
    if start < 0 or start + box.span > snapshot.size:
        return _unknown(snapshot.size)
    if box.size == snapshot.size:
        return given
    data, known = before.read(), before.known()
    shape = box.slices, box.rows, box.width
    box.within(data[start:])[...] = given.read().reshape(shape)
    box.within(known[start:].view(np.uint8))[...] = given.known().reshape(shape)
    return Held(data, None if known.all() else known)


def _unknown(size: int) -> State:
    return State([Piece(0, size, None, 0)], size)


def delivered(call: Call) -> State | None:
    """The bytes that arrived, packed. None if the trace does not hold them all."""
    if target := target_of(call):
        pictured = any(each.known for each in call.snapshots(Role.AFTER))
        state = packed(call, target, "after") if pictured else None
    else:
        state = host_data(call, Role.RECEIVED)
    return state if state and state.complete else None


def mismatch(call: Call) -> Mismatch | None:
    """How the transfer's result differs from its payload. None if it arrived, or if the trace can't tell."""
    source, target = source_of(call), target_of(call)
    given, arrived, place = payload(call), delivered(call), target or source
    if not place or not given or not arrived or given.size != arrived.size or not differ(given, arrived):
        return None
    wanted, got, objects = given.read(), arrived.read(), call.trace.objects
    wrong = (wanted != got) & given.known()
    if source:
        route, box = Route.COPY if target else Route.DOWNLOAD, source.box
        memory = objects.memory(source.memory)
        blank = call.trace.history.never_written(memory, call.index, "before", box.offset, box.span)
        wrong &= box.within(blank.view(np.uint8)).ravel() == 0
    elif call.category == "fill":
        route = Route.FILL
    else:
        route = Route.UPLOAD
        wrong &= ~filled_by_reads(call, got)
    if not wrong.any():
        return None
    before = packed(call, target, "before") if target else None
    untouched = bool(before and before.complete and not differ(before, arrived))
    return Mismatch(route, objects.memory(place.memory), place.box.offset, wanted, got, wrong, untouched)
