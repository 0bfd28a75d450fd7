"""Judges reads, writes, copies, fills and maps: each trace against itself, since a transfer computes nothing."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain

import numpy as np

from cltrace.analysis.host_memory import changed_source, shows_a_later_read
from cltrace.analysis.maps import InvalidatingMap, map_of
from cltrace.analysis.races import racing_writes
from cltrace.analysis.states import Span, any_lane, differ, unequal
from cltrace.analysis.transfers import expected, host_data, source_of, with_payload
from cltrace.compare.context import Context, Origin, Output, Result, excused
from cltrace.compare.difference import Difference
from cltrace.compare.headline import call_words
from cltrace.compare.launch_changes import is_edited
from cltrace.compare.noise import NoiseRule, is_noise
from cltrace.compare.pairs import Pair, departures
from cltrace.compare.parts import Part
from cltrace.compare.results import Divergence, Excuse, Outcome
from cltrace.compare.tolerance import COARSE, EXACT, Rounding
from cltrace.model.call import Call
from cltrace.model.objects import Memory
from cltrace.model.state import Mask, State
from cltrace.opencl.roles import Role


def judge_transfer(context: Context, output: Output) -> Result:
    call, role = output.calls[0], output.snapshots[0].role
    if role in (Role.SENT, Role.GIVEN):
        result, inherited = _judge_host_data(context, output), None
    else:
        inherited = _inherited(context, output)
        result = _Transfer(context, output).judge(inherited)
    target = None if role == Role.RECEIVED else output.memory
    replaced = bool(target and call.category != "unmap") and any(
        each.writes and each.box.size == call.trace.objects.memory(each.memory).root.size for each in call.accesses
    )
    context.mark(target, inherited, fresh=replaced)
    if result.outcome > Outcome.IDENTICAL:
        context.mark(target, Origin(result.outcome, call.index, result.error, result.gap))
    return result


def judge_resized(context: Context, output: Output) -> Result:
    """Libraries fit scratch buffers to the device, so only what the host sends or gets must keep its size."""
    ours, theirs = output.snapshots
    message = f"{ours.size:,} bytes in {context.names[0]} and {theirs.size:,} in {context.names[1]}"
    origin = context.origin(output.memory)
    if ours.role == Role.AFTER or (origin and origin.outcome == Outcome.WRONG):
        return Result(Outcome.NOT_COMPARED, remark=f"{output.memory.name if output.memory else 'it'} has {message}")
    context.mark(output.memory, Origin(Outcome.WRONG, ours.call, 1.0))
    offset = ours.offset + min(ours.size, theirs.size)
    return Result(
        Outcome.WRONG,
        1.0,
        divergence=Divergence(*output.calls, "data", f"it moves {message}", output.memory, offset=offset),
    )


def _computed_unseen(context: Context, output: Output, pair: Pair, inherited: Origin | None) -> Result | None:
    """For data that launches computed out of sight, so that no experiment can be made. None if it is plainly wrong."""
    limit = context.tolerance.limit
    difference = pair.judge(limit)
    if not difference.count:
        return excused(output, difference)
    if not isinstance(limit, Rounding):
        return None
    rule = NoiseRule(same_code=True, inherited=inherited.error if inherited else 0.0)
    if not is_edited(output.calls[0].trace, output.calls[1].trace) and is_noise(pair, rule):
        return excused(output, difference)
    if pair.judge(COARSE).count:
        return None
    doubt = (
        f"the data at {call_words(output.calls[0])} differs by up to {difference.error:.1e} of its size, and the "
        "traces lack the launch that computed it. Record with every snapshot, or give a tolerance"
    )
    return Result(Outcome.UNSETTLED, difference.error, "the traces lack its source", doubt=doubt, gap=difference.gap)


def _source(call: Call) -> Memory | None:
    source = source_of(call)
    return call.trace.objects.memory(source.memory) if source else None


def _inherited(context: Context, output: Output) -> Origin | None:
    if source := _source(output.calls[0]):
        return context.origin(source)
    return None if output.calls[0].category == "fill" else context.origin(output.memory)


def _received_by_map(unmap: Call) -> State | None:
    mapping = map_of(unmap)
    return host_data(mapping, Role.RECEIVED) if mapping else None


def _judge_host_data(context: Context, output: Output) -> Result:
    """Two runs of a program may send different data. In a map, only what the host changed is its own."""
    ours, theirs = map(_received_by_map, output.calls)
    references = (ours, theirs) if ours and theirs and ours.size == theirs.size == output.after[0].size else None
    pair, limit = Pair(*output.after, [Part(output.dtype)], references), context.tolerance.limit
    difference, seen = pair.judge(limit), context.origin(None)
    rule = NoiseRule(same_code=True, inherited=seen.error if seen and not seen.outcome.spoils else 0.0)
    if not difference.count or (isinstance(limit, Rounding) and is_noise(pair, rule)):
        return excused(output, difference)
    if seen and (seen.outcome > Outcome.ROUNDING or (isinstance(limit, Rounding) and not pair.judge(COARSE).count)):
        remark = f"the host sent other data, after it had read results that differ since call {seen.since}"
        doubt = f"at call {output.calls[0].index} {remark}" if seen.outcome != Outcome.WRONG else ""
        return Result(Outcome.NOT_COMPARED, difference.error, remark, doubt=doubt)
    note = "The program itself sent different data, so the cause is on the host."
    if seen:
        note += " It had read results that differ by rounding."
    return context.diverged(output, pair, difference, limit, [note])


class _Transfer:
    def __init__(self, context: Context, output: Output) -> None:
        self._context, self._output = context, output
        self._call, self._snapshot = output.calls[0], output.snapshots[0]
        self._to_host = self._snapshot.role == Role.RECEIVED
        self._states = output.after
        self._before = None if self._to_host else output.before
        ours, theirs = (expected(output.calls[side], output.snapshots[side], output.before[side]) for side in (0, 1))
        self._expected = ours, theirs
        self._dtype = output.dtype
        self._ambiguous = False  # whether the host may have stored a map's own bytes again
        self._maps = [
            InvalidatingMap(output.calls[side], output.snapshots[side], self._expected[side])
            for side in (0, 1)
            if output.calls[side].overwrites and output.memory and not (side and context.shared_host)
        ]

    def _pair(self, references: tuple[State, State] | None, narrow: Callable[[Span, Mask], Mask] | None) -> Pair:
        return Pair(*self._states, [Part(self._dtype)], references, self._before, narrow, self._output.steps)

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

    def judge(self, inherited: Origin | None) -> Result:
        context, output, pair = self._context, self._output, self._pair(self._expected, self._narrow)
        determined = all(each.complete for each in self._expected)
        limit = EXACT if determined else context.tolerance.limit
        difference = pair.judge(limit)
        if self._ambiguous and not difference.count:
            remark = "the host may have overwritten this WRITE_INVALIDATE map with the bytes that it already held"
            return Result(Outcome.NOT_COMPARED, remark=remark)
        if not difference.count:
            if self._maps:
                return Result(Outcome.NONE)
            if difference.unequal:
                return excused(output, difference)
            return self._unexplained(inherited) or self._faithful(inherited)
        if difference.is_finite and (write := next(chain(*map(racing_writes, output.calls)), None)):
            difference = pair.judge(context.tolerance.limit)
            if not difference.count:
                return excused(output, difference)
            remark = f"nothing orders {call_words(write.call)}, against the other commands on its memory"
            return excused(output, difference, Outcome.NONDETERMINISTIC, remark, Excuse.UNORDERED)
        if self._to_host and any(map(shows_a_later_read, output.calls, output.snapshots)):
            remark = "a later read filled the same host array before the program waited"
            return Result(Outcome.NOT_COMPARED, remark=remark)
        if not determined and inherited and inherited.outcome > Outcome.ROUNDING:
            return self._faithful(inherited)
        unseen = None if determined else _computed_unseen(context, output, pair, inherited)
        return unseen or context.diverged(output, pair, difference, limit, self._notes(difference))

    def _unexplained(self, inherited: Origin | None) -> Result | None:
        """Separate runs can differ by way of calls that only one has, or that take other arguments."""
        moves_host_data = not _source(self._call) and self._call.category != "fill"
        if self._context.shared_host or moves_host_data or (inherited and inherited.outcome > Outcome.ROUNDING):
            return None
        limit = self._context.tolerance.limit
        for narrow in None, self._written:  # finding what was never written takes long
            pair = self._pair(self._before, narrow)
            difference = pair.judge(limit)
            if not difference.count:
                return excused(self._output, difference)
            if inherited and difference.is_finite and difference.largest <= inherited.gap:
                return None
        if isinstance(limit, Rounding) and is_noise(pair, NoiseRule(same_code=False)):
            return excused(self._output, difference)
        notes = [
            f"In {name}, its source is as it stood at {call_words(writer)}."
            for name, call, state in zip(self._context.names, self._output.calls, self._expected, strict=True)
            if (writer := _writer(call, state, difference.first * self._dtype.itemsize))
        ]
        notes.append("The transfer is faithful in both. This is only the first place where the traces can be compared.")
        return self._context.diverged(self._output, pair, difference, limit, notes)

    def _written(self, span: Span, where: Mask) -> Mask:
        """Keeps the elements that something wrote, in either trace."""
        virgin = np.ones(span[1] - span[0], np.bool_)
        for call in self._output.calls:
            source, box = _source(call), next((each.box for each in call.accesses if each.reads), None)
            if not source or not box or not box.span == box.size == self._snapshot.size:
                return where
            virgin &= call.trace.history.never_written(source, call.index, "before", box.offset + span[0], len(virgin))
        return where & any_lane(~virgin.reshape(-1, self._dtype.itemsize))

    def _faithful(self, inherited: Origin | None) -> Result:
        """It moved what it was given, so any difference is that of its source."""
        if not inherited or inherited.outcome == Outcome.WRONG or not differ(*self._expected):
            return Result(Outcome.IDENTICAL)
        remark = f"its source differs since call {inherited.since}" if inherited.outcome > Outcome.DRIFT else ""
        return Result(inherited.outcome, inherited.error, remark, gap=inherited.gap)

    def _notes(self, difference: Difference) -> list[str]:
        unit, names, notes = self._dtype.itemsize, self._context.names, []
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
