"""Bytes that are read only where their hashes don't already agree."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cltrace.compare.elements import WINDOW, Difference, Mask, Span, Window, any_lane, measure, unequal
from cltrace.compare.tolerance import Tolerance
from cltrace.model.history import Piece, State
from cltrace.model.snapshots import Snapshot
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import CHUNK_SIZE


class Held(State):
    """Bytes in memory, in place of a trace's."""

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
        return State([Piece(0, data.size, data if data.known else None, 0)], data.size)
    return Held(data.reshape(-1).view(np.uint8))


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


def departures(now: Bytes, reference: State, span: Span, unit: int, unknown: bool = True) -> Mask:
    """The elements of `now` that are not as in `reference`. Those that it lacks count as `unknown` says."""
    moved = unequal(now, reference.read(*span), unit)
    if reference.complete:
        return moved
    lacking = any_lane(~reference.known(*span).reshape(-1, unit))
    return moved | lacking if unknown else moved & ~lacking


def judge_states(
    a: State,
    b: State,
    dtype: np.dtype[Any],
    tolerance: Tolerance,
    *,
    references: tuple[State, State] | None = None,
    before: tuple[State, State] | None = None,
    narrow: Callable[[Span, Mask], Mask] | None = None,
    steps: int = 0,
) -> Difference:
    """Judges the elements that depart from their side's reference, on either side, and that `narrow` leaves."""
    size, unit = min(a.size, b.size), dtype.itemsize
    chunks = suspects(a, b)
    if references:
        chunks = chunks & (suspects(a, references[0]) | suspects(b, references[1]))

    def load(span: Span) -> Window:
        ours, theirs, where = a.read(*span), b.read(*span), None
        if references:
            where = departures(ours, references[0], span, unit)
            if not where.all():
                where |= departures(theirs, references[1], span, unit)
        if narrow:
            differing = unequal(ours, theirs, unit)
            where = differing if where is None else differing & where
            where = narrow(span, where) if where.any() else where

        def old(side: int) -> Bytes | None:
            return before[side].read(*span) if before and before[side].complete else None

        return Window(span[0] // unit, ours, theirs, where, old)

    return measure(spans_over(chunks, size, unit), load, dtype, size // unit, tolerance, steps=steps)
