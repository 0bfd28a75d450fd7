"""The fast path for a launch that differs from an earlier one only in its scalars, as in an inner loop.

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
from cltrace.capture.objects import KNOWN, UNKNOWN, Command, RepeatedCommand
from cltrace.capture.queues import TrackedQueue
from cltrace.capture.spool import BLOCK_SIZE, aligned, canary_words
from cltrace.opencl.constants import HOST_CANNOT_READ

_MAX_REPEATS = 1024


def _is_repeatable(queue: TrackedQueue, touched: Touched, keep: bool) -> bool:
    if not queue.in_order:
        return False
    for memory, _ in touched:
        if memory.kind != "buffer" or memory.root.watched or memory.context != queue.resources.context:
            return False
        if not memory.size or (keep and (memory.flags & HOST_CANNOT_READ or memory.size >= LARGE)):
            return False
    return not keep or sum(aligned(memory.size) for memory, _ in touched) <= BLOCK_SIZE


class RepeatedLaunch:
    """The prepared snapshots of one launch that the program repeats."""

    def __init__(self, number: int, capture: Capture, queue: TrackedQueue, touched: Touched, keep: bool) -> None:
        self.number, self._capture, self.queue, self._touched, self.keep = number, capture, queue, touched, keep
        self._memories = [memory for memory, _ in touched]
        self._read = capture.driver.untyped("EnqueueReadBuffer")
        self._target, self._event = c_void_p(), c_void_p()
        self._reads: list[tuple[int, tuple[Any, ...]]] = []
        self._canaries: list[int] = []
        self._size = 0
        for memory in self._memories if keep else ():
            event = byref(self._event) if memory is self._memories[-1] else None
            where = c_void_p(queue.handle), c_void_p(memory.handle), 0, c_size_t(0), c_size_t(memory.size)
            self._reads.append((self._size, (*where, self._target, 0, None, event)))
            self._canaries += canary_words(self._size, memory.size)
            self._size += aligned(memory.size)

    def still_applies(self) -> bool:
        """Whether its memory still needs nothing before the launch."""
        for memory in self._memories:
            if memory.released or memory.root.watched or (self.keep and memory.root.state != KNOWN):
                return False
        return True

    def launched(self, index: int, event: Event, returned: int) -> Command:
        """Takes snapshots of its memory, and records that it returned."""
        capture, queue = self._capture, self.queue
        if self._size:
            try:
                position, address, pinned_move = capture.copier.reserve_marked(
                    queue.resources, self._size, self._canaries
                )
            except NoRoomError:
                command = Command(index, queue.id)
                seen = capture.after(command, queue, event, self._touched, True)
                capture.send((messages.RETURN, index, 0, returned, seen))
                return command
            for offset, arguments in self._reads:
                self._target.value = address + offset
                failed = self._read(*arguments)  # which then leaves its canaries standing
            last_copy = self._marker(event) if failed else capture.driver.event_from(self._event.value, False)
            command = RepeatedCommand(index, queue.id, event, [last_copy], len(self._reads), pinned_move)
            capture.send((messages.LAUNCHED, index, returned, position, queue.id, pinned_move is None))
            queue.pending.append((last_copy, command))
        else:
            for memory in self._memories:
                memory.root.state = UNKNOWN
            command = Command(index, queue.id)
            queue.pending.append((event, command))
            capture.send((messages.LAUNCHED, index, returned, 0, 0, False))
        capture.enqueued()
        return command

    def _marker(self, event: Event) -> Event:
        return self._capture.driver.enqueue("EnqueueMarkerWithWaitList", (event,), self.queue.handle)


class RepeatCache(dict[Any, RepeatedLaunch]):
    """The prepared launches, by a key that the caller makes of everything about a launch but its scalars."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture

    def learn(self, key: Any, queue: TrackedQueue, touched: Touched, keep: bool, *described: Any) -> None:
        """Prepares for repeats of a launch that has just succeeded. `described` is the rest of a REPEATS message."""
        if _is_repeatable(queue, touched, keep):
            if len(self) >= _MAX_REPEATS:
                self.clear()
            number = self[key].number if key in self else len(self)
            self._capture.send((messages.REPEATS, number, *described))
            self[key] = RepeatedLaunch(number, self._capture, queue, touched, keep)
