"""Measures how two runs of bytes differ as elements of one type, a window at a time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.analysis.states import Span, any_lane, unequal
from cltrace.compare.elements import Field, as_bytes, fields_of, float_fields, integer_gaps, spans_of, unsigned
from cltrace.compare.scale import Scale, ScaleEstimate
from cltrace.compare.tolerance import COARSE, SPREADS, Limit, Rounding, coarseness
from cltrace.model.state import Mask
from cltrace.opencl.geometry import Bytes

_SAMPLES = 6
_KEPT_WINDOWS = 16
_FEWEST_TO_LEAN = 20
_LEANING = 0.95


class Window(NamedTuple):
    """Whole elements from the `first` on. `where` picks those to judge; `before` reads a side's old bytes."""

    first: int
    a: Bytes
    b: Bytes
    where: Mask | None = None
    before: Callable[[int], Bytes | None] | None = None
    spread: Bytes | None = None  # how far each number moves between runs, laid out as the elements are


class Sample(NamedTuple):
    element: int
    a: Any
    b: Any


class Trait(Enum):
    NAN = "NaN"
    INFINITE = "infinite"
    ZERO = "zero"
    STALE = "unchanged"


class Lean(Enum):
    """The way in which nearly all of the second side's floats are off."""

    HIGHER = "higher"
    LOWER = "lower"
    LARGER = "larger in size"
    SMALLER = "smaller in size"


@dataclass
class Directions:
    """Counts the ways in which pairs of floats differ."""

    total: int = 0
    higher: int = 0
    larger: int = 0

    def add(self, a: NDArray[Any], b: NDArray[Any]) -> None:
        higher = int(np.count_nonzero(b > a))
        self.total += higher + int(np.count_nonzero(b < a))
        self.higher += higher
        self.larger += int(np.count_nonzero(np.abs(b) > np.abs(a)))

    def leans(self, fewest: int = _FEWEST_TO_LEAN) -> list[Lean]:
        counts = self.higher, self.total - self.higher, self.larger, self.total - self.larger
        enough = max(_LEANING * self.total, fewest)
        return [lean for lean, count in zip(Lean, counts, strict=True) if count >= enough]


@dataclass
class Difference:
    """Places and counts are in elements of `dtype`."""

    dtype: np.dtype[Any]
    total: int
    unequal: int = 0  # at all
    count: int = 0  # beyond the limit
    first: int = 0
    last: int = 0
    error: float = 0.0  # the largest |a - b| / (|a| + typical size); 1 for a wrong integer, infinite for NaN
    worst: Sample | None = None  # the two numbers with that error
    largest: float = 0.0  # the largest finite |a - b| beyond the limit
    gap: float = 0.0  # the largest finite |a - b| of floats, within the limit or not
    integers: bool = False  # whether any integer is beyond the limit
    scales: dict[Field, Scale] = field(default_factory=dict)
    directions: Directions = field(default_factory=Directions)
    samples: list[Sample] = field(default_factory=list)
    traits: Counter[tuple[Trait, int]] = field(default_factory=Counter)  # of those beyond the limit, by side
    mask: Mask | None = field(default=None, repr=False)  # of those beyond the limit, if it was asked for

    @property
    def typical(self) -> float:
        return max((each.typical for each in self.scales.values()), default=0.0)

    @property
    def is_finite(self) -> bool:
        """False if a number is NaN or infinite on one side only."""
        return math.isfinite(self.error)

    def all(self, trait: Trait, side: int) -> bool:
        return 0 < self.count == self.traits[trait, side]


