"""Brings bytes into the spool. It never flushes or waits, unless the memory budget is spent."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Container, Sequence
from ctypes import memmove
from typing import Any, NamedTuple

from cltrace.capture import messages, stations
from cltrace.capture.hashing import SEGMENT, TEST_DIGEST, Job
from cltrace.capture.native import EXECUTION_STATUS, PROFILING_END, PROFILING_START, Driver, DriverError, Event
from cltrace.capture.objects import Command, Memory, Repeated
from cltrace.capture.spool import BAD_HASH, BLOCK_SIZE, Spool, aligned, canary_words
from cltrace.capture.stations import Lane, Station
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import CHUNK_SIZE

Row = tuple[int, int, int, int, int, int]  # index, role, slot, memory, offset, size
LARGE, _HASH_AFTER = 1 << 20, 64 << 20


class NoRoomError(Exception):
    """The budget is spent, and waiting could deadlock."""


class Hashed(NamedTuple):
    station: Station
    job: Job
    row: Row | None  # None for the device's test
    start: int


class Copier:
    """With each event, a lane holds a Command, None for a direct copy, (to, from, length) for a pinned one,
    Hashed, or a command's list of tails, which is emptied so that its events can go."""

    def __init__(self, driver: Driver, spool: Spool) -> None:
        self._driver, self._spool, self._send = driver, spool, spool.send
        self.lanes: list[Lane] = []
        self.forced_waits = 0
        self.open_gates: set[int] = set()  # user events that are not set yet
        self.stored: Container[bytes] = ()  # hashes whose chunks the collector has from elsewhere
        self._stations: dict[tuple[int, int], Station] = {}
        self._sent: set[bytes] = set()
        self._landed: defaultdict[int, int] = defaultdict(int)  # each lane's total, so a lost report does no harm
        self._hashed: deque[Hashed] = deque()
        self._blocks = [0, 0]  # the open one of the host, and of devices
        self._used = [BLOCK_SIZE, BLOCK_SIZE]

    def open_lane(self, identity: int, handle: int, context: int, device: int, properties: int) -> Lane:
        if (context, device) not in self._stations:
            self._stations[context, device] = Station(self._driver, context, device)
        lane = Lane(identity, handle, self._stations[context, device], properties)
        self.attach(lane)
        return lane

    def attach(self, lane: Lane) -> None:
        station = lane.station
        if lane not in self.lanes:
            if not station.lanes and self._stations.get((station.context, station.device)) is not station:
                fresh = Station(self._driver, station.context, station.device)
                lane.station = self._stations.setdefault((station.context, station.device), fresh)
            lane.station.lanes += 1
            self.lanes.append(lane)
        lane.released = False

    @property
    def busy(self) -> bool:
        return bool(self._hashed) or any(lane.pending for lane in self.lanes)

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
            if for_device and self.harvest():
                continue
            if for_device and drained:
                self._force_wait()
            else:
                self._spool.pause()

    def _force_wait(self) -> None:
        if self.open_gates or not self.busy:
            raise NoRoomError
        self.forced_waits += 1
        if not self._hashed:
            waiting = [lane for lane in self.lanes if lane.pending]
            for lane in waiting:
                if not lane.released:
                    self._driver.Flush(lane.handle)
            oldest = max(waiting, key=lambda lane: len(lane.pending)).pending
            self._driver.wait([oldest[min(len(oldest) // 4, 32)][0]])
            self._driver.wait([oldest[0][0]])
            self.harvest()
        self.fetch()

    def from_host(self, row: Row, data: Bytes) -> None:
        for start in range(0, len(data), BLOCK_SIZE):
            part = data[start : start + BLOCK_SIZE]
            position = self._reserve(len(part), False)
            self._spool.map[position : position + len(part)] = part.data
            self._send((messages.PIECE, row, start, position, len(part), messages.HOST_LANE, True))

    def from_device(self, row: Row, lane: Lane, memory: Memory, buffer: int, waits: Sequence[Event]) -> list[Event]:
        """Enqueues the copies of a range of `buffer`, and returns those that end them."""
        offset, size, start, events = row[4], row[5], 0, []
        if size >= LARGE and size == memory.size and lane.in_order and self._can_hash(lane, size):
            while size - start >= CHUNK_SIZE:
                length = min(SEGMENT, size - start) // CHUNK_SIZE * CHUNK_SIZE
                event = self._hash(row, start, length, lane, memory, buffer, waits)
                if event is None:
                    break
                start, events = start + length, [event]
        while start < size:
            length = min(BLOCK_SIZE, size - start)
            position, target, landing = self.marked_room(lane.station, length, canary_words(0, length))
            event = self._driver.enqueue(
                "EnqueueReadBuffer", waits, lane.handle, buffer, False, offset + start, length, target
            )
            # In this order, a Ctrl-C between the two can't make the collector take a later piece too soon.
            self._send((messages.PIECE, row, start, position, length, lane.id, landing is None))
            lane.pending.append((event, landing))
            events.append(event)
            start += length
        return events[-1:] if lane.in_order else events

    def marked_room(
        self, station: Station, length: int, canaries: Sequence[int], for_device: bool = True
    ) -> tuple[int, int, Any]:
        """A position in the spool, where the driver should put its bytes, and the move that then brings them there."""
        position = self._reserve(length, for_device)
        spool, block = self._spool, self._blocks[for_device]
        twin = None if station.is_cpu else station.twin(block)
        for word in canaries:  # with a twin too, in case a Ctrl-C prevents the move
            spool.words[(position >> 3) + word] = spool.canary
        if twin:
            at = position - block
            for word in canaries:
                twin[1][(at >> 3) + word] = spool.canary
            return position, twin[0] + at, (spool.address + position, twin[0] + at, length)
        return position, spool.address + position, None

    def _can_hash(self, lane: Lane, size: int) -> bool:
        station = lane.station
        station.large_copies += size
        if station.hashing == stations.NO_HASHER and station.large_copies >= _HASH_AFTER:
            station.hashing = stations.BROKEN
            try:
                test = station.make_hasher().start_test(lane.handle)
            except DriverError:
                return False
            lane.pending.append((test.event, Hashed(station, test, None, 0)))
            station.hashing = stations.TESTING
        if station.hashing == stations.TESTING:
            self.harvest()
        return station.hashing == stations.TRUSTED and not self._spool.words[BAD_HASH]

    def _hash(
        self, row: Row, start: int, length: int, lane: Lane, memory: Memory, buffer: int, waits: Sequence[Event]
    ) -> Event | None:
        station, hasher = lane.station, lane.station.hasher
        assert hasher
        try:
            while not hasher.has_room(length):
                self._force_wait()
            if (lane.id, start) not in memory.hash_tables:
                memory.hash_tables[lane.id, start] = hasher.new_table(length)
            job = hasher.start(lane.handle, buffer, start, length, memory.hash_tables[lane.id, start], waits)
        except NoRoomError:
            return None
        except DriverError:
            station.hashing = stations.BROKEN
            return None
        lane.pending.append((job.event, Hashed(station, job, row, start)))
        self._send((messages.HASHED, row, start, b""))
        return job.event

    def harvest(self) -> bool:
        """Reports what has finished, by polling. True if anything had."""
        return any([self._harvest(lane) for lane in self.lanes if lane.pending])  # noqa: C419

    def _harvest(self, lane: Lane) -> bool:
        status_of, time_of = self._driver.event_info, self._driver.event_time
        pending, before, landed = lane.pending, len(lane.pending), self._landed
        completions: list[int] = []
        while pending:
            event, item = pending[0]
            status = status_of(event, EXECUTION_STATUS)
            if status > 0:
                break
            kind, pieces = type(item), 0
            if kind is Repeated:
                kind, event = Command, item.event
                status = status_of(event, EXECUTION_STATUS)
                pieces = item.pieces
                if item.landing:
                    memmove(*item.landing)
            if kind is Command:
                times = 0, 0
                if lane.timed and not status:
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
            landed[lane.id] += pieces
            pending.popleft()  # last: after a Ctrl-C, all of this is done again
            if type(item) is Repeated:
                item.event, item.tails = None, ()
        if len(pending) < before:
            self._send((messages.DONE, lane.id, landed[lane.id], completions))
        return len(pending) < before

    def _accept(self, hashed: Hashed) -> None:
        if hashed.row:
            self._hashed.append(hashed)
            return
        station, job = hashed.station, hashed.job
        station.hashing = stations.TRUSTED if job.ran and job.digests == TEST_DIGEST else stations.BROKEN
        assert station.hasher
        station.hasher.finish(job)

    def fetch(self) -> None:
        """Brings back the new chunks of hashed snapshots. It blocks on a queue of its own, which is a flush."""
        while self._hashed:
            station, job, row, start = self._hashed.popleft()
            try:
                if not job.ran:
                    raise DriverError("EnqueueNDRangeKernel", self._driver.event_info(job.event, EXECUTION_STATUS))
                self._fetch_new(station, job)
                self._send((messages.HASHED, row, start, job.digests))
            except DriverError as error:
                station.hashing = stations.BROKEN
                self._send((messages.LOST, row, f"the device did not hash it ({error})"))
            assert station.hasher
            station.hasher.finish(job)
        self._close_idle_lanes()

    def _fetch_new(self, station: Station, job: Job) -> None:
        digests = job.digests
        runs: list[list[int]] = []
        for chunk in job.changed:
            digest = digests[16 * chunk : 16 * chunk + 16]
            if digest not in self._sent and digest not in self.stored:
                self._sent.add(digest)
                if runs and sum(runs[-1]) == chunk * CHUNK_SIZE and runs[-1][1] < BLOCK_SIZE:
                    runs[-1][1] += CHUNK_SIZE
                else:
                    runs.append([chunk * CHUNK_SIZE, CHUNK_SIZE])
        for offset, length in runs:
            position, target, landing = self.marked_room(station, length, canary_words(0, length), False)
            self._driver.enqueue("EnqueueReadBuffer", (), station.queue, job.staging, True, offset, length, target)
            if landing:
                memmove(*landing)
            self._send((messages.CHUNKS, position, length))

    def _close_idle_lanes(self) -> None:
        """A station keeps its context alive, so it goes with the last queue that used it."""
        for lane in [lane for lane in self.lanes if lane.released and not lane.pending]:
            self.lanes.remove(lane)
            station = lane.station
            station.lanes -= 1
            if not station.lanes:
                del self._stations[station.context, station.device]
                station.close()
