"""Judges reads, writes, copies, fills and maps: each trace against itself, since a transfer computes nothing."""

from __future__ import annotations

import math
from itertools import chain

import numpy as np

from cltrace.analysis.host_memory import changed_source, shows_a_later_read
from cltrace.analysis.maps import InvalidatingMap, map_of
from cltrace.analysis.races import racing_writes
from cltrace.analysis.states import Span, any_lane, differ, state_of, unequal
from cltrace.analysis.transfers import expected, host_data, source_of, with_payload
from cltrace.compare.elements import Difference, Mask
from cltrace.compare.results import Divergence, Outcome, call_words
from cltrace.compare.rulings import Court, Origin, Output, Ruling, agreed
from cltrace.compare.sources import departures, judge_states
from cltrace.compare.tolerance import Tolerance
from cltrace.model.call import Call
from cltrace.model.history import State
from cltrace.model.objects import Memory
from cltrace.opencl.roles import Role

_EXACT = Tolerance(exact=True)


def rule_transfer(court: Court, output: Output) -> Ruling:
    call, role = output.calls[0], output.snapshots[0].role
    if role in (Role.SENT, Role.GIVEN):
        ruling, inherited = _rule_host_data(court, output), None
    else:
        inherited = _inherited(court, output)
        ruling = _Transfer(court, output).rule(inherited)
    target = None if role == Role.RECEIVED else output.memory
    replaced = bool(target and call.category != "unmap") and any(
        each.writes and each.box.size == call.trace.objects.memory(each.memory).root.size for each in call.accesses
    )
    court.mark(target, inherited, fresh=replaced)
    if ruling.outcome > Outcome.IDENTICAL:
        court.mark(target, Origin(ruling.outcome, call.index, ruling.error, ruling.gap))
    return ruling


def rule_resized(court: Court, output: Output) -> Ruling:
    """Libraries fit scratch buffers to the device, so only what the host sends or gets must keep its size."""
    ours, theirs = output.snapshots
    message = f"{ours.size:,} bytes in {court.names[0]} and {theirs.size:,} in {court.names[1]}"
    origin = court.origin(output.memory)
    if ours.role == Role.AFTER or (origin and origin.outcome == Outcome.WRONG):
        return Ruling(Outcome.NOT_COMPARED, remark=f"{output.memory.name if output.memory else 'it'} has {message}")
    court.mark(output.memory, Origin(Outcome.WRONG, ours.call, 1.0))
    offset = ours.offset + min(ours.size, theirs.size)
    return Ruling(
        Outcome.WRONG,
        1.0,
        divergence=Divergence(*output.calls, "data", f"it moves {message}", output.memory, offset=offset),
    )


def _source(call: Call) -> Memory | None:
    source = source_of(call)
    return call.trace.objects.memory(source.memory) if source else None


def _inherited(court: Court, output: Output) -> Origin | None:
    if source := _source(output.calls[0]):
        return court.origin(source)
    return None if output.calls[0].category == "fill" else court.origin(output.memory)


def _received_by_map(unmap: Call) -> State | None:
    mapping = map_of(unmap)
    return host_data(mapping, Role.RECEIVED) if mapping else None


def _rule_host_data(court: Court, output: Output) -> Ruling:
    """Two runs of a program may send different data. In a map, only what the host changed is its own."""
    states = state_of(output.snapshots[0]), state_of(output.snapshots[1])
    ours, theirs = map(_received_by_map, output.calls)
    references = (ours, theirs) if ours and theirs and ours.size == theirs.size == states[0].size else None
    difference = judge_states(*states, output.dtype, court.tolerance, references=references)
    if not difference.count:
        return agreed(difference)
    seen = court.origin(None)
    if seen and seen.outcome > Outcome.ROUNDING:
        remark = f"the host sent other data, after it had read results that differ since call {seen.since}"
        doubt = f"at call {output.calls[0].index} {remark}" if seen.outcome != Outcome.WRONG else ""
        return Ruling(Outcome.NOT_COMPARED, difference.error, remark, doubt=doubt)
    note = "The program itself sent different data, so the cause is on the host."
    if seen:
        note += " It had read results that differ by rounding."
    return court.convict(output, difference, states, None, [note])


