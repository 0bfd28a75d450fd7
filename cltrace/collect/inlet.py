"""The collector's end of a spool."""

from __future__ import annotations

import marshal
import mmap
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cltrace.capture import locks, spool
from cltrace.capture.spool import BLOCK_SIZE, BLOCKS, LENGTH, RING, RING_SIZE

_BATCH = 1 << 16


class Inlet:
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
        self._pieces: Counter[int] = Counter()
        self._retired: set[int] = set()

    @property
    def alive(self) -> bool:
        return locks.is_held(self._file, locks.AGENT)

    @property
    def has_more(self) -> bool:
        return self.words[spool.CONSUMED] < self.words[spool.WRITTEN]

    def messages(self) -> Iterator[Any]:
        """A batch of those that are waiting."""
        consumed, unread = self.words[spool.CONSUMED], self._unread
        skip = consumed % RING_SIZE
        count = min(self.words[spool.WRITTEN] - consumed, RING_SIZE - skip, _BATCH)
        unread += self.bytes[RING + skip : RING + skip + count]
        at, size = 0, len(unread)
        while at + 4 <= size and (end := at + 4 + LENGTH.unpack_from(unread, at)[0]) <= size:
            yield marshal.loads(unread[at + 4 : end])
            at = end
        del unread[:at]
        self.words[spool.CONSUMED] = consumed + count

    def was_copied(self, position: int, length: int) -> bool:
        words, canary = self.words, self.words[spool.CANARY]
        # Under four bytes, real data would too often look like the mark.
        return length < 4 or canary not in [words[word] for word in spool.canary_words(position, length)]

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
            self.bytes[spool.BUSY + block] = 0

    def close(self) -> None:
        self.words[spool.STOPPED] = 1
        os.close(self._file)
        del self.words, self.bytes, self._map
        with suppress(OSError):
            self._path.unlink(missing_ok=True)
