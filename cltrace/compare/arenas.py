"""A buffer that holds arrays of several types side by side. Each part has the type that it was transferred with."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cltrace.compare.elements import Difference, Mask, Span, any_lane
from cltrace.compare.sources import judge_states
from cltrace.compare.tolerance import Tolerance
from cltrace.model.call import Call
from cltrace.model.elements import element_type
from cltrace.model.history import State
from cltrace.model.objects import Memory
from cltrace.model.trace import Trace

_MOST_TRANSFERS = 512


class _Part(NamedTuple):
    call: int
    start: int
    stop: int
    dtype: np.dtype[Any]


def _type_moved(transfer: Call, memory: Memory) -> np.dtype[Any]:
    if transfer.host_array:
        return transfer.host_array.dtype
    trace = transfer.trace
    other = next((each.memory for each in transfer.accesses if each.memory != memory.id), None)
    return element_type(trace, trace.objects.memory(other), transfer)[0].base if other else np.dtype(np.uint8)


def _parts(trace: Trace, memory: Memory) -> Iterator[_Part]:
    """Transfers of the whole say nothing of its parts."""
    positions = trace.calls.positions(trace.history.uses(memory).calls)
    transfers = np.unique(positions[trace.calls.mask("read", "write", "copy", "map")[positions] & (positions >= 0)])
    for position in transfers[:: len(transfers) // _MOST_TRANSFERS + 1].tolist():
        call = trace.calls[position]
        dtype = _type_moved(call, memory)
        for box in (each.box for each in call.accesses if each.memory == memory.id):
            if 1 < dtype.itemsize <= box.size == box.span < memory.size and not box.offset % dtype.itemsize:
                yield _Part(call.index, box.offset, box.offset + box.size, dtype)


class Arena:
    def __init__(self, trace: Trace, memory: Memory) -> None:
        self._parts = list(_parts(trace, memory))
        self._dtypes = list(dict.fromkeys(part.dtype for part in self._parts))
        self.mixed = len(self._dtypes) > 1

    def judge(
        self,
        launch: Call,
        states: tuple[State, State],
        before: tuple[State, State],
        rest: np.dtype[Any],
        tolerance: Tolerance,
    ) -> Difference:
        """The gravest of the types' differences. Bytes that no transfer typed are taken as `rest`."""
        nearest_last = sorted(self._parts, key=lambda part: -abs(part.call - launch.index))

        def as_type(dtype: np.dtype[Any]) -> Difference:
            def narrow(span: Span, where: Mask) -> Mask:
                own = np.full(span[1] - span[0], dtype == rest)
                for part in nearest_last:
                    own[max(part.start - span[0], 0) : max(part.stop - span[0], 0)] = part.dtype == dtype
                return where & any_lane(own.reshape(-1, dtype.itemsize))

            return judge_states(*states, dtype, tolerance, references=before, before=before, narrow=narrow)

        found = map(as_type, dict.fromkeys([*self._dtypes, rest]))
        return max(found, key=lambda each: (bool(each.count), each.error, each.unequal))