class _Transfer:
    def __init__(self, court: Court, output: Output) -> None:
        self._court, self._output = court, output
        self._call, self._snapshot = output.calls[0], output.snapshots[0]
        self._to_host = self._snapshot.role == Role.RECEIVED
        self._states = state_of(output.snapshots[0]), state_of(output.snapshots[1])
        self._before = None if self._to_host else output.before
        ours, theirs = (expected(output.calls[side], output.snapshots[side], output.before[side]) for side in (0, 1))
        self._expected = ours, theirs
        self._dtype = output.dtype
        self._ambiguous = False  # whether the host may have stored a map's own bytes again
        self._maps = [
            InvalidatingMap(output.calls[side], output.snapshots[side], self._expected[side])
            for side in (0, 1)
            if output.calls[side].overwrites and output.memory and not (side and court.shared_host)
        ]

    def _judge(self, tolerance: Tolerance) -> Difference:
        return judge_states(
            *self._states,
            self._dtype,
            tolerance,
            references=self._expected,
            before=self._before,
            narrow=self._narrow,
            steps=self._output.steps,
        )

    def _narrow(self, span: Span, where: Mask) -> Mask:
        unit = self._dtype.itemsize
        for piece in self._expected[0].pieces:  # bytes that nothing wrote need not survive a transfer
            if piece.snapshot and piece.snapshot.role == Role.INITIAL:
                where[max(piece.start - span[0], 0) // unit : max(piece.stop - span[0], 0) // unit] = False
        for each in self._maps:
            where = self._read_through(each, span, where)
        if self._call.category == "unmap" and self._before:
            # What the host left alone stays as each device had it.
            untouched = with_payload(_received_by_map(self._call), self._call, self._snapshot, self._before[0])
            moved = departures(self._expected[0].read(*span), untouched, span, unit)
            for state, before in zip(self._states, self._before, strict=True):
                moved |= departures(state.read(*span), before, span, unit)
            where &= moved
        return where

    def _read_through(self, mapped: InvalidatingMap, span: Span, where: Mask) -> Mask:
        """Keeps the elements that were written before the map, and that the host surely left alone."""
        unit = self._dtype.itemsize
        self._ambiguous |= mapped.sent is None
        where = where & mapped.left_alone(span, unit)
        if where.any():
            where &= mapped.defined(span, unit)
        if where.any():
            doubtful = mapped.maybe_stored_again(span, unit)
            self._ambiguous |= bool((where & doubtful).any())
            where &= ~doubtful
        return where

    def rule(self, inherited: Origin | None) -> Ruling:
        determined = all(each.complete for each in self._expected)
        difference = self._judge(_EXACT if determined else self._court.tolerance)
        if self._ambiguous and not difference.count:
            remark = "the host may have overwritten this WRITE_INVALIDATE map with the bytes that it already held"
            return Ruling(Outcome.NOT_COMPARED, remark=remark)
        if not difference.count:
            if self._maps:
                return Ruling(Outcome.NONE)
            return (
                agreed(difference) if difference.unequal else self._unexplained(inherited) or self._faithful(inherited)
            )
        if write := next(chain(*map(racing_writes, self._output.calls)), None):
            difference = self._judge(self._court.tolerance)
            remark = f"nothing orders {call_words(write.call)}, against the other commands on its memory"
            return (
                Ruling(Outcome.NONDETERMINISTIC, difference.error, remark) if difference.count else agreed(difference)
            )
        if self._to_host and any(map(shows_a_later_read, self._output.calls, self._output.snapshots)):
            return Ruling(
                Outcome.NOT_COMPARED, remark="a later read filled the same host array before the program waited"
            )
        if not determined and inherited and inherited.outcome > Outcome.ROUNDING:
            return self._faithful(inherited)
        return self._court.convict(self._output, difference, self._states, self._before, self._notes(difference))

    def _unexplained(self, inherited: Origin | None) -> Ruling | None:
        """Separate runs can differ by way of calls that only one has, or that take other arguments."""
        moves_host_data = not _source(self._call) and self._call.category != "fill"
        if self._court.shared_host or moves_host_data or (inherited and inherited.outcome > Outcome.ROUNDING):
            return None
        for narrow in None, self._written:  # finding what was never written takes long
            difference = judge_states(
                *self._states,
                self._dtype,
                self._court.tolerance,
                references=self._before,
                narrow=narrow,
                steps=self._output.steps,
            )
            if not difference.count:
                return agreed(difference)
            if inherited and difference.error < math.inf and difference.largest <= inherited.gap:
                return None
        notes = [
            f"In {name}, its source is as it stood at {call_words(writer)}."
            for name, call, state in zip(self._court.names, self._output.calls, self._expected, strict=True)
            if (writer := _writer(call, state, difference.first * self._dtype.itemsize))
        ]
        notes.append("The transfer is faithful in both. This is only the first place where the traces can be compared.")
        return self._court.convict(self._output, difference, self._states, self._before, notes)

    def _written(self, span: Span, where: Mask) -> Mask:
        """Keeps the elements that something wrote, in either trace."""
        virgin = np.ones(span[1] - span[0], np.bool_)
        for call in self._output.calls:
            source, box = _source(call), next((each.box for each in call.accesses if each.reads), None)
            if not source or not box or not box.span == box.size == self._snapshot.size:
                return where
            virgin &= call.trace.history.never_written(source, call.index, "before", box.offset + span[0], len(virgin))
        return where & any_lane(~virgin.reshape(-1, self._dtype.itemsize))

    def _faithful(self, inherited: Origin | None) -> Ruling:
        """It moved what it was given, so any difference is that of its source."""
        if not inherited or inherited.outcome == Outcome.WRONG or not differ(*self._expected):
            return Ruling(Outcome.IDENTICAL)
        remark = f"its source differs since call {inherited.since}" if inherited.outcome > Outcome.DRIFT else ""
        return Ruling(inherited.outcome, inherited.error, remark, gap=inherited.gap)

    def _notes(self, difference: Difference) -> list[str]:
        unit, names, notes = self._dtype.itemsize, self._court.names, []
        span = difference.first * unit, (difference.first + 1) * unit
        if any(any_lane(~each.known(*span).reshape(-1, unit)).any() for each in self._expected):
            if self._call.category != "fill":
                notes.append("The traces don't hold the source of this transfer, so the cause may lie earlier.")
            return notes
        for side, name in enumerate(names):
            if unequal(self._states[side].read(*span), self._expected[side].read(*span), unit).any():
                got = "the host did not get what the buffer held" if self._to_host else "the data did not arrive"
                notes.append(f"It is {name} that is at fault: there {got}.")
                notes += _oversized(self._output.calls[side], name)
            if changed_source(self._output.calls[side]):
                notes.append(f"In {name}, the program changed the host array before this write was over.")
        if self._maps:
            notes.append(
                "A map with WRITE_INVALIDATE_REGION need not show the buffer's contents, and the program left "
                "these bytes as it got them. To read them, map with READ."
            )
        return notes


def _writer(call: Call, source: State, offset: int) -> Call | None:
    snapshot = next((piece.snapshot for piece in source.pieces if piece.start <= offset < piece.stop), None)
    return call.trace.find(snapshot.call) if snapshot else None


def _oversized(call: Call, name: str) -> list[str]:
    limit = call.device.properties.get("max_mem_alloc_size") if call.device else None
    roots = (call.trace.objects.memory(each.memory).root for each in call.accesses)
    return [
        f"{root.name} has {root.size:,} bytes, and the device of {name} allows only {limit:,} in one allocation."
        for root in roots
        if limit and root.size > limit
    ]
