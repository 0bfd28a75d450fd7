"""The typical size of a buffer's floats, and of the differences in them."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

_SAMPLE = 1 << 12
_OUTLIER = 8  # times the value that nine in ten distinct values stay below
_MOST_DILUTION = 0.1
_PEAK_ULPS = 8
_OWN_ULPS = 4
_COARSE = 1e-4  # in half precision, a few steps at the peak would excuse real faults
_FEWEST_LARGE = 16
_ROUND_NUMBER = re.compile(r"(\d\.\d0{4}|9\.9{3}\d\d)e.*")


class Scale(NamedTuple):
    typical: float = 0.0
    peak_noise: float = 0.0  # what rounding at the buffer's peak leaves in all its other values
    noise: float = 0.0  # the difference that 19 in 20 values of about the typical size stay within
    large_agree: bool = False  # whether there are many such values, and none differs


class ScaleEstimate:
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
        sizes, errors = np.concatenate(self._sizes), np.concatenate(self._errors)
        usual = robust_rms(sizes)
        typical = usual * max(math.sqrt(self._nonzero / self._seen), _MOST_DILUTION)
        large = np.sort(errors[(sizes >= usual / 2) & (sizes / _OUTLIER <= usual)])
        noise = float(large[len(large) * 19 // 20]) if len(large) else 0.0
        large_agree = len(large) >= _FEWEST_LARGE and not large[-1]
        return Scale(typical, self._peak_noise(errors, typical), noise, large_agree)

    def _peak_noise(self, errors: Floats, typical: float) -> float:
        # A peak's rounding reaches many values, less and less of it. A few wrong ones beside an outlier are not that.
        common = float(np.sort(errors)[(len(errors) - 1) * 4 // 5])
        if common <= _OWN_ULPS * self._epsilon * typical or self._epsilon > _COARSE or _is_sentinel(self._peak):
            return 0.0
        return min(_PEAK_ULPS * self._epsilon * self._peak, common * self._nonzero)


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
