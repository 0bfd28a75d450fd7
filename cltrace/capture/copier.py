"""Brings bytes into the spool. It never flushes or waits, unless the memory budget is spent."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Container, Sequence
from ctypes import memmove
from typing import Any, NamedTuple

from cltrace.capture import messages
from cltrace.capture.hashing import SEGMENT, TEST_DIGEST, HashLaunch
from cltrace.capture.native import EXECUTION_STATUS, PROFILING_END, PROFILING_START, Driver, DriverError, Event
from cltrace.capture.objects import Command, Memory, RepeatedCommand
from cltrace.capture.queues import DeviceResources, Hashing, TrackedQueue
from cltrace.capture.spool import BAD_HASH, BLOCK_SIZE, Spool, aligned, canary_words
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import CHUNK_SIZE

Row = tuple[int, int, int, int, int, int]  # index, role, slot, memory, offset, size
LARGE, _HASH_AFTER = 1 << 20, 64 << 20


class NoRoomError(Exception):
    """The budget is spent, and waiting could deadlock."""


class Hashed(NamedTuple):
    """A part of a snapshot that the device is hashing."""

    resources: DeviceResources
    launch: HashLaunch
    row: Row | None  # None for the device's test
    start: int


class Copier:
    """Enqueues the copies behind snapshots, and tells the collector when they are over.

    Each pending event of a queue comes with one of: a Command; None for a copy straight into the spool;
    (to, from, length) for a copy into pinned memory; Hashed; or a list that is emptied once the event is over.
    """

    def __init__(self, driver: Driver, spool: Spool) -> None:
        self._driver, self._spool, self._send = driver, spool, spool.send
        self.queues: list[TrackedQueue] = []
        self.forced_waits = 0
        self.awaited_user_events: set[int] = set()  # those that a command waits for, and that are not set yet
        self.stored: Container[bytes] = ()  # hashes whose chunks the collector has from elsewhere
        self._resources: dict[tuple[int, int], DeviceResources] = {}
        self._sent: set[bytes] = set()
        self._landed: defaultdict[int, int] = defaultdict(int)  # each queue's total, so a lost report does no harm
        self._hashed: deque[Hashed] = deque()
        self._blocks = [0, 0]  # the open one of the host, and of devices
        self._used = [BLOCK_SIZE, BLOCK_SIZE]

    def track_queue(self, identity: int, handle: int, context: int, device: int, properties: int) -> TrackedQueue:
        if (context, device) not in self._resources:
            self._resources[context, device] = DeviceResources(self._driver, context, device)
        queue = TrackedQueue(identity, handle, self._resources[context, device], properties)
        self.attach(queue)
        return queue

    def attach(self, queue: TrackedQueue) -> None:
        resources = queue.resources
        if queue not in self.queues:
            if (
                not resources.queue_count
                and self._resources.get((resources.context, resources.device)) is not resources
            ):
                fresh = DeviceResources(self._driver, resources.context, resources.device)
                queue.resources = self._resources.setdefault((resources.context, resources.device), fresh)
            queue.resources.queue_count += 1
            self.queues.append(queue)
        queue.released = False

    @property
    def busy(self) -> bool:
        return bool(self._hashed) or any(queue.pending for queue in self.queues)

    def _reserve(self, length: int, for_device: bool) -> int:
        if self._used[for_device] + length > BLOCK_SIZE:
            if self._blocks[for_device]:
                self._send((messages.RETIRE, self._blocks[for_device]))
            self._blocks[for_device], self._used[for_device] = 0, BLOCK_SIZE
            self._blocks[for_device], self._used[for_device] = self._free_block(for_device), 0
        position = self._blocks[for_device] + self._used[for_device]
        self._used[for_device] += aligned(length)
        return position

    def _free_block(self, for_device: bool) -> int:
        while True:
            drained = self._spool.drained
            block = self._spool.take_block(for_device)
            if block:
                return block
            if for_device and self.poll_events():
                continue
            if for_device and drained:
                self._force_wait()
            else:
                self._spool.pause()

    def _force_wait(self) -> None:
        if self.awaited_user_events or not self.busy:
            raise NoRoomError
        self.forced_waits += 1
        if not self._hashed:
            waiting = [queue for queue in self.queues if queue.pending]
            for queue in waiting:
                if not queue.released:
                    self._driver.Flush(queue.handle)
            oldest = max(waiting, key=lambda queue: len(queue.pending)).pending
            self._driver.wait([oldest[min(len(oldest) // 4, 32)][0]])
            self._driver.wait([oldest[0][0]])
            self.poll_events()
        self.fetch()

    def from_host(self, row: Row, data: Bytes) -> None:
        for start in range(0, len(data), BLOCK_SIZE):
            part = data[start : start + BLOCK_SIZE]
            position = self._reserve(len(part), False)
            self._spool.map[position : position + len(part)] = part.data
            self._send((messages.PIECE, row, start, position, len(part), messages.HOST_QUEUE, True))

    def from_device(
        self, row: Row, queue: TrackedQueue, memory: Memory, buffer: int, waits: Sequence[Event]
    ) -> list[Event]:
        """Enqueues the copies of a range of `buffer`, and returns those that end them."""
        offset, size, start, events = row[4], row[5], 0, []
        if size >= LARGE and size == memory.size and queue.in_order and self._can_hash(queue, size):
            while size - start >= CHUNK_SIZE:
                length = min(SEGMENT, size - start) // CHUNK_SIZE * CHUNK_SIZE
                event = self._hash(row, start, length, queue, memory, buffer, waits)
                if event is None:
                    break
                start, events = start + length, [event]
        while start < size:
            length = min(BLOCK_SIZE, size - start)
            position, target, pinned_move = self.reserve_marked(queue.resources, length, canary_words(0, length))
            event = self._driver.enqueue(
                "EnqueueReadBuffer", waits, queue.handle, buffer, False, offset + start, length, target
            )
            # In this order, a Ctrl-C between the two can't make the collector take a later piece too soon.
            self._send((messages.PIECE, row, start, position, length, queue.id, pinned_move is None))
            queue.pending.append((event, pinned_move))
            events.append(event)
            start += length
        return events[-1:] if queue.in_order else events

    def reserve_marked(
        self, resources: DeviceResources, length: int, canaries: Sequence[int], for_device: bool = True
    ) -> tuple[int, int, Any]:
        """Reserves room and marks it. Returns its position, the address to copy to, and any move from there."""
        position = self._reserve(length, for_device)
        spool, block = self._spool, self._blocks[for_device]
        pinned = None if resources.is_cpu else resources.pinned_block(block)
        for word in canaries:  # with pinned memory too, in case a Ctrl-C prevents the move
            spool.words[(position >> 3) + word] = spool.canary
        if pinned:
            at = position - block
            for word in canaries:
                pinned.words[(at >> 3) + word] = spool.canary
            return position, pinned.address + at, (spool.address + position, pinned.address + at, length)
        return position, spool.address + position, None

    def _can_hash(self, queue: TrackedQueue, size: int) -> bool:
        resources = queue.resources
        resources.large_copies += size
        if resources.hashing == Hashing.NOT_TRIED and resources.large_copies >= _HASH_AFTER:
            resources.hashing = Hashing.BROKEN
            try:
                test = resources.make_hasher().start_test(queue.handle)
            except DriverError:
                return False
            queue.pending.append((test.event, Hashed(resources, test, None, 0)))
            resources.hashing = Hashing.TESTING
        if resources.hashing == Hashing.TESTING:
            self.poll_events()
        return resources.hashing == Hashing.TRUSTED and not self._spool.words[BAD_HASH]

    def _hash(
        self,
        row: Row,
        start: int,
        length: int,
        queue: TrackedQueue,
        memory: Memory,
        buffer: int,
        waits: Sequence[Event],
    ) -> Event | None:
        resources, hasher = queue.resources, queue.resources.hasher
        assert hasher
        try:
            while not hasher.has_room(length):
                self._force_wait()
            if (queue.id, start) not in memory.hash_tables:
                memory.hash_tables[queue.id, start] = hasher.new_table(length)
            launch = hasher.start(queue.handle, buffer, start, length, memory.hash_tables[queue.id, start], waits)
        except NoRoomError:
            return None
        except DriverError:
            resources.hashing = Hashing.BROKEN
            return None
        queue.pending.append((launch.event, Hashed(resources, launch, row, start)))
        self._send((messages.HASHED, row, start, b""))
        return launch.event

    def poll_events(self) -> bool:
        """Reports what has finished, by polling. True if anything had."""
        return any([self._poll_queue(queue) for queue in self.queues if queue.pending])  # noqa: C419

    def _poll_queue(self, queue: TrackedQueue) -> bool:
        status_of, time_of = self._driver.event_info, self._driver.event_time
        pending, before, landed = queue.pending, len(queue.pending), self._landed
        completions: list[int] = []
        while pending:
            event, item = pending[0]
            status = status_of(event, EXECUTION_STATUS)
            if status > 0:
                break
            kind, pieces = type(item), 0
            if kind is RepeatedCommand:
                kind, event = Command, item.event
                status = status_of(event, EXECUTION_STATUS)
                pieces = item.pieces
                if item.pinned_move:
                    memmove(*item.pinned_move)
            if kind is Command:
                times = 0, 0
                if queue.timed and not status:
                    try:  # noqa: SIM105
                        times = time_of(event, PROFILING_START), time_of(event, PROFILING_END)
                    except self._driver.binding.Error:
                        pass  # some drivers time no markers
                completions += item.index, status, *times
            elif kind is list:
                item.clear()
            elif kind is Hashed:
                self._accept(item)
            else:
                pieces = 1
                if item:
                    memmove(*item)
            landed[queue.id] += pieces
            pending.popleft()  # last: after a Ctrl-C, all of this is done again
            if type(item) is RepeatedCommand:
                item.event, item.snapshot_events = None, ()
        if len(pending) < before:
            self._send((messages.DONE, queue.id, landed[queue.id], completions))
        return len(pending) < before

    def _accept(self, hashed: Hashed) -> None:
        if hashed.row:
            self._hashed.append(hashed)
            return
        resources, launch = hashed.resources, hashed.launch
        resources.hashing = Hashing.TRUSTED if launch.ran and launch.digests == TEST_DIGEST else Hashing.BROKEN
        assert resources.hasher
        resources.hasher.finish(launch)

    def fetch(self) -> None:
        """Brings back the new chunks of hashed snapshots. It blocks on a queue of its own, which is a flush."""
        while self._hashed:
            resources, launch, row, start = self._hashed.popleft()
            try:
                if not launch.ran:
                    raise DriverError("EnqueueNDRangeKernel", self._driver.event_info(launch.event, EXECUTION_STATUS))
                self._fetch_new(resources, launch)
                self._send((messages.HASHED, row, start, launch.digests))
            except DriverError as error:
                resources.hashing = Hashing.BROKEN
                self._send((messages.LOST, row, f"the device did not hash it ({error})"))
            assert resources.hasher
            resources.hasher.finish(launch)
        self._close_idle_queues()

    def _fetch_new(self, resources: DeviceResources, launch: HashLaunch) -> None:
        digests = launch.digests
        runs: list[list[int]] = []
        for chunk in launch.changed:
            digest = digests[16 * chunk : 16 * chunk + 16]
            if digest not in self._sent and digest not in self.stored:
                self._sent.add(digest)
                if runs and sum(runs[-1]) == chunk * CHUNK_SIZE and runs[-1][1] < BLOCK_SIZE:
                    runs[-1][1] += CHUNK_SIZE
                else:
                    runs.append([chunk * CHUNK_SIZE, CHUNK_SIZE])
        for offset, length in runs:
            position, target, pinned_move = self.reserve_marked(resources, length, canary_words(0, length), False)
            self._driver.enqueue(
                "EnqueueReadBuffer", (), resources.own_queue, launch.staging, True, offset, length, target
            )
            if pinned_move:
                memmove(*pinned_move)
            self._send((messages.CHUNKS, position, length))

    def _close_idle_queues(self) -> None:
        """A device's resources keep its context alive, so they are released with the last queue that used them."""
        for queue in [queue for queue in self.queues if queue.released and not queue.pending]:
            self.queues.remove(queue)
            resources = queue.resources
            resources.queue_count -= 1
            if not resources.queue_count:
                del self._resources[resources.context, resources.device]
                resources.close()
