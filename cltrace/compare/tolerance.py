"""How far two floats may lie apart: as the user says, or as their own size and a measured spread excuse."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from cltrace.compare.scale import Scale
from cltrace.errors import CltraceError

_DEFAULTS = {2: (2e-3, 4e-3), 4: (1e-4, 1e-3), 8: (1e-10, 1e-9)}  # by a float's bytes: rtol, rms
_OWN_STEPS = 4
SPREADS = 8  # an element may differ by this many times its measured spread
FLOAT_STEP = 2.0**-23


@dataclass(frozen=True)
class Tolerance:
    """Floats agree if `|a - b| <= rtol * |a| + rms * typical size + atol`. None is the type's default.

    With no number given, a comparison does not use that formula: each element's difference needs its own evidence.
    """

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

    @property
    def limit(self) -> Limit:
        """What a comparison allows before it looks for any evidence."""
        given = self.exact or self.atol or self.rtol is not None or self.rms is not None
        return self if given else Rounding()

    def allowed(self, dtype: np.dtype[Any], scale: Scale) -> tuple[float, float]:
        """The share of an element's size by which it may differ, and the amount on top of that."""
        rtol, rms = self.shares(dtype)
        return rtol, max(rms * scale.typical, scale.peak_noise if rms else 0) + self.atol

    def describe(self, dtype: np.dtype[Any]) -> str:
        if self.exact:
            return "none"
        rtol, rms = self.shares(dtype)
        formula = f"{rtol:g} × |value| + {rms:g} × typical size"
        return f"{formula} + {self.atol:g}" if self.atol else formula


@dataclass(frozen=True)
class ToleranceRule:
    """A tolerance for some kernels' arguments. Both names are shell patterns; no `arg` means every argument."""

    kernel: str = "*"
    arg: str | None = None
    tolerance: Tolerance = Tolerance()

    def matches(self, kernel: str, arg: str) -> bool:
        return fnmatchcase(kernel, self.kernel) and fnmatchcase(arg, self.arg or "*")


@dataclass(frozen=True)
class Rounding:
    """Allows each element a few steps of its own size, or a multiple of its spread where one was measured."""

    builtin_steps: float = 0.0  # what the specification allows the kernel's built-in functions
    underflow: bool = False  # one side flushes subnormal numbers to zero, also on the way to a result
    integer_spreads: int = 1
    exact = False

    def allowed(self, dtype: np.dtype[Any], scale: Scale) -> tuple[float, float]:
        """As `Tolerance.allowed`. The size of the other elements plays no part."""
        floats = np.finfo(dtype)
        step, own = float(floats.eps), _OWN_STEPS / coarseness(dtype)
        if dtype.itemsize == 2:
            floor = own * float(floats.smallest_subnormal)
        else:
            floor = float(floats.smallest_normal) * (1 / step if self.underflow else own)
        return own * step + self.builtin_steps * min(step, FLOAT_STEP), floor

    def describe(self, dtype: np.dtype[Any]) -> str:
        return f"{self.allowed(dtype, Scale())[0] / float(np.finfo(dtype).eps):,.0f} steps of each value"


def coarseness(dtype: np.dtype[Any]) -> int:
    """Half precision gets half the steps, since a few of them are a percent already."""
    return 2 if dtype.itemsize == 2 else 1


Limit = Tolerance | Rounding
EXACT = Tolerance(exact=True)
COARSE = Tolerance()  # as a limit: the formula's defaults, beyond which a difference is plain to see
