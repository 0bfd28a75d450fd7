"""The bytes that a command touches, and the commands that touch an allocation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cltrace.analysis.usage import Usage, usage
from cltrace.model.call import Call
from cltrace.model.objects import Memory
from cltrace.model.trace import Trace
from cltrace.opencl.geometry import Box

_MAX_MASK = 1 << 28


class Touch(NamedTuple):
    """One command's use of one memory object. `box` counts from the start of the allocation."""

    call: Call
    memory: Memory
    box: Box
    usage: Usage
    arg: str | None  # the kernel's parameter, for a launch

    @property
    def is_launch(self) -> bool:
        return self.arg is not None

    def shared_with(self, other: Touch) -> tuple[int, int] | None:
        """The range of the allocation in which both have bytes. Interleaved rectangles have none."""
        one, two = self.box, other.box
        start, stop = max(one.offset, two.offset), min(one.offset + one.span, two.offset + two.span)
        if start >= stop or self.memory.extent.root != other.memory.extent.root:
            return None
        base = min(one.offset, two.offset)
        size = max(one.offset + one.span, two.offset + two.span) - base
        if (one.size < one.span or two.size < two.span) and size <= _MAX_MASK:
            marks = np.zeros(size, np.uint8)
            one.within(marks[one.offset - base :])[...] = 1
            if not two.within(marks[two.offset - base :]).any():
                return None
        return start, stop


def touches(call: Call) -> list[Touch]:
    """The memory that a command uses. A launch touches the whole of each memory argument."""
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


def uses_before(memory: Memory, call: Call) -> Iterator[Call]:
    """The commands that touched the memory's allocation before the call, latest first."""
    indices = call.trace.history.uses(memory).calls
    return _commands(call.trace, indices[: indices.searchsorted(call.index)][::-1])


def uses_after(memory: Memory, call: Call) -> Iterator[Call]:
    """The commands that touched the memory's allocation after the call, earliest first."""
    indices = call.trace.history.uses(memory).calls
    return _commands(call.trace, indices[indices.searchsorted(call.index, "right") :])


def _commands(trace: Trace, indices: Iterable[np.int64]) -> Iterator[Call]:
    last = None
    for index in indices:
        call = trace.find(int(index)) if index != last else None
        last = index
        if call and call.function.is_command and not call.status:
            yield call
