"""Transfers whose bytes disagree: the driver lost them, or the host changed them meanwhile."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile

import numpy as np

from cltrace.checks.evidence import elements_of, named, reproducer, spread
from cltrace.checks.finding import Finding
from cltrace.checks.source import may_write
from cltrace.checks.survey import Survey
from cltrace.model.call import Call
from cltrace.model.history import Mask, State, When
from cltrace.model.snapshots import Snapshot
from cltrace.model.trace import Trace
from cltrace.opencl.calls import Access
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import Role

_NEARBY_READS = 64
_NEARBY_USES = 64


class _Side:
    """The device memory at one end of a transfer."""

    def __init__(self, call: Call, access: Access, when: When) -> None:
        self.call, self.box, self.when = call, access.box, when
        self.memory = call.trace.objects.memory(access.memory)
        self.state = call.trace.history.state(self.memory, call.index, when, self.box.offset, self.box.span)

    def holds(self, other: Snapshot | State) -> bool:
        """By the hashes alone. False proves nothing."""
        if isinstance(other, State):
            return self.box.size == self.box.span and self.state.unchanged(other, 0, self.box.size)
        return bool(self.state.whole and self.state.whole.same_bytes(other))

    @cached_property
    def data(self) -> Bytes:
        return self.box.within(self.state.read()).ravel()

    def defined(self) -> Mask:
        history = self.call.trace.history
        blank = history.never_written(self.memory, self.call.index, self.when, self.box.offset, self.box.span)
        return self.box.within((self.state.known() & ~blank).view(np.uint8)).ravel().view(np.bool_)


def _known(call: Call, role: Role) -> Snapshot | None:
    return next((each for each in call.snapshots(role) if each.known), None)


def transfers(survey: Survey) -> Iterator[Finding]:
    trace = survey.trace
    for call in trace.calls.of("read", "write", "copy", "fill", "map", "unmap"):
        if not call.ok or call.execution_status or "skipped" in call.notes or not call.accesses:
            continue
        sent, late = _known(call, Role.SENT), _known(call, Role.SENT_LATE)
        if sent and late and sent.size == late.size and not sent.same_bytes(late):
            yield from _refilled(call, sent.read(), late.read())
        elif not call.overwrites and call.index not in survey.raced:
            yield from filter(None, (_in_context(survey, call, each) for each in _delivered(call, sent)))


def _in_context(survey: Survey, call: Call, finding: Finding) -> Finding | None:
    """A transfer is held against earlier snapshots of its source, which are not always the last word on it."""
    source = next((_Side(call, each, "before") for each in call.accesses if each.reads), None)
    writers = {piece.snapshot.call for piece in source.state.pieces if piece.snapshot} if source else set()
    if not source or not writers:
        return finding
    if writers & survey.raced:
        return None
    since = takewhile(lambda each: each.index > min(writers), survey.uses_before(source.memory, call))
    for launch in islice(since, _NEARBY_USES):
        views = [each.memory for each in launch.arguments if each.memory and each.memory.parent is source.memory.root]
        if views and may_write(launch, source.memory.id) and finding.kind == "transfer-mismatch":
            message = f"{finding.message} Or else {named(launch)} wrote outside its sub-buffer."
            return replace(finding, severity="warning", message=message, related=(launch.index,))
    return finding


def _delivered(call: Call, sent: Snapshot | None) -> Iterator[Finding]:
    source = next((_Side(call, each, "before") for each in call.accesses if each.reads), None)
    target = next((_Side(call, each, "after") for each in call.accesses if each.writes), None)
    received = _known(call, Role.RECEIVED)
    if source and received and received.size == source.box.size and not source.holds(received):
        got = received.read()
        wrong = got != source.data
        wrong = wrong & source.defined() if wrong.any() else wrong
        if wrong.any() and call.blocks:
            yield _mismatch(call, source, f"what the host got differs from {source.memory.name!r}", wrong, got)
        elif wrong.any() and not _reads_in_flight(call):
            yield from _spoilt_download(call, source, wrong, got)
    if target is None or not _known(call, Role.AFTER) or not target.state.complete:
        return
    if sent and sent.size == target.box.size and not target.holds(sent):
        wrong, origin = target.data != sent.read(), "what the host sent"
        if wrong.any():
            wrong &= ~_filled_by_reads(call, target.data)
        if wrong.any() and not call.blocks and call.category != "unmap":
            yield _unsure(call, target, wrong)
            return
    elif source and source.box.size == target.box.size and not target.holds(source.state):
        wrong, origin = target.data != source.data, f"its source, {source.memory.name!r},"
        wrong = wrong & source.defined() if wrong.any() else wrong
    elif call.args.get("pattern"):
        pattern = np.frombuffer(call.args["pattern"], np.uint8)
        wrong, origin = (
            target.data != np.tile(pattern, target.box.size // len(pattern) + 1)[: target.box.size],
            "the pattern",
        )
    else:
        return
    if wrong.any():
        yield _mismatch(call, target, f"{target.memory.name!r} differs from {origin}", wrong, target.data)


def _spoilt_download(call: Call, source: _Side, wrong: Mask, got: Bytes) -> Iterator[Finding]:
    """The trace lacks what the destination held before, so only the look of the bytes tells host from driver."""
    by_host = Finding(
        call,
        "host-memory-race",
        "warning",
        f"By the time the program knew that this transfer was over, its destination differed from "
        f"{source.memory.name!r} in {spread(wrong)}.",
        "Leave the array alone until the transfer's event is complete, or pass is_blocking=True.",
        memory=source.memory.id,
    )
    if (elements_of(source.data != 0, 4) & ~elements_of(got != source.data, 4)).any():  # some of it arrived
        yield by_host
        return
    by_driver = _mismatch(call, source, f"what the host got differs from {source.memory.name!r}", wrong, got)
    untouched = len(got) >= 16 and np.array_equal(got[8:], got[:-8])  # still one value throughout
    likely, other = (by_driver, by_host) if untouched else (by_host, by_driver)
    yield replace(likely, severity="warning")
    yield replace(other, severity="note", message=f"The other explanation: {other.message}")


def _mismatch(call: Call, side: _Side, what: str, wrong: Mask, got: Bytes) -> Finding:
    pattern = "" if got[wrong].any() else " They are all zero."
    if side.when == "after":
        before = call.trace.history.state(side.memory, call.index, "before", side.box.offset, side.box.span)
        if before.complete and np.array_equal(before.read(), side.state.read()):
            pattern = " Nothing was written at all."
    return Finding(
        call,
        "transfer-mismatch",
        "error",
        f"The call reported success, but {what} in {spread(wrong, side.box.offset)}.{pattern}",
        "Move the data another way, such as through a map, and send the driver's vendor the script from "
        f"{reproducer(call, 'replay' not in call.trace.header)}.",
        memory=side.memory.id,
    )


def _unsure(call: Call, target: _Side, wrong: Mask) -> Finding:
    """The host may have changed the source and put it back, so a write that does not block proves less."""
    finding = _mismatch(call, target, f"{target.memory.name!r} differs from what the host sent", wrong, target.data)
    if finding.message.endswith("at all."):
        return finding
    return Finding(
        call,
        "host-memory-race",
        "warning",
        f"{target.memory.name!r} got other data than the source held at this call, in {spread(wrong)}. "
        "The host changed the source while the transfer ran, or else the driver is at fault.",
        "Wait for the transfer's event before changing its source, or pass is_blocking=True.",
        memory=target.memory.id,
    )


def _refilled(call: Call, sent: Bytes, late: Bytes) -> Iterator[Finding]:
    changed = (sent != late) & ~_filled_by_reads(call, late)
    if not changed.any():
        return
    target = _Side(call, call.accesses[-1], "after")
    outcome = ""
    if _known(call, Role.AFTER) and target.state.complete and target.box.size == len(sent):
        wrong = np.count_nonzero(target.data != sent)
        outcome = f" {wrong:,} bytes arrived wrong." if wrong else " This time the driver had already copied it."
    yield Finding(
        call,
        "host-memory-race",
        "error",
        f"The host changed the source of this non-blocking write to {target.memory.name!r} before it knew that the "
        f"write was over: {spread(changed)}.{outcome}",
        "Wait for the write's event before changing the array, use one array for each write, or pass is_blocking=True.",
        memory=target.memory.id,
    )


def _reads_in_flight(call: Call) -> list[Snapshot]:
    """What other commands may have put in its host memory before the host knew that it was over."""
    trace: Trace = call.trace
    over, table = trace.order.known_over, trace.snapshots
    end = trace.calls.indices.item(min(over.item(call.position), len(trace.calls)) - 1)
    rows = np.flatnonzero(table.role[: table.index.searchsorted(end, "right")] == Role.RECEIVED)
    positions = trace.calls.positions(table.index[rows])
    rows = rows[(over[positions] > call.position) & (positions != call.position) & (table.count[rows] > 0)]
    nearby = (table[row] for row in rows[-_NEARBY_READS:].tolist())
    return [each for each in nearby if _may_share_host_memory(call, each.call)]


def sends_what_a_read_brings(call: Call) -> bool:
    """Whether an earlier read was still filling this write's source, so that the trace lacks the bytes it sent."""
    if call.category != "write" or "host_range" not in call.notes:
        return False
    sent, late = _known(call, Role.SENT), _known(call, Role.SENT_LATE)
    if not sent or not late or sent.same_bytes(late):
        return False
    readers = (call.trace.call(each.call) for each in _reads_in_flight(call) if each.call < call.index)
    return any(reader.category == "read" and call.trace.order.ordered(reader, call) for reader in readers)


def _may_share_host_memory(call: Call, other: int) -> bool:
    ours, theirs = (call.trace.notes.get(index, {}).get("host_range") for index in (call.index, other))
    return not ours or not theirs or bool(ours[0] < sum(theirs) and theirs[0] < sum(ours))


def _filled_by_reads(call: Call, host: Bytes) -> Mask:
    """The bytes of a write's source that a read put there, as when one array takes the input and the result."""
    explained, text = np.zeros(len(host), np.bool_), host.tobytes()
    for snapshot in _reads_in_flight(call):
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
