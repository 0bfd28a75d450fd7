"""Compares the contents of memory byte for byte, and reads only where the hashes differ."""

from __future__ import annotations

import math

import numpy as np

from cltrace.model.call import Call
from cltrace.model.history import Mask, State
from cltrace.model.objects import Memory
from cltrace.model.snapshots import Snapshot
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import CHUNK_SIZE

Span = tuple[int, int]
WINDOW = 1 << 20  # bytes that are read at a time


class Held(State):
    """A state whose bytes are in an array, and not in a trace."""

    def __init__(self, data: Bytes, known: Mask | None = None) -> None:
        super().__init__([], len(data))
        self._data, self._known = data, known

    @property
    def complete(self) -> bool:
        return self._known is None or bool(self._known.all())

    @property
    def blank(self) -> bool:
        return self._known is not None and not self._known.any()

    def read(self, start: int = 0, stop: int | None = None) -> Bytes:
        return self._data[start:stop]

    def known(self, start: int = 0, stop: int | None = None) -> Mask:
        return np.ones(len(self._data[start:stop]), np.bool_) if self._known is None else self._known[start:stop]


def state_of(data: Snapshot | Bytes) -> State:
    if isinstance(data, Snapshot):
        return State.of(data)
    return Held(data.reshape(-1).view(np.uint8))


def any_lane(flags: Mask) -> Mask:
    """`any(axis=1)`, which numpy is slow at for short rows."""
    if flags.shape[1] in (1, 2, 4, 8):
        merged: Mask = np.ascontiguousarray(flags).view(f"u{flags.shape[1]}")[:, 0] != 0
        return merged
    return np.asarray(flags.any(axis=1))


def elements_of(mask: Mask, size: int) -> Mask:
    """Which whole elements of `size` bytes have a marked byte."""
    return any_lane(mask[: len(mask) - len(mask) % size].reshape(-1, size))


def unequal(one: Bytes, other: Bytes, size: int) -> Mask:
    """Which elements of `size` bytes differ in any bit."""
    word = math.gcd(size, 8)
    return any_lane((one.view(f"u{word}") != other.view(f"u{word}")).reshape(-1, size // word))


def suspects(one: State, other: State) -> Mask:
    """For each chunk's worth of bytes, whether the hashes leave room for a difference."""
    size = min(one.size, other.size)
    if one.size == other.size and one.whole and other.whole:
        return any_lane(one.whole.hashes != other.whole.hashes)
    starts = range(0, size, CHUNK_SIZE)
    return np.array([not one.unchanged(other, at, min(at + CHUNK_SIZE, size)) for at in starts], np.bool_)


def spans_over(chunks: Mask, size: int, unit: int = 1) -> list[Span]:
    """Windows of whole elements that cover the marked chunks."""
    edges = np.flatnonzero(np.diff(chunks, prepend=False, append=False)).reshape(-1, 2) * CHUNK_SIZE
    step, size = max(WINDOW // unit, 1) * unit, size - size % unit
    spans: list[Span] = []
    for low, high in edges.tolist():
        low, high = max(low - low % unit, spans[-1][1] if spans else 0), min(high + -high % unit, size)
        spans += [(start, min(start + step, high)) for start in range(low, high, step)]
    return spans


def differ(one: State, other: State) -> bool:
    """Whether any byte that both know differs."""
    if one.size != other.size:
        return True
    if one.whole and other.whole:
        return not one.whole.same_bytes(other.whole)
    return any(
        ((one.read(*span) != other.read(*span)) & one.known(*span) & other.known(*span)).any()
        for span in spans_over(suspects(one, other), one.size)
    )


def changed_by(call: Call, memory: Memory, since: Call | None = None) -> Mask | None:
    """The bytes that differ after the call from before it, or from before `since`. None if the trace can't tell."""
    history = call.trace.history
    before, after = history.state(memory, (since or call).index, "before"), history.state(memory, call.index)
    if not after.complete or not before.complete:
        return None
    if after.unchanged(before, 0, memory.size):
        return np.zeros(memory.size, np.bool_)
    changed: Mask = before.read() != after.read()
    return changed
