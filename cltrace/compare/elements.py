"""Judges two runs of bytes as elements of one type, a window at a time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.compare.tolerance import Scale, Survey, Tolerance
from cltrace.opencl.geometry import Bytes

Mask = NDArray[np.bool_]
Span = tuple[int, int]

WINDOW = 1 << 20
SAMPLES = 6
_KEPT_WINDOWS = 16
_MOST_FIELDS = 1024


class Window(NamedTuple):
    """Whole elements from the `first` on. `where` picks those to judge; `before` reads a side's old bytes."""

    first: int
    a: Bytes
    b: Bytes
    where: Mask | None = None
    before: Callable[[int], Bytes | None] | None = None


class Sample(NamedTuple):
    element: int
    a: Any
    b: Any


@dataclass
class Difference:
    """Places and counts are in elements of `dtype`."""

    dtype: np.dtype[Any]
    total: int
    unequal: int = 0  # at all
    count: int = 0  # beyond tolerance
    first: int = 0
    last: int = 0
    error: float = 0.0  # the largest |a - b| / (|a| + typical size); 1 for a wrong integer, infinite for NaN
    largest: float = 0.0  # the largest finite |a - b| beyond tolerance
    gap: float = 0.0  # the largest finite |a - b| of floats, within tolerance or not
    typical: float = 0.0
    samples: list[Sample] = field(default_factory=list)
    traits: Counter[tuple[str, int]] = field(default_factory=Counter)  # (zero, nan, infinite or stale; side)
    mask: Mask | None = field(default=None, repr=False)  # of those beyond tolerance; only `judge` fills it

    def all(self, trait: str, side: int) -> bool:
        return 0 < self.count == self.traits[trait, side]


class Field(NamedTuple):
    """`lanes` numbers side by side in each element, which share a scale."""

    offset: int
    dtype: np.dtype[Any]
    lanes: int

    def of(self, data: Bytes, size: int) -> NDArray[Any]:
        return data.reshape(-1, size)[:, self.offset : self.offset + self.lanes * self.dtype.itemsize].view(self.dtype)


@lru_cache(maxsize=256)
def fields_of(dtype: np.dtype[Any]) -> tuple[Field, ...]:
    """Padding is in none. Neighbouring fields are one vector if the element has no other type."""
    fields = list(_leaves(dtype, 0))
    if not fields or len(fields) > _MOST_FIELDS:
        return (Field(0, np.dtype(np.uint8), dtype.itemsize),)
    head, lanes = fields[0], 0
    for each in fields:
        if each.dtype != head.dtype or each.offset != head.offset + lanes * head.dtype.itemsize:
            return tuple(fields)
        lanes += each.lanes
    return (head._replace(lanes=lanes),)


def _leaves(dtype: np.dtype[Any], offset: int) -> Iterator[Field]:
    base, count = dtype.base, math.prod(dtype.shape)
    if not dtype.itemsize:
        return
    if base.fields and count <= _MOST_FIELDS:
        inner = [_moved(leaf, member[1]) for member in base.fields.values() for leaf in fields_of(member[0])]
        for place in range(count):
            yield from (_moved(leaf, offset + place * base.itemsize) for leaf in inner)
    elif base.kind == "c" and base.itemsize <= 16:
        yield Field(offset, np.dtype(f"{base.byteorder}f{base.itemsize // 2}"), 2 * count)
    elif base.kind in "iuf" and base.itemsize <= 8:
        yield Field(offset, base, count)
    else:
        yield Field(offset, np.dtype(np.uint8), dtype.itemsize)


def _moved(leaf: Field, by: int) -> Field:
    return leaf._replace(offset=leaf.offset + by)


