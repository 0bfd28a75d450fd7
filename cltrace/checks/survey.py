"""What several rules need to know about a trace, worked out once."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cltrace.checks.hazards import Hazard, hazards
from cltrace.model.call import Call
from cltrace.model.objects import Memory
from cltrace.model.trace import Trace

_SAMPLES = 4


class Alike(NamedTuple):
    """Launches from one line that differ only in the values of scalars of like size."""

    first: Call
    last: int  # an index
    times: int


class Survey:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    @cached_property
    def launches(self) -> list[Alike]:
        """In order of first appearance."""
        calls = self.trace.calls
        positions = np.flatnonzero(calls.mask("launch"))
        marks = np.column_stack([calls.signatures[positions], calls.stack[positions], calls.status[positions]])
        _, firsts, members, counts = np.unique(marks, True, True, True, axis=0)
        lasts = np.zeros(len(firsts), np.int64)
        lasts[members.ravel()] = calls.indices[positions]
        groups: dict[Hashable, Alike] = {}
        for group in np.argsort(firsts).tolist():
            position, last, times = positions.item(firsts[group]), lasts.item(group), counts.item(group)
            args = calls.args_at(position)
            key = (
                *marks[firsts[group], 1:].tolist(),
                *(args[name] for name in ("command_queue", "kernel", "global_work_size", "local_work_size")),
                *map(_roughly, args["kernel_args"]),
            )
            known = groups.get(key)
            groups[key] = (
                Alike(known.first, max(known.last, last), known.times + times)
                if known
                else Alike(calls[position], last, times)
            )
        return list(groups.values())

    @cached_property
    def _hazards(self) -> tuple[list[tuple[Hazard, int]], set[int]]:
        samples: dict[Hashable, list[tuple[Hazard, int]]] = {}
        raced: set[int] = set()
        stacks = self.trace.calls.stack
        for hazard in hazards(self.trace):
            pair = hazard.first, hazard.second
            raced.update(touch.call.index for touch in pair)
            key = tuple((stacks[touch.call.position], touch.call.name, touch.arg) for touch in pair)
            kept = samples.setdefault(key, [])
            if len(kept) < _SAMPLES:
                kept.append((hazard, 1))
            else:
                kept[-1] = kept[-1][0], kept[-1][1] + 1
        return [each for kept in samples.values() for each in kept], raced

    @property
    def hazards(self) -> list[tuple[Hazard, int]]:
        """The first few of each pair of lines, and how many each stands for."""
        return self._hazards[0]

    @property
    def raced(self) -> set[int]:
        """The indices of commands whose snapshots may show another command's work."""
        return self._hazards[1]

    def is_probe(self, call: Call) -> bool:
        """Whether the program got by on the device without it: as when it tries a format, or tunes a group size."""
        if call.name == "clCreateImage" and call.made:
            return not any(self.uses_after(self.trace.objects.memory(call.made[0]), call))
        if not call.status:
            return False
        if call.name == "clCreateSubBuffer" and any(
            self.uses_after(self.trace.objects.memory(call.args["buffer"]), call)
        ):
            return False  # it needed that part
        if call.name in ("clCreateBuffer", "clSVMAlloc", "clCreateSubBuffer"):  # it asks again until it gets it
            calls, after = self.trace.calls, slice(call.position, None)
            again = calls.mask(call.name)[after] & (calls.stack[after] == calls.stack[call.position])
            return bool((again & (calls.status[after] == 0)).any())
        name = call.kernel.name if call.kernel else None
        return any(
            first.ok and last > call.index and first.kernel and name in (None, first.kernel.name)
            for first, last, _ in self.launches
        )

    def uses_before(self, memory: Memory, call: Call) -> Iterator[Call]:
        """The calls that touched its allocation, latest first."""
        indices = self.trace.history.uses(memory).calls
        return self._found(indices[: indices.searchsorted(call.index)][::-1])

    def uses_after(self, memory: Memory, call: Call) -> Iterator[Call]:
        indices = self.trace.history.uses(memory).calls
        return self._found(indices[indices.searchsorted(call.index, "right") :])

    def _found(self, indices: Any) -> Iterator[Call]:
        last = None
        for index in indices:
            call = self.trace.find(int(index)) if index != last else None
            last = index
            if call and call.function.is_command and not call.status:
                yield call

    @cached_property
    def unmaps(self) -> dict[int, Call]:
        """By the index of the map."""
        return {call.args["mapped_by"]: call for call in self.trace.calls.of("unmap") if not call.status}


def _roughly(value: Any) -> Hashable:
    """A scalar's size, sign and magnitude."""
    return (len(value), value[-1:], any(value)) if type(value) is bytes else value
