"""The short way for a launch that differs from an earlier one only in its scalars, as in a program's inner loop.

All that `Capture.before` and `Capture.after` would work out is worked out once. The snapshots lie side by side in the
spool, and share one event and one message.
"""

from __future__ import annotations

from ctypes import byref, c_size_t, c_void_p
from typing import Any

from cltrace.capture import messages
from cltrace.capture.copier import LARGE, NoRoomError
from cltrace.capture.engine import Capture, Touched
from cltrace.capture.native import Event
from cltrace.capture.objects import KNOWN, UNKNOWN, Command, Repeated
from cltrace.capture.spool import BLOCK_SIZE, aligned, canary_words
from cltrace.capture.stations import Lane
from cltrace.opencl.constants import HOST_CANNOT_READ

_MAX_REPEATS = 1024


def _is_repeatable(lane: Lane, touched: Touched, keep: bool) -> bool:
    if not lane.in_order:
        return False
    for memory, _ in touched:
        if memory.kind != "buffer" or memory.root.watched or memory.context != lane.station.context:
            return False
        if not memory.size or (keep and (memory.flags & HOST_CANNOT_READ or memory.size >= LARGE)):
            return False
    return not keep or sum(aligned(memory.size) for memory, _ in touched) <= BLOCK_SIZE


class Repeat:
    def __init__(self, number: int, capture: Capture, lane: Lane, touched: Touched, keep: bool) -> None:
        self.number, self._capture, self.lane, self._touched, self.keep = number, capture, lane, touched, keep
        self._memories = [memory for memory, _ in touched]
        self._read = capture.driver.untyped("EnqueueReadBuffer")
        self._target, self._event = c_void_p(), c_void_p()
        self._reads: list[tuple[int, tuple[Any, ...]]] = []
        self._canaries: list[int] = []
        self._size = 0
        for memory in self._memories if keep else ():
            event = byref(self._event) if memory is self._memories[-1] else None
            where = c_void_p(lane.handle), c_void_p(memory.handle), 0, c_size_t(0), c_size_t(memory.size)
            self._reads.append((self._size, (*where, self._target, 0, None, event)))
            self._canaries += canary_words(self._size, memory.size)
            self._size += aligned(memory.size)

    def holds(self) -> bool:
        """Whether its memory still needs nothing before the launch."""
        for memory in self._memories:
            if memory.released or memory.root.watched or (self.keep and memory.root.state != KNOWN):
                return False
        return True

    def launched(self, index: int, event: Event, returned: int) -> Command:
        """Pictures its memory, and records that it returned."""
        capture, lane = self._capture, self.lane
        if self._size:
            try:
                position, address, landing = capture.copier.marked_room(lane.station, self._size, self._canaries)
            except NoRoomError:
                command = Command(index, lane.id)
                seen = capture.after(command, lane, event, self._touched, True)
                capture.send((messages.RETURN, index, 0, returned, seen))
                return command
            for offset, arguments in self._reads:
                self._target.value = address + offset
                failed = self._read(*arguments)  # which then leaves its canaries standing
            tail = self._marker(event) if failed else capture.driver.event_from(self._event.value, False)
            command = Repeated(index, lane.id, event, [tail], len(self._reads), landing)
            capture.send((messages.LAUNCHED, index, returned, position, lane.id, landing is None))
            lane.pending.append((tail, command))
        else:
            for memory in self._memories:
                memory.root.state = UNKNOWN
            command = Command(index, lane.id)
            lane.pending.append((event, command))
            capture.send((messages.LAUNCHED, index, returned, 0, 0, False))
        capture.enqueued()
        return command

    def _marker(self, event: Event) -> Event:
        return self._capture.driver.enqueue("EnqueueMarkerWithWaitList", (event,), self.lane.handle)


class Repeats(dict[Any, Repeat]):
    """By a key of the caller's, which stands for everything about a launch but its scalars."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture

    def learn(self, key: Any, lane: Lane, touched: Touched, keep: bool, *described: Any) -> None:
        """From a launch that has just succeeded. `described` is the rest of a REPEATS message."""
        if _is_repeatable(lane, touched, keep):
            if len(self) >= _MAX_REPEATS:
                self.clear()
            number = self[key].number if key in self else len(self)
            self._capture.send((messages.REPEATS, number, *described))
            self[key] = Repeat(number, self._capture, lane, touched, keep)