def unequal(one: Bytes, other: Bytes, size: int) -> Mask:
    """Which elements of `size` bytes differ in any bit."""
    word = math.gcd(size, 8)
    return any_lane((one.view(f"u{word}") != other.view(f"u{word}")).reshape(-1, size // word))


def any_lane(flags: Mask) -> Mask:
    """`any(axis=1)`, which numpy is slow at for short rows."""
    if flags.shape[1] in (1, 2, 4, 8):
        merged: Mask = np.ascontiguousarray(flags).view(f"u{flags.shape[1]}")[:, 0] != 0
        return merged
    return np.asarray(flags.any(axis=1))


def spans_of(size: int, unit: int) -> list[Span]:
    """Windows over all whole elements."""
    step, size = max(WINDOW // unit, 1) * unit, size - size % unit
    return [(start, min(start + step, size)) for start in range(0, size, step)]


def judge(
    a: NDArray[Any],
    b: NDArray[Any],
    dtype: np.dtype[Any],
    tolerance: Tolerance = Tolerance(),
    *,
    where: Mask | None = None,
) -> Difference:
    """Two arrays' bytes as elements of `dtype`, as far as both go. `a` is the reference, and `where` picks elements."""
    ours, theirs, size = as_bytes(a), as_bytes(b), dtype.itemsize
    total = min(len(ours), len(theirs)) // size

    def load(span: Span) -> Window:
        start, stop = span
        chosen = None if where is None else where.reshape(-1)[start // size : stop // size]
        return Window(start // size, ours[start:stop], theirs[start:stop], chosen)

    return measure(spans_of(total * size, size), load, dtype, total, tolerance, masked=True)


def as_bytes(array: NDArray[Any]) -> Bytes:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def measure(
    spans: Sequence[Span],
    load: Callable[[Span], Window],
    dtype: np.dtype[Any],
    total: int,
    tolerance: Tolerance,
    *,
    steps: int = 0,
    masked: bool = False,
) -> Difference:
    """Integers may be `steps` apart: normalised image channels are rounded floats."""
    fields, load = fields_of(dtype), lru_cache(maxsize=_KEPT_WINDOWS)(load)
    floats = [each for each in fields if each.dtype.kind == "f"]
    # A few windows usually show the scale well enough to pass. Failing takes the scale of all.
    few = spans[:: -(-len(spans) // _KEPT_WINDOWS) or 1] if floats else spans
    with np.errstate(all="ignore"):
        for surveyed in few, spans:
            scales = _scales(floats, surveyed, load, dtype.itemsize) if floats else {}
            difference = Difference(dtype, total, typical=max((each.typical for each in scales.values()), default=0))
            difference.mask = np.zeros(total, np.bool_) if masked else None
            for span in spans:
                _judge_window(load(span), difference, scales, tolerance, 0 if tolerance.exact else steps)
            if not difference.count or len(surveyed) == len(spans):
                break
    return difference


def _scales(
    floats: list[Field], spans: Sequence[Span], load: Callable[[Span], Window], size: int
) -> dict[Field, Scale]:
    surveys = {each: Survey(each.dtype) for each in floats}
    for window in map(load, spans):
        for each, survey in surveys.items():
            a, b = each.of(window.a, size), each.of(window.b, size)
            among = a.size
            if window.where is not None and not window.where.all():
                a, b = a.compress(window.where, axis=0), b.compress(window.where, axis=0)
            survey.add(a.reshape(-1), b.reshape(-1), among, len(spans))
    return {each: survey.scale() for each, survey in surveys.items()}


def _judge_window(
    window: Window, difference: Difference, scales: dict[Field, Scale], tolerance: Tolerance, steps: int
) -> None:
    size = difference.dtype.itemsize
    differing = unequal(window.a, window.b, size)
    places = np.flatnonzero(differing if window.where is None else differing & window.where)
    if not len(places):
        return
    sides = [_picked(data, places, size) for data in (window.a, window.b)]
    apart, beyond = np.zeros(len(places), np.bool_), np.zeros(len(places), np.bool_)
    for each in fields_of(difference.dtype):
        a, b = (each.of(side, size) for side in sides)
        if each in scales:
            some, far = _judge_floats(a, b, scales[each], tolerance, difference)
        else:
            some, far = _judge_integers(a, b, steps, difference)
        apart |= any_lane(some)
        beyond |= any_lane(far)
    difference.unequal += int(np.count_nonzero(apart))
    if beyond.any():
        _note(window, places[beyond], difference)


def _picked(data: Bytes, places: NDArray[np.intp], size: int) -> Bytes:
    if len(places) * size == len(data):
        return data
    return data.reshape(-1, size).take(places, axis=0).reshape(-1)


def _judge_integers(a: NDArray[Any], b: NDArray[Any], steps: int, difference: Difference) -> tuple[Mask, Mask]:
    gaps = (np.maximum(a, b) - np.minimum(a, b)).view(f"u{a.itemsize}")
    widest = int(gaps.max())
    if widest > steps:
        difference.error, difference.largest = max(difference.error, 1.0), max(difference.largest, widest)
    elif widest:
        difference.error = max(difference.error, widest / np.iinfo(a.dtype).max)
    return gaps > 0, gaps > steps


def _judge_floats(
    a: NDArray[Any], b: NDArray[Any], scale: Scale, tolerance: Tolerance, difference: Difference
) -> tuple[Mask, Mask]:
    rtol, rms = tolerance.shares(a.dtype)
    smallest = float(np.finfo(a.dtype).smallest_normal)
    some = a.view(f"u{a.itemsize}") != b.view(f"u{a.itemsize}")
    if a.itemsize == 2:
        a, b = a.astype(np.float32), b.astype(np.float32)
    sizes, gaps = np.abs(a), np.abs(a - b)
    floor = max(rms * scale.typical, scale.noise if rms else 0) + tolerance.atol
    far = gaps > rtol * sizes + floor
    widest = float(gaps.max())
    if not math.isfinite(widest):
        odd = ~np.isfinite(gaps)
        some &= ~(np.isnan(a) & np.isnan(b))  # devices choose a NaN's sign and payload freely
        far = np.where(odd, some, far)
        gaps[odd], sizes[odd] = 0, 1
        difference.error = math.inf if (odd & some).any() else difference.error
        widest = float(gaps.max())
    difference.gap = max(difference.gap, widest)
    if tolerance.exact:
        far = some
    elif far.any():  # a device may flush subnormal numbers to zero
        far &= ~(((a == 0) | (b == 0)) & (np.abs(a + b) < smallest))
    sizes += max(scale.typical, scale.noise / rms if rms else 0, smallest)
    difference.error = max(difference.error, float((gaps / sizes).max()))
    if far.any():
        difference.largest = max(difference.largest, float(gaps[far].max()))
    return some, far


def _note(window: Window, places: NDArray[np.intp], difference: Difference) -> None:
    """Keeps what a report needs of the elements that are beyond tolerance."""
    dtype, size = difference.dtype, difference.dtype.itemsize
    if not difference.count:
        difference.first = window.first + int(places[0])
    difference.last = window.first + int(places[-1])
    difference.count += len(places)
    if difference.mask is not None:
        difference.mask[window.first + places] = True
    for place in places[: SAMPLES - len(difference.samples)].tolist():
        values = (np.frombuffer(data[place * size :][:size].tobytes(), dtype)[0] for data in (window.a, window.b))
        difference.samples.append(Sample(window.first + place, *values))
    for side, data in enumerate((window.a, window.b)):
        picked, before = _picked(data, places, size), window.before(side) if window.before else None
        numbers = [each.of(picked, size) for each in fields_of(dtype)]
        traits = {
            "zero": ~np.logical_or.reduce([any_lane(each != 0) for each in numbers]),
            "nan": np.logical_or.reduce([any_lane(np.isnan(each)) for each in numbers]),
            "infinite": np.logical_or.reduce([any_lane(np.isinf(each)) for each in numbers]),
        }
        if before is not None:
            traits["stale"] = ~unequal(picked, _picked(before, places, size), size)
        for trait, flags in traits.items():
            difference.traits[trait, side] += int(np.count_nonzero(flags))
