"""Maps with their unmaps, and the bytes of a WRITE_INVALIDATE map that the host did not overwrite."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cltrace.analysis.cache import once_per_trace
from cltrace.analysis.states import Span, differ, elements_of, state_of, unequal
from cltrace.analysis.transfers import host_data
from cltrace.model.call import Call
from cltrace.model.history import Mask, State
from cltrace.model.snapshots import Snapshot
from cltrace.model.trace import Trace
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import Role

RUN = 64  # bytes; an upload leaves shorter runs unchanged by chance
_PERIOD = 16
_RECENT_USES = 256
_RECENT_TRANSFERS = 8


@once_per_trace
def _unmaps(trace: Trace) -> dict[int, Call]:
    return {call.args["mapped_by"]: call for call in trace.calls.of("unmap") if not call.status}


def unmap_of(mapping: Call) -> Call | None:
    return _unmaps(mapping.trace).get(mapping.index)


def map_of(unmap: Call) -> Call | None:
    return unmap.trace.find(unmap.args["mapped_by"]) if unmap.category == "unmap" else None


class InvalidatingMap:
    """A WRITE_INVALIDATE_REGION map. `received` is what it showed the host, and `device` what the memory held."""

    def __init__(self, call: Call, received: Snapshot, device: State) -> None:
        self.call, self.received, self.device = call, received, device
        self._memory = call.trace.objects.memory(received.memory)

    @cached_property
    def sent(self) -> State | None:
        """What the host left in the map; None if the trace can't tell. A map that is never unmapped sends nothing."""
        trace = self.call.trace
        if unmap := unmap_of(self.call):
            sent = host_data(unmap, Role.SENT, Role.GIVEN)
            return sent if sent and sent.complete and sent.size == self.received.size else None
        cut_short = trace.is_trimmed or trace.header.get("ended", {}).get("abrupt")
        return None if cut_short else state_of(self.received)

    @cached_property
    def written_to(self) -> bool:
        """Whether the host may have changed any byte."""
        return self.sent is None or differ(self.sent, state_of(self.received))

    def left_alone(self, span: Span, unit: int = 1) -> Mask:
        """The elements in long runs that are at the unmap as they were at the map."""
        if self.sent is None:
            return np.zeros((span[1] - span[0]) // unit, np.bool_)
        return _same_runs(self.received.read(*span), self.sent.read(*span), unit)

    def defined(self, span: Span, unit: int = 1) -> Mask:
        """The elements that something had written before the map."""
        box, history = self.call.accesses[0].box, self.call.trace.history
        if box.size == box.span:
            blank = history.never_written(
                self._memory, self.call.index, "before", box.offset + span[0], span[1] - span[0]
            )
        else:
            blank = history.never_written(self._memory, self.call.index, "before", box.offset, box.span)
            blank = box.within(blank.view(np.uint8)).ravel()[slice(*span)] != 0
        return elements_of(~blank, unit)

    def maybe_stored_again(self, span: Span, unit: int = 1) -> Mask:
        """The elements that the host may have overwritten with the bytes that they held, which leaves no sign."""
        data = self.received.read(*span)
        doubtful = np.full(len(data) // unit, self.received.size < RUN)
        if self.written_to:
            for shift in _PERIOD, -_PERIOD:  # a constant run equals itself, moved along
                doubtful |= _same_runs(data, np.roll(data, shift), unit, RUN - _PERIOD)
        # A driver that hands out other bytes than the device's can only be showing an earlier map's.
        faithful = ~unequal(data, self.device.read(*span), unit)
        for snapshot, mapped in self._host_had:
            skip = self.received.offset - snapshot.offset
            doubtful |= _same_runs(data, snapshot.read(span[0] + skip, span[1] + skip), unit) & (faithful | mapped)
        return doubtful

    @cached_property
    def _host_had(self) -> list[tuple[Snapshot, bool]]:
        """Earlier data that the host sent to this range or read from it, and whether it went through a map."""
        trace, received, found = self.call.trace, self.received, []
        uses = trace.history.uses(self._memory).calls
        earlier = uses[: uses.searchsorted(self.call.index)][-_RECENT_USES:].tolist()
        for call in map(trace.find, sorted({*earlier, self._memory.created or 0}, reverse=True)):
            for each in call.snapshots(Role.SENT, Role.GIVEN, Role.RECEIVED) if call and not call.overwrites else ():
                covers = each.offset <= received.offset <= each.offset + each.size - received.size
                if call and each.known and each.memory == received.memory and covers:
                    found.append((each, call.category == "unmap"))
        return found[:_RECENT_TRANSFERS]


def _same_runs(one: Bytes, other: Bytes, unit: int, shortest: int = RUN) -> Mask:
    """The elements inside runs of equal bytes that are long enough, or that fill the window."""
    edges = np.flatnonzero(np.diff(one == other, prepend=False, append=False)).reshape(-1, 2)
    edges = edges[edges[:, 1] - edges[:, 0] >= min(shortest, len(one))]
    steps = np.zeros(len(one) + 1, np.int8)
    steps[edges[:, 0]], steps[edges[:, 1]] = 1, -1
    return ~elements_of(np.cumsum(steps[:-1], dtype=np.int8) == 0, unit)
