"""The collector's end of a spool."""

from __future__ import annotations

import marshal
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from cltrace.capture import locks, spool
from cltrace.capture.spool import BLOCK_SIZE, BLOCKS, LENGTH, RING, RING_SIZE
from cltrace.opencl.roles import CHUNK_SIZE

_BATCH = 1 << 16

Later = Callable[[Callable[[], None]], None]


class SpoolReader:
    """The collector's end of a spool. `when_unused(action)` runs it once the bytes taken so far are not needed."""

    when_unused: Later

    def __init__(self, path: Path) -> None:
        self._path = path
        self.pid = int(path.stem.rpartition("-")[2])
        self._file = os.open(path, os.O_RDWR)
        self._map = mmap.mmap(self._file, spool.SIZE)
        self.bytes = memoryview(self._map)
        self.words = self.bytes.cast("Q")
        locks.hold(self._file, locks.COLLECTOR)
        self.words[spool.ATTACHED] = 1
        with suppress(OSError):  # Windows keeps the name of an open file
            path.unlink()
        self._unread = bytearray()
        self._consumed = 0
        self._pieces = [0] * (spool.HOST_BLOCKS + spool.DEVICE_BLOCKS)
        self._retired: set[int] = set()

    @property
    def alive(self) -> bool:
        return locks.is_held(self._file, locks.AGENT)

    @property
    def has_more(self) -> bool:
        return self._consumed < self.words[spool.WRITTEN]

    @property
    def has_batch(self) -> bool:
        return self._consumed + _BATCH <= self.words[spool.WRITTEN]

    def messages(self) -> Iterator[Any]:
        """Takes a batch of the messages that are waiting."""
        consumed, unread = self._consumed, self._unread
        skip = consumed % RING_SIZE
        count = min(self.words[spool.WRITTEN] - consumed, RING_SIZE - skip, _BATCH)
        unread += self.bytes[RING + skip : RING + skip + count]
        at, size = 0, len(unread)
        while at + 4 <= size and (end := at + 4 + LENGTH.unpack_from(unread, at)[0]) <= size:
            yield marshal.loads(unread[at + 4 : end])
            at = end
        del unread[:at]
        self._consumed += count
        self.when_unused(partial(self.words.__setitem__, spool.CONSUMED, self._consumed))

    def was_copied(self, position: int, length: int) -> bool:
        words, canary = self.words, self.words[spool.CANARY]
        if length < 4:  # real data would too often look like the mark
            return True
        if 8 <= length <= CHUNK_SIZE:
            return words[position >> 3] != canary != words[(position + length >> 3) - 1]
        return canary not in map(words.__getitem__, spool.canary_words(position, length))

    def hold(self, position: int) -> None:
        self._pieces[(position - BLOCKS) // BLOCK_SIZE] += 1

    def let_go(self, position: int) -> None:
        block = (position - BLOCKS) // BLOCK_SIZE
        self._pieces[block] -= 1
        if block in self._retired:
            self.retire(position)

    def retire(self, position: int) -> None:
        block = (position - BLOCKS) // BLOCK_SIZE
        self._retired.add(block)
        if not self._pieces[block]:
            self._retired.remove(block)
            self.when_unused(partial(self.bytes.__setitem__, spool.BUSY + block, 0))

    def close(self) -> None:
        self.words[spool.STOPPED] = 1
        os.close(self._file)
        del self.words, self.bytes, self._map
        with suppress(OSError):
            self._path.unlink(missing_ok=True)
