"""Two states of one memory, and which of their elements a command answers for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from cltrace.analysis.states import Span, elements_of, spans_over, suspects, unequal
from cltrace.compare.difference import Difference, Window, measure
from cltrace.compare.parts import Part
from cltrace.compare.tolerance import Limit
from cltrace.model.state import Mask, State
from cltrace.opencl.geometry import Bytes


def departures(now: Bytes, reference: State, span: Span, unit: int) -> Mask:
    """The elements of `now` that are not as in `reference`, or that it lacks."""
    moved = unequal(now, reference.read(*span), unit)
    return moved if reference.complete else moved | elements_of(~reference.known(*span), unit)


@dataclass(frozen=True, eq=False)
class Pair:
    """Only elements that depart from their side's reference, on either side, and that `narrow` leaves, are judged."""

    a: State
    b: State
    parts: Sequence[Part]
    references: tuple[State, State] | None = None
    before: tuple[State, State] | None = None
    narrow: Callable[[Span, Mask], Mask] | None = None
    steps: int = 0  # by which integers may differ

    @property
    def size(self) -> int:
        return min(self.a.size, self.b.size)

    def judge(self, limit: Limit, spread: State | None = None) -> Difference:
        """The gravest of the parts' differences."""
        found = (self.judge_part(part, limit, spread) for part in self.parts)
        return max(found, key=lambda each: (bool(each.count), each.error, each.unequal))

    def judge_part(self, part: Part, limit: Limit, spread: State | None = None) -> Difference:
        load, total = partial(self._window, part, spread), self.size // part.dtype.itemsize
        return measure(self._spans(part), load, part.dtype, total, limit, steps=self.steps)

    def windows(self, part: Part) -> Iterator[Window]:
        """Those in which the hashes leave room for a difference."""
        return (self._window(part, None, span) for span in self._spans(part))

    @cached_property
    def _chunks(self) -> Mask:
        chunks = suspects(self.a, self.b)
        if self.references:
            return chunks & (suspects(self.a, self.references[0]) | suspects(self.b, self.references[1]))
        return chunks

    def _spans(self, part: Part) -> list[Span]:
        return spans_over(self._chunks, self.size, part.dtype.itemsize)

    def _window(self, part: Part, spread: State | None, span: Span) -> Window:
        ours, theirs, unit, where = self.a.read(*span), self.b.read(*span), part.dtype.itemsize, None
        if self.references:
            where = departures(ours, self.references[0], span, unit)
            if not where.all():
                where |= departures(theirs, self.references[1], span, unit)
        if part.select:
            where = part.select(span) if where is None else where & part.select(span)
        if self.narrow:
            differing = unequal(ours, theirs, unit)
            where = differing if where is None else differing & where
            where = self.narrow(span, where) if where.any() else where

        def old(side: int) -> Bytes | None:
            return self.before[side].read(*span) if self.before and self.before[side].complete else None

        return Window(span[0] // unit, ours, theirs, where, old, spread.read(*span) if spread else None)
