"""Byte ranges in numbers too large to scan for each question."""

from __future__ import annotations

from bisect import bisect_left, bisect_right

import numpy as np

from cltrace.store.tables import Column

_START_BITS = 48  # more than any offset in an allocation has


class RangeIndex:
    """Finds the ranges that overlap a given one. Those of like size lie together, in order of their starts."""

    def __init__(self, starts: Column, sizes: Column) -> None:
        bits = np.frexp(sizes)[1].astype(np.int64)
        keys = bits << _START_BITS | starts
        self._order = np.argsort(keys, kind="stable")
        self._keys, self._stops = keys[self._order], (starts + sizes)[self._order]
        self._bits = np.unique(bits).tolist()

    def overlapping(self, start: int, stop: int) -> Column:
        """Their places in the columns that were given, in rising order."""
        found = [np.empty(0, np.int64)]
        for bits in self._bits:
            base = bits << _START_BITS
            near = slice(*self._keys.searchsorted((base + max(start - (1 << bits), 0), base + stop)))
            found.append(self._order[near][self._stops[near] > start])
        return np.sort(np.concatenate(found))


class Holes:
    """The parts of `0:size` that nothing has covered yet."""

    def __init__(self, size: int) -> None:
        self._starts, self._stops = ([0], [size]) if size else ([], [])

    def __bool__(self) -> bool:
        return bool(self._starts)

    def cover(self, start: int, stop: int) -> list[tuple[int, int]]:
        """Returns the parts of that range that were still open."""
        starts, stops = self._starts, self._stops
        first, last = bisect_right(stops, start), bisect_left(starts, stop)
        if first >= last or start >= stop:
            return []
        covered = [(max(starts[at], start), min(stops[at], stop)) for at in range(first, last)]
        left = [hole for hole in ((starts[first], start), (stop, stops[last - 1])) if hole[0] < hole[1]]
        starts[first:last], stops[first:last] = [low for low, _ in left], [high for _, high in left]
        return covered


def grouped(keys: Column, values: Column) -> dict[int, Column]:
    """The values of each key, in their order."""
    order = np.argsort(keys, kind="stable")
    found, starts = np.unique(keys[order], return_index=True)
    return dict(zip(found.tolist(), np.split(values[order], starts[1:]), strict=False))
