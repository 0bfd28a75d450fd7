"""Judges a launch whose arguments differ afterwards."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from cltrace.compare import races
from cltrace.compare.cancellation import dwarfing_input, lost_its_digits
from cltrace.compare.elements import Difference, Mask, Span
from cltrace.compare.results import Outcome, call_words
from cltrace.compare.rulings import Court, Origin, Output, Ruling, agreed, worst
from cltrace.compare.sources import differ, judge_states, state_of
from cltrace.compare.tolerance import Tolerance
from cltrace.model.call import Call
from cltrace.model.history import State
from cltrace.model.objects import Memory
from cltrace.model.snapshots import Snapshot
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import Role

_ATTEMPTS = 3
_JUMP = 30  # an error this many times that of the inputs is no gradual growth
_FILTER_ERROR = 0.05
_VARIED_SHARE = 32  # reruns must vary in one of this many wrong elements to account for them all


class LaunchJudge:
    def __init__(self, court: Court, calls: tuple[Call, Call]) -> None:
        self._court = court
        self._calls = calls
        self._call = calls[0]
        self._reruns: dict[tuple[int, bool], Mapping[int, Bytes | Snapshot] | None] = {}

    def rule(self, outputs: list[Output]) -> list[Ruling]:
        rulings = [self._rule(output) for output in outputs]
        inherited = self._inherited
        for output, ruling in zip(outputs, rulings, strict=True):
            if ruling.outcome > Outcome.IDENTICAL or differ(output.before[0], state_of(output.snapshots[0])):
                own = Origin(max(ruling.outcome, Outcome.ROUNDING), self._call.index, ruling.error, ruling.gap)
                memory = output.memory
                fresh = bool(memory and memory not in self._inputs_apart and memory.size == memory.root.size)
                # Rounding has no lasting cause: only its latest size matters.
                lasting = inherited if inherited and inherited.outcome > Outcome.DRIFT else None
                self._court.mark(memory, worst([own, lasting]), fresh=fresh)
        return rulings

    @cached_property
    def _inputs(self) -> list[tuple[Memory, State, State]]:
        theirs = {each.slot: each.memory for each in self._calls[1].accesses}
        (a, b), found = self._calls, []
        for access in a.accesses:
            if access.slot in theirs:
                memory, other = a.trace.objects.memory(access.memory), b.trace.objects.memory(theirs[access.slot])
                states = (
                    a.trace.history.state(memory, a.index, "before"),
                    b.trace.history.state(other, b.index, "before"),
                )
                found.append((memory, *states))
        return found

    @cached_property
    def _inputs_apart(self) -> list[Memory]:
        return [memory for memory, ours, theirs in self._inputs if differ(ours, theirs)]

    @cached_property
    def _inherited(self) -> Origin | None:
        return worst(map(self._court.origin, self._inputs_apart))

    def _judge(self, output: Output, one: State, other: State, before: tuple[State, State]) -> Difference:
        """Only what the launch changed on either side."""
        tolerance, dtype = self._court.tolerance, output.dtype
        if kernel := self._call.kernel:
            tolerance = tolerance.for_argument(kernel.name, kernel.parameter_name(output.snapshots[0].slot))
        if arena := self._court.arena(self._call, output):
            difference = arena.judge(self._call, (one, other), before, dtype, tolerance)
        else:
            difference = judge_states(
                one, other, dtype, tolerance, references=before, before=before, steps=output.steps
            )
        if (
            difference.count
            and tolerance == Tolerance()
            and self._dwarfing(difference)
            and lost_its_digits(difference, one, other)
        ):
            difference.count = 0
        tail = one.size - one.size % dtype.itemsize
        if difference.count or tail == one.size:
            return difference

        def in_tail(span: Span, where: Mask) -> Mask:
            return where & (np.arange(*span) >= tail)

        rest = judge_states(one, other, np.dtype(np.uint8), tolerance, references=before, narrow=in_tail)
        return rest if rest.count else difference

    def _dwarfing(self, difference: Difference) -> Memory | None:
        return dwarfing_input(difference, self._call, ((memory, ours) for memory, ours, _ in self._inputs))

    def _rerun(self, output: Output, attempt: int, own: bool = False) -> State | None:
        rerunner, snapshot = self._court.rerunner, output.snapshots[0]
        if (attempt, own) not in self._reruns:
            self._reruns[attempt, own] = rerunner.rerun(self._call, attempt, own) if rerunner else None
        data = (self._reruns[attempt, own] or {}).get(snapshot.slot)
        state = None if data is None else state_of(data)
        return state if state and state.size == snapshot.size else None

    def _rule(self, output: Output) -> Ruling:
        ours, theirs = map(state_of, output.snapshots)
        before = output.before
        difference = self._judge(output, ours, theirs, before)
        if not difference.count:
            return agreed(difference)
        if other := races.racer(self._calls[0]) or races.racer(self._calls[1]):
            remark = f"nothing orders {call_words(other)}, against the other commands on its memory"
            return Ruling(Outcome.NONDETERMINISTIC, difference.error, remark)
        alone = self._rerun(output, 0)
        if alone is None:
            return self._without_reruns(output, difference, (ours, theirs), before)
        start = before[0], before[0]
        apart = self._judge(output, ours, alone, start)
        if not self._inputs_apart:
            unsteady = self._judge(output, theirs, alone, start).count if apart.count else 0
            note = "Run alone, it gives yet another result." if unsteady else self._alone_note(bool(apart.count))
            return self._blame(output, difference, (ours, theirs), before, [note], unsteady)
        if apart.count:
            note = "Its inputs already differed, so these values come from running it alone, from the recorded inputs."
            return self._blame(output, apart, (ours, alone), start, [note])
        if self._inherited and self._inherited.outcome > Outcome.DRIFT:
            return agreed(apart)
        own = self._rerun(output, 0, own=True) if self._jumps(difference) else None
        unexplained = own and self._judge(output, theirs, own, (before[1], before[1]))
        if unexplained and unexplained.count:
            return self._blame(output, difference, (ours, theirs), before, [self._alone_note(False)])
        return Ruling(Outcome.DRIFT, difference.error)

    def _alone_note(self, differs: bool) -> str:
        if differs:
            return f"Run alone from the same inputs, it gives the same result as in {self._court.names[1]}."
        return (
            f"Run alone, it agrees with {self._court.names[0]}. So the fault needs the calls around it: "
            "suspect when the driver reads the arguments, or a race."
        )

    def _jumps(self, difference: Difference) -> bool:
        return not self._inherited or difference.error > _JUMP * self._inherited.error

    def _without_reruns(
        self, output: Output, difference: Difference, states: tuple[State, State], before: tuple[State, State]
    ) -> Ruling:
        inherited = self._inherited
        if inherited and inherited.outcome > Outcome.DRIFT:
            outcome = (
                Outcome.NONDETERMINISTIC if inherited.outcome == Outcome.NONDETERMINISTIC else Outcome.NOT_COMPARED
            )
            return Ruling(outcome, difference.error, f"its inputs differ since call {inherited.since}")
        if not self._jumps(difference):
            doubt = (
                f"rounding errors grew past tolerance by {call_words(self._call)}, "
                "and only a replay can tell whether each launch agrees alone"
            )
            return Ruling(Outcome.DRIFT, difference.error, doubt=doubt)
        notes = []
        for memory, ours, theirs in self._inputs:
            if not ours.complete or not theirs.complete:
                notes.append(
                    f"The traces don't hold all of {memory.name} before this launch, so the cause may lie earlier."
                )
            elif memory in self._inputs_apart:
                notes.append(self._input_note(memory, ours))
        return self._blame(output, difference, states, before, notes)

    def _input_note(self, memory: Memory, state: State) -> str:
        if origin := self._court.origin(memory):
            return (
                f"{memory.name} already differed by rounding ({origin.error:.1e}). A kernel can magnify that; "
                "a replay settles it by running the launch alone."
            )
        if all(piece.snapshot and piece.snapshot.role == Role.INITIAL for piece in state.pieces):
            return (
                f"Nothing had written {memory.name}, and its leftovers differed. That matters if the kernel reads it."
            )
        return f"{memory.name} already differed, in bytes that no compared command wrote, so the cause may lie there."

    def _blame(
        self,
        output: Output,
        difference: Difference,
        states: tuple[State, State],
        before: tuple[State, State],
        notes: list[str],
        unsteady: int = 0,
    ) -> Ruling:
        """Wrong, unless its inputs don't fix its result. `unsteady` elements differ between replay and rerun."""
        kernel = self._call.kernel
        atomic = bool(kernel and races.order_may_show(kernel, output.snapshots[0].slot))
        if atomic:
            if races.is_permutation(difference, *states, self._court.tolerance):
                remark = "it uses atomics, and gives the same values in another order"
                return Ruling(Outcome.NONDETERMINISTIC, difference.error, remark)
            notes.append("The kernel uses atomics, so its result may depend on the order in which work-items run.")
        ours, theirs = (call.device for call in self._calls)
        # Another device's compiler may be wrong and unsteady at once, so there the variation must cover it all.
        elsewhere = ours and theirs and not ours.same_as(theirs)
        enough = difference.count / (1 if elsewhere and not atomic else _VARIED_SHARE)
        varied = [0 if elsewhere else unsteady]
        varied += self._variation(output, before[0], enough - varied[0])
        if sum(varied) >= enough:
            remark = "it gives different results from the same inputs on one device"
            return Ruling(Outcome.NONDETERMINISTIC, difference.error, remark)
        if most := max(varied, default=0):
            notes.append(f"Runs from the same inputs also differ from each other, but in only {most:,} elements.")
        if not self._court.tolerance.exact and (large := self._dwarfing(difference)):
            notes.append(f"The differences are as small as rounding in {large.name}; --atol can allow for that.")
        images = (each.memory and each.memory.kind == "image" for each in self._call.arguments)
        if difference.error < _FILTER_ERROR and any(images):
            notes.append("If the kernel filters an image: devices do that with different precision, GPUs often 8 bits.")
        return self._court.convict(output, difference, states, before, notes)

    def _variation(self, output: Output, before: State, enough: float) -> list[int]:
        """In how many elements each further run from the same inputs differs from the first."""
        first = self._rerun(output, 0)
        counts: list[int] = []
        for attempt in range(1, _ATTEMPTS):
            again = self._rerun(output, attempt) if first and sum(counts) < enough else None
            if not first or not again:
                break
            counts.append(self._judge(output, first, again, (before, before)).count)
        return counts
