"""Pairs of commands that touch the same bytes with nothing ordering them, where one may write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from cltrace.checks.source import Usage, usage
from cltrace.model.call import Call
from cltrace.model.objects import Memory
from cltrace.model.snapshots import roots_of
from cltrace.model.trace import Trace
from cltrace.opencl.geometry import Box

_REMEMBERED = 64  # kinds of access to one allocation that a new command is held against
_MAX_MASK = 1 << 28


class Touch(NamedTuple):
    """`box` counts from the start of the allocation."""

    call: Call
    memory: Memory
    box: Box
    usage: Usage
    arg: str | None

    @property
    def is_launch(self) -> bool:
        return self.arg is not None


class Hazard(NamedTuple):
    """`first` was enqueued first. They share bytes between `start` and `stop` of the allocation."""

    first: Touch
    second: Touch
    start: int
    stop: int


def touches(call: Call) -> list[Touch]:
    if call.category == "launch":
        return [
            Touch(call, each.memory, Box(each.memory.extent.origin, each.memory.size), usage(call, each), each.name)
            for each in call.arguments
            if each.memory
        ]
    found = []
    for access in call.accesses:
        memory = call.trace.objects.memory(access.memory)
        box = access.box._replace(offset=access.box.offset + memory.extent.origin)
        found.append(Touch(call, memory, box, Usage(access.reads, access.writes), None))
    return found


def _shared(one: Box, other: Box) -> tuple[int, int] | None:
    start, stop = max(one.offset, other.offset), min(one.offset + one.span, other.offset + other.span)
    if start >= stop:
        return None
    base = min(one.offset, other.offset)
    size = max(one.offset + one.span, other.offset + other.span) - base
    if (one.size < one.span or other.size < other.span) and size <= _MAX_MASK:
        marks = np.zeros(size, np.uint8)
        one.within(marks[one.offset - base :])[...] = 1
        if not other.within(marks[other.offset - base :]).any():
            return None
    return start, stop


def _contested(trace: Trace) -> list[int]:
    """The positions of commands on allocations that several queues use, or an out-of-order one."""
    uses, calls = trace.records.tables["uses"], trace.calls
    positions = calls.positions(uses["index"])
    kept = (positions >= 0) & trace.order.commands[positions]
    positions, roots = positions[kept], roots_of(uses["memory"][kept], trace.objects)[0]
    pairs = np.unique(roots << 31 | calls.queue[positions])
    owners, counts = np.unique(pairs >> 31, return_counts=True)
    loose = np.isin(calls.queue[positions], [queue.id for queue in trace.queues if queue.out_of_order])
    contested: list[int] = np.unique(positions[loose | np.isin(roots, owners[counts > 1])]).tolist()
    return contested


def hazards(trace: Trace) -> Iterator[Hazard]:
    order = trace.order
    if order.serial:
        return
    recent: defaultdict[int, dict[Hashable, Touch]] = defaultdict(dict)
    for position in _contested(trace):
        call = trace.calls[position]
        own = [touch for touch in touches(call) if touch.usage.reads or touch.usage.writes]
        for touch in own:
            remembered = recent[touch.memory.extent.root]
            for key, earlier in list(remembered.items()):
                if order.known_over[earlier.call.position] <= position:
                    del remembered[key]
                elif touch.usage.writes or earlier.usage.writes:
                    shared = not order.ordered(earlier.call, call) and _shared(earlier.box, touch.box)
                    if shared:
                        yield Hazard(earlier, touch, *shared)
        for touch in own:
            remembered = recent[touch.memory.extent.root]
            key = call.queue, call.kernel, call.name, touch.box, touch.usage
            remembered.pop(key, None)
            remembered[key] = touch
            if len(remembered) > _REMEMBERED:
                del remembered[next(iter(remembered))]
