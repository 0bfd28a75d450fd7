"""Which bytes of a WRITE_INVALIDATE map the program may have read, though it promised to overwrite them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cltrace.compare.elements import Mask, Span, any_lane, unequal
from cltrace.compare.expected import host_data
from cltrace.compare.sources import differ, state_of
from cltrace.model.call import Call
from cltrace.model.history import State
from cltrace.model.snapshots import Snapshot
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import Role

_RUN = 64  # bytes; shorter runs stay unchanged by chance
_PERIOD = 16
_RECENT_USES = 256
_RECENT_TRANSFERS = 8


class InvalidatedMap:
    """A host that stores the bytes already there looks like one that stores nothing. `ambiguous` notes such bytes."""

    def __init__(self, call: Call, received: Snapshot, device: State, unit: int) -> None:
        self._call, self._received, self._device, self._unit = call, received, device, unit
        self._memory = call.trace.objects.memory(received.memory)
        self.ambiguous = False

    @cached_property
    def _sent(self) -> State | None:
        """What the host left in the map. A map that is never given back uploads nothing."""
        trace, received = self._call.trace, state_of(self._received)
        unmaps = np.flatnonzero(trace.calls.mask("unmap")[self._call.position :]) + self._call.position
        for unmap in map(trace.calls.__getitem__, unmaps.tolist()):
            if unmap.args["mapped_by"] == self._call.index and unmap.ok:
                sent = host_data(unmap, Role.SENT, Role.GIVEN)
                return sent if sent and sent.complete and sent.size == received.size else None
        return None if "trimmed" in trace.header or trace.header.get("ended", {}).get("abrupt") else received

    @cached_property
    def _uploaded(self) -> bool:
        return self._sent is None or differ(self._sent, state_of(self._received))

    @cached_property
    def _host_had(self) -> list[tuple[Snapshot, bool]]:
        """Earlier data that the host sent to this range or read from it, and whether it went through a map."""
        trace, received, found = self._call.trace, self._received, []
        uses = trace.history.uses(self._memory).calls
        earlier = uses[uses < self._call.index][-_RECENT_USES:].tolist()
        for call in map(trace.find, sorted({*earlier, self._memory.created or 0}, reverse=True)):
            for each in call.snapshots(Role.SENT, Role.GIVEN, Role.RECEIVED) if call and not call.overwrites else ():
                covers = each.offset <= received.offset <= each.offset + each.size - received.size
                if call and each.known and each.memory == received.memory and covers:
                    found.append((each, call.category == "unmap"))
        return found[:_RECENT_TRANSFERS]

    def narrow(self, span: Span, where: Mask) -> Mask:
        """Keeps the elements that were written before and that the host surely left alone."""
        if self._sent is None:
            self.ambiguous = True
            return np.zeros_like(where)
        data = self._received.read(*span)
        where = where & self._same_runs(data, self._sent.read(*span))
        if where.any():
            history, offset = self._call.trace.history, self._received.offset + span[0]
            virgin = history.never_written(self._memory, self._call.index, "before", offset, len(data))
            where &= any_lane(~virgin.reshape(-1, self._unit))
        if not where.any():
            return where
        doubtful = np.full(len(where), self._received.size < _RUN)
        if self._uploaded:
            for shift in _PERIOD, -_PERIOD:  # a constant run equals itself, moved along
                doubtful |= self._same_runs(data, np.roll(data, shift), _RUN - _PERIOD)
        # A driver that hands out other bytes than the device's can only be showing an earlier map's.
        faithful = ~unequal(data, self._device.read(*span), self._unit)
        for snapshot, mapped in self._host_had:
            skip = self._received.offset - snapshot.offset
            doubtful |= self._same_runs(data, snapshot.read(span[0] + skip, span[1] + skip)) & (faithful | mapped)
        self.ambiguous |= bool((where & doubtful).any())
        where &= ~doubtful
        return where

    def _same_runs(self, one: Bytes, other: Bytes, shortest: int = _RUN) -> Mask:
        """The elements inside runs of equal bytes that are long enough, or that fill the window."""
        edges = np.flatnonzero(np.diff(one == other, prepend=False, append=False)).reshape(-1, 2)
        edges = edges[edges[:, 1] - edges[:, 0] >= min(shortest, len(one))]
        steps = np.zeros(len(one) + 1, np.int8)
        steps[edges[:, 0]], steps[edges[:, 1]] = 1, -1
        return ~any_lane((np.cumsum(steps[:-1], dtype=np.int8) == 0).reshape(-1, self._unit))
