"""Puts the shape of a difference into words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cltrace.analysis.states import Held, unequal
from cltrace.compare.difference import Difference, Trait
from cltrace.compare.elements import as_bytes, fields_of
from cltrace.model.state import State
from cltrace.text import counted

Names = tuple[str, str]
_LOOKED_AT = 8 << 20  # bytes; a longer difference gets only what its counts show
_CANDIDATES = 32


def describe_pattern(
    difference: Difference,
    a: State | NDArray[Any],
    b: State | NDArray[Any],
    *,
    shape: tuple[int, ...] = (),
    names: Names = ("the recording", "the replay"),
    command: str = "launch",
    before: tuple[State, State] | None = None,
) -> str:
    """One sentence, such as "the last 50 elements are zero in the replay". Empty if all is within tolerance."""
    if not difference.count:
        return ""
    states = [each if isinstance(each, State) else Held(as_bytes(each)) for each in (a, b)]
    unit = difference.dtype.itemsize
    start, stop = difference.first * unit, (difference.last + 1) * unit
    sides = [each.read(start, stop) for each in states] if stop - start <= _LOOKED_AT else []
    old = [each.read(start, stop) for each in before] if sides and before else []
    subject, verb = _subject(difference, shape, sides), "is" if difference.count == 1 else "are"
    if old and (landed := _landed(sides, old, unit, names)):
        return landed
    for side in 1, 0:
        found = [trait for trait in Trait if difference.all(trait, side)]
        words = [f"unchanged from before the {command}" if each is Trait.STALE else each.value for each in found]
        if words:
            return f"{subject} {verb} {' and '.join(words)} in {names[side]}"
    with np.errstate(all="ignore"):
        relation = next(_relations(difference, sides, names), None) if sides else None
    if relation:
        return f"{subject} {verb} {relation}"
    for side in 1, 0:
        if nans := difference.traits[Trait.NAN, side]:
            return f"{subject} differ; {nans:,} of them {'is' if nans == 1 else 'are'} NaN in {names[side]}"
    differ, by = ("differs", "by") if difference.count == 1 else ("differ", "by up to")
    return f"{subject} {differ} {by} {number(difference.largest)}" if difference.largest else f"{subject} {differ}"


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.3g}"


def coordinates(element: int, shape: tuple[int, ...]) -> str:
    """`[3, 17]` in an array of rows, else `[65]`."""
    inside = len(shape) > 1 and element < math.prod(shape)
    return str([int(each) for each in np.unravel_index(element, shape)] if inside else [element])


def _subject(difference: Difference, shape: tuple[int, ...], sides: list[NDArray[np.uint8]]) -> str:
    first, last, count, total = difference.first, difference.last, difference.count, difference.total
    width = shape[-1] if len(shape) > 1 and math.prod(shape) == total else 0
    if count == 1:
        return f"element {coordinates(first, shape)}"
    if count == total:
        return f"all {count:,} elements"
    if count == last - first + 1:
        if width and first % width == count % width == 0:
            rows = f"rows {first // width:,} to {last // width:,}" if count > width else f"row {first // width:,}"
            return f"the {count:,} elements of {rows}"
        if first == 0 or last == total - 1:
            return f"the {'last' if first else 'first'} {count:,} elements"
        return f"elements {first:,} to {last:,}"
    places = np.flatnonzero(unequal(sides[0], sides[1], difference.dtype.itemsize)) + first if sides else ()
    if len(places) == count > 2:
        strides = np.unique(np.diff(places))
        if len(strides) == 1 and strides[0] != width:
            return f"{count:,} elements, one in every {strides[0]:,} from element {first:,},"
        if width and len(columns := np.unique(np.mod(places, width))) <= 2:
            noun = "columns" if len(columns) > 1 else "column"
            return f"{count:,} elements of {noun} {' and '.join(map(str, columns))}"
    if width and first // width == last // width:
        return f"{count:,} elements of row {first // width:,}"
    return f"{count:,} of {total:,} elements"


def _landed(sides: list[NDArray[np.uint8]], old: list[NDArray[np.uint8]], unit: int, names: Names) -> str | None:
    """Both sides stored the same values, in different places."""
    ours, theirs = (np.flatnonzero(unequal(now, then, unit)) for now, then in zip(sides, old, strict=True))
    if not len(ours) or len(ours) != len(theirs) or (shift := int(theirs[0] - ours[0])) == 0:
        return None
    if (theirs - ours != shift).any() or (sides[0].reshape(-1, unit)[ours] != sides[1].reshape(-1, unit)[theirs]).any():
        return None
    way = f"{counted(abs(shift), 'element')} {'later' if shift > 0 else 'earlier'}"
    return f"the same {counted(len(ours), 'value')} landed {way} in {names[1]} than in {names[0]}"


def _relations(difference: Difference, sides: list[NDArray[np.uint8]], names: Names) -> Iterator[str]:
    """How one side's values follow from the other's."""
    unit, fields = difference.dtype.itemsize, fields_of(difference.dtype)
    if len(fields) > 1 or difference.count < 3:
        return
    a, b = (fields[0].of(side, unit) for side in sides)
    slack = min(1e-3 * difference.typical, difference.largest / 16)
    apart = (np.abs(a - b) > slack) if slack else a != b
    if not apart.any():
        return
    if shift := _shift(a, b, slack):
        yield f"shifted {counted(abs(shift), 'element')} {'later' if shift > 0 else 'earlier'} in {names[1]}"
    ours, theirs = a[apart], b[apart]
    if _close(np.sort(ours), np.sort(theirs), slack):
        yield f"the same values in another order in {names[1]}"
    for side, values in (1, theirs), (0, ours):
        if (values == values[0]).all() and (ours != ours[0]).any() != (theirs != theirs[0]).any():
            yield f"all {values[0]!s} in {names[side]}"
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    ratio, gap = np.median(theirs / ours), np.median(theirs - ours)
    if gap and _close(ours + gap, theirs, slack):
        yield f"{abs(gap):.6g} {'more' if gap > 0 else 'less'} in {names[1]}"
    if ratio and _close(ours * ratio, theirs, slack * abs(ratio)):
        yield f"of the opposite sign in {names[1]}" if ratio == -1 else f"{ratio:.6g} times as large in {names[1]}"


def _close(a: NDArray[Any], b: NDArray[Any], slack: float) -> bool:
    return bool((np.abs(a - b) <= slack if slack else a == b).all())


def _shift(a: NDArray[Any], b: NDArray[Any], slack: float) -> int:
    """By how many elements `b` lags, or 0. One side's first value shows where to look in the other."""
    for sign, early, late in (1, a, b), (-1, b, a):
        same = (np.abs(late - early[0]) <= slack) if slack else late == early[0]
        for shift in (np.flatnonzero(same.all(axis=1)[1 : len(a) // 2 + 1])[:_CANDIDATES] + 1).tolist():
            if len(a) - shift > 2 and _close(early[:-shift], late[shift:], slack):
                return int(sign * shift)
    return 0
