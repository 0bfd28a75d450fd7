"""What the judges of launches and transfers share: their answer, and what is known of earlier differences."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cltrace.compare.arenas import Arena
from cltrace.compare.elements import Difference
from cltrace.compare.pattern import describe_pattern
from cltrace.compare.reruns import Rerunner
from cltrace.compare.results import Divergence, Outcome
from cltrace.compare.tolerance import Tolerance
from cltrace.model.call import Call
from cltrace.model.elements import element_type
from cltrace.model.history import State
from cltrace.model.objects import Memory
from cltrace.model.snapshots import Snapshot
from cltrace.opencl.constants import CHANNEL_TYPES

_NORMALISED = {number for number, name in CHANNEL_TYPES.items() if "NORM_INT" in name and "101010" not in name}


@dataclass(eq=False)
class Output:
    """One snapshot of one command, in each trace."""

    calls: tuple[Call, Call]
    snapshots: tuple[Snapshot, Snapshot]

    @property
    def memory(self) -> Memory | None:
        identity = self.snapshots[0].memory
        return self.calls[0].trace.objects.memory(identity) if identity else None

    @cached_property
    def before(self) -> tuple[State, State]:
        """The snapshots' ranges of device memory, just before the command."""
        return self._before(0), self._before(1)

    def _before(self, side: int) -> State:
        trace, snapshot = self.calls[side].trace, self.snapshots[side]
        if not snapshot.memory:
            return State([], 0)
        memory = trace.objects.memory(snapshot.memory)
        return trace.history.state(memory, snapshot.call, "before", snapshot.offset, snapshot.size)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements, or of their lanes if whole ones don't fit."""
        call, memory, snapshot = self.calls[0], self.memory, self.snapshots[0]
        dtype: np.dtype[Any] = call.host_array.dtype if call.host_array else np.dtype(np.uint8)
        if memory:
            dtype = element_type(call.trace, memory, call)[0]
        fitting = (
            each for each in (dtype, dtype.base) if not snapshot.offset % each.itemsize + snapshot.size % each.itemsize
        )
        return next(fitting, dtype if call.category == "launch" else np.dtype(np.uint8))

    @property
    def steps(self) -> int:
        """Devices may round a float to either neighbour in a normalised image channel."""
        memory = self.memory
        return int(bool(memory and memory.kind == "image" and memory.facts["image_format"][1] in _NORMALISED))


class Ruling(NamedTuple):
    outcome: Outcome
    error: float = 0.0
    remark: str = ""
    divergence: Divergence | None = None
    doubt: str = ""
    gap: float = 0.0


class Origin(NamedTuple):
    """Why an allocation differs between the traces, since which call, and by how much."""

    outcome: Outcome
    since: int
    error: float
    gap: float = 0.0  # absolute, where `error` is relative


def worst(origins: Iterable[Origin | None]) -> Origin | None:
    found = [each for each in origins if each]
    if not found:
        return None
    gravest = max(found, key=lambda each: (each.outcome, -each.since))
    return gravest._replace(error=max(each.error for each in found), gap=max(each.gap for each in found))


@dataclass
class Court:
    tolerance: Tolerance
    names: tuple[str, str]
    rerunner: Rerunner | None
    shared_host: bool  # a replay sends the recording's host data, whatever it received
    origins: dict[int, Origin | None] = field(default_factory=dict)  # by allocation in the first trace; 0 is the host
    _arenas: dict[int, Arena] = field(default_factory=dict)

    def arena(self, launch: Call, output: Output) -> Arena | None:
        """For an argument that the kernel takes as bytes, and in which the host keeps several types."""
        memory, declared = output.memory, launch.kernel.dtype(output.snapshots[0].slot) if launch.kernel else None
        if not memory or memory.kind == "image" or (declared is not None and declared.itemsize > 1):
            return None
        if memory.id not in self._arenas:
            self._arenas[memory.id] = Arena(launch.trace, memory)
        return self._arenas[memory.id] if self._arenas[memory.id].mixed else None

    def origin(self, memory: Memory | None) -> Origin | None:
        return self.origins.get(memory.extent.root if memory else 0)

    def mark(self, memory: Memory | None, origin: Origin | None, *, fresh: bool = False) -> None:
        """`fresh`: nothing of an earlier difference is left in it."""
        merged = worst([origin, None if fresh else self.origin(memory)])
        self.origins[memory.extent.root if memory else 0] = merged

    def convict(
        self,
        output: Output,
        difference: Difference,
        states: tuple[State, State],
        before: tuple[State, State] | None,
        notes: Iterable[str] = (),
    ) -> Ruling:
        call, memory, snapshot = output.calls[0], output.memory, output.snapshots[0]
        unit, launch = difference.dtype.itemsize, call.category == "launch"
        shape, offset = _shape(output, difference), snapshot.offset + difference.first * unit
        if box := next((each.box for each in call.accesses if each.box.span > each.box.size == snapshot.size), None):
            row, column = divmod(difference.first * unit, box.width)
            offset = box.offset + row // box.rows * box.slice_pitch + row % box.rows * box.row_pitch + column
        command = "launch" if launch else call.category
        divergence = Divergence(
            *output.calls,
            "data",
            describe_pattern(difference, *states, shape=shape, names=self.names, command=command, before=before),
            memory,
            arg=call.kernel.parameter_name(snapshot.slot) if launch and call.kernel else None,
            slot=snapshot.slot if launch else None,
            difference=difference,
            offset=offset,
            shape=shape,
            start=snapshot.offset // unit,
            notes=list(notes),
        )
        if memory and snapshot.size < memory.size:
            divergence.message = (
                f"of the {difference.total:,} elements from byte {snapshot.offset:,}, {divergence.message}"
            )
        return Ruling(Outcome.WRONG, difference.error, divergence=divergence)


def _shape(output: Output, difference: Difference) -> tuple[int, ...]:
    memory = output.memory
    if memory and output.snapshots[0].size == memory.size:
        layout = output.calls[0].trace.layout(memory, output.calls[0])
        if layout.dtype == difference.dtype:
            return layout.shape
    return (difference.total,)


def agreed(difference: Difference) -> Ruling:
    """For a difference with nothing beyond tolerance."""
    return Ruling(Outcome.ROUNDING if difference.unequal else Outcome.IDENTICAL, difference.error, gap=difference.gap)
