"""Turns the launches of an inner loop into rows many at a time, since the program makes one every few microseconds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cltrace.opencl.calls import FUNCTION_NUMBERS, LAUNCH, Access
from cltrace.store.writer import TraceWriter

_LAUNCH, _SET_ARG = FUNCTION_NUMBERS[LAUNCH], FUNCTION_NUMBERS["clSetKernelArg"]


class LaunchBatch:
    """Launches that differ only in their scalars. `shared` is their arguments before the kernel's own."""

    def __init__(self, thread: int, stack: int, shared: Sequence[Any], slots: Sequence[int], accesses: list[Access]):
        self._where, self._shared, self.slots, self.accesses = (thread, stack), shared, slots, accesses
        self.waiting: list[tuple[int, int, list[Any]]] = []  # index, start, the kernel's arguments

    def write(self, writer: TraceWriter) -> None:
        indices, starts, values = zip(*self.waiting, strict=True)
        index, start = np.array(indices), np.array(starts)
        queue, kernel, offset, grid, group = self._shared
        for back, slot in enumerate(self.slots, -len(self.slots)):
            varying = values if type(values[0][slot]) is bytes else values[:1]
            args = writer.args_rows([(kernel, slot, each[slot]) for each in varying])
            writer.add_rows("calls", index + back, _SET_ARG, *self._where, start, 0, kernel, args)
            writer.add_rows("returns", index + back, 0, start)
        args = writer.args_rows([(queue, kernel, offset, grid, group, each, ()) for each in values])
        writer.add_rows("calls", index, _LAUNCH, *self._where, start, queue, kernel, args)
        for access in self.accesses:
            writer.add_rows("uses", index, access.memory, access.writes)
        self.waiting.clear()
