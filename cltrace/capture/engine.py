"""Decides which snapshots a command gets, and keeps them in order with the program's own work."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import c_char
from typing import Any, NamedTuple

import numpy as np

from cltrace.capture import messages
from cltrace.capture.copier import Copier, NoRoomError, Row
from cltrace.capture.native import EXECUTION_STATUS, Driver, DriverError, Event, sizes
from cltrace.capture.objects import FRESH, KNOWN, UNKNOWN, Command, Memory
from cltrace.capture.queues import TrackedQueue
from cltrace.capture.spool import PAUSE, Spool
from cltrace.opencl.calls import Access
from cltrace.opencl.constants import HOST_CANNOT_READ
from cltrace.opencl.geometry import Box, Bytes
from cltrace.opencl.roles import Role

Touched = Sequence[tuple[Memory, Access]]
_POLL_EVERY = 256  # commands
_AFTER = int(Role.AFTER)


def memory_at(address: int, size: int) -> Bytes:
    return np.frombuffer(memoryview((c_char * size).from_address(address)), np.uint8)


class HostSide(NamedTuple):
    """Host memory that a command reads or fills. `data` starts at the box's first byte."""

    data: Bytes
    box: Box

    @classmethod
    def plain(cls, data: Bytes) -> HostSide:
        return cls(data, Box(0, len(data)))

    def packed(self) -> Bytes:
        if self.box.size == self.box.span:
            return self.data[: self.box.size]
        return self.box.within(self.data).reshape(-1)


class Awaited(NamedTuple):
    event: Event
    row: Row
    side: HostSide


