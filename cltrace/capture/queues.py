"""The program's queues, and what snapshots need on each queue's device."""

from __future__ import annotations

import ctypes
import time
from collections import deque
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

from cltrace.capture.hashing import Hasher
from cltrace.capture.native import Driver, DriverError, Event
from cltrace.capture.spool import BLOCK_SIZE, PAUSE
from cltrace.opencl.constants import DeviceType, Map, Mem, QueueFlag

_DEVICE_TYPE, _GLOBAL_MEM_SIZE = 0x1000, 0x101F
_HOST_STAGING, _DEVICE_STAGING = 256 << 20, 1 << 30
_PIN_AFTER = 64  # copies; a short program is better off with none of this
_MAP_SECONDS = 0.1


class Hashing(Enum):
    """Whether a device hashes large snapshots itself."""

    NOT_TRIED = auto()
    TESTING = auto()
    TRUSTED = auto()
    BROKEN = auto()


class PinnedBlock(NamedTuple):
    """Mapped memory that a GPU copies into quickly, in place of one block of the spool."""

    address: int
    words: Any
    buffer: int


class DeviceResources:
    """What the recorder keeps for one device in one context: a queue, pinned memory and a hasher."""

    def __init__(self, driver: Driver, context: int, device: int) -> None:
        self._driver, self.context, self.device = driver, context, device
        kind = driver.number("Device", device, _DEVICE_TYPE)
        self.is_cpu = bool(kind & DeviceType.CPU)
        self.queue_count = 0
        self.large_copies = 0  # bytes that hashing might have saved
        self.hasher: Hasher | None = None
        is_simulator = self.is_cpu and kind & DeviceType.GPU  # and so too slow to hash
        self.hashing = Hashing.BROKEN if is_simulator else Hashing.NOT_TRIED
        self._pins = not self.is_cpu
        self._copies = self._queue = 0
        self._pinned: dict[int, PinnedBlock] = {}

    @property
    def own_queue(self) -> int:
        if not self._queue:
            self._queue = self._driver.make("CreateCommandQueue", self.context, self.device, 0)
        return self._queue

    def make_hasher(self) -> Hasher:
        share = self._driver.number("Device", self.device, _GLOBAL_MEM_SIZE) // 16
        budget = min(share, _HOST_STAGING if self.is_cpu else _DEVICE_STAGING)
        self.hasher = Hasher(self._driver, self.context, self.device, self.is_cpu, budget)
        return self.hasher

    def pinned_block(self, block: int) -> PinnedBlock | None:
        """The pinned memory for a block of the spool, if this device uses any."""
        if not self._pins:
            return None
        self._copies += 1
        if block not in self._pinned and self._copies > _PIN_AFTER:
            self._pins = False
            with suppress(DriverError):
                self._pin(block)
        return self._pinned.get(block)

    def _pin(self, block: int) -> None:
        driver = self._driver
        buffer = driver.make("CreateBuffer", self.context, Mem.ALLOC_HOST_PTR, BLOCK_SIZE, None)
        # Polled, because a blocking map would be a flush.
        how = False, Map.WRITE_INVALIDATE_REGION, 0, BLOCK_SIZE
        address, mapped = driver.enqueue_map("EnqueueMapBuffer", (), self.own_queue, buffer, *how)
        deadline = time.monotonic() + _MAP_SECONDS
        while not driver.is_over(mapped):
            if time.monotonic() > deadline:
                driver.ReleaseMemObject(buffer)
                return
            time.sleep(PAUSE / 4)
        words = memoryview((ctypes.c_char * BLOCK_SIZE).from_address(address)).cast("B").cast("Q")
        self._pinned[block], self._pins = PinnedBlock(address, words, buffer), True

    def close(self) -> None:
        for address, _, buffer in self._pinned.values():
            self._driver.EnqueueUnmapMemObject(self._queue, buffer, address, 0, None, None)
            self._driver.ReleaseMemObject(buffer)
        if self.hasher:
            self.hasher.close()
        if self._queue:
            self._driver.ReleaseCommandQueue(self._queue)


class TrackedQueue:
    """A queue of the program, with its unfinished commands and copies in the order they were enqueued."""

    def __init__(self, identity: int, handle: int, resources: DeviceResources, properties: int) -> None:
        self.id, self.handle, self.resources = identity, handle, resources
        self.in_order = not properties & QueueFlag.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self.timed = bool(properties & QueueFlag.PROFILING_ENABLE)
        self.pending: deque[tuple[Event, Any]] = deque()
        self.released = False
        self.warns = False  # pyopencl warns of each use after its `with` block
