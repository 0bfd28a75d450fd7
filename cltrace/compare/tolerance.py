"""How far two floats may lie apart, and the size of a buffer's values that this depends on."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.errors import CltraceError

Floats = NDArray[np.floating[Any]]

_DEFAULTS = {2: (2e-3, 4e-3), 4: (1e-4, 1e-3), 8: (1e-10, 1e-9)}  # by a float's bytes: rtol, rms
_SAMPLE = 1 << 12
_OUTLIER = 8  # times the value that nine in ten distinct values stay below
_MOST_DILUTION = 0.1
_PEAK_ULPS = 8
_OWN_ULPS = 4
_COARSE = 1e-4  # in half precision, a few steps at the peak would excuse real faults
_ROUND_NUMBER = re.compile(r"(\d\.\d0{4}|9\.9{3}\d\d)e.*")


@dataclass(frozen=True)
class Tolerance:
    """Floats agree if `|a - b| <= rtol * |a| + rms * typical size + atol`. None is the type's default."""

    exact: bool = False
    rtol: float | None = None
    atol: float = 0.0
    rms: float | None = None
    rules: tuple[ToleranceRule, ...] = ()  # the first that matches a launch's argument takes the place of the above

    def __post_init__(self) -> None:
        given = [each for each in (self.rtol, self.rms, self.atol or None) if each is not None]
        if not all(0 <= each < math.inf for each in given):
            raise CltraceError("A tolerance must be a finite number, zero or more.")
        if self.exact and given:
            raise CltraceError("--exact allows no tolerance. Leave out either it or the tolerance options.")

    def for_argument(self, kernel: str, arg: str) -> Tolerance:
        """The tolerance for what that kernel writes to that argument."""
        matching = (rule.tolerance for rule in self.rules if rule.matches(kernel, arg))
        return next(matching, replace(self, rules=()))

    def shares(self, dtype: np.dtype[Any]) -> tuple[float, float]:
        """`rtol` and `rms` for one type of float."""
        if self.exact:
            return 0.0, 0.0
        rtol, rms = _DEFAULTS[min(dtype.itemsize, 8)]
        return rtol if self.rtol is None else self.rtol, rms if self.rms is None else self.rms

    def describe(self, dtype: np.dtype[Any]) -> str:
        rtol, rms = self.shares(dtype)
        return (
            "none"
            if self.exact
            else f"{rtol:g} × |value| + {rms:g} × typical size" + f" + {self.atol:g}" * bool(self.atol)
        )


@dataclass(frozen=True)
class ToleranceRule:
    """A tolerance for some kernels' arguments. Both names are shell patterns; no `arg` means every argument."""

    kernel: str = "*"
    arg: str | None = None
    tolerance: Tolerance = Tolerance()

    def matches(self, kernel: str, arg: str) -> bool:
        return fnmatchcase(kernel, self.kernel) and fnmatchcase(arg, self.arg or "*")


class Scale(NamedTuple):
    typical: float = 0.0
    noise: float = 0.0  # what rounding at the buffer's peak leaves in all its other values


class Survey:
    """Finds the scale of floats that come a part at a time."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._epsilon = float(np.finfo(dtype).eps)
        self._sizes: list[Floats] = []
        self._errors: list[Floats] = []
        self._peak = 0.0
        self._seen = self._nonzero = 0

    def add(self, a: Floats, b: Floats, among: int, parts: int) -> None:
        """The values to be judged out of `among`, as one of so many `parts`."""
        sizes = np.abs(a)
        places = np.flatnonzero(np.isfinite(a) & np.isfinite(b) & ((a != 0) | (b != 0)))
        self._seen += among
        self._nonzero += len(places)
        if not len(places):
            return
        self._peak = max(self._peak, float((sizes if len(places) == len(a) else sizes[places]).max()))
        wanted = max(_SAMPLE // parts, 64)
        if len(places) > wanted:  # a fixed stride could pick one lane or column only
            places = places[(np.arange(wanted) * 0.6180339887498949 % 1 * len(places)).astype(np.intp)]
        self._sizes.append(sizes[places].astype(np.float64))
        self._errors.append(np.abs(a[places].astype(np.float64) - b[places]))

    def scale(self) -> Scale:
        if not self._sizes:
            return Scale()
        errors = np.sort(np.concatenate(self._errors))
        typical = robust_rms(np.concatenate(self._sizes)) * max(math.sqrt(self._nonzero / self._seen), _MOST_DILUTION)
        # A peak's rounding reaches many values, less and less of it. A few wrong ones beside an outlier are not that.
        common = float(errors[(len(errors) - 1) * 4 // 5])
        if common <= _OWN_ULPS * self._epsilon * typical or self._epsilon > _COARSE or _is_sentinel(self._peak):
            return Scale(typical)
        return Scale(typical, min(_PEAK_ULPS * self._epsilon * self._peak, common * self._nonzero))


def robust_rms(sizes: Floats) -> float:
    """Of finite magnitudes, without zeros and outliers. A sentinel counts once, however often it appears."""
    sizes = sizes[sizes > 0]
    if not len(sizes):
        return 0.0
    distinct = np.unique(sizes)
    usual = float(distinct[(len(distinct) - 1) * 9 // 10])
    shares = sizes[sizes / _OUTLIER <= usual] / usual
    return usual * math.sqrt(float(np.mean(shares * shares)))


def _is_sentinel(peak: float) -> bool:
    """Whether it looks chosen rather than computed: 1e9, 999999, INT_MAX, FLT_MAX."""
    return peak >= 1e15 or peak in (2.0**31, 2.0**32) or (peak >= 9e4 and bool(_ROUND_NUMBER.fullmatch(f"{peak:.5e}")))
