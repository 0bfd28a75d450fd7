"""Host arrays that change while a non-blocking transfer is using them."""

from __future__ import annotations

import numpy as np

from cltrace.model.call import Call
from cltrace.model.history import Mask
from cltrace.model.snapshots import Snapshot
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import Role

_NEARBY_READS = 64
_LATER_SNAPSHOTS = 4096


def changed_source(call: Call) -> tuple[Snapshot, Snapshot] | None:
    """A write's source at the call and once the program knew that it was over, if those differ."""
    known = {each.role: each for each in call.snapshots(Role.SENT, Role.SENT_LATE) if each.known}
    sent, late = known.get(Role.SENT), known.get(Role.SENT_LATE)
    return (sent, late) if sent and late and sent.size == late.size and not sent.same_bytes(late) else None


def reads_in_flight(call: Call) -> list[Snapshot]:
    """What other commands may have put in this transfer's host memory before the host knew that it was over."""
    trace = call.trace
    over, table = trace.order.known_over, trace.snapshots
    end = trace.calls.indices.item(min(over.item(call.position), len(trace.calls)) - 1)
    rows = np.flatnonzero(table.role[: table.index.searchsorted(end, "right")] == Role.RECEIVED)
    positions = trace.calls.positions(table.index[rows])
    rows = rows[(over[positions] > call.position) & (positions != call.position) & (table.count[rows] > 0)]
    nearby = (table[row] for row in rows[-_NEARBY_READS:].tolist())
    return [each for each in nearby if _may_share_host_memory(call, each.call)]


def _may_share_host_memory(call: Call, other: int) -> bool:
    ours, theirs = (call.trace.notes.get(index, {}).get("host_range") for index in (call.index, other))
    return not ours or not theirs or bool(ours[0] < sum(theirs) and theirs[0] < sum(ours))


def source_still_filling(call: Call) -> bool:
    """Whether an earlier read was still filling this write's source, so that the trace lacks the bytes it sent."""
    if call.category != "write" or "host_range" not in call.notes or not changed_source(call):
        return False
    readers = (call.trace.call(each.call) for each in reads_in_flight(call) if each.call < call.index)
    return any(reader.category == "read" and call.trace.order.ordered(reader, call) for reader in readers)


def filled_by_reads(call: Call, host: Bytes) -> Mask:
    """The bytes of a write's source that a read put there, as when one array takes the input and the result."""
    explained, text = np.zeros(len(host), np.bool_), host.tobytes()
    for snapshot in reads_in_flight(call):
        reader = call.trace.find(snapshot.call)
        if reader is None or reader.category == "map" or not call.trace.order.ordered(reader, call):
            continue
        received = snapshot.read().tobytes()
        if text in received:
            explained[:] = True
        at = text.find(received)
        while at >= 0:
            explained[at : at + len(received)] = True
            at = text.find(received, at + len(received))
    return explained


def shows_a_later_read(call: Call, received: Snapshot) -> bool:
    """Whether a later read filled this one's array before the program waited."""
    if call.blocks or call.category == "map" or call.trace.is_replay:
        return False
    table, later = received.table, slice(received.row + 1, received.row + _LATER_SNAPSHOTS)
    same = (table.role[later] == Role.RECEIVED) & (table.digests[later] == table.digests[received.row]).all(axis=1)
    positions = call.trace.calls.positions(table.index[later][same])
    return bool(np.any(positions < call.trace.order.known_over[call.position]))
