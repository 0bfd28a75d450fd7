"""One launch in two traces: its inputs, what else differs about it, and the experiments on it."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from cltrace.analysis.states import differ
from cltrace.analysis.usage import usage_of
from cltrace.compare.cancellation import has_large_input
from cltrace.compare.context import Context, Origin, Output, worst
from cltrace.compare.difference import Difference
from cltrace.compare.launch_changes import LaunchChanges
from cltrace.compare.noise import NoiseRule
from cltrace.compare.pairs import Pair
from cltrace.compare.parts import Part, parts_of
from cltrace.compare.reruns import Experiments
from cltrace.compare.results import Outcome
from cltrace.compare.tolerance import Limit, Rounding
from cltrace.model.call import Call
from cltrace.model.objects import Memory
from cltrace.model.state import State

_JUMP = 30  # an error this many times that of the inputs is no gradual growth


class Input(NamedTuple):
    memory: Memory
    ours: State
    theirs: State


class Launch:
    def __init__(self, context: Context, calls: tuple[Call, Call]) -> None:
        self.context, self.calls = context, calls
        host_differs = not context.shared_host and context.origin(None) is not None
        self.changes = LaunchChanges(calls, host_differs, context.rerunner.device if context.rerunner else None)
        self.kernel = self.changes.kernels[0]
        self.experiments = Experiments(None, self.changes, ())

    def allow_experiments(self, slots: Collection[int]) -> None:
        self.experiments = Experiments(self.context.rerunner, self.changes, slots)

    @cached_property
    def inputs(self) -> list[Input]:
        """Each memory argument before the launch."""
        theirs = {each.slot: each.memory for each in self.calls[1].accesses}
        (a, b), found = self.calls, []
        for access in a.accesses:
            if access.slot in theirs:
                memory, other = a.trace.objects.memory(access.memory), b.trace.objects.memory(theirs[access.slot])
                states = (
                    a.trace.history.state(memory, a.index, "before"),
                    b.trace.history.state(other, b.index, "before"),
                )
                found.append(Input(memory, *states))
        return found

    @cached_property
    def differing_inputs(self) -> list[Memory]:
        return [each.memory for each in self.inputs if differ(each.ours, each.theirs)]

    @cached_property
    def starts_alike(self) -> bool:
        return not self.differing_inputs and not self.changes.rounded_scalars

    @cached_property
    def inherited(self) -> Origin | None:
        """Why its inputs differ. More than rounding is inherited only from memory that the kernel reads."""
        found = ((each, self.context.origin(each)) for each in self.differing_inputs)
        origins = [
            origin
            for memory, origin in found
            if origin and (origin.outcome <= Outcome.DRIFT or usage_of(self.calls[0], memory.id).reads)
        ]
        return worst([*origins, self.context.origin(None) if self.changes.rounded_scalars else None])

    def jumps(self, difference: Difference) -> bool:
        """Whether the error is out of proportion to that of the inputs."""
        return not self.inherited or difference.error > _JUMP * self.inherited.error

    def has_large_input(self, difference: Difference) -> bool:
        inputs = ((each.memory, each.ours) for each in self.inputs)
        return has_large_input(difference, self.calls[0], inputs, 4 * self.changes.builtin_error)

    def noise_rule(self, inherits: bool) -> NoiseRule:
        error = self.inherited.error if inherits and self.inherited else 0.0
        return NoiseRule(not self.changes.any, error, self.changes.builtin_error)

    def limit(self, output: Output) -> Limit:
        return self.context.tolerance.for_argument(self.kernel.name, output.arg or "").limit

    def limit_with_builtins(self, output: Output) -> Limit:
        """A tolerance of the user's stays as it is. Otherwise this may have to parse the kernel."""
        limit = self.limit(output)
        return self.changes.rounding if isinstance(limit, Rounding) else limit

    def pair(self, output: Output, a: State, b: State, before: tuple[State, State]) -> Pair:
        """Only what the launch changed on either side is judged."""
        snapshot, memory = output.snapshots[0], output.memory
        whole = memory and snapshot.size == memory.size
        parts = parts_of(self.calls[0], snapshot.slot, memory) if memory and whole else [Part(output.dtype)]
        return Pair(a, b, parts, before, before, steps=output.steps)
