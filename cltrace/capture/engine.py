"""Decides which snapshots a command gets, and keeps them in order with the program's own work."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from ctypes import c_char
from typing import Any, NamedTuple

import numpy as np

from cltrace.capture import messages
from cltrace.capture.copier import Copier, NoRoomError, Row
from cltrace.capture.native import EXECUTION_STATUS, Driver, DriverError, Event, sizes
from cltrace.capture.objects import FRESH, KNOWN, UNKNOWN, Command, Memory
from cltrace.capture.spool import PAUSE, Spool
from cltrace.capture.stations import Lane
from cltrace.opencl.calls import Access
from cltrace.opencl.constants import HOST_CANNOT_READ
from cltrace.opencl.geometry import Box, Bytes
from cltrace.opencl.roles import Role

Touched = Sequence[tuple[Memory, Access]]
_HARVEST_EVERY = 256  # commands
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
    """Not safe between threads: the caller holds a lock."""

    def __init__(self, driver: Driver, spool: Spool) -> None:
        self.driver, self.spool, self.send = driver, spool, spool.send
        self.copier = Copier(driver, spool)
        self.unflushed = False  # whether a flush could change anything
        self.awaited: dict[int, Awaited] = {}  # host memory to picture once its command is over
        self._until_harvest = _HARVEST_EVERY
        self._reported_waits = 0

    def record(self, name: str, item: Any) -> None:
        self.send((messages.RECORD, name, item))

    def add_object(self, identity: int, kind: str | None, facts: Mapping[str, Any]) -> None:
        self.record("objects", (identity, kind, facts))

    def tails(self, lane: Lane, awaited: Iterable[Command | None]) -> list[Event]:
        """The snapshots that a command must wait for too, or it could overtake them."""
        return [
            tail
            for command in awaited
            if command and not (command.queue == lane.id and lane.in_order)
            for tail in command.tails
        ]

    def before(self, index: int, lane: Lane, touched: Touched, waits: Sequence[Event], keep: bool) -> list[Event]:
        """Pictures the memory whose state the trace can't know. Returns what the command must then wait for."""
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
            if memory.context == lane.station.context:
                events += self._picture(index, int(role), access.slot, lane, target, offset, size, waits)
                root.state = KNOWN
        return [] if lane.in_order else events

    def after(self, command: Command, lane: Lane, event: Event, touched: Touched, keep: bool) -> list[int] | None:
        """Pictures what the command may write. Unless it keeps all, returns the memory that it did picture."""
        lane.pending.append((event, command))
        seen: list[int] | None = None if keep else []
        tails = []
        for memory, access in touched:
            if access.writes:
                root = memory.root
                if keep or root.handed_out or root.host_writable:
                    box, waits = access.box, () if lane.in_order else (event,)
                    tails += self._picture(
                        command.index, _AFTER, access.slot, lane, memory, box.offset, box.span, waits
                    )
                    if root.state == FRESH or box.size == root.size:
                        root.state = KNOWN
                    if seen is not None:
                        seen.append(memory.id)
                else:
                    root.state = UNKNOWN
        if tails:
            command.tails = tails[-1:] if lane.in_order else tails
            lane.pending.append((tails[-1], command.tails))
        self.enqueued()
        return seen

    def enqueued(self) -> None:
        self.unflushed = True
        self._until_harvest -= 1
        if not self._until_harvest:
            self.poll()

    def _picture(
        self, index: int, role: int, slot: int, lane: Lane, memory: Memory, at: int, size: int, waits: Sequence[Event]
    ) -> list[Event]:
        if memory.region:
            at, size = 0, memory.size
        if size <= 0 or at + size > memory.size or memory.kind == "pipe":
            return []
        row = index, role, slot, memory.id, at, size
        try:
            if memory.kind == "buffer" and not memory.flags & HOST_CANNOT_READ:
                return self.copier.from_device(row, lane, memory, memory.handle, waits)
            return self._picture_indirectly(row, lane, memory, waits)
        except DriverError as error:
            self.send((messages.LOST, row, f"the driver would not copy it ({error})"))
        except NoRoomError:
            self.send((messages.LOST, row, "the memory budget was spent behind a user event that was not yet set"))
        return []

    def _picture_indirectly(self, row: Row, lane: Lane, memory: Memory, waits: Sequence[Event]) -> list[Event]:
        driver, whole_image = self.driver, memory.region and not memory.parent
        if not whole_image and not memory.flags & HOST_CANNOT_READ:
            return self.copier.from_device(row, lane, memory, memory.buffer(driver), waits)
        at, size = row[4:]
        staging = driver.make("CreateBuffer", memory.context, 0, at + size, None)
        try:
            if whole_image:
                place = sizes((0, 0, 0)), sizes(memory.region), 0
                copied = driver.enqueue("EnqueueCopyImageToBuffer", waits, lane.handle, memory.handle, staging, *place)
            else:
                copied = driver.enqueue(
                    "EnqueueCopyBuffer", waits, lane.handle, memory.buffer(driver), staging, at, at, size
                )
            return self.copier.from_device(row, lane, memory, staging, [copied])
        finally:
            driver.ReleaseMemObject(staging)

    def host(self, index: int, role: Role, memory: int, offset: int, side: HostSide, slot: int = 0) -> None:
        """Pictures host memory now."""
        self._from_host((index, int(role), slot, memory, offset, side.box.size), side)

    def _from_host(self, row: Row, side: HostSide) -> None:
        if len(side.data) < side.box.span:
            why = f"the driver was told of {side.box.span:,} bytes, and the host's array has only {len(side.data):,}"
            self.send((messages.LOST, row, why))
        else:
            self.copier.from_host(row, side.packed())

    def host_later(self, index: int, role: Role, memory: int, offset: int, side: HostSide, event: Event) -> None:
        """Pictures host memory when the program next learns of anything and the command is over."""
        self.awaited[index] = Awaited(event, (index, int(role), 0, memory, offset, side.box.size), side)

    def learned(self) -> None:
        """The program has waited, or been told that a command is over."""
        for index, (event, row, side) in list(self.awaited.items()):
            status = self.driver.event_info(event, EXECUTION_STATUS)
            if status <= 0 and self.awaited.pop(index, None) and not status:
                self._from_host(row, side)
        self.poll()

    def poll(self) -> bool:
        self._until_harvest = _HARVEST_EVERY
        progress = self.copier.harvest()
        if not self.unflushed:
            self.copier.fetch()
        if self.copier.forced_waits != self._reported_waits:
            self._reported_waits = self.copier.forced_waits
            self.record("header", {"forced_waits": self._reported_waits})
        return progress

    def close(self) -> None:
        """Gives back what the snapshots held, once they are drained."""
        for lane in self.copier.lanes:
            lane.released = True
        self.copier.fetch()
        self.awaited.clear()
        self.spool.close()

    def drain(self, patience: float) -> bool:
        """At the end: lets queued work finish, while some does every `patience` seconds. True if all did."""
        for lane in self.copier.lanes:
            if lane.pending and not lane.released:
                self.driver.Flush(lane.handle)
        self.unflushed, last_progress = False, time.monotonic()
        while self.copier.busy and time.monotonic() - last_progress < patience:
            if self.poll():
                last_progress = time.monotonic()
            else:
                time.sleep(PAUSE)
        self.poll()
        return not self.copier.busy
