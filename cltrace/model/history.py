"""The contents of memory at any call, pieced together from the latest snapshot of each byte."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.model.objects import Memory
from cltrace.model.snapshots import Snapshot, roots_of
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import CHUNK_SIZE, STATES_AFTER, STATES_BEFORE, Role
from cltrace.store.tables import Column

if TYPE_CHECKING:
    from cltrace.model.trace import Trace

When = Literal["before", "after"]
Mask = NDArray[np.bool_]


class Piece(NamedTuple):
    """Bytes `start:stop` of a memory object are those of `snapshot` from `skip` on. None: not known."""

    start: int
    stop: int
    snapshot: Snapshot | None
    skip: int


class State:
    """A memory object's bytes at one moment. Nothing is read until it is asked for."""

    def __init__(self, pieces: list[Piece], size: int, lost: bool = False) -> None:
        self.pieces = pieces
        self.lost = lost  # whether some bytes were written, to values that the trace lacks
        self.size = size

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
        for piece in self.pieces:
            low, high = max(piece.start, start), min(piece.stop, stop)
            if piece.snapshot and low < high:
                piece.snapshot.read_into(data[low - start : high - start], piece.skip + low - piece.start)
        return data

    def known(self, start: int = 0, stop: int | None = None) -> Mask:
        stop = self.size if stop is None else min(stop, self.size)
        known = np.zeros(max(stop - start, 0), np.bool_)
        for piece in self.pieces:
            known[max(piece.start - start, 0) : max(piece.stop - start, 0)] = piece.snapshot is not None
        return known

    def unchanged(self, other: State, start: int, stop: int) -> bool:
        """True if the hashes alone show that both hold the same bytes there. False proves nothing."""
        ours, theirs = self._chunks(start, stop), other._chunks(start, stop)
        return ours is not None and ours == theirs

    def _chunks(self, start: int, stop: int) -> tuple[int, bytes] | None:
        for piece in self.pieces:
            if piece.snapshot and piece.start <= start and stop <= piece.stop:
                first, skip = divmod(piece.skip + start - piece.start, CHUNK_SIZE)
                numbers = piece.snapshot.chunks[first : first + -(-(skip + stop - start) // CHUNK_SIZE)]
                return skip, piece.snapshot.table.chunks.halves[numbers].tobytes()
        return None


class Use(NamedTuple):
    """Columns: the indices of calls, and whether each may write."""

    calls: Column
    writes: Mask


class History:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._table = trace.snapshots

    @cached_property
    def _states(self) -> tuple[Column, Column, Column]:
        """The rows that picture device memory, grouped by allocation; their allocations; their moments."""
        table = self._table
        rows = np.flatnonzero(np.isin(table.role, STATES_BEFORE + STATES_AFTER))
        roots = table.placed[0][rows]
        order = np.argsort(roots, kind="stable")
        rows = rows[order]
        return rows, roots[order], table.index[rows] * 16 + table.role[rows]

    def _rows(self, root: int, index: int | None = None, role: int = 15) -> Column:
        """The allocation's states up to that role of that call, oldest first."""
        rows, roots, moments = self._states
        first, last = roots.searchsorted((root, root + 1))
        if index is not None:
            last = first + moments[first:last].searchsorted(min(index, 1 << 58) * 16 + role, "right")
        return rows[first:last]

    def state(
        self, memory: Memory, index: int, when: When = "after", offset: int = 0, size: int | None = None
    ) -> State:
        """`size` bytes from `offset`, just before or after the call with this index."""
        return self._state(memory, index, Role.BEFORE if when == "before" else Role.AFTER, offset, size)

    def expected(self, snapshot: Snapshot) -> State:
        """What earlier calls left in the range of a snapshot that was taken before its own call."""
        memory = self._trace.objects.memory(snapshot.memory)
        return self._state(memory, snapshot.call, snapshot.role - 1, snapshot.offset, snapshot.size)

    def _state(self, memory: Memory, index: int, role: int, offset: int, size: int | None) -> State:
        root, origin = memory.extent.root, memory.extent.origin + offset
        size = max(0, min(memory.size - offset, memory.size if size is None else size))
        holes, pieces, lost = [(0, size)], [], False
        rows, unseen = self._rows(root, index, role), self._last_unseen_write(root, index - (role < Role.GIVEN))
        if unseen is not None:
            rows = rows[self._table.index[rows] > unseen]
        for row, start, stop in self._backwards(rows, origin, size):
            left = []
            for low, high in holes:
                if stop <= low or high <= start:
                    left.append((low, high))
                    continue
                snapshot, begin = self._table[row], max(low, start)
                pieces.append(Piece(begin, min(high, stop), snapshot if snapshot.known else None, begin - start))
                lost |= not snapshot.known and snapshot.role != Role.INITIAL
                left += [hole for hole in ((low, start), (stop, high)) if hole[0] < hole[1]]
            holes = left
            if not holes:
                break
        pieces += [Piece(low, high, None, 0) for low, high in holes if low < high]
        return State(sorted(pieces, key=lambda piece: piece.start), size, lost or bool(holes and unseen is not None))

    @cached_property
    def _unseen_writes(self) -> dict[int, Column]:
        """By allocation, the writes whose snapshots went down with the program, or with the end of the file."""
        trace, table, ended = self._trace, self._table, self._trace.header.get("ended")
        if not (trace.records.damage or trace.header.get("lost") or (ended and ended.get("abrupt"))):
            return {}
        uses = trace.records.tables["uses"]
        writes = (uses["writes"] != 0) & ~np.isin(uses["index"], trace.calls.indices[trace.calls.status != 0])
        after = np.isin(table.role, STATES_AFTER)
        pictured = np.isin(uses["index"] << 31 | uses["memory"], table.index[after] << 31 | table.memory[after])
        indices, memories = (uses[column][writes & ~pictured] for column in ("index", "memory"))
        roots = roots_of(memories, trace.objects)[0]
        return {root: indices[roots == root] for root in np.unique(roots).tolist()}

    def _last_unseen_write(self, root: int, until: int) -> int | None:
        indices = self._unseen_writes.get(root)
        count = 0 if indices is None else int(indices.searchsorted(min(until, 1 << 58), "right"))
        return int(indices[count - 1]) if indices is not None and count else None

    def _backwards(self, rows: Column, origin: int, size: int) -> Iterator[tuple[int, int, int]]:
        """The rows that overlap a range, newest first. The newest usually settles it, so batches grow."""
        end, step = len(rows), 1
        while end > 0:
            batch = rows[max(end - step, 0) : end][::-1]
            starts = self._table.placed[1][batch] - origin
            stops = starts + self._table.size[batch]
            inside = (starts < size) & (stops > 0)
            yield from zip(batch[inside].tolist(), starts[inside].tolist(), stops[inside].tolist(), strict=True)
            end, step = end - step, step * 16

    def _overlapping(self, memory: Memory, offset: int, size: int, until: int | None = None) -> Column:
        rows = self._rows(memory.extent.root, until)
        starts = self._table.placed[1][rows] - memory.extent.origin - offset
        return rows[(starts < size) & (starts + self._table.size[rows] > 0)]

    def versions(self, memory: Memory) -> Column:
        """The indices of the calls that left it changed, as far as hashes tell."""
        table, rows = self._table, self._overlapping(memory, 0, memory.size)
        marks = np.column_stack([table.digests[rows].view(np.int64), table.placed[1][rows], table.size[rows]])
        changed = np.append(True, (marks[1:] != marks[:-1]).any(axis=1))[: len(rows)]
        changed |= np.append(False, table.role[rows[:-1]] == Role.INITIAL)[: len(rows)]
        indices = table.index[rows[changed & (table.role[rows] != Role.INITIAL) & (table.count[rows] > 0)]]
        versions: Column = indices[np.diff(indices, prepend=-1) != 0]
        return versions

    def changes(
        self, memory: Memory, offset: int, size: int, tick: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[Snapshot, bytes | None]]:
        """Each snapshot that shows these few bytes changed, with their new value; None if not known."""
        value, last = None, State([], size)
        for row in self._overlapping(memory, offset, size).tolist():
            tick()  # the walk can be long, so the caller may end it by raising here
            snapshot = self._table[row]
            state = self._state(memory, snapshot.call, snapshot.role, offset, size)
            if not state.unchanged(last, 0, size):
                now = state.read().tobytes() if state.complete else None
                if now != value:
                    yield snapshot, now
                value, last = now, state

    @cached_property
    def _uses(self) -> tuple[Column, Column]:
        roots = roots_of(self._trace.records.tables["uses"]["memory"], self._trace.objects)[0]
        order = np.argsort(roots, kind="stable")
        return order, roots[order]

    def uses(self, memory: Memory) -> Use:
        """The calls that touch its allocation, in order. A launch may write any of its arguments."""
        order, roots = self._uses
        first, last = roots.searchsorted((memory.extent.root, memory.extent.root + 1))
        table, rows = self._trace.records.tables["uses"], order[first:last]
        return Use(table["index"][rows], table["writes"][rows] != 0)

    def never_written(
        self,
        memory: Memory,
        index: int,
        when: When = "after",
        offset: int = 0,
        size: int | None = None,
        unit: int = 1,
    ) -> Mask:
        """The bytes that no transfer wrote and no launch changed, judged `unit` bytes at a time.

        A kernel that stores the value already there leaves no sign, so such bytes count too.
        """
        size = max(0, min(memory.size - offset, memory.size if size is None else size))
        virgin, last, current = np.ones(size, np.bool_), State([], size), None
        for row in self._overlapping(memory, offset, size, index).tolist():
            snapshot = self._table[row]
            if (snapshot.call == index and when == "before" and snapshot.role in STATES_AFTER) or not virgin.any():
                break
            state = self._state(memory, snapshot.call, snapshot.role, offset, size)
            if snapshot.role == Role.INITIAL:
                current = None
            elif not self._strike_written(virgin, snapshot, memory.extent.origin + offset):
                if state.unchanged(last, 0, size):
                    continue
                before, current = last.read() if current is None else current, state.read()
                virgin &= before == current
                last = state
                continue
            last, current = state, None
        whole = size - size % unit
        virgin[:whole] = virgin[:whole].reshape(-1, unit).all(axis=1).repeat(unit)
        return virgin

    def _strike_written(self, virgin: Mask, snapshot: Snapshot, origin: int) -> bool:
        """Clears what the snapshot's call is known to write. False if only the bytes can tell."""
        call = self._trace.find(snapshot.call)
        start = self._table.placed[1].item(snapshot.row) - origin
        if snapshot.known and snapshot.role != Role.RESUMED:
            if snapshot.role == Role.BEFORE or (call and call.category == "launch"):
                return False
            if call and call.category == "unmap" and not self._trace.call(call.args["mapped_by"]).overwrites:
                return False
            for access in call.accesses if call and snapshot.role == Role.AFTER else ():
                box = access.box
                if access.writes and box.size != box.span:
                    base = self._trace.objects.extent(access.memory).origin + box.offset - origin
                    rows = np.add.outer(np.arange(box.slices) * box.slice_pitch, np.arange(box.rows) * box.row_pitch)
                    for at in (base + rows.ravel()).tolist():
                        virgin[max(at, 0) : max(at + box.width, 0)] = False
                    return True
        virgin[max(start, 0) : max(start + snapshot.size, 0)] = False
        return True

    @cached_property
    def outside_writes(self) -> list[Snapshot]:
        """The snapshots which show that memory changed between two recorded calls."""
        table = self._table
        if not (table.role == Role.BEFORE).any():
            return []
        rows, roots, _ = self._states
        places = np.flatnonzero((table.role[rows] == Role.BEFORE) & (table.count[rows] > 0))
        now, previous = rows[places], rows[np.maximum(places - 1, 0)]
        same = (places > 0) & (roots[places] == roots[np.maximum(places - 1, 0)])
        for column in table.placed[1], table.size, table.digests[:, 0], table.digests[:, 1]:
            same &= column[now] == column[previous]
        return [table[row] for row in np.sort(now[~same]).tolist() if self._surprises(table[row])]

    def _surprises(self, snapshot: Snapshot) -> bool:
        expected = self.expected(snapshot)
        for start in range(0, snapshot.size, 64 * CHUNK_SIZE):
            stop = start + 64 * CHUNK_SIZE
            if ((expected.read(start, stop) != snapshot.read(start, stop)) & expected.known(start, stop)).any():
                return True
        return False
