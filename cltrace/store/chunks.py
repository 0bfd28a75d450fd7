"""Reads chunks, and checks each against its hash."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
import xxhash

from cltrace.errors import TraceError
from cltrace.opencl.roles import CHUNK_SIZE
from cltrace.store import frames, tables
from cltrace.store.frames import DamagedError, malformed
from cltrace.store.reader import Records
from cltrace.store.writer import BORROWED


class ChunkStore:
    def __init__(self, records: Records, lender: ChunkStore | None = None) -> None:
        self._file = records.file
        self._table = records.tables["chunks"]
        self._hashes = records.hashes
        self._lender = lender
        self.sizes = self._table["size"]
        self.halves = np.frombuffer(records.hashes, np.uint64).reshape(-1, 2)
        self.decoded = 0  # how many chunks were read
        self._frame = lru_cache(maxsize=256)(self._file.frame)
        self._inflated = lru_cache(maxsize=8)(self._file.payload)
        if not tables.within(self.sizes, 1, CHUNK_SIZE + 1):
            raise malformed("a chunk of an impossible size")
        if not tables.within(self._table["offset"], 0, frames.MAX_FRAME):
            raise malformed("a chunk outside its frame")

    def __len__(self) -> int:
        return len(self.sizes)

    def digest(self, number: int) -> bytes:
        return self._hashes[16 * number : 16 * number + 16]

    @cached_property
    def numbers(self) -> dict[bytes, int]:
        return {self.digest(number): number for number in range(len(self))}

    def read(self, number: int) -> bytes:
        at, size, digest = int(self._table["frame"][number]), int(self.sizes[number]), self.digest(number)
        if at == BORROWED and self._lender and digest in self._lender.numbers:
            return self._lender.read(self._lender.numbers[digest])
        start = frames.BIN_PREFIX.size + int(self._table["offset"][number])
        self.decoded += 1
        try:
            frame = self._frame(at)
            if frame.flags & frames.ZSTD:
                chunk = self._inflated(frame)[start : start + size]
            else:
                chunk = self._file.read(at + frames.HEAD_SIZE + start, size)
            if len(chunk) != size or xxhash.xxh3_128_digest(chunk) != digest:
                raise DamagedError(f"the frame at byte {at:,} is damaged")
        except DamagedError as error:
            raise DamagedError(f"The trace has lost this data: {error}. Ask for a new copy.") from None
        return chunk

    def verify(self, progress: Callable[[int, int], None] | None = None) -> list[str]:
        """Checks every data frame's checksum, without decoding any, and says what is lost."""
        places, counts = np.unique(self._table["frame"], return_counts=True)
        lost = []
        for done, (at, count) in enumerate(zip(places.tolist(), counts.tolist(), strict=True)):
            if at == BORROWED and self._lender:
                continue
            try:
                self._file.stored(self._file.frame(at))
            except TraceError:
                lost.append(f"the frame at byte {at:,} is damaged, and {count} chunks of buffer contents are lost")
            if progress:
                progress(done + 1, len(places))
        return lost
