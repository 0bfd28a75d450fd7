"""How far the OpenCL C specification lets each built-in function be from the true value."""

from __future__ import annotations

from typing import NamedTuple

from cltrace.compare.tolerance import FLOAT_STEP


class Precision(NamedTuple):
    steps: float  # of the result's own size
    absolute: float = 0.0

    @property
    def share(self) -> float:
        """Of a result near 1."""
        return max(self.steps * FLOAT_STEP, self.absolute)


_STEPS = {
    2: "cbrt degrees log1p radians rsqrt",
    3: "exp exp10 exp2 expm1 log log10 log2 sqrt",
    4: "acos acosh asin asinh cos cosh cospi hypot length sin sincos sinh sinpi",
    5: "acospi asinpi atan atanh atanpi tan tanh",
    6: "atan2 atan2pi normalize tanpi",
    12: "distance",
    16: "erf erfc lgamma lgamma_r pow pown powr rootn tgamma",
}
_FULL = {name: steps for steps, names in _STEPS.items() for name in names.split()}
# half_ and fast_ functions have this bound. native_ ones have none, and are held to the same.
_LOOSE_STEPS = 8192
_LOOSE_PREFIXES = "native_", "half_", "fast_"
# Near a zero of these, a loose form's error does not shrink with the result.
_ABSOLUTE = {
    2.0**-11: "acosh asinh atanh cos cospi expm1 sin sincos sinh sinpi tan tanh tanpi",
    2.0**-16: "log log10 log1p log2",
}
_LOOSE_ABSOLUTE = {name: error for error, names in _ABSOLUTE.items() for name in names.split()}
_KEPT_WHEN_RELAXED = frozenset(
    ["cbrt", "degrees", "hypot", "length", "distance", "normalize", "radians", "rsqrt", "sqrt"]
)
_RELAXING = frozenset(["-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"])
FILTER_ERROR = 2.0**-8  # the specification sets no bound; GPUs weigh texels with 8 bits


def is_relaxed(options: frozenset[str]) -> bool:
    return bool(options & _RELAXING)


def full_form(name: str) -> str:
    """`exp` for `native_exp`."""
    return name.partition("_")[2] if name.startswith(_LOOSE_PREFIXES) else name


def precision_of(name: str, relaxed: bool) -> Precision | None:
    """None for a function whose result is exact or correctly rounded."""
    if name.startswith(_LOOSE_PREFIXES) or (relaxed and name in _FULL and name not in _KEPT_WHEN_RELAXED):
        return Precision(_LOOSE_STEPS, _LOOSE_ABSOLUTE.get(full_form(name), 0.0))
    return Precision(_FULL[name]) if name in _FULL else None
