"""What a faithful transfer leaves, going by its own trace alone."""

from __future__ import annotations

import numpy as np

from cltrace.compare.sources import Held, state_of
from cltrace.model.call import Call
from cltrace.model.history import Mask, Piece, State
from cltrace.model.snapshots import Snapshot
from cltrace.opencl.geometry import Box, Bytes
from cltrace.opencl.roles import Role


class _Repeated(Held):
    def __init__(self, pattern: bytes, size: int) -> None:
        super().__init__(np.frombuffer(pattern, np.uint8))
        self.size = size

    def read(self, start: int = 0, stop: int | None = None) -> Bytes:
        length = max(min(self.size, self.size if stop is None else stop) - start, 0)
        skip = start % len(self._data)
        return np.tile(self._data, (skip + length) // len(self._data) + 1)[skip : skip + length]

    def known(self, start: int = 0, stop: int | None = None) -> Mask:
        return np.ones(len(range(self.size)[start:stop]), np.bool_)


def unknown(size: int) -> State:
    return State([Piece(0, size, None, 0)], size)


def host_data(call: Call, *roles: Role) -> State | None:
    return next(map(state_of, call.snapshots(*roles)), None)


def expected(call: Call, snapshot: Snapshot, before: State) -> State:
    """For a transfer's RECEIVED or AFTER snapshot. Bytes that the trace doesn't determine are not known."""
    payload = _payload(call)
    if snapshot.role != Role.RECEIVED:
        return laid(payload, call, snapshot, before)
    return payload if payload and payload.size == snapshot.size else unknown(snapshot.size)


def _payload(call: Call) -> State | None:
    """The bytes that it moves, packed."""
    trace = call.trace
    for access in call.accesses:
        box = access.box
        if access.reads:
            state = trace.history.state(trace.objects.memory(access.memory), call.index, "before", box.offset, box.span)
            if box.size == box.span:
                return state
            known = None if state.complete else _packed(box, state.known().view(np.uint8)).view(np.bool_)
            return Held(_packed(box, state.read()), known)
        if call.args.get("pattern"):
            return _Repeated(call.args["pattern"], box.size)
    return host_data(call, Role.SENT)


def _packed(box: Box, spanned: Bytes) -> Bytes:
    return box.within(spanned).flatten()


def laid(payload: State | None, call: Call, snapshot: Snapshot, before: State) -> State:
    """The snapshot's range with the payload in the call's target, and the rest as it was."""
    box = next((each.box for each in call.accesses if each.writes), None)
    if not box or not payload or payload.size != box.size:
        return unknown(snapshot.size)
    start = box.offset - snapshot.offset
    if start < 0 or start + box.span > snapshot.size:
        return unknown(snapshot.size)
    if box.size == snapshot.size:
        return payload
    data, known = before.read(), before.known()
    shape = box.slices, box.rows, box.width
    box.within(data[start:])[...] = payload.read().reshape(shape)
    box.within(known[start:].view(np.uint8))[...] = payload.known().reshape(shape)
    return Held(data, None if known.all() else known)