def judge(
    a: NDArray[Any], b: NDArray[Any], dtype: np.dtype[Any], tolerance: Limit = COARSE, *, where: Mask | None = None
) -> Difference:
    """Two arrays' bytes as elements of `dtype`, as far as both go. `a` is the reference, and `where` picks elements."""
    ours, theirs, size = as_bytes(a), as_bytes(b), dtype.itemsize
    total = min(len(ours), len(theirs)) // size

    def load(span: Span) -> Window:
        start, stop = span
        chosen = None if where is None else where.reshape(-1)[start // size : stop // size]
        return Window(start // size, ours[start:stop], theirs[start:stop], chosen)

    return measure(spans_of(total * size, size), load, dtype, total, tolerance, masked=True)


def measure(
    spans: Sequence[Span],
    load: Callable[[Span], Window],
    dtype: np.dtype[Any],
    total: int,
    limit: Limit,
    *,
    steps: int = 0,
    masked: bool = False,
) -> Difference:
    """Integers may be `steps` apart: normalised image channels are rounded floats."""
    floats, load = float_fields(dtype), lru_cache(maxsize=_KEPT_WINDOWS)(load)
    # A few windows usually show the scale well enough to pass. Failing a tolerance takes the scale of all.
    few = spans[:: -(-len(spans) // _KEPT_WINDOWS) or 1] if floats else spans
    with np.errstate(all="ignore"):
        for sampled in few, spans:
            difference = Difference(dtype, total, scales=_scales(floats, sampled, load, dtype.itemsize))
            difference.mask = np.zeros(total, np.bool_) if masked else None
            for span in spans:
                _judge_window(load(span), difference, limit, 0 if limit.exact else steps)
            if not difference.count or len(sampled) == len(spans) or isinstance(limit, Rounding):
                break
    return difference


def _scales(
    floats: list[Field], spans: Sequence[Span], load: Callable[[Span], Window], size: int
) -> dict[Field, Scale]:
    estimates = {each: ScaleEstimate(each.dtype) for each in floats}
    for window in map(load, spans if floats else ()):
        for each, estimate in estimates.items():
            a, b = each.of(window.a, size), each.of(window.b, size)
            among = a.size
            if window.where is not None and not window.where.all():
                a, b = a.compress(window.where, axis=0), b.compress(window.where, axis=0)
            estimate.add(a.reshape(-1), b.reshape(-1), among, len(spans))
    return {each: estimate.scale() for each, estimate in estimates.items()}


class _Numbers(NamedTuple):
    """One field of the elements that differ: a row for each, and a column for each lane."""

    elements: NDArray[np.intp]
    a: NDArray[Any]
    b: NDArray[Any]
    spread: NDArray[Any] | None

    def keep_if_worst(self, difference: Difference, error: float, place: np.intp) -> None:
        if error > difference.error:
            row, lane = divmod(int(place), self.a.shape[1])
            difference.error = error
            difference.worst = Sample(int(self.elements[row]), self.a[row, lane], self.b[row, lane])


def _judge_window(window: Window, difference: Difference, limit: Limit, steps: int) -> None:
    size = difference.dtype.itemsize
    differing = unequal(window.a, window.b, size)
    places = np.flatnonzero(differing if window.where is None else differing & window.where)
    if not len(places):
        return
    a, b = _picked(window.a, places, size), _picked(window.b, places, size)
    spread = None if window.spread is None else _picked(window.spread, places, size)
    apart, beyond = np.zeros(len(places), np.bool_), np.zeros(len(places), np.bool_)
    for each in fields_of(difference.dtype):
        own_spread = None if spread is None else each.of(spread, size)
        numbers = _Numbers(window.first + places, each.of(a, size), each.of(b, size), own_spread)
        if each.is_float:
            some, far = _judge_floats(numbers, difference.scales[each], limit, difference)
        else:
            some, far = _judge_integers(numbers, steps, limit, difference)
        apart |= any_lane(some)
        beyond |= any_lane(far)
    difference.unequal += int(np.count_nonzero(apart))
    if beyond.any():
        _note(window, places[beyond], difference)


def _picked(data: Bytes, places: NDArray[np.intp], size: int) -> Bytes:
    if len(places) * size == len(data):
        return data
    return data.reshape(-1, size).take(places, axis=0).reshape(-1)


def _judge_integers(numbers: _Numbers, steps: int, limit: Limit, difference: Difference) -> tuple[Mask, Mask]:
    gaps = integer_gaps(numbers.a, numbers.b)
    widest, far = int(gaps.max()), gaps > steps
    numbers.keep_if_worst(difference, 1.0 if widest > steps else widest / np.iinfo(numbers.a.dtype).max, gaps.argmax())
    if numbers.spread is not None:
        spreads = limit.integer_spreads if isinstance(limit, Rounding) else SPREADS
        far &= gaps > float(spreads) * unsigned(numbers.spread)
    if far.any():
        difference.largest, difference.integers = max(difference.largest, int(gaps[far].max())), True
    return gaps > 0, far


def _judge_floats(numbers: _Numbers, scale: Scale, limit: Limit, difference: Difference) -> tuple[Mask, Mask]:
    a, b, dtype = numbers.a, numbers.b, numbers.a.dtype
    (share, floor), smallest = limit.allowed(dtype, scale), float(np.finfo(dtype).smallest_normal)
    some = unsigned(a) != unsigned(b)
    if a.itemsize == 2:
        a, b = a.astype(np.float32), b.astype(np.float32)
    sizes, gaps = np.abs(a), np.abs(a - b)
    allowed = share * sizes + floor
    if numbers.spread is not None:
        allowed += SPREADS / coarseness(dtype) * numbers.spread.astype(a.dtype)
    far, widest = gaps > allowed, float(gaps.max())
    if not math.isfinite(widest):
        odd = ~np.isfinite(gaps)
        some &= ~(np.isnan(a) & np.isnan(b))  # devices choose a NaN's sign and payload freely
        far = np.where(odd, some, far)
        gaps[odd], sizes[odd] = 0, 1
        if (one_sided := odd & some).any():
            numbers.keep_if_worst(difference, math.inf, one_sided.argmax())
        widest = float(gaps.max())
    difference.gap = max(difference.gap, widest)
    difference.directions.add(a, b)
    if limit.exact:
        far = some if numbers.spread is None else some & far
    elif far.any():  # a device may flush subnormal numbers to zero
        far &= ~(((a == 0) | (b == 0)) & (np.abs(a + b) < smallest))
    errors = gaps / (sizes + max(scale.typical, scale.peak_noise / COARSE.shares(dtype)[1], smallest))
    numbers.keep_if_worst(difference, float(errors.max()), errors.argmax())
    if far.any():
        difference.largest = max(difference.largest, float(gaps[far].max()))
    return some, far


def _note(window: Window, places: NDArray[np.intp], difference: Difference) -> None:
    """Keeps what a report needs of the elements that are beyond the limit."""
    dtype, size = difference.dtype, difference.dtype.itemsize
    if not difference.count:
        difference.first = window.first + int(places[0])
    difference.last = window.first + int(places[-1])
    difference.count += len(places)
    if difference.mask is not None:
        difference.mask[window.first + places] = True
    for place in places[: _SAMPLES - len(difference.samples)].tolist():
        values = (np.frombuffer(data[place * size :][:size].tobytes(), dtype)[0] for data in (window.a, window.b))
        difference.samples.append(Sample(window.first + place, *values))
    for side, data in enumerate((window.a, window.b)):
        picked, before = _picked(data, places, size), window.before(side) if window.before else None
        numbers = [each.of(picked, size) for each in fields_of(dtype)]
        traits = {
            Trait.ZERO: ~np.logical_or.reduce([any_lane(each != 0) for each in numbers]),
            Trait.NAN: np.logical_or.reduce([any_lane(np.isnan(each)) for each in numbers]),
            Trait.INFINITE: np.logical_or.reduce([any_lane(np.isinf(each)) for each in numbers]),
        }
        if before is not None:
            traits[Trait.STALE] = ~unequal(picked, _picked(before, places, size), size)
        for trait, flags in traits.items():
            difference.traits[trait, side] += int(np.count_nonzero(flags))