class Capture:
    """The snapshots of one recording or replay. It is not safe between threads: the caller holds a lock."""

    def __init__(self, driver: Driver, spool: Spool) -> None:
        self.driver, self.spool, self.send = driver, spool, spool.send
        self.copier = Copier(driver, spool)
        self.unflushed = False  # whether a flush could change anything
        self.awaited: dict[int, Awaited] = {}  # host memory to take a snapshot of once its command is over
        self.unset_user_events: set[int] = set()  # by index
        self._until_poll = _POLL_EVERY
        self._reported_waits = 0

    def record(self, name: str, item: Any) -> None:
        self.send((messages.RECORD, name, item))

    def add_object(self, identity: int, kind: str | None, facts: Mapping[str, Any]) -> None:
        self.record("objects", (identity, kind, facts))

    def set_user_event(self, index: int) -> None:
        """Notes that the user event with this index has got its status."""
        self.unset_user_events.discard(index)
        self.copier.awaited_user_events.discard(index)

    def extra_waits(self, queue: TrackedQueue, awaited: Iterable[Command | None]) -> list[Event]:
        """The snapshots that a command with this wait list must also wait for, or it could overtake them."""
        events: list[Event] = []
        for command in filter(None, awaited):
            if command.index in self.unset_user_events:
                self.copier.awaited_user_events.add(command.index)
            if command.queue != queue.id or not queue.in_order:
                events += command.snapshot_events
        return events

    def run(
        self,
        command: Command,
        queue: TrackedQueue,
        touched: Touched,
        waits: Sequence[Event],
        enqueue: Callable[[list[Event]], Event | None],
        *,
        blocks: bool,
        unmaps: bool,
        keep: bool = True,
    ) -> Sequence[int] | None:
        """Enqueues a command between its snapshots, for the recorder and the replay alike. Returns as `after` does.

        `enqueue` gets the events to wait for besides `waits`, and returns the command's event, or None if it has none.
        """
        # What the host wrote through a map is no outside write, so an unmap gets no snapshot before it.
        earlier = [] if unmaps else self.before(command.index, queue, touched, waits, keep)
        if blocks:
            self.unflushed = False
        event = enqueue(earlier)
        return () if event is None else self.after(command, queue, event, touched, keep)

    def settle(self, commands: Iterable[Command | None], wait: Callable[[list[Event]], bool]) -> None:
        """After a wait for these commands, waits for their snapshots too, which the next call could overtake.

        `wait` blocks until the events are over, and returns False if the recording has ended meanwhile.
        """
        events: list[Event] = []
        for command in filter(None, commands):
            command.over = True
            events += command.snapshot_events
        self.unflushed = False
        if wait(events):
            self.after_wait()

    def before_unmap(self, mapped_by: int) -> None:
        """Takes the snapshot of what that map received, if it is over. Its memory can't be read after the unmap."""
        self.after_wait()
        self.awaited.pop(mapped_by, None)

    def before(
        self, index: int, queue: TrackedQueue, touched: Touched, waits: Sequence[Event], keep: bool
    ) -> list[Event]:
        """Takes snapshots of memory whose state the trace can't know. Returns what the command must wait for."""
        events = []
        for memory, access in touched:
            root = memory.root
            if (root.state == KNOWN and not root.watched) or not (keep or root.handed_out or root.host_writable):
                continue
            if root.state == KNOWN:
                box = access.box
                role, target, offset, size = Role.BEFORE, memory, box.offset, box.span
            elif root.kind == "buffer" and not access.reads and access.box.size == root.size:
                continue
            else:
                unwritten = root.state == FRESH and not (root.handed_out or root.host_writable)
                role, target, offset, size = Role.INITIAL if unwritten else Role.RESUMED, root, 0, root.size
                if root.state == FRESH and root.handed_out:
                    message = "native code had this memory's handle before its first use, and may have written it"
                    self.record("gaps", (index, "outside-write", message))
            if memory.context == queue.resources.context:
                events += self._snapshot(index, int(role), access.slot, queue, target, offset, size, waits)
                root.state = KNOWN
        return [] if queue.in_order else events

    def after(
        self, command: Command, queue: TrackedQueue, event: Event, touched: Touched, keep: bool
    ) -> list[int] | None:
        """Takes snapshots of what the command may write. Unless it keeps all, returns the memory that got one."""
        queue.pending.append((event, command))
        seen: list[int] | None = None if keep else []
        snapshot_events = []
        for memory, access in touched:
            if access.writes:
                root = memory.root
                if keep or root.handed_out or root.host_writable:
                    box, waits = access.box, () if queue.in_order else (event,)
                    snapshot_events += self._snapshot(
                        command.index, _AFTER, access.slot, queue, memory, box.offset, box.span, waits
                    )
                    if root.state == FRESH or box.size == root.size:
                        root.state = KNOWN
                    if seen is not None:
                        seen.append(memory.id)
                else:
                    root.state = UNKNOWN
        if snapshot_events:
            command.snapshot_events = snapshot_events[-1:] if queue.in_order else snapshot_events
            queue.pending.append((snapshot_events[-1], command.snapshot_events))
        self.enqueued()
        return seen

    def enqueued(self) -> None:
        self.unflushed = True
        self._until_poll -= 1
        if not self._until_poll:
            self.poll()

    def _snapshot(
        self,
        index: int,
        role: int,
        slot: int,
        queue: TrackedQueue,
        memory: Memory,
        at: int,
        size: int,
        waits: Sequence[Event],
    ) -> list[Event]:
        if memory.region:
            at, size = 0, memory.size
        if size <= 0 or at + size > memory.size or memory.kind == "pipe":
            return []
        row = index, role, slot, memory.id, at, size
        try:
            if memory.kind == "buffer" and not memory.flags & HOST_CANNOT_READ:
                return self.copier.from_device(row, queue, memory, memory.handle, waits)
            return self._snapshot_indirectly(row, queue, memory, waits)
        except DriverError as error:
            self.send((messages.LOST, row, f"the driver would not copy it ({error})"))
        except NoRoomError:
            self.send((messages.LOST, row, "the memory budget was spent behind a user event that was not yet set"))
        return []

    def _snapshot_indirectly(
        self, row: Row, queue: TrackedQueue, memory: Memory, waits: Sequence[Event]
    ) -> list[Event]:
        driver, whole_image = self.driver, memory.region and not memory.parent
        if not whole_image and not memory.flags & HOST_CANNOT_READ:
            return self.copier.from_device(row, queue, memory, memory.buffer(driver), waits)
        at, size = row[4:]
        staging = driver.make("CreateBuffer", memory.context, 0, at + size, None)
        try:
            if whole_image:
                place = sizes((0, 0, 0)), sizes(memory.region), 0
                copied = driver.enqueue("EnqueueCopyImageToBuffer", waits, queue.handle, memory.handle, staging, *place)
            else:
                copied = driver.enqueue(
                    "EnqueueCopyBuffer", waits, queue.handle, memory.buffer(driver), staging, at, at, size
                )
            return self.copier.from_device(row, queue, memory, staging, [copied])
        finally:
            driver.ReleaseMemObject(staging)

    def host(self, index: int, role: Role, memory: int, offset: int, side: HostSide, slot: int = 0) -> None:
        """Takes a snapshot of host memory now."""
        self._from_host((index, int(role), slot, memory, offset, side.box.size), side)

    def _from_host(self, row: Row, side: HostSide) -> None:
        if len(side.data) < side.box.span:
            why = f"the driver was told of {side.box.span:,} bytes, and the host's array has only {len(side.data):,}"
            self.send((messages.LOST, row, why))
        else:
            self.copier.from_host(row, side.packed())

    def host_later(self, index: int, role: Role, memory: int, offset: int, side: HostSide, event: Event) -> None:
        """Takes a snapshot of host memory at the first `after_wait` that finds the command over."""
        self.awaited[index] = Awaited(event, (index, int(role), 0, memory, offset, side.box.size), side)

    def after_wait(self) -> None:
        """Takes the snapshots that were put off. Call it when the program has waited, or learned of a completion."""
        for index, (event, row, side) in list(self.awaited.items()):
            status = self.driver.event_info(event, EXECUTION_STATUS)
            if status <= 0 and self.awaited.pop(index, None) and not status:
                self._from_host(row, side)
        self.poll()

    def poll(self) -> bool:
        self._until_poll = _POLL_EVERY
        progress = self.copier.poll_events()
        if not self.unflushed:
            self.copier.fetch()
        if self.copier.forced_waits != self._reported_waits:
            self._reported_waits = self.copier.forced_waits
            self.record("header", {"forced_waits": self._reported_waits})
        return progress

    def close(self) -> None:
        """Gives back what the snapshots held, once they are drained."""
        for queue in self.copier.queues:
            queue.released = True
        self.copier.fetch()
        self.awaited.clear()
        self.spool.close()

    def drain(self, patience: float) -> bool:
        """Lets queued work finish, as long as some does every `patience` seconds. True if all did."""
        for queue in self.copier.queues:
            if queue.pending and not queue.released:
                self.driver.Flush(queue.handle)
        self.unflushed, last_progress = False, time.monotonic()
        while self.copier.busy and time.monotonic() - last_progress < patience:
            if self.poll():
                last_progress = time.monotonic()
            else:
                time.sleep(PAUSE)
        self.poll()
        return not self.copier.busy
