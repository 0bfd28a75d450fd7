"""Shared memory from one process to its collector: a ring of messages, and blocks for snapshots.

What is in it survives any death of the process. The collector's end is `cltrace.collect.spool_reader`.
"""

from __future__ import annotations

import ctypes
import marshal
import mmap
import os
import struct
import time
from contextlib import suppress
from typing import Any

from cltrace.capture import locks
from cltrace.capture.spool_paths import SUFFIX, collector_lives
from cltrace.opencl.roles import CHUNK_SIZE

# The head's 64-bit words. The collector writes CONSUMED and those after it.
WRITTEN, CANARY, CONSUMED, ATTACHED, STOPPED, FULL, BAD_HASH = 0, 1, 16, 24, 25, 26, 27
BUSY = 512  # from here, a byte for each block: set by the process, cleared by the collector
RING, RING_SIZE = 1 << 16, 4 << 20
BLOCKS, BLOCK_SIZE = RING + RING_SIZE, 4 << 20
HOST_BLOCKS, DEVICE_BLOCKS = 8, 64  # device copies may be stuck behind a user event, so the host has its own
SIZE = BLOCKS + (HOST_BLOCKS + DEVICE_BLOCKS) * BLOCK_SIZE
LENGTH = struct.Struct("<I")
PAUSE = 0.0002
_ATTACH_SECONDS = 20


class CollectorGoneError(Exception):
    """Nobody reads the spool any more."""


def aligned(length: int) -> int:
    """The room that a piece takes in a block."""
    return length + 63 & ~63


def canary_words(position: int, length: int) -> list[int]:
    """The words of a piece that are marked before a copy, so that one which did not happen is seen."""
    last = (position + length >> 3) - 1
    return [*range(position >> 3, last, CHUNK_SIZE >> 3), max(last, position >> 3)]


class Spool:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        if not collector_lives(self._prefix):
            raise CollectorGoneError
        self._path = f"{prefix}{time.time_ns()}-{os.getpid()}{SUFFIX}"
        self._file = os.open(self._path + ".new", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            os.ftruncate(self._file, SIZE)
            self._back(0, BLOCKS)
            self.map = mmap.mmap(self._file, SIZE)
            locks.hold(self._file, locks.AGENT)
            os.link(self._path + ".new", self._path)
        finally:
            with suppress(OSError):
                os.unlink(self._path + ".new")
        self.words = memoryview(self.map).cast("Q")
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.map))
        self.canary = self.words[CANARY] = int.from_bytes(os.urandom(8), "little")
        self._backed: set[int] = set()
        self._written = self._room = self._lap = 0  # the lap turns a count of bytes into a position
        self._unsent = b""
        self._started = time.monotonic()

    def _back(self, position: int, length: int) -> None:
        """Allocates the space now: on a full file system, touching a page that has none is a fatal signal."""
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(self._file, position, length)

    def send(self, message: tuple[Any, ...]) -> None:
        """Appends a message to the ring, and waits for the collector if that is full."""
        # A signal handler may raise after any call, so none comes between writing bytes and counting them.
        packed = marshal.dumps(message, 2)
        data = LENGTH.pack(len(packed)) + packed
        written = self._written + len(data)
        if written > self._room or self._unsent:
            self._unsent += data
            return self._send_in_parts()
        self.map[self._lap + self._written : self._lap + written] = data
        self._written = self.words[WRITTEN] = written

    def _send_in_parts(self) -> None:
        while self._unsent:
            lap = self._written - self._written % RING_SIZE
            self._lap, self._room = RING - lap, min(self.words[CONSUMED], lap) + RING_SIZE
            count = min(len(self._unsent), self._room - self._written)
            written = self._written + count
            self.map[self._lap + self._written : self._lap + written] = self._unsent[:count]
            self._unsent = self._unsent[count:]
            self._written = self.words[WRITTEN] = written
            if not count:
                self.pause()

    @property
    def drained(self) -> bool:
        """Whether the collector has dealt with every message."""
        return self.words[CONSUMED] == self._written

    def take_block(self, for_device: bool) -> int | None:
        """The position of the lowest free block, whose pages are the likeliest to be there."""
        first, count = (HOST_BLOCKS, DEVICE_BLOCKS) if for_device else (0, HOST_BLOCKS)
        found = self.map.find(b"\0", BUSY + first, BUSY + first + count)
        if found < 0:
            return None
        position = BLOCKS + (found - BUSY) * BLOCK_SIZE
        if position not in self._backed:
            self._back(position, BLOCK_SIZE)
            self._backed.add(position)
        self.map[found] = 1
        return position

    def pause(self) -> None:
        """Gives the collector time, if there still is one."""
        self.check_collector()
        time.sleep(PAUSE)

    def check_collector(self) -> None:
        if self.words[ATTACHED]:
            gone = self.words[STOPPED] or not locks.is_held(self._file, locks.COLLECTOR)
        else:
            gone = time.monotonic() - self._started > _ATTACH_SECONDS or not collector_lives(self._prefix)
        if gone:
            with suppress(OSError):
                os.unlink(self._path)
            raise CollectorGoneError

    def await_collector(self) -> None:
        """Waits until the collector has opened the spool, so that the process leaves none behind when it ends."""
        while not self.words[ATTACHED]:
            self.pause()

    def close(self) -> None:
        """Unmaps the spool. No copy into it may be pending."""
        self.words.release()
        self.map.close()
        os.close(self._file)
