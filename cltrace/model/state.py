"""A memory object's bytes at one moment, as pieces of snapshots."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.model.snapshots import Snapshot
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import CHUNK_SIZE

Mask = NDArray[np.bool_]
_START, _STOP = attrgetter("start"), attrgetter("stop")


class Piece(NamedTuple):
    """Bytes `start:stop` of a memory object are those of `snapshot` from `skip` on. None: not known."""

    start: int
    stop: int
    snapshot: Snapshot | None
    skip: int


class State:
    """The pieces are in order and don't overlap. Nothing is read until it is asked for."""

    def __init__(self, pieces: list[Piece], size: int, lost: bool = False) -> None:
        self.pieces = pieces
        self.lost = lost  # whether some bytes were written, to values that the trace lacks
        self.size = size

    @classmethod
    def of(cls, snapshot: Snapshot) -> State:
        """The bytes of one snapshot."""
        return cls(
            [Piece(0, snapshot.size, snapshot if snapshot.known else None, 0)], snapshot.size, not snapshot.known
        )

    def _within(self, start: int, stop: int) -> list[Piece]:
        pieces = self.pieces
        if len(pieces) < 2:
            return pieces
        return pieces[bisect_right(pieces, start, key=_STOP) : bisect_left(pieces, stop, key=_START)]

    @property
    def complete(self) -> bool:
        """Whether the trace knows every byte."""
        return all(piece.snapshot for piece in self.pieces)

    @property
    def blank(self) -> bool:
        """Whether it knows none."""
        return not any(piece.snapshot for piece in self.pieces)

    @property
    def whole(self) -> Snapshot | None:
        """The snapshot that is exactly these bytes, if there is one."""
        snapshot = self.pieces[0].snapshot if len(self.pieces) == 1 else None
        return snapshot if snapshot and snapshot.size == self.size else None

    def read(self, start: int = 0, stop: int | None = None) -> Bytes:
        """Bytes that are not known read as zero."""
        stop = self.size if stop is None else min(stop, self.size)
        data = np.zeros(max(stop - start, 0), np.uint8)
        for piece in self._within(start, stop):
            low, high = max(piece.start, start), min(piece.stop, stop)
            if piece.snapshot and low < high:
                piece.snapshot.read_into(data[low - start : high - start], piece.skip + low - piece.start)
        return data

    def known(self, start: int = 0, stop: int | None = None) -> Mask:
        stop = self.size if stop is None else min(stop, self.size)
        known = np.zeros(max(stop - start, 0), np.bool_)
        for piece in self._within(start, stop):
            known[max(piece.start - start, 0) : max(piece.stop - start, 0)] = piece.snapshot is not None
        return known

    def unchanged(self, other: State, start: int, stop: int) -> bool:
        """True if the hashes alone show that both hold the same bytes there. False proves nothing."""
        ours, theirs = self._chunks(start, stop), other._chunks(start, stop)
        return ours is not None and ours == theirs

    def _chunks(self, start: int, stop: int) -> tuple[int, bytes] | None:
        for piece in self._within(start, stop):
            if piece.snapshot and piece.start <= start and stop <= piece.stop:
                first, skip = divmod(piece.skip + start - piece.start, CHUNK_SIZE)
                numbers = piece.snapshot.chunks[first : first + -(-(skip + stop - start) // CHUNK_SIZE)]
                return skip, piece.snapshot.table.chunks.halves[numbers].tobytes()
        return None
