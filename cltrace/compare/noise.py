"""Tells the noise of rounding from a fault by its shape alone, for differences that no experiment has measured."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.compare.difference import Directions
from cltrace.compare.elements import Field
from cltrace.compare.pairs import Pair
from cltrace.compare.parts import Part
from cltrace.compare.scale import Scale
from cltrace.compare.tolerance import COARSE, Rounding

_FEW_STEPS = 32
_GROWTH = 32  # of an error that the inputs had, in one launch
_TAIL = 64  # the largest of many errors, as a multiple of the usual one
_LOST = 0.01  # a value that is off by this share of itself has lost its meaning
_QUIET = 64
_FEWEST = 8
_NEARLY_ALL = 0.95


class NoiseRule(NamedTuple):
    """What is known about the command, apart from its result."""

    same_code: bool  # if not, the two may differ on purpose, and only a few steps count as noise
    inherited: float = 0.0  # the error in its inputs
    builtin_error: float = 0.0  # the share of a typical result by which its built-in functions may differ


def is_noise(pair: Pair, rule: NoiseRule) -> bool:
    """Whether large and small floats alike are a little off, in either direction."""
    for part in pair.parts:
        difference = pair.judge_part(part, Rounding())
        if not difference.count:
            continue
        if difference.integers or not difference.is_finite:
            return False
        shapes = {each: _Shape(each, scale, rule) for each, scale in difference.scales.items()}
        _count(pair, part, shapes)
        if not all(each.is_noise() for each in shapes.values()):
            return False
    return True


def _count(pair: Pair, part: Part, shapes: dict[Field, _Shape]) -> None:
    for window in pair.windows(part):
        for each, shape in shapes.items():
            a, b = (each.of(data, part.dtype.itemsize) for data in (window.a, window.b))
            if window.where is not None:
                a, b = a[window.where], b[window.where]
            with np.errstate(all="ignore"):
                shape.add(a.astype(np.float64), b.astype(np.float64))


@dataclass
class _Shape:
    """Counts what marks a fault in one field. Numbers are `off` if their own size does not excuse them."""

    numbers: Field
    scale: Scale
    rule: NoiseRule
    judged: int = 0
    too_far: int = 0
    off: Directions = field(default_factory=Directions)
    lost: Directions = field(default_factory=Directions)
    quiet: int = 0  # of those lost: far below the noise in the large numbers
    neighbours: int = 0  # pairs of adjacent numbers that are off
    alike: int = 0  # of those: in the same direction

    def __post_init__(self) -> None:
        rule, scale, dtype = self.rule, self.scale, self.numbers.dtype
        self._step = float(np.finfo(dtype).eps)
        rtol, coarse = COARSE.allowed(dtype, scale)
        own, self._tiny = Rounding(underflow=True).allowed(dtype, scale)
        few = min(_FEW_STEPS * self._step, rtol)
        self._unquestioned = max(own, few, min(_GROWTH * rule.inherited, rtol)) + 2 * rule.builtin_error
        self._uneven = scale.large_agree and not rule.inherited
        self._share = max(rtol, self._unquestioned) if rule.same_code and not self._uneven else self._unquestioned
        floor = max(_TAIL * scale.noise, ((few if rule.same_code else own) + _GROWTH * rule.inherited) * scale.typical)
        if not rule.same_code:
            floor = min(floor, 2 * self._unquestioned * scale.typical)
        self._floor = min(max(floor, scale.peak_noise), coarse) + 4 * rule.builtin_error * scale.typical

    def add(self, a: NDArray[Any], b: NDArray[Any]) -> None:
        sizes, gaps = np.abs(a), np.abs(b - a)
        off = gaps > self._unquestioned * sizes + self._tiny
        lost = off & (gaps > max(_LOST, self._share) * sizes)
        self.judged += a.size
        self.too_far += int(np.count_nonzero(gaps > self._share * sizes + self._floor + self._tiny))
        self.off.add(a[off], b[off])
        self.lost.add(a[lost], b[lost])
        level = max(self.scale.noise, self._step * self.scale.typical)
        self.quiet += int(np.count_nonzero(gaps[lost] < level / _QUIET))
        adjacent, higher = off[1:] & off[:-1], b > a
        self.neighbours += int(np.count_nonzero(adjacent))
        self.alike += int(np.count_nonzero(adjacent & (higher[1:] == higher[:-1])))

    def is_noise(self) -> bool:
        only_small = self._uneven and self.off.total and not self.rule.same_code
        return not (self.too_far or only_small or self._small_field_lost() or self._systematic())

    def _small_field_lost(self) -> bool:
        """Small values of one sign that all shrank or grew, or errors that are no part of the large values' noise."""
        one_way = len(self.lost.leans(_FEWEST)) == 2
        return one_way or self.quiet >= max(_NEARLY_ALL * self.lost.total, _FEWEST)

    def _systematic(self) -> bool:
        """A bias, or an error as smooth as the data, such as a wrong neighbour leaves."""
        if self.off.total < self.judged / 2 or self.scale.noise <= self._unquestioned * self.scale.typical:
            return False
        smooth = self.alike >= max(_NEARLY_ALL * self.neighbours, _FEWEST * _FEWEST)
        return smooth or bool(self.off.leans())
